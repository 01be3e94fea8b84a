"""Showing other processes, through a file, that this one is alive."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

INTERVAL = 5.0  # seconds
DEAD_AFTER = 120.0  # seconds of silence; long enough for slow file systems and clocks that disagree


@contextmanager
def beating(beat: Callable[[], None]) -> Iterator[None]:
    """Call ``beat`` from a thread, every `INTERVAL` seconds, until the block ends.

    A beat that fails is followed by the next. Storage libraries have errors of their own that are no `OSError`,
    and a lasting fault is one that the work itself meets and reports.
    """
    stop = threading.Event()

    def loop() -> None:
        while not stop.wait(INTERVAL):
            with suppress(Exception):
                beat()

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
