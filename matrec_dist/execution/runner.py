"""Running work on a Dask cluster: batches of photos as bags, and everything else as futures."""

from __future__ import annotations

import math
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import accumulate, islice, pairwise, takewhile
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from matrec_dist.errors import MatrecError, UnreadablePhoto
from matrec_dist.execution import versions
from matrec_dist.execution.cluster import Cluster
from matrec_dist.execution.sealed import Sealed, call, in_order, partition
from matrec_dist.progress import Progress

if TYPE_CHECKING:
    from distributed import Future

T = TypeVar("T")
R = TypeVar("R")
T_co = TypeVar("T_co", covariant=True)
WAVE = 8192  # photos in one graph, which keeps graphs small
AHEAD = 4096  # tasks submitted but not yet read, which keeps the scheduler's memory flat
MOST_JOINED = 4  # batches in one task
JOINED_EVERY = 25_000  # items, for each batch that a task may hold
TAPER = 384  # tasks of each size at a job's end: half as many again as the workers that it is to keep busy
CHECK_EVERY = 2.0  # seconds of waiting, after which the cluster is asked whether workers can still come


def batch_size(count: int, most: int = 64) -> int:
    """Photos in a batch. It follows the number of photos alone, never the number of workers."""
    return max(min(4, most), min(most, count // 32))


def task_sizes(count: int, size: int) -> list[int]:
    """The items in each task, of ``count`` in batches of ``size``.

    Each task costs the driver and the scheduler milliseconds, so a large job joins its batches. It joins ever
    fewer towards its end, so that the workers finish together.
    """
    most = min(MOST_JOINED, max(1, count // JOINED_EVERY))
    sizes = []
    while count:
        batches = min(most, math.ceil(count / (TAPER * size)))
        sizes.append(min(count, batches * size))
        count -= sizes[-1]
    return sizes


class Items(Protocol[T_co]):
    """A list, or anything that makes a run of its items when they are about to be sent."""

    def __len__(self) -> int: ...
    def __getitem__(self, run: slice, /) -> Sequence[T_co]: ...


class _Submitted(NamedTuple):
    run: slice  #: of the items
    future: Future


class Runner:
    """Runs stages of work, and times them.

    Parameters
    ----------
    connect
        Called at the first task, so a run that finds everything in the store starts no cluster.
    progress
        Hears of each stage.
    patience
        Batches run in this process, without Dask, unless those left would take more seconds than this.
    """

    def __init__(self, connect: Callable[[], Cluster], progress: Progress, patience: float = 0) -> None:
        self._connect = connect
        self._patience = patience
        self.progress = progress
        self.timings: dict[str, float] = defaultdict(float)

    @cached_property
    def cluster(self) -> Cluster:
        """The cluster, which starts when it is first asked for."""
        return self._connect()

    def map_batches(
        self, stage: str, function: Callable[[list[T]], list[R]], items: Items[T], size: int, ahead: int = AHEAD
    ) -> Iterator[R | UnreadablePhoto]:
        """Apply a function to batches of items.

        Parameters
        ----------
        stage
            The name under which progress and time are reported.
        function
            From a batch to one result for each of its items.
        items, size
            The items, and how many make a batch. In a large job the function gets a few joined; see `task_sizes`.
        ahead
            How many tasks may be done before their results are read. Lower it where results are large; no batches
            are then joined.

        Yields
        ------
        One result for each item, in order and as they come. An item that kills its workers is an `UnreadablePhoto`.
        """
        return self._reported(stage, len(items), self._here_or_on_workers(function, items, size, ahead))

    def start_batches(
        self, stage: str, function: Callable[[list[T]], list[R]], items: Items[T], size: int
    ) -> Iterator[R | UnreadablePhoto]:
        """`map_batches`, but the workers begin at once. Whatever is `run` before the results are read goes first."""
        batches = self._on_workers(function, items, size, AHEAD)
        if len(items):
            next(batches)
        return self._reported(stage, len(items), batches)

    def run(self, stage: str, tasks: Sequence[Callable[[], R]]) -> list[R]:
        """Run all the tasks at once, each as a future, and return their results in order."""
        if not tasks:
            return []
        with self._stage(stage, len(tasks)) as advance:
            client = self.cluster.client
            from distributed import KilledWorker

            keys = [f"{stage.replace(' ', '_')}-{uuid.uuid4().hex}" for _ in tasks]
            waiting = client.map(call, [self._seal(task) for task in tasks], key=keys)
            results: dict[object, R] = {}
            while waiting:
                ready = [future for future in waiting if future.done()] or waiting[:1]
                try:
                    values = self._gather(ready)
                except KilledWorker:
                    raise MatrecError(f"workers kept dying while {stage}; give each more memory") from None
                for future, value in zip(ready, values, strict=True):
                    results[future.key] = value
                    advance(1)
                waiting = [future for future in waiting if future.key not in results]
            return [results[key] for key in keys]

    def _reported(self, stage: str, total: int, batches: Iterator[Sequence[T]]) -> Iterator[T]:
        if not total:
            return
        with self._stage(stage, total) as advance:
            for results in batches:
                if results:
                    advance(len(results))
                    yield from results

    @contextmanager
    def _stage(self, stage: str, total: int) -> Iterator[Callable[[int], None]]:
        began = time.perf_counter()
        done = 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            self.progress.advance(stage, done, total)

        advance(0)
        yield advance
        self.timings[stage] += time.perf_counter() - began

    def _here_or_on_workers(
        self, function: Callable[[list[T]], list[R]], items: Items[T], size: int, ahead: int
    ) -> Iterator[Sequence[R | UnreadablePhoto]]:
        done = 0
        quickest = math.inf
        while self._patience and done < len(items):
            began = time.perf_counter()
            results = function(list(items[done : done + size]))
            quickest = min(quickest, time.perf_counter() - began)
            done += size
            yield results
            seconds_left = quickest * (len(items) - done) / size
            # The first batch also pays for imports and compilation, so it never decides alone.
            if done > size and seconds_left > self._patience:
                self._patience = 0
        if done < len(items):
            yield from self._on_workers(function, items, size, ahead, done)

    def _on_workers(
        self, function: Callable[[list[T]], list[R]], items: Items[T], size: int, ahead: int, done: int = 0
    ) -> Iterator[Sequence[R | UnreadablePhoto]]:
        """Each task's results. Before any wait it yields an empty list, where `start_batches` leaves off."""
        task = self._seal(function)
        left = len(items) - done
        sizes = task_sizes(left, size) if ahead >= AHEAD else [size] * math.ceil(left / size)
        runs = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=done))]
        wave = max(1, min(256, ahead, WAVE // sizes[0]))
        pending: deque[_Submitted] = deque()
        for first in range(0, len(runs), wave):
            pending.extend(self._submit_bag(task, items, runs[first : first + wave], first))
            while len(pending) > ahead:
                yield []
                yield from self._next_results(task, items, pending, wave)
        yield []
        while pending:
            yield from self._next_results(task, items, pending, wave)

    def _submit_bag(self, task: Sealed, items: Items[T], runs: list[slice], first: int) -> list[_Submitted]:
        """A bag whose partitions are one task each. With `Bag.map`, the scheduler would have two to follow."""
        from dask.bag import Bag
        from dask.task_spec import Task
        from distributed import futures_of

        name = f"photos-{uuid.uuid4().hex}"
        batches = {(name, number): Sealed(list(items[run])) for number, run in enumerate(runs)}
        bag = Bag({key: Task(key, partition, task, batch) for key, batch in batches.items()}, name, len(runs))
        running = self.cluster.client.persist(bag, optimize_graph=False, priority=partial(in_order, first))
        futures = {future.key: future for future in futures_of(running)}
        return [_Submitted(run, futures[key]) for run, key in zip(runs, batches, strict=True)]

    def _next_results(self, task: Sealed, items: Items[T], pending: deque[_Submitted], most: int) -> list[list[Any]]:
        """Take the first pending batch's results and, in the same message, those of finished ones behind it."""
        from distributed import KilledWorker

        futures = [submitted.future for submitted in islice(pending, most)]
        ready = list(takewhile(lambda future: future.status == "finished", futures)) or futures[:1]
        try:
            partitions = self._gather(ready)
        except KilledWorker:
            if len(ready) > 1:
                return []  # the next call finds which of them it was
            partitions = [[[self._alone(task, item) for item in items[pending[0].run]]]]
        for _ in ready:
            pending.popleft()
        return [results for [results] in partitions]

    def _alone(self, task: Sealed, item: object) -> object:
        """Find which photo of a batch kills its workers. The second try clears one that only stood by."""
        from distributed import KilledWorker

        for _ in range(2):
            future = self.cluster.client.submit(call, task, Sealed([item]), pure=False)
            try:
                [[result]] = self._gather([future])
                return result
            except KilledWorker:
                continue
        return UnreadablePhoto("it killed every worker that opened it")

    def _seal(self, function: object) -> Sealed:
        return Sealed(function, None if self.cluster.local else versions.installed())

    def _gather(self, futures: list[Future]) -> list[Any]:
        """The futures' results. Unlike Dask's own wait, this one ends when no worker can come."""
        import asyncio
        import concurrent.futures

        client = self.cluster.client
        loop: Any = client.loop  # Tornado's, around asyncio's
        gathering = asyncio.run_coroutine_threadsafe(client.gather(futures, asynchronous=True), loop.asyncio_loop)
        try:
            while not concurrent.futures.wait([gathering], CHECK_EVERY).done:
                self.cluster.check()
            return gathering.result()
        except concurrent.futures.CancelledError:
            raise MatrecError("the scheduler was lost, or dropped the work; repeat the command to resume") from None
        except ModuleNotFoundError as error:
            raise MatrecError(f"a worker cannot import {error.name}; install the same packages there") from error
        finally:
            gathering.cancel()


def _guarded(function: Callable[[T], R], batch: list[T]) -> list[R | UnreadablePhoto]:
    results: list[R | UnreadablePhoto] = []
    for item in batch:
        try:
            results.append(function(item))
        except UnreadablePhoto as error:
            results.append(error.with_traceback(None))
    return results


def each(function: Callable[[T], R]) -> Callable[[list[T]], list[R | UnreadablePhoto]]:
    """Make a batch function from one for a single photo, whose failure becomes its result."""
    return partial(_guarded, function)
