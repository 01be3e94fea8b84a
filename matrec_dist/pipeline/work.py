"""Doing only what the store lacks: rows of tables, and records."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from matrec_dist.data.dataset import Dataset
from matrec_dist.data.photos import Photo
from matrec_dist.errors import MatrecError, UnreadablePhoto
from matrec_dist.execution.runner import Runner, batch_size
from matrec_dist.store.archive import Arrays
from matrec_dist.store.lease import Lease
from matrec_dist.store.store import Kind, Place, Store

#: From photos and columns' keys to, for each photo, a value a column or its failure; and each column's seconds.
Compute = Callable[[list[Photo], list[str]], tuple[list[Any], Sequence[float]]]
#: From photos to, for each, a value for every column or its failure.
ComputeAll = Callable[[list[Photo]], list[Any]]


class Row(NamedTuple):
    key: str
    photo: Photo


def rows_of(dataset: Dataset) -> list[Row]:
    return list(map(Row, dataset.keys, dataset.photos))


class Filled(NamedTuple):
    places: dict[str, dict[str, Place]]  #: by column and then by row
    failures: dict[str, str]  #: by row


@dataclass
class Work:
    store: Store
    lease: Lease
    runner: Runner
    strict: bool = False

    def fill(self, stage: str, wanted: Mapping[str, Sequence[Row]], compute: Compute, most: int = 64) -> Filled:
        """Make sure that each column has its rows. A photo is opened once, for all that it lacks."""
        self.lease.claim(wanted)
        places, failures = self.store.locate(wanted), {}
        lacking: dict[str, tuple[Row, set[str]]] = {}
        for column, rows in wanted.items():
            for row in rows:
                if row.key not in places[column]:
                    lacking.setdefault(row.key, (row, set()))[1].add(column)
        alike = defaultdict(list)
        for row, columns in lacking.values():
            alike[tuple(sorted(columns))].append(row)
        jobs = [(row, columns) for columns, rows in alike.items() for row in rows]
        task = partial(_fill, self.store, compute)
        results = self.runner.map_batches(stage, task, jobs, batch_size(len(jobs), most))
        for result, (row, held) in zip(results, jobs, strict=True):
            if isinstance(result, UnreadablePhoto):
                self.failed(row.photo.name, str(result))
                failures[row.key] = str(result)
            else:
                for column in held:
                    places[column][row.key] = result
        return Filled(places, failures)

    def fill_together(
        self, stage: str, columns: Sequence[str], rows: Sequence[Row], compute: ComputeAll, most: int = 64
    ) -> Filled:
        """`fill`, for columns that have the same rows and can only be computed all at once."""
        return self.fill(stage, dict.fromkeys(columns, rows), partial(_picking, compute, list(columns)), most)

    def failed(self, name: str, reason: str) -> None:
        if self.strict:
            raise MatrecError(f"{name}: {reason}")

    def records(self, stage: str, kind: Kind, tasks: Mapping[str, Callable[[], Arrays]]) -> None:
        """Make sure that each key has its record, with the ``seconds`` that it took."""
        self.lease.claim(tasks)
        missing = {key: task for key, task in tasks.items() if not self.store.has(kind, key)}
        self.runner.run(stage, [partial(_record, self.store, kind, *item) for item in missing.items()])


def _picking(compute: ComputeAll, every: list[str], photos: list[Photo], keys: list[str]) -> Any:
    places = [every.index(key) for key in keys]
    picked = [r if isinstance(r, UnreadablePhoto) else [r[place] for place in places] for r in compute(photos)]
    return picked, [0.0] * len(keys)


def _fill(store: Store, compute: Compute, jobs: list[tuple[Row, tuple[str, ...]]]) -> list[Any]:
    results: list[Any] = [None] * len(jobs)
    for columns in dict.fromkeys(columns for _, columns in jobs):
        members = [index for index, job in enumerate(jobs) if job[1] == columns]
        computed, seconds = compute([jobs[index][0].photo for index in members], list(columns))
        for index, result in zip(members, computed, strict=True):
            results[index] = result
        if good := [index for index in members if not isinstance(results[index], UnreadablePhoto)]:
            arrays = {name: [results[i][at] for i in good] for at, name in enumerate(columns)}
            times = dict(zip(columns, seconds, strict=True))
            segment = store.append([jobs[index][0].key for index in good], arrays, times)
            for place, index in enumerate(good):
                results[index] = Place(segment, place)
    return results


def _record(store: Store, kind: Kind, key: str, task: Callable[[], Arrays]) -> None:
    began = time.thread_time()
    arrays = task()
    store.put(kind, key, {"seconds": time.thread_time() - began}, arrays)
