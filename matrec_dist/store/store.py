"""The feature store: immutable files, each named by all that went into it.

A *table* holds some columns for many photos, as segments of one batch each. A *record* is one result, such
as a dictionary. A file is committed by being put in place whole, so there are no locks, and doing a task
twice is harmless.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

import numpy as np

from matrec_dist import files
from matrec_dist.errors import DamagedFile, MatrecError, UsageError
from matrec_dist.store import archive
from matrec_dist.store.archive import Arrays, Attributes
from matrec_dist.store.places import Places, RowAddress

T = TypeVar("T")
FORMAT = 1
PATIENCE = 0.1  # seconds of waiting for segments one by one
OPEN_AT_ONCE = 32
Kind = Literal["dictionaries", "designs", "scores", "fits", "copies"]
_Values = np.ndarray | list[np.ndarray]  #: one column of a segment; a list where its rows differ in shape


@dataclass(frozen=True)
class Store:
    """A feature store. It is only a URL, so it travels to workers at no cost.

    Reading raises `DamagedFile` for a file that fails its checksum or stays missing, and `StorageError` if the
    storage itself fails. A file that another host has just written is waited for.
    """

    url: str

    def open(self, *, create: bool = True) -> "Store":
        """Check the format, making the store if it is new and ``create`` is set."""
        root = self.path("zarr.json")
        names = {entry.name for entry in files.entries(self.url)}
        if "zarr.json" not in names:
            if not create:
                raise UsageError(f"there is no store at {self.url}; name one, such as the store.zarr beside a RUN")
            if all(name.startswith(".") for name in names):
                files.write({root: archive.group_header({"matrec_store": FORMAT})})
            elif not files.exists(root):  # another run may just have made it
                raise MatrecError(f"{self.url} is not a matrec store; give --store a new or empty folder")
        try:
            version = int(json.loads(files.read(root))["attributes"]["matrec_store"])
        except (ValueError, LookupError, TypeError):
            raise MatrecError(f"{self.url} is not a matrec store; choose another with --store") from None
        if version > FORMAT:
            raise MatrecError(f"{self.url} has store format {version}, from a newer matrec; upgrade matrec")
        return self

    def path(self, *names: str) -> str:
        """The URL of something in the store."""
        return files.join(self.url, *names)

    def record(self, kind: Kind, key: str) -> str:
        """The URL of a record."""
        return self.path(kind, f"{key}.zip")

    def has(self, kind: Kind, key: str) -> bool:
        """Whether a record has been committed."""
        return files.exists(self.record(kind, key))

    def get(self, kind: Kind, key: str) -> tuple[Attributes, Arrays]:
        """A record that is known to have been committed."""
        return archive.read(self.record(kind, key), expected=True)

    def put(self, kind: Kind, key: str, attributes: Mapping[str, object], arrays: Arrays) -> None:
        """Commit a record."""
        files.write({self.record(kind, key): archive.pack(attributes, arrays)})

    def append(
        self, rows: Sequence[str], columns: Mapping[str, Sequence[np.ndarray]], seconds: Mapping[str, float]
    ) -> str:
        """Commit one segment of a table.

        Parameters
        ----------
        rows
            Each row's key.
        columns
            For each column's key, a value for each row. Their shapes may differ.
        seconds
            The processor time that each column took.

        Returns
        -------
        str
            The segment's name, as in a `RowAddress`.
        """
        table = f"tables/{files.digest(sorted(columns))}"
        header = self.path(table, "zarr.json")
        if not files.exists(header):
            files.write({header: archive.group_header({"columns": sorted(columns)})})
        arrays = {}
        for name, values in columns.items():
            if len({value.shape for value in values}) == 1:
                arrays[name] = np.stack(values)
            else:  # ragged: the rows' values end to end, and their shapes
                arrays[name] = np.concatenate([value.ravel() for value in values])
                arrays[f"{name}.shapes"] = np.array([value.shape for value in values])
        segment = f"{table}/{files.digest(list(rows))}.zip"
        files.write({self.path(segment): archive.pack({"rows": list(rows), "seconds": seconds}, arrays)})
        return segment

    def tables(self) -> dict[str, list[str]]:
        """Each table's columns."""
        found = {}
        for entry in files.entries(self.path("tables")):
            header = files.join(entry.url, "zarr.json")
            try:
                found[f"tables/{entry.name}"] = json.loads(files.read(header))["attributes"]["columns"]
            except (FileNotFoundError, NotADirectoryError):
                continue
            except (ValueError, LookupError):
                files.remove(header)  # the next segment writes it again
        return found

    def locate(self, columns: Iterable[str]) -> dict[str, dict[str, RowAddress]]:
        """For each column, where each row is: the union of the segments that open.

        Columns that lie in the same tables share one dictionary.
        """
        tables = self.tables()
        places = {}
        by_tables: dict[tuple[str, ...], dict[str, RowAddress]] = {}
        for column in columns:
            own = tuple(table for table, held in tables.items() if column in held)
            if own not in by_tables:
                by_tables[own] = self._places_in_tables(own)
            places[column] = by_tables[own]
        return places

    def _places_in_tables(self, tables: Sequence[str]) -> dict[str, RowAddress]:
        segments = []
        for table in tables:
            names = [entry.name for entry in files.entries(self.path(table))]
            segments += [f"{table}/{name}" for name in names if name.endswith(".zip")]
        places = {}
        for rows in self._from_each(segments, self._places_in):
            places.update(rows)
        return places

    def _from_each(self, segments: Sequence[str], read: Callable[[str], T]) -> Iterator[T]:
        """What is read from each segment, in order. Where storage proves slow to answer, many are asked at once."""
        waited = 0.0
        for number, segment in enumerate(segments):
            if waited > PATIENCE:
                with ThreadPoolExecutor(OPEN_AT_ONCE) as pool:
                    for start in range(number, len(segments), OPEN_AT_ONCE):
                        yield from pool.map(read, segments[start : start + OPEN_AT_ONCE])
                return
            began, used = time.perf_counter(), time.thread_time()
            found = read(segment)
            working = time.thread_time() - used
            waited += time.perf_counter() - began - 2 * working  # threads gain nothing until waiting dominates
            waited = max(waited, 0.0)
            yield found

    def _places_in(self, segment: str) -> dict[str, RowAddress]:
        with suppress(DamagedFile), archive.opened(self.path(segment)) as opened:
            return {key: RowAddress(segment, row) for row, key in enumerate(opened.attributes.get("rows", ()))}
        return {}

    def seconds(self, column: str, places: Sequence[RowAddress]) -> float:
        """The processor time that these rows took to compute, whichever run did it."""
        counts = {segment: len(positions) for segment, positions in Places.of(places).by_segment()}

        def share(segment: str) -> float:
            with archive.opened(self.path(segment), expected=True) as opened:
                return opened.attributes["seconds"][column] * counts[segment] / len(opened.attributes["rows"])

        return sum(self._from_each(list(counts), share))

    def _rows(
        self, columns: Sequence[str], places: Sequence[RowAddress]
    ) -> Iterator[tuple[np.ndarray, np.ndarray, list[_Values]]]:
        """A segment at a time: the positions of its rows among ``places``, their numbers in it, and its columns."""
        places = Places.of(places)
        by_segment = dict(places.by_segment())
        stored = self._from_each(list(by_segment), partial(self._columns_of, columns=columns))
        for positions, values in zip(by_segment.values(), stored, strict=True):
            yield positions, places.layout[positions, 1], values

    def _columns_of(self, segment: str, columns: Sequence[str]) -> list[_Values]:
        with archive.opened(self.path(segment), expected=True) as opened:
            return [_column(opened, column) for column in columns]

    def read(self, column: str, places: Sequence[RowAddress]) -> np.ndarray:
        """The rows at ``places``, in that order, where all have one shape."""
        return self.read_together([column], places)[0]

    def read_together(self, columns: Sequence[str], places: Sequence[RowAddress]) -> list[np.ndarray]:
        """`read`, for columns that lie in the same places. Opening a segment costs more than reading a column."""
        found = [np.empty((0, 0))] * len(columns)
        for positions, rows, stored in self._rows(columns, places):
            for number, values in enumerate(stored):
                picked = values[rows] if isinstance(values, np.ndarray) else np.stack([values[row] for row in rows])
                if not len(found[number]):
                    found[number] = np.empty((len(places), *picked.shape[1:]), picked.dtype)
                found[number][positions] = picked
        return found

    def verify(self, columns: Sequence[str], places: Sequence[RowAddress]) -> None:
        """Raises `DamagedFile` if any of the rows fails its checksum."""
        for _ in self._rows(columns, places):
            pass

    def read_each(self, column: str, places: Sequence[RowAddress]) -> list[np.ndarray]:
        """The rows at ``places``, in that order, whatever their shapes."""
        found: dict[int, np.ndarray] = {}
        for positions, rows, [values] in self._rows([column], places):
            found |= {position: values[row].copy() for position, row in zip(positions.tolist(), rows, strict=True)}
        return [found[position] for position in range(len(places))]


def _column(segment: archive.Archive, column: str) -> _Values:
    values = segment[column]
    if f"{column}.shapes" not in segment.names:
        return values
    shapes = segment[f"{column}.shapes"]
    ends = shapes.prod(axis=1).cumsum()
    return [flat.reshape(shape) for flat, shape in zip(np.split(values, ends[:-1]), shapes, strict=True)]
