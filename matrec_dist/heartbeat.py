"""Showing other processes, through a file, that this one is alive."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

INTERVAL = 5.0  # seconds
DEAD_AFTER = 120.0  # seconds of silence; long enough for slow file systems and clocks that disagree


@contextmanager
def beating(beat: Callable[[], None]) -> Iterator[None]:
    stop = threading.Event()

    def loop() -> None:
        while not stop.wait(INTERVAL):
            with suppress(OSError):  # the work itself will meet the same fault, and report it
                beat()

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
