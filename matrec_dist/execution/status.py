"""A running command's account of itself, which other processes and machines can read."""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import psutil

from matrec_dist import files, heartbeat
from matrec_dist.progress import Pace, Progress

FOLDER_VARIABLE, NAME_VARIABLE = "MATREC_JOB_FOLDER", "MATREC_JOB_NAME"  # set for a submitted job
STATUS, JOB = "status.json", "job.json"


def run_folder(run: files.Location) -> str:
    return files.join(files.absolute(run), ".job")


def read(folder: str, name: str) -> dict[str, Any]:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        return json.loads(files.read(files.join(folder, name)))
    return {}


def write(folder: str, name: str, record: dict[str, Any]) -> None:
    files.write({files.join(folder, name): json.dumps(record).encode()})


def identity(pid: int) -> dict[str, Any]:
    """The start time tells a process from a later one with the same number."""
    return {"host": socket.gethostname(), "pid": pid, "started": psutil.Process(pid).create_time()}


def is_here(record: dict[str, Any]) -> bool:
    return record.get("host") == socket.gethostname()


def living(record: dict[str, Any]) -> psutil.Process | None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(record["pid"])
        if abs(process.create_time() - record["started"]) < 2 and process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None


class Tracker(Progress):
    """Passes progress on, and from the first stage keeps it in a file with a heartbeat."""

    def __init__(self, folder: str, shown: Progress, stack: ExitStack) -> None:
        self.folder, self.shown, self._stack = folder, shown, stack
        self.record: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._pace = Pace()

    def start(self) -> None:
        if not self.record:
            self.record = identity(os.getpid()) | {"name": os.environ.get(NAME_VARIABLE), "state": "running"}
            self.save()
            self._stack.enter_context(heartbeat.beating(self.save))

    def save(self) -> None:
        with self._lock:
            write(self.folder, STATUS, self.record | {"time": time.time()})

    def advance(self, stage: str, done: int, total: int) -> None:
        self.start()
        changed, left = stage != self.record.get("stage"), self._pace.seconds_left(done, total)
        self.record = self.record | {"stage": stage, "done": done, "total": total, "seconds_left": left}
        if changed:
            self.save()
        self.shown.advance(stage, done, total)

    def note(self, text: str) -> None:
        self.shown.note(text)

    def best(self, features: list[str], accuracy: float) -> None:
        self.record = self.record | {"best": {"features": features, "accuracy": accuracy}}
        self.shown.best(features, accuracy)


@contextmanager
def tracking(folder: str, shown: Progress) -> Iterator[Progress]:
    outcome = {"state": "finished"}
    with ExitStack() as stack:
        tracker = Tracker(folder, shown, stack)
        try:
            if NAME_VARIABLE in os.environ:
                tracker.start()
            yield tracker
        except KeyboardInterrupt:
            outcome = {"state": "interrupted"}
            raise
        except BaseException as error:
            outcome = {"state": "failed", "error": str(error) or type(error).__name__}
            raise
        finally:
            if tracker.record:
                tracker.record = tracker.record | outcome
                with suppress(OSError):
                    tracker.save()
