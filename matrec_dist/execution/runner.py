"""Running work on a Dask cluster: batches of photos as bags, and everything else as futures."""

import math
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, TypeVar

from matrec_dist.errors import MatrecError, UnreadablePhoto
from matrec_dist.execution.threads import on_one_thread
from matrec_dist.progress import Progress

T = TypeVar("T")
R = TypeVar("R")
WAVE = 8192  # photos in one graph, which keeps graphs small
AHEAD = 2048  # batches submitted but not yet read, which keeps the scheduler's memory flat


def batch_size(count: int, most: int = 64) -> int:
    """It follows the number of photos alone, never the number of workers."""
    return max(min(4, most), min(most, count // 32))


class Runner:
    """Connects at the first task, so a run that finds everything in the store starts no cluster.

    With ``patience``, batches run in this process, without Dask, unless those left would take more seconds than that.
    """

    def __init__(self, connect: Callable[[], Any], progress: Progress, patience: float = 0) -> None:
        self._connect, self.progress, self._patience = connect, progress, patience
        self.timings: dict[str, float] = defaultdict(float)

    @cached_property
    def client(self) -> Any:
        return self._connect()

    @contextmanager
    def _stage(self, stage: str, total: int) -> Iterator[Callable[[int], None]]:
        began, done = time.perf_counter(), 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            self.progress.advance(stage, done, total)

        advance(0)
        yield advance
        self.timings[stage] += time.perf_counter() - began

    def map_batches(
        self, stage: str, function: Callable[[list[T]], list[R]], items: Sequence[T], size: int, ahead: int = AHEAD
    ) -> Iterator[R | UnreadablePhoto]:
        """One result for each item, in order and as they come. Where results are large, lower ``ahead``."""
        if not items:
            return
        with self._stage(stage, len(items)) as advance:
            for results in self._here_or_on_workers(function, items, size, ahead):
                advance(len(results))
                yield from results

    def _here_or_on_workers(
        self, function: Callable[[list[T]], list[R]], items: Sequence[T], size: int, ahead: int
    ) -> Iterator[list[Any]]:
        done, quickest = 0, math.inf
        for batch in _batches(items, size) if self._patience else ():
            began = time.perf_counter()
            results = function(batch.value)
            done, quickest = done + size, min(quickest, time.perf_counter() - began)
            yield results
            # The first batch also pays for imports and compilation, so it never decides alone.
            if done > size and quickest * (len(items) - done) / size > self._patience:
                self._patience = 0
                break
        if done < len(items):
            yield from self._bags(function, items[done:], size, ahead)

    def _bags(
        self, function: Callable[[list[T]], list[R]], items: Sequence[T], size: int, ahead: int
    ) -> Iterator[list[Any]]:
        import dask.bag
        from distributed import KilledWorker

        task, wave = _Opaque(function), size * min(256, ahead, WAVE // size)
        pending: deque[tuple[int, Any]] = deque()
        for start in range(0, len(items), wave):
            bag = dask.bag.from_sequence(_batches(items[start : start + wave], size), partition_size=1)
            futures = self.client.compute(bag.map(task).to_delayed(), priority=partial(_in_order, start // size))
            pending.extend(zip(range(start, len(items), size), futures, strict=False))
            del futures
            while len(pending) > (ahead if start + wave < len(items) else 0):
                first, future = pending.popleft()
                try:
                    yield future.result()[0]
                except KilledWorker:
                    yield [self._alone(function, item) for item in items[first : first + size]]

    def _alone(self, function: Callable[[list[T]], list[R]], item: T) -> R | UnreadablePhoto:
        """Find which photo of a batch kills its workers. The second try clears one that only stood by."""
        from distributed import KilledWorker

        for _ in range(2):
            try:
                return self.client.submit(on_one_thread, function, [item], pure=False).result()[0]
            except KilledWorker:
                continue
        return UnreadablePhoto("it killed every worker that opened it")

    def run(self, stage: str, tasks: Sequence[Callable[[], R]]) -> list[R]:
        """All the tasks at once, each as a future."""
        if not tasks:
            return []
        with self._stage(stage, len(tasks)) as advance:
            from distributed import KilledWorker, as_completed

            keys = [f"{stage.replace(' ', '_')}-{uuid.uuid4().hex}" for _ in tasks]
            futures = self.client.map(on_one_thread, [_Opaque(task) for task in tasks], key=keys)
            results = {}
            try:
                for future, result in as_completed(futures, self.client.loop, with_results=True):
                    results[future.key] = result
                    advance(1)
            except KilledWorker:
                raise MatrecError(f"workers kept dying while {stage}; give each more memory") from None
            return [results[key] for key in keys]


class _Opaque:
    """A value or a function that Dask is not to look inside, hash or share between runs."""

    __name__ = "photos"

    def __init__(self, value: Any) -> None:
        self.value, self.token = value, uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self.token

    def __call__(self, *batch: "_Opaque") -> Any:
        return on_one_thread(self.value, batch[0].value) if batch else self.value()


def _in_order(first: int, key: Any) -> int:
    """A partition's priority. Left to itself, Dask does the first batch last, and no result could stream."""
    return -first - (key[1] if isinstance(key, tuple) else 0)


def _batches(items: Sequence[T], size: int) -> Iterator[_Opaque]:
    return (_Opaque(list(items[start : start + size])) for start in range(0, len(items), size))


def _guarded(function: Callable[[T], R], batch: list[T]) -> list[R | UnreadablePhoto]:
    results: list[R | UnreadablePhoto] = []
    for item in batch:
        try:
            results.append(function(item))
        except UnreadablePhoto as error:
            results.append(error.with_traceback(None))
    return results


def each(function: Callable[[Any], R]) -> Callable[[list[Any]], list[R | UnreadablePhoto]]:
    """A batch function from one for a single photo, whose failure becomes its result."""
    return partial(_guarded, function)


def on_opened(items: list[Any], function: Callable[[list[Any]], list[Any]]) -> list[Any]:
    """Apply a batch function to the items that are not failures, which keep their places."""
    opened = [item for item in items if not isinstance(item, UnreadablePhoto)]
    results = iter(function(opened) if opened else ())
    return [item if isinstance(item, UnreadablePhoto) else next(results) for item in items]
