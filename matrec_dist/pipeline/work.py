"""Doing only what the store lacks: rows of tables, and records."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from matrec_dist.data import duplicates
from matrec_dist.data.dataset import Dataset, texts
from matrec_dist.data.photos import Photo
from matrec_dist.errors import MatrecError, UnreadablePhoto
from matrec_dist.execution.kmeans_server import processor_time
from matrec_dist.execution.runner import Runner, batch_size
from matrec_dist.files import digest
from matrec_dist.store.archive import Arrays
from matrec_dist.store.lease import Lease
from matrec_dist.store.places import ABSENT, Places, RowAddress
from matrec_dist.store.store import Kind, Store

READ_AT_ONCE = 4096  # rows, by one task

#: One photo's value for each column, or why it has none.
Values = Sequence[np.ndarray] | UnreadablePhoto
#: From photos and the keys of the columns that they lack to their values, and each column's processor seconds.
Compute = Callable[[list[Photo], list[str]], tuple[Sequence[Values], Sequence[float]]]
#: From photos to their values for every column.
ComputeAll = Callable[[list[Photo]], Sequence[Values]]


class Rows(NamedTuple):
    """Photos, and the keys under which their results are stored."""

    keys: np.ndarray  #: digests, as bytes
    photos: Callable[[np.ndarray], list[Photo]]  #: those at some positions, as they are to be sent to a worker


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

    places: dict[str, Places]  #: by column, in the order of the rows; a row that failed is absent
    failures: dict[str, str]  #: by the row's key

    def complete(self) -> dict[str, Places]:
        """The places. Raises `PhotosFailed` unless every row has one."""
        if self.failures:
            raise PhotosFailed(self.failures)
        return self.places


# These two cross the network for every photo, and plain tuples pickle several times faster than named ones.
_Lacking = tuple[str, Photo, tuple[str, ...]]  #: a row's key and photo, and the columns that it lacks
_Written = tuple[str, int]  #: a `RowAddress`


def rows_of(dataset: Dataset, photos: Sequence[int] | np.ndarray | None = None) -> Rows:
    """The rows of some of the photos, or of all."""
    indices = np.arange(len(dataset)) if photos is None else np.asarray(photos, np.int64)
    return Rows(dataset.keys_of(indices), lambda positions: dataset.as_scanned(indices[positions]))


class _Shortfall:
    """What the store has of some columns and rows and, as a list of `_Lacking`, the rows that it has not."""

    def __init__(self, store: Store, columns: Sequence[str], rows: Rows) -> None:
        self.rows = rows
        self.originals = duplicates.first_equals(rows.keys)  #: a copy of a photo is not computed again
        located = store.locate(columns)
        together = defaultdict(list)
        for column in sorted(located):
            together[id(located[column])].append(column)
        self.groups = list(together.values())  #: of columns that are stored together
        self.stored = [_look_up(located[group[0]], rows.keys) for group in self.groups]

        lacks = np.array([~places.present for places in self.stored], bool).reshape(len(self.groups), len(rows.keys))
        positions = np.flatnonzero(lacks.any(axis=0) & (self.originals == np.arange(len(rows.keys))))
        #: The rows to compute. Those that lack the same columns are neighbours, so that their segments are whole.
        self.positions = positions[np.lexsort([positions, *lacks[:, positions]])]
        self.lacks = lacks[:, self.positions]

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, run: slice) -> list[_Lacking]:
        positions = self.positions[run]
        keys = texts(self.rows.keys[positions])
        lacks = list(zip(*self.lacks[:, run].tolist(), strict=True))
        columns = {own: tuple(chain.from_iterable(compress(self.groups, own))) for own in set(lacks)}
        return list(zip(keys, self.rows.photos(positions), map(columns.__getitem__, lacks), strict=True))

    def made_good(self, written: Places) -> dict[str, Places]:
        """Each column's places, given where the lacking rows were written. A group's columns share theirs."""
        places: dict[str, Places] = {}
        for group, stored, lacked in zip(self.groups, self.stored, self.lacks, strict=True):
            places |= dict.fromkeys(group, stored.updated(self.positions[lacked], written[lacked])[self.originals])
        return places


def _look_up(addresses: Mapping[str, RowAddress], keys: np.ndarray) -> Places:
    own = map(addresses.get, map(bytes.decode, keys.tolist())) if addresses else ()
    found = {position: address for position, address in enumerate(own) if address}
    return Places.absent(len(keys)).updated(np.fromiter(found, np.int64), Places.of(list(found.values())))


@dataclass
class Work:
    """A store, this run's lease on it, and somewhere to compute what it lacks."""

    store: Store
    lease: Lease
    runner: Runner
    strict: bool = False

    def fill(self, stage: str, columns: Sequence[str], rows: Rows, compute: Compute, most: int = 64) -> Filled:
        """Make sure that each column has the rows. A photo is opened once, for all that it lacks.

        Parameters
        ----------
        stage
            The name under which progress is shown.
        columns
            Their keys.
        rows
            The photos.
        compute
            Runs on the workers.
        most
            Photos in a batch.
        """
        lacking, task = self._shortfall(columns, rows), partial(_fill, self.store, compute)
        return self._filled(lacking, self.runner.map_batches(stage, task, lacking, batch_size(len(lacking), most)))

    def start_fill(
        self, stage: str, columns: Sequence[str], rows: Rows, compute: Compute, most: int = 64
    ) -> Callable[[], Filled]:
        """`fill`, with whatever time the workers have to spare until the function that this returns is called."""
        lacking, task = self._shortfall(columns, rows), partial(_fill, self.store, compute)
        results = self.runner.start_batches(stage, task, lacking, batch_size(len(lacking), most))
        return partial(self._filled, lacking, results)

    def _shortfall(self, columns: Sequence[str], rows: Rows) -> _Shortfall:
        self.lease.claim(columns)
        return _Shortfall(self.store, columns, rows)

    def _filled(self, lacking: _Shortfall, results: Iterator[_Written | UnreadablePhoto]) -> Filled:
        written, failures = self._collect(results, lambda number: lacking[number : number + 1][0][1])
        keys = texts(lacking.rows.keys[lacking.positions[list(failures)]])
        return Filled(lacking.made_good(written), dict(zip(keys, failures.values(), strict=True)))

    def _collect(
        self, results: Iterator[_Written | UnreadablePhoto], photo: Callable[[int], Photo]
    ) -> tuple[Places, dict[int, str]]:
        """The results' places, and the failures by their numbers."""
        failures = {}
        segments: dict[str, int] = {}
        layout = array("i")
        for number, result in enumerate(results):
            if isinstance(result, UnreadablePhoto):
                self.failed(photo(number).name, str(result))
                failures[number] = str(result)
                layout.extend((ABSENT, ABSENT))
            else:
                layout.append(segments.setdefault(result[0], len(segments)))
                layout.append(result[1])
        return Places(list(segments), np.array(layout, np.int32).reshape(-1, 2)), failures

    def fill_listed(
        self, stage: str, column: str, photos: list[Photo], key: Callable[[Photo], str], compute: ComputeAll, most: int
    ) -> tuple[Places, dict[int, str]]:
        """`fill_together`, for one column whose rows go by a ``key`` that is made from each photo.

        Where the store has nothing to look up yet, it is the workers that make the keys.

        Returns
        -------
        places, failures
            In the order of the photos, and by their numbers.
        """
        if not any(column in held for held in self.store.tables().values()):
            self.lease.claim([column])
            task = partial(_fill_listed, self.store, column, key, compute)
            results = self.runner.map_batches(stage, task, photos, batch_size(len(photos), most))
            return self._collect(results, photos.__getitem__)
        keys = np.fromiter(map(key, photos), "S32", len(photos))
        rows = Rows(keys, lambda positions: [photos[number] for number in positions.tolist()])
        places, failures = self.fill_together(stage, [column], rows, compute, most)
        failed = np.flatnonzero(~places[column].present).tolist()
        return places[column], {number: failures[keys[number].decode()] for number in failed}

    def fill_together(
        self, stage: str, columns: Sequence[str], rows: Rows, compute: ComputeAll, most: int = 64
    ) -> Filled:
        """`fill`, for columns that can only be computed all at once."""
        return self.fill(stage, columns, rows, partial(_picking, compute, list(columns)), most)

    def stored_rows(
        self, stage: str, columns: Sequence[str], rows: Rows, compute: ComputeAll, most: int = 64
    ) -> list[StoredRows]:
        """`fill_together`, for a step that cannot do without any row. Raises `PhotosFailed`."""
        places = self.fill_together(stage, columns, rows, compute, most).complete()
        return [StoredRows(column, places[column]) for column in columns]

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
    if verify:
        store.verify(verify, places)
    return store.read_together(columns, places)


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
    alike: dict[tuple[str, ...], dict[str, Photo]] = defaultdict(dict)
    for key, photo, columns in jobs:
        alike[columns][key] = photo
    results: dict[str, _Written | UnreadablePhoto] = {}
    for columns, photos in alike.items():
        computed, seconds = compute(list(photos.values()), list(columns))
        good = {}
        for key, values in zip(photos, computed, strict=True):
            if isinstance(values, UnreadablePhoto):
                results[key] = values
            else:
                good[key] = values
        if good:
            arrays = {name: [values[number] for values in good.values()] for number, name in enumerate(columns)}
            segment = store.append(list(good), arrays, dict(zip(columns, seconds, strict=True)))
            results |= {key: (segment, number) for number, key in enumerate(good)}
    return [results[key] for key, _, _ in jobs]


def _fill_listed(
    store: Store, column: str, key: Callable[[Photo], str], compute: ComputeAll, photos: list[Photo]
) -> list[_Written | UnreadablePhoto]:
    return _fill(store, partial(_picking, compute, [column]), [(key(photo), photo, (column,)) for photo in photos])


def _record(store: Store, kind: Kind, key: str, task: Callable[[], Arrays]) -> None:
    began = processor_time()
    arrays = task()
    store.put(kind, key, {"seconds": processor_time() - began}, arrays)
