"""Keeping a batch cluster's worker jobs at the number wanted, and knowing when none can come."""

from __future__ import annotations

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from matrec_dist.errors import MatrecError
from matrec_dist.execution import batch_systems
from matrec_dist.execution.spec import Batch
from matrec_dist.progress import Progress

if TYPE_CHECKING:
    from distributed import Client

# All in seconds.
TICK = 1.0
ASK_QUEUE_EVERY = (2.0, 30.0)  # just after a submission, and at the least
ABSENT_FOR = 10.0  # before a job whose workers have gone is replaced; its nanny may only be restarting one
CONNECT_WITHIN = 600.0  # of starting to run
SURPLUS_FOR = 30.0  # before an adaptive cluster gives jobs back
RETRY_DELAYS = (3.0, 6.0, 12.0, 24.0, 48.0)  # a cluster without workers is given up after the last


@dataclass
class WorkerJob:
    """A submitted job, and when it was last known to run and to have workers."""

    number: str
    running_since: float | None = None
    last_seen: float | None = None


class Keeper:
    """Submits worker jobs, replaces those that end, and adapts their number to the work.

    dask-jobqueue's own scaling neither replaces a job that retires nor retries one that is refused.

    Parameters
    ----------
    spec
        How many workers, and on which batch system.
    client
        Connected to the scheduler that the workers join.
    script
        From a job's name, which its workers bear, to its script.
    log
        The file that the jobs write to.
    progress
        Is told of failures, from the thread that calls `check`.
    """

    def __init__(self, spec: Batch, client: Client, script: Callable[[str], str], log: str, progress: Progress) -> None:
        self._kind = spec.kind
        self._cores = spec.cores
        self._most = math.ceil(spec.workers / spec.cores)
        self._least = self._most if spec.min_workers is None else max(1, math.ceil(spec.min_workers / spec.cores))
        self._client = client
        self._script = script
        self._log = log
        self._progress = progress
        self._stop = threading.Event()
        self._jobs: dict[str, WorkerJob] = {}
        self._submitted = 0
        self._ever_connected = False
        self._failures = 0  # in a row
        self._last_failure = ""
        self._last_told = ""
        self._verdict: str | None = None
        self._submitted_at = self._asked_at = self._retry_at = self._needed_at = time.monotonic()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Look after the jobs from a thread until the block ends, and then cancel them."""
        thread = threading.Thread(target=self._loop, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join()
            self._cancel(list(self._jobs))

    def check(self) -> None:
        """Raise, in the batch system's words, once there is no worker and no hope of one."""
        if self._verdict:
            raise MatrecError(self._verdict)
        if self._last_failure != self._last_told:
            self._last_told = self._last_failure
            self._progress.note(f"{self._last_failure}; trying again")

    def _loop(self) -> None:
        while not self._stop.is_set() and not self._verdict:
            try:
                self._tick()
            except Exception as error:  # or the run would wait for ever
                self._fail(f"cannot look after the worker jobs ({error})")
            self._stop.wait(TICK)

    def _tick(self) -> None:
        workers = self._workers_by_job()
        self._drop_the_departed(workers)
        self._drop_the_unconnected()
        wanted = self._wanted()
        if wanted >= len(self._jobs):
            self._needed_at = time.monotonic()
            self._grow(wanted)
        elif time.monotonic() - self._needed_at > SURPLUS_FOR:
            self._shrink(wanted, workers)

    def _workers_by_job(self) -> dict[str, list[str]]:
        """Workers' addresses. Those of job ``job7`` are named ``job7``, or ``job7-0``, ``job7-1`` and so on."""
        workers = defaultdict(list)
        for address, worker in self._client.scheduler_info(n_workers=-1)["workers"].items():
            job, _, _ = str(worker["name"]).partition("-")
            workers[job].append(address)
        return dict(workers)

    def _drop_the_departed(self, workers: dict[str, list[str]]) -> None:
        now = time.monotonic()
        departed = []
        for name, job in self._jobs.items():
            if name in workers:
                if job.last_seen is None:
                    self._ever_connected = True
                    self._failures = 0
                job.last_seen = now
            elif job.last_seen is not None and now - job.last_seen > ABSENT_FOR:
                departed.append(name)
        self._cancel(departed)

    def _drop_the_unconnected(self) -> None:
        """Jobs that ended, or have run for long, without a worker of theirs connecting."""
        now = time.monotonic()
        waiting = {name: job for name, job in self._jobs.items() if job.last_seen is None}
        soonest, latest = ASK_QUEUE_EVERY
        pause = min(latest, soonest + (now - self._submitted_at) / 10)
        if not waiting or now - self._asked_at < pause:
            return
        self._asked_at = now
        states = batch_systems.queue(self._kind)
        if states is None:
            return
        failed = []
        for name, job in waiting.items():
            state = states.get(job.number)
            job.running_since = (job.running_since or now) if state == "running" else None
            overdue = job.running_since is not None and now - job.running_since > CONNECT_WITHIN
            if state is None or overdue:
                failed.append(name)
        if failed:
            what = "did not connect" if waiting[failed[0]].number in states else "ended before they connected"
            self._cancel(failed)
            self._fail(f"worker jobs {what}{self._last_words()}; see {self._log}", first_tries=2)

    def _last_words(self) -> str:
        with suppress(OSError, IndexError), open(self._log, errors="replace") as log:
            return f" ({log.read().strip().splitlines()[-1][:300]})"
        return ""

    def _wanted(self) -> int:
        if self._least == self._most:
            return self._most
        workers = self._client.sync(self._client.scheduler.adaptive_target)
        return min(self._most, max(self._least, math.ceil(workers / self._cores)))

    def _grow(self, wanted: int) -> None:
        while len(self._jobs) < wanted and time.monotonic() >= self._retry_at and not self._stop.is_set():
            name = f"job{self._submitted}"
            try:
                number = batch_systems.submit(self._kind, self._script(name))
            except MatrecError as error:
                self._fail(str(error))
                return
            self._jobs[name] = WorkerJob(number)
            self._submitted += 1
            self._submitted_at = self._asked_at = time.monotonic()

    def _shrink(self, wanted: int, workers: dict[str, list[str]]) -> None:
        """Give back jobs that are still queued, and then idle ones, which first hand over their results."""
        busy = {address for address, tasks in self._client.processing().items() if tasks}
        idle = [name for name in self._jobs if busy.isdisjoint(workers.get(name, ()))]
        idle.sort(key=lambda name: name in workers)
        surplus = idle[: len(self._jobs) - wanted]
        addresses = [address for name in surplus for address in workers.get(name, ())]
        if addresses:
            self._client.retire_workers(addresses)
        self._cancel(surplus)

    def _cancel(self, names: list[str]) -> None:
        numbers = [self._jobs.pop(name).number for name in names]
        if numbers:
            with suppress(MatrecError):  # they have ended already
                batch_systems.cancel(self._kind, numbers)

    def _fail(self, words: str, first_tries: int = 1) -> None:
        """A cluster that has never had a worker is probably misdescribed, and gets only ``first_tries``."""
        delay = RETRY_DELAYS[min(self._failures, len(RETRY_DELAYS) - 1)]
        self._retry_at = time.monotonic() + delay
        self._failures += 1
        tries = len(RETRY_DELAYS) + 1 if self._ever_connected else first_tries
        if not self._jobs and self._failures >= tries:
            self._verdict = words
        else:
            self._last_failure = words
