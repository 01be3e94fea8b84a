"""A running command's account of itself, which other processes and machines can read."""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, fields, replace
from typing import ClassVar, Self, TypedDict

import psutil

from matrec_dist import files, heartbeat
from matrec_dist.progress import Pace, Progress

# Set for a submitted job.
FOLDER_VARIABLE = "MATREC_JOB_FOLDER"
NAME_VARIABLE = "MATREC_JOB_NAME"


def run_folder(run: files.Location) -> str:
    """Where a RUN keeps its job's records."""
    return files.join(files.absolute(run), ".job")


@dataclass(frozen=True)
class Record:
    """A small JSON file about a job, with the process that runs it where that is known."""

    FILE: ClassVar[str]

    name: str | None = None
    time: float = 0.0
    host: str | None = None
    pid: int | None = None
    started: float = 0.0  #: tells the process from a later one with the same number

    @classmethod
    def read(cls, folder: str) -> Self | None:
        """The record in a folder, if it has one."""
        try:
            saved = json.loads(files.read(files.join(folder, cls.FILE)))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        known = {field.name: saved[field.name] for field in fields(cls) if field.name in saved}
        return cls(**known) if known else None

    def write(self, folder: str) -> None:
        """Replace the record in a folder."""
        files.write({files.join(folder, self.FILE): json.dumps(asdict(self)).encode()})

    def of_process(self, pid: int) -> Self:
        """This record, naming a process of this machine."""
        return replace(self, host=socket.gethostname(), pid=pid, started=psutil.Process(pid).create_time())

    def is_here(self) -> bool:
        """Whether its process is, or was, on this machine."""
        return self.host == socket.gethostname()

    def process(self) -> psutil.Process | None:
        """Its process on this machine, if that still lives."""
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self.pid)
            if abs(process.create_time() - self.started) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


@dataclass(frozen=True)
class Submission(Record):
    """What `matrec submit` started."""

    FILE = "job.json"

    kind: str = "local"
    log: str = ""
    number: str = ""  #: a batch system's
    namespace: str = ""  #: on Kubernetes
    cancelled: bool = False


class Best(TypedDict):
    """A search's best features so far, and their validation accuracy."""

    features: list[str]
    accuracy: float


@dataclass(frozen=True)
class Status(Record):
    """What the command itself last said. ``time`` is its heartbeat."""

    FILE = "status.json"

    state: str = "running"
    stage: str | None = None
    done: int = 0
    total: int = 0
    seconds_left: int | None = None
    best: Best | None = None
    error: str | None = None


class Tracker(Progress):
    """Passes progress on, and from the first stage keeps it in a file with a heartbeat."""

    def __init__(self, folder: str, shown: Progress, stack: ExitStack) -> None:
        self._folder = folder
        self._shown = shown
        self._stack = stack
        self._status = Status(name=os.environ.get(NAME_VARIABLE)).of_process(os.getpid())
        self._started = False
        self._lock = threading.Lock()
        self._pace = Pace()

    def start(self) -> None:
        """Write the file and start the heartbeat, once."""
        if not self._started:
            self._started = True
            self._save()
            self._stack.enter_context(heartbeat.beating(self._save))

    def finish(self, state: str, error: str | None = None) -> None:
        """Record how the command ended. A failure to do so must not hide its own error."""
        self._status = replace(self._status, state=state, error=error)
        if self._started:
            with suppress(Exception):
                self._save()

    def _save(self) -> None:
        with self._lock:
            replace(self._status, time=time.time()).write(self._folder)

    def advance(self, stage: str, done: int, total: int) -> None:
        self.start()
        new_stage = stage != self._status.stage
        seconds_left = self._pace.seconds_left(done, total)
        self._status = replace(self._status, stage=stage, done=done, total=total, seconds_left=seconds_left)
        if new_stage:
            self._save()
        self._shown.advance(stage, done, total)

    def note(self, text: str) -> None:
        self._shown.note(text)

    def best(self, features: list[str], accuracy: float) -> None:
        self._status = replace(self._status, best=Best(features=features, accuracy=accuracy))
        self._shown.best(features, accuracy)


@contextmanager
def tracking(folder: str, shown: Progress) -> Iterator[Progress]:
    """Keep the block's progress and outcome in ``folder``, as well as telling ``shown``."""
    with ExitStack() as stack:
        tracker = Tracker(folder, shown, stack)
        try:
            if NAME_VARIABLE in os.environ:
                tracker.start()
            yield tracker
        except KeyboardInterrupt:
            tracker.finish("interrupted")
            raise
        except BaseException as error:
            tracker.finish("failed", str(error) or type(error).__name__)
            raise
        tracker.finish("finished")
