"""A process of matrec's own that runs local clusters, one after another, for the process that started it.

It does the workers' imports once, or is forked with them done, and forks the scheduler and the workers from
itself. It has one thread, so forking is safe, and it is free to tune itself as a library must not tune its caller.

It reads a `Request` from each line of its input. It answers with a `Started` line, and with an empty line when
that scheduler has been ended and its workers are gone. `execution/local.py` is the other side.
"""

from __future__ import annotations

import gc
import json
import os
import signal
import sys
import warnings
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, NoReturn, TextIO

from matrec_dist.execution import kmeans_server
from matrec_dist.execution.cluster import LOOPBACK

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess

DASK_MODULES = ("distributed", "dask.bag", "matrec_dist.execution.sealed", "matrec_dist.execution.threads")
IDLE_SECONDS = 120  # without a request, after which it leaves and frees its memory
CHECK_EVERY = 0.25  # seconds
MEMORY_SHARE = 0.95  # of its part of the machine's memory, above which a worker is replaced
CANNOT_START = 70  # a worker's exit status


@dataclass(frozen=True)
class Request:
    """A cluster to run, with the caller's surroundings as they are now. With no workers, only imports to do."""

    start_method: str
    modules: Sequence[str]
    workers: int = 0
    caller: int = 0
    folder: str = ""
    path: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Started:
    """A scheduler that is listening."""

    address: str
    pid: int
    dashboard: str | None


def main() -> None:
    """Serve on standard input and output."""
    serve(os.dup(0), os.dup(1))


def serve(reading: int, writing: int) -> NoReturn:
    """Answer the requests from one file descriptor on the other, and end this process when they end."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller, which then stops the cluster
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.dup2(2, 1)  # what a task prints must mix with neither the answers nor the caller's results
    sys.stdout = sys.stderr
    requests, answers = os.fdopen(reading), os.fdopen(writing, "w", buffering=1)
    with suppress(BrokenPipeError):
        while line := _next_line(requests):
            request = Request(**json.loads(line))
            if request.start_method == "fork":
                with suppress(ImportError):  # the task that needs it will say so
                    preload(request.modules)
            if request.workers:
                _run_cluster(request, answers)
                print(file=answers)
    os._exit(0)  # there is nothing to save, and the caller may be waiting


def _next_line(requests: TextIO) -> str:
    alarm = getattr(signal, "alarm", int)  # Windows has none
    alarm(IDLE_SECONDS)
    line = requests.readline()
    alarm(0)
    return line


def preload(modules: Sequence[str]) -> None:
    """Import Dask and ``modules`` for the workers that will be forked. Those for k-means are left to its server.

    Imports make many objects and free few. Frozen ones are never scanned again, so workers share their pages.
    """
    others = [name for name in modules if name not in kmeans_server.MODULES]
    needs_kmeans = len(others) < len(modules)
    if needs_kmeans:
        kmeans_server.start()
    gc.disable()
    try:
        for name in (*DASK_MODULES, *others):
            import_module(name)
        if needs_kmeans:
            _start_numba()
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def _start_numba() -> None:
    """A process's first kernel costs a tenth of a second. Work with dictionaries uses kernels in every process."""
    from matrec_dist.kernels.simd import aligned_zeros, compiled

    if compiled():  # a first run is to say that it compiles, before it does
        aligned_zeros(1)


def _run_cluster(request: Request, answers: TextIO) -> None:
    """Run a scheduler, and keep its workers up to strength until it or the caller ends."""
    import multiprocessing
    import tempfile
    from multiprocessing.connection import wait

    from distributed.system import MEMORY_LIMIT

    os.chdir(request.folder)
    sys.path[:] = request.path
    os.environ.clear()
    os.environ.update(request.environment)
    memory = MEMORY_LIMIT // request.workers
    workers: list[BaseProcess] = []
    with tempfile.TemporaryDirectory(prefix="matrec-", ignore_cleanup_errors=True) as scratch:
        receiver, sender = multiprocessing.Pipe(duplex=False)
        scheduler = _start(request.start_method, _scheduler, sender, scratch)
        sender.close()
        try:
            started = receiver.recv()
            print(json.dumps(asdict(started)), file=answers)
            while scheduler.is_alive() and _is_alive(request.caller):
                if any(worker.exitcode == CANNOT_START for worker in workers):
                    break
                workers = [worker for worker in workers if worker.is_alive()]
                while len(workers) < request.workers:
                    workers.append(_start(request.start_method, _worker, started.address, memory, scratch))
                wait([process.sentinel for process in (scheduler, *workers)], CHECK_EVERY)
                _kill_the_greedy(workers, memory)
        finally:
            for process in (*workers, scheduler):
                process.kill()
            for process in (*workers, scheduler):
                process.join()


def _is_alive(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _kill_the_greedy(workers: Sequence[BaseProcess], memory: int) -> None:
    """Before the system runs out, and picks a victim of its own."""
    import psutil

    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(worker.pid).memory_info().rss > MEMORY_SHARE * memory:
                worker.kill()


def _start(method: str, serve: Callable[..., Coroutine[None, None, None]], *arguments: object) -> BaseProcess:
    import multiprocessing

    context = multiprocessing.get_context("fork") if method == "fork" else multiprocessing.get_context("spawn")
    process = context.Process(target=_child, args=(serve, *arguments))
    process.start()
    return process


def _child(serve: Callable[..., Coroutine[None, None, None]], *arguments: object) -> None:
    """Run a scheduler or a worker, quietly, and no longer than the supervisor lives."""
    import asyncio
    import logging
    import threading

    import_module("distributed")  # it sets its loggers' levels, so it comes first
    for name in ("distributed", "distributed.client", "distributed.gc", "tornado.application"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module=r"PIL\.")  # a photo's faults are reported with its name instead
    warnings.filterwarnings("ignore", "lbfgs failed to converge")  # it is stopped early on purpose
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    asyncio.run(serve(*arguments))
    os._exit(0)  # without waiting for a task's thread


def _leave_with_parent() -> None:
    import multiprocessing

    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


async def _scheduler(sender: Connection, scratch: str) -> None:
    from distributed import Scheduler

    dashboard = find_spec("bokeh") is not None
    async with Scheduler(
        host=LOOPBACK, port=0, dashboard=dashboard, dashboard_address=f"{LOOPBACK}:0", local_directory=scratch
    ) as scheduler:
        link = f"http://{LOOPBACK}:{scheduler.http_server.port}/status" if dashboard else None
        sender.send(Started(scheduler.address, os.getpid(), link))
        await scheduler.finished()


async def _worker(address: str, memory: int, scratch: str) -> None:
    import traceback

    from distributed import Worker

    try:
        worker = await Worker(
            address,
            nthreads=1,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            memory_limit=memory,
            local_directory=scratch,
        )
    except Exception:
        traceback.print_exc(limit=0)
        os._exit(CANNOT_START)
    await worker.finished()
