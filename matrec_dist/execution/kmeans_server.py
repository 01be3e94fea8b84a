"""A process that imports dask-ml for all the local workers, and runs their k-means.

Only the dictionaries need those imports. Here they overlap the workers' start, the scan and the sampling, and their
slowest parts are skipped. Each call is served by a fork, so dictionaries are still fitted side by side.

The workers inherit one end of a socket pair, and the server has the other as its input. So it has no address that
anything else could reach, and it ends when they and their supervisor are gone.
"""

import atexit
import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TypeVar

from matrec_dist.execution.cluster import local_environment
from matrec_dist.execution.placeholders import skip_imports

R = TypeVar("R")
MODULES = ("dask_ml.wrappers", "sklearn.cluster")
#: Those modules import these, which takes two thirds of their time, but k-means on an array needs none of them.
UNUSED = (
    *("dask.dataframe", "dask_ml.model_selection", "distributed", "pandas", "rich", "sparse"),
    *("scipy.fftpack", "scipy.integrate", "scipy.interpolate", "scipy.ndimage", "scipy.optimize", "scipy.stats"),
    *("scipy.spatial", "sklearn.decomposition", "sklearn.linear_model", "sklearn.manifold"),
)

_requests: socket.socket | None = None
_seconds_served = 0.0


def start() -> None:
    """Start a server for this process and those that it will fork, unless it has one, and return at once."""
    global _requests
    with suppress(OSError):
        if _requests:
            _requests.send(b"?")
            return
    _requests, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", "-m", __name__]
        quiet = subprocess.DEVNULL
        server = subprocess.Popen(command, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, env=local_environment())
    atexit.register(server.kill)  # it may still be importing


def call(function: Callable[..., R], *arguments: object) -> R:
    """``function(*arguments)`` on the server. Without one, or if it fails there, it runs here."""
    global _seconds_served
    if _requests:
        ours, theirs = socket.socketpair()
        with suppress(OSError, EOFError, pickle.UnpicklingError), ours:
            with theirs:
                socket.send_fds(_requests, [b"!"], [theirs.fileno()])
            _send(ours, (function, arguments))
            result, seconds = pickle.load(ours.makefile("rb"))
            _seconds_served += seconds
            return result
    return function(*arguments)


def processor_time() -> float:
    """`time.thread_time`, with what the server has spent on this process's calls."""
    return time.thread_time() + _seconds_served


def _send(connection: socket.socket, value: object) -> None:
    with connection.makefile("wb") as stream:
        pickle.dump(value, stream, protocol=5)  # which writes arrays without copying them


def _serve() -> None:
    gc.disable()  # imports make many objects and free few, and each fork is short-lived
    skip_imports(UNUSED)
    for name in MODULES:
        import_module(name)
    sys.modules["distributed"] = None  # type: ignore[assignment]  # or Dask would ask its placeholder for a client
    import_module("matrec_dist.execution.kmeans").rehearse()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that forks need no waiting for
    requests = socket.socket(fileno=0)
    while True:
        message, descriptors, _, _ = socket.recv_fds(requests, 1, 1)
        if not message:
            os._exit(0)
        for descriptor in descriptors:
            if not os.fork():
                _answer(socket.socket(fileno=descriptor))
            os.close(descriptor)


def _answer(connection: socket.socket) -> None:
    """Serve one call, and end this process."""
    try:
        os.close(0)
        function, arguments = pickle.load(connection.makefile("rb"))
        result = function(*arguments)
        _send(connection, (result, time.process_time()))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve()
