"""One writer at a time for a folder, on a local disk, NFS or an object store.

Those share no locking call, but on each a listing shows the files that were written before it. So a writer first
leaves a file of its own and then lists the folder: of two that start together, at least one sees the other.
"""

import json
import os
import random
import socket
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field

import psutil

from matrec_dist import files, heartbeat
from matrec_dist.errors import MatrecError, StorageError

PREFIX = ".matrec-writer-"
MISSED_BEATS = 6  # after which a writer on another host is taken for dead
TRIES = 4


@dataclass(frozen=True)
class Writer:
    """What a writer's file says."""

    host: str
    pid: int
    started: float  #: tells the process from a later one with the same number
    time: float  #: of its latest heartbeat

    @staticmethod
    def this_process() -> "Writer":
        """The record that this process would write now."""
        return Writer(socket.gethostname(), os.getpid(), psutil.Process().create_time(), time.time())

    @staticmethod
    def read(url: str) -> "Writer | None":
        """None if the file has gone, or is half written."""
        with suppress(FileNotFoundError, ValueError, TypeError):
            return Writer(**json.loads(files.read(url)))
        return None

    def runs_here(self) -> bool:
        """Whether this very process is alive on this machine."""
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            return abs(process.create_time() - self.started) < 2 and process.status() != psutil.STATUS_ZOMBIE
        return False


@dataclass
class Lock:
    """This process's hold on a folder."""

    folder: str
    name: str = field(default_factory=lambda: PREFIX + uuid.uuid4().hex)

    @property
    def url(self) -> str:
        return files.join(self.folder, self.name)

    def acquire(self, note: Callable[[str], None]) -> None:
        """Take the folder, or raise `MatrecError` if a living writer has it."""
        for tries_left in reversed(range(TRIES)):
            writers = [_living(url, note) for url in self._others()]
            living = [writer for writer in writers if writer]
            if not living:
                self._write()
                if not self._others():
                    return
                files.remove(self.url)
            if tries_left:  # two that saw each other both step back, and one returns sooner
                time.sleep(random.SystemRandom().uniform(0.02, 0.2))
        who = f" (process {living[0].pid} on {living[0].host})" if living else ""
        raise MatrecError(f"another command is writing {self.folder}{who}; wait for it, or give -o another folder")

    def confirm(self) -> None:
        """Call this before replacing anything: a writer that was suspended for long may have been replaced."""
        if self.name not in {entry.name for entry in files.entries(self.folder)}:
            raise MatrecError(f"{self.folder} was removed, or taken over by another command; repeat this one")

    def beat(self) -> None:
        """Show that this writer is alive, unless it has been replaced."""
        with suppress(StorageError):  # the work itself will meet the same fault, and report it
            if files.exists(self.url):
                self._write()

    def _write(self) -> None:
        files.write({self.url: json.dumps(asdict(Writer.this_process())).encode()})

    def _others(self) -> list[str]:
        entries = files.entries(self.folder)
        return [entry.url for entry in entries if entry.name.startswith(PREFIX) and entry.name != self.name]


def _living(url: str, note: Callable[[str], None]) -> Writer | None:
    """The writer that left this file, if it is alive. A dead one's file is removed."""
    writer = Writer.read(url)
    if writer and writer.host == socket.gethostname():
        if writer.runs_here():
            return writer
    elif writer and time.time() - writer.time < heartbeat.DEAD_AFTER:
        patience = MISSED_BEATS * heartbeat.INTERVAL
        note(f"a command on {writer.host} was writing {files.parent(url)}; waiting up to {patience:.0f} s for a sign")
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            time.sleep(heartbeat.INTERVAL / 5)
            latest = Writer.read(url)
            if latest != writer:
                return latest
    files.remove(url)
    return None


@contextmanager
def held(folder: str, note: Callable[[str], None]) -> Iterator[Lock]:
    """Be the folder's only writer.

    A writer that was killed on this host is seen to be dead at once, and one on another host once it has missed
    `MISSED_BEATS` heartbeats.

    Parameters
    ----------
    folder
        Its URL. It is made if need be.
    note
        Tells the user of a wait.
    """
    lock = Lock(folder)
    try:
        lock.acquire(note)
        with heartbeat.beating(lock.beat):
            yield lock
    finally:
        with suppress(OSError, StorageError):
            files.remove(lock.url)
