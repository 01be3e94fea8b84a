"""A Dask cluster on this machine, listening on loopback only.

It runs under a process of its own (`execution/supervisor.py`), so the caller's multiprocessing, environment,
signals and ``__main__`` are never touched. Only the ``matrec`` command, which owns its process, forks that one.
"""

from __future__ import annotations

import atexit
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

from matrec_dist.errors import MatrecError
from matrec_dist.execution import kmeans_server
from matrec_dist.execution.cluster import WORKER_ENVIRONMENT, Cluster, import_path, local_environment
from matrec_dist.execution.supervisor import Request, Started, preload, serve

if TYPE_CHECKING:
    from distributed import Client

    from matrec_dist.execution.preflight import Needs
    from matrec_dist.progress import Progress

START_METHOD = "fork" if sys.platform == "linux" else "spawn"
FEW_PHOTOS = 100  # no more than these are usually done sooner than a cluster starts
#: What is imported for workers before they are forked, for each kind of work.
KMEANS = kmeans_server.MODULES
TRAINING = ("matrec_dist.pipeline.training", "matrec_dist.pipeline.scan", "matrec_dist.report.pages")
PREDICTION = ("matrec_dist.api.prediction",)
#: The numbers by which ``mallopt`` knows these variables, which glibc reads only as a process starts.
_MALLOC_OPTIONS = {"MALLOC_TRIM_THRESHOLD_": -1, "MALLOC_MMAP_THRESHOLD_": -3}


class _Fork:
    """A supervisor that is a fork of this process, with as much of `subprocess.Popen` as `_Supervisor` uses."""

    def __init__(self) -> None:
        its_input, requests = os.pipe()
        answers, its_output = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            try:
                os.close(requests)
                os.close(answers)
                serve(its_input, its_output)
            finally:
                os._exit(1)  # never back into the command
        os.close(its_input)
        os.close(its_output)
        self.stdin, self.stdout = os.fdopen(requests, "wb"), os.fdopen(answers, "rb")
        self.returncode: int | None = None

    def poll(self) -> int | None:
        return self.wait(os.WNOHANG)

    def wait(self, options: int = 0) -> int | None:
        if self.returncode is None:
            ended, status = os.waitpid(self.pid, options)
            self.returncode = os.waitstatus_to_exitcode(status) if ended else None
        return self.returncode

    def kill(self) -> None:
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)


class _Supervisor:
    """The caller's handle on a supervisor process."""

    def __init__(self, fork: _Fork | None = None) -> None:
        self.owner = os.getpid()
        self.process = fork or subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", "from matrec_dist.execution.supervisor import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=local_environment(),
        )

    def send(self, request: Request) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # its answer will be empty
            self.process.stdin.write(json.dumps(asdict(request)).encode() + b"\n")
            self.process.stdin.flush()

    def answer(self) -> bytes:
        """Its next line, or nothing if it has ended."""
        assert self.process.stdout
        return self.process.stdout.readline()

    def end(self) -> None:
        """Its scheduler and workers follow by themselves."""
        self.process.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            with suppress(BrokenPipeError):
                assert pipe
                pipe.close()


_idle: list[_Supervisor] = []  # kept for the next call, which then has no imports to wait for


@atexit.register
def _end_the_idle() -> None:
    for supervisor in _idle:
        if supervisor.owner == os.getpid():
            supervisor.end()


def _take_supervisor() -> _Supervisor:
    with suppress(IndexError):
        supervisor = _idle.pop()
        if supervisor.owner == os.getpid():  # and not the process that this one was forked from
            if supervisor.process.poll() is None:
                return supervisor
            supervisor.end()
    return _Supervisor()


def warm_up(modules: Sequence[str]) -> None:
    """Have ``modules`` imported for workers to come, and return at once."""
    supervisor = _take_supervisor()
    supervisor.send(Request(START_METHOD, modules))
    _idle.append(supervisor)


def share_imports(modules: Sequence[str]) -> None:
    """Import ``modules`` once, for this process and for workers to come, by forking their supervisor from it.

    The process takes on a worker's settings. It must be matrec's own, and have imported no NumPy and started no thread.
    """
    if START_METHOD != "fork":
        warm_up(modules)
        return
    import ctypes

    os.environ.update(WORKER_ENVIRONMENT)
    with suppress(AttributeError):  # only glibc has it
        for variable, option in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, int(os.environ[variable]))
    preload(modules)
    _idle.append(_Supervisor(_Fork()))


def callers_client() -> Client | None:
    """The Dask client that the calling program has made, if any."""
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].default_client()
    return None


def default_workers(needs: Needs) -> int:
    """One for each core, as far as memory goes: the machine's, and its GPU's."""
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    limits = [CPU_COUNT, int(0.8 * MEMORY_LIMIT) // needs.memory]
    answers = [ask() for ask in needs.gpu_rooms]
    rooms = [room for room in answers if room]
    limits += [room // len(rooms) for room in rooms]  # the networks share one GPU
    return max(1, min(limits))


@contextmanager
def local_cluster(workers: int, modules: Sequence[str], progress: Progress) -> Iterator[Cluster]:
    """Run a scheduler and its workers until the block ends.

    Parameters
    ----------
    workers
        How many processes, of one thread each. One that dies is replaced.
    modules
        What the tasks will import.
    progress
        Is told the dashboard's address.
    """
    import psutil
    from distributed import Client

    environment = os.environ | WORKER_ENVIRONMENT
    request = Request(START_METHOD, modules, workers, os.getpid(), os.getcwd(), import_path(), environment)
    supervisor, started = _start(request)
    scheduler = psutil.Process(started.pid)

    def check() -> None:
        if not scheduler.is_running() or supervisor.process.poll() is not None:
            raise MatrecError("the local cluster has stopped; repeat the command to resume")

    try:
        with Client(started.address, set_as_default=False) as client:
            if started.dashboard:
                progress.note(f"dashboard: {started.dashboard}")
            yield Cluster(client, check, local=True)
    finally:
        with suppress(psutil.NoSuchProcess):
            scheduler.kill()
        supervisor.answer()  # which comes when no worker is left to write anything
        _idle.append(supervisor)


def _start(request: Request) -> tuple[_Supervisor, Started]:
    for _ in range(2):  # an idle supervisor may leave just as it is asked
        supervisor = _take_supervisor()
        try:
            supervisor.send(request)
            line = supervisor.answer()
        except BaseException:
            supervisor.end()
            raise
        if line:
            return supervisor, Started(**json.loads(line))
        supervisor.end()
    raise MatrecError(f"cannot start local workers: {sys.executable} ended with {supervisor.process.returncode}")
