"""One thread a task. Workers already fill the cores, and results then do not depend on their number."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

import cv2
from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _controller(modules_loaded: int) -> ThreadpoolController:
    """Looking for thread pools is slow, and only an import can bring a new one."""
    return ThreadpoolController()


class _SharedLimits:
    """The limits that hold for a whole process. Tasks on its threads overlap, so the last one out lifts them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tasks = 0
        self._restore = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._tasks:
                self._limit(cv2.getNumThreads, cv2.setNumThreads)
                torch = sys.modules.get("torch")
                if torch and hasattr(torch, "set_num_threads"):
                    self._limit(torch.get_num_threads, torch.set_num_threads)
            self._tasks += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._tasks -= 1
            if not self._tasks:
                self._restore.close()

    def _limit(self, get_count: Callable[[], int], set_count: Callable[[int], None]) -> None:
        self._restore.callback(set_count, get_count())
        set_count(1)


_shared_limits = _SharedLimits()


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS, OpenMP, OpenCV and PyTorch to one thread, and give them their counts back afterwards."""
    with _shared_limits, _controller(len(sys.modules)).limit(limits=1):
        yield
