"""Doing only what the store lacks: rows of tables, and records."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from matrec_dist.store.store import Kind, RowAddress, Store

READ_AT_ONCE = 4096  # rows, by one task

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
    places: Sequence[RowAddress]


class PhotosFailed(MatrecError):
    """Photos that opened when they were scanned have failed since. Training starts again without them."""

    def __init__(self, reasons: dict[str, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons


class Filled(NamedTuple):
    """The outcome of `Work.fill`."""

    places: dict[str, dict[str, RowAddress]]  #: by column and then by row
    failures: dict[str, str]  #: by row

    def complete(self) -> dict[str, dict[str, RowAddress]]:
        """The places. Raises `PhotosFailed` unless every row has one."""
        if self.failures:
            raise PhotosFailed(self.failures)
        return self.places


# These two cross the network for every photo, and plain tuples pickle several times faster than named ones.
_Lacking = tuple[str, Photo, tuple[str, ...]]  #: a row's key and photo, and the columns that it lacks
_Written = tuple[str, int]  #: a `RowAddress`


def rows_of(dataset: Dataset, photos: Sequence[int] | np.ndarray | None = None) -> list[Row]:
    """The rows of some of the photos, or of all."""
    if photos is None:
        return list(map(Row, dataset.keys, dataset.photos))
    return [Row(dataset.keys[index], dataset.photos[index]) for index in photos]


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
        places, jobs = self._survey_store(wanted)
        task = partial(_fill, self.store, compute)
        return self._filled(places, jobs, self.runner.map_batches(stage, task, jobs, batch_size(len(jobs), most)))

    def start_fill(self, stage: str, wanted: Mapping[str, Sequence[Row]], compute: Compute) -> Callable[[], Filled]:
        """`fill`, with whatever time the workers have to spare until the function that this returns is called."""
        places, jobs = self._survey_store(wanted)
        task = partial(_fill, self.store, compute)
        return partial(self._filled, places, jobs, self.runner.start_batches(stage, task, jobs, batch_size(len(jobs))))

    def _survey_store(
        self, wanted: Mapping[str, Sequence[Row]]
    ) -> tuple[dict[str, dict[str, RowAddress]], list[_Lacking]]:
        """The places of the rows that are stored, and the rows that are not.

        Columns that are wanted for the same rows, and are stored together, go on sharing one dictionary of places.
        """
        self.lease.claim(wanted)
        located = self.store.locate(wanted)
        together = defaultdict(list)
        for column in sorted(wanted):
            together[id(wanted[column]), id(located[column])].append(column)
        places: dict[str, dict[str, RowAddress]] = {}
        lacking: dict[str, _Lacking] = {}
        for group in together.values():
            columns = tuple(group)
            stored = dict(located[columns[0]])
            places |= dict.fromkeys(columns, stored)
            for key, photo in wanted[columns[0]]:
                if key not in stored:
                    _, first_photo, earlier = lacking.get(key, (key, photo, ()))
                    if columns[0] not in earlier:  # a copy of a photo has its key
                        lacking[key] = key, first_photo, earlier + columns
        alike = defaultdict(list)
        for key, (_, _, columns) in lacking.items():
            alike[columns].append(lacking[key])
        return places, [job for members in alike.values() for job in members]

    def _filled(
        self,
        places: dict[str, dict[str, RowAddress]],
        jobs: list[_Lacking],
        results: Iterator[_Written | UnreadablePhoto],
    ) -> Filled:
        failures = {}
        for result, (key, photo, columns) in zip(results, jobs, strict=True):
            if isinstance(result, UnreadablePhoto):
                self.failed(photo.name, str(result))
                failures[key] = str(result)
            else:
                place = RowAddress(*result)
                for column in columns:
                    places[column][key] = place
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

    def read(
        self, columns: Sequence[str], places: Sequence[RowAddress], verify: Sequence[str] = ()
    ) -> list[np.ndarray]:
        """Each narrow column's rows at ``places``, and a check of those in ``verify``. Workers open many segments."""
        starts = range(0, len(places), READ_AT_ONCE)
        tasks = [partial(_read, self.store, columns, places[start : start + READ_AT_ONCE], verify) for start in starts]
        if len(tasks) <= 2:
            return _read(self.store, columns, places, verify)
        return [np.concatenate(pieces) for pieces in zip(*self.runner.run("collecting", tasks), strict=True)]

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


def _read(
    store: Store, columns: Sequence[str], places: Sequence[RowAddress], verify: Sequence[str]
) -> list[np.ndarray]:
    for column in verify:
        store.verify(column, places)
    return [store.read(column, places) for column in columns]


def _picking(
    compute: ComputeAll, every: list[str], photos: list[Photo], keys: list[str]
) -> tuple[list[Values], list[float]]:
    numbers = [every.index(key) for key in keys]
    picked: list[Values] = []
    for values in compute(photos):
        picked.append(values if isinstance(values, UnreadablePhoto) else [values[number] for number in numbers])
    return picked, [0.0] * len(keys)


def _fill(store: Store, compute: Compute, jobs: list[_Lacking]) -> list[_Written | UnreadablePhoto]:
    """One batch's task: a segment for each set of columns that its rows lack."""
    alike = defaultdict(list)
    for key, photo, columns in jobs:
        alike[columns].append(Row(key, photo))
    results: dict[str, _Written | UnreadablePhoto] = {}
    for columns, rows in alike.items():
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
            results |= {key: (segment, number) for number, key in enumerate(good)}
    return [results[key] for key, _, _ in jobs]


def _record(store: Store, kind: Kind, key: str, task: Callable[[], Arrays]) -> None:
    began = time.thread_time()
    arrays = task()
    store.put(kind, key, {"seconds": time.thread_time() - began}, arrays)
