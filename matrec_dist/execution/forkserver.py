"""Local workers fork from one process that has done their imports, while the caller was doing its own."""

import atexit
import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec
from typing import Any

METHOD = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"),
    # Left to itself, glibc returns each image's arrays to the system and faults them in again.
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
}
KMEANS = ("dask_ml.wrappers", "sklearn.cluster")
TRAINING = ("matrec_dist.pipeline.training", "matrec_dist.pipeline.scan", "zarr", "scipy.linalg")
PREDICTION = ("matrec_dist.api.prediction", "scipy.linalg")  # Numba imports that one for its first kernel


def warm_up(modules: Sequence[str]) -> None:
    """Start the server, unless it runs already, and return at once."""
    if METHOD != "forkserver":
        return
    from multiprocessing import forkserver, resource_tracker

    server: Any = forkserver._forkserver
    if server._forkserver_pid:
        return
    forkserver.set_forkserver_preload(
        ["matrec_dist.execution.forking", "distributed", "dask.bag", *modules, "matrec_dist.execution.forked"]
    )
    resource_tracker.ensure_running()
    before = dict(os.environ)
    # Workers inherit the blocked signal, so Ctrl-C reaches only the caller, which then stops them in order.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        os.environ.update(WORKER_ENVIRONMENT)
        with main_hidden():
            forkserver.ensure_running()
    finally:
        for name in WORKER_ENVIRONMENT:
            os.environ.pop(name)
        os.environ.update(before)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    atexit.register(_stop, server._forkserver_pid)


def _stop(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)


@contextmanager
def main_hidden() -> Iterator[None]:
    """Keep new processes from running the caller's script again, so that it needs no ``__main__`` guard."""
    main = sys.modules["__main__"]
    before, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = before


def callers_client() -> Any:
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].default_client()
    return None
