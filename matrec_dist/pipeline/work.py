"""Doing only what the store lacks: rows of tables, and records."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from matrec_dist.data.dataset import Dataset
from matrec_dist.data.photos import Photo
from matrec_dist.errors import MatrecError, UnreadablePhoto
from matrec_dist.execution.runner import Runner, batch_size
from matrec_dist.files import digest
from matrec_dist.store.archive import Arrays
from matrec_dist.store.lease import Lease
from matrec_dist.store.store import Kind, Place, Store

#: One photo's value for each column, or why it has none.
Values = Sequence[np.ndarray] | UnreadablePhoto
#: From photos and the keys of the columns that they lack to their values, and each column's processor seconds.
Compute = Callable[[list[Photo], list[str]], tuple[Sequence[Values], Sequence[float]]]
#: From photos to their values for every column.
ComputeAll = Callable[[list[Photo]], Sequence[Values]]


class Row(NamedTuple):
    """A photo, and the key under which its results are stored."""

    key: str
    photo: Photo


class StoredRows(NamedTuple):
    """Where a task finds one column of some photos."""

    column: str
    places: Sequence[Place]


class PhotosFailed(MatrecError):
    """Photos that opened when they were scanned have failed since. Training starts again without them."""

    def __init__(self, reasons: dict[str, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons


class Filled(NamedTuple):
    """The outcome of `Work.fill`."""

    places: dict[str, dict[str, Place]]  #: by column and then by row
    failures: dict[str, str]  #: by row

    def complete(self) -> dict[str, dict[str, Place]]:
        """The places. Raises `PhotosFailed` unless every row has one."""
        if self.failures:
            raise PhotosFailed(self.failures)
        return self.places


class _Lacking(NamedTuple):
    row: Row
    columns: tuple[str, ...]


def rows_of(dataset: Dataset, photos: Sequence[int] | np.ndarray | None = None) -> list[Row]:
    """The rows of some of the photos, or of all."""
    indices = range(len(dataset)) if photos is None else photos
    return [Row(dataset.keys[index], dataset.photos[index]) for index in indices]


@dataclass
class Work:
    """A store, this run's lease on it, and somewhere to compute what it lacks."""

    store: Store
    lease: Lease
    runner: Runner
    strict: bool = False

    def fill(self, stage: str, wanted: Mapping[str, Sequence[Row]], compute: Compute, most: int = 64) -> Filled:
        """Make sure that each column has its rows. A photo is opened once, for all that it lacks.

        Parameters
        ----------
        stage
            The name under which progress is shown.
        wanted
            The rows of each column, by its key.
        compute
            Runs on the workers.
        most
            Photos in a batch.
        """
        self.lease.claim(wanted)
        places = self.store.locate(wanted)
        jobs = _lacking(wanted, places)
        task = partial(_fill, self.store, compute)
        results = self.runner.map_batches(stage, task, jobs, batch_size(len(jobs), most))
        failures = {}
        for result, (row, columns) in zip(results, jobs, strict=True):
            if isinstance(result, UnreadablePhoto):
                self.failed(row.photo.name, str(result))
                failures[row.key] = str(result)
            else:
                for column in columns:
                    places[column][row.key] = result
        return Filled(places, failures)

    def fill_together(
        self, stage: str, columns: Sequence[str], rows: Sequence[Row], compute: ComputeAll, most: int = 64
    ) -> Filled:
        """`fill`, for columns that have the same rows and can only be computed all at once."""
        return self.fill(stage, dict.fromkeys(columns, rows), partial(_picking, compute, list(columns)), most)

    def stored_rows(
        self, stage: str, columns: Sequence[str], rows: Sequence[Row], compute: ComputeAll, most: int = 64
    ) -> list[StoredRows]:
        """`fill_together`, for a step that cannot do without any row. Raises `PhotosFailed`."""
        places = self.fill_together(stage, columns, rows, compute, most).complete()
        return [StoredRows(column, [places[column][row.key] for row in rows]) for column in columns]

    def failed(self, name: str, reason: str) -> None:
        """Under ``strict``, stop at a photo that cannot be used."""
        if self.strict:
            raise MatrecError(f"{name}: {reason}")

    def records(self, stage: str, kind: Kind, tasks: Mapping[str, Callable[[], Arrays]]) -> None:
        """Make sure that each key has its record, with the ``seconds`` that it took. Each is a future."""
        self.lease.claim(tasks)
        missing = [
            partial(_record, self.store, kind, key, task)
            for key, task in tasks.items()
            if not self.store.has(kind, key)
        ]
        self.runner.run(stage, missing)

    def share(self, arrays: Arrays) -> str:
        """Put what this process has made among the store's ``fits``, where workers can read it; returns its key."""
        contents = [part for name in sorted(arrays) for part in (name, arrays[name].shape, arrays[name].tobytes())]
        key = digest(*contents)
        self.lease.claim([key])
        if not self.store.has("fits", key):
            self.store.put("fits", key, {}, arrays)
        return key


def _lacking(wanted: Mapping[str, Sequence[Row]], places: Mapping[str, Mapping[str, Place]]) -> list[_Lacking]:
    """The rows that lack columns, those that lack the same ones together."""
    rows: dict[str, Row] = {}
    columns_by_row = defaultdict(set)
    for column, column_rows in wanted.items():
        for row in column_rows:
            if row.key not in places[column]:
                rows.setdefault(row.key, row)
                columns_by_row[row.key].add(column)
    alike = defaultdict(list)
    for key, columns in columns_by_row.items():
        alike[tuple(sorted(columns))].append(rows[key])
    return [_Lacking(row, columns) for columns, members in alike.items() for row in members]


def _picking(
    compute: ComputeAll, every: list[str], photos: list[Photo], keys: list[str]
) -> tuple[list[Values], list[float]]:
    numbers = [every.index(key) for key in keys]
    picked: list[Values] = []
    for values in compute(photos):
        picked.append(values if isinstance(values, UnreadablePhoto) else [values[number] for number in numbers])
    return picked, [0.0] * len(keys)


def _fill(store: Store, compute: Compute, jobs: list[_Lacking]) -> list[Place | UnreadablePhoto]:
    """One batch's task: a segment for each set of columns that its rows lack."""
    results: dict[str, Place | UnreadablePhoto] = {}
    for columns in dict.fromkeys(job.columns for job in jobs):
        rows = [job.row for job in jobs if job.columns == columns]
        computed, seconds = compute([row.photo for row in rows], list(columns))
        good = {}
        for row, values in zip(rows, computed, strict=True):
            if isinstance(values, UnreadablePhoto):
                results[row.key] = values
            else:
                good[row.key] = values
        if good:
            arrays = {name: [values[number] for values in good.values()] for number, name in enumerate(columns)}
            segment = store.append(list(good), arrays, dict(zip(columns, seconds, strict=True)))
            results |= {key: Place(segment, number) for number, key in enumerate(good)}
    return [results[job.row.key] for job in jobs]


def _record(store: Store, kind: Kind, key: str, task: Callable[[], Arrays]) -> None:
    began = time.thread_time()
    arrays = task()
    store.put(kind, key, {"seconds": time.thread_time() - began}, arrays)
