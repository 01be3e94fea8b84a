"""The feature store: immutable files, each named by all that went into it.

A *table* holds some columns for many photos, as segments of one batch each. A *record* is one result, such
as a dictionary. A file is committed by being put in place whole, so there are no locks, and doing a task
twice is harmless.
"""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from matrec_dist import files
from matrec_dist.errors import DamagedFile, MatrecError, UsageError
from matrec_dist.store import archive
from matrec_dist.store.archive import Arrays

FORMAT = 1
Kind = Literal["dictionaries", "designs", "scores", "fits", "copies"]


class Place(NamedTuple):
    segment: str  #: relative to the store
    row: int


@dataclass(frozen=True)
class Store:
    url: str

    def open(self, *, create: bool = True) -> "Store":
        """Check the format, making the store if it is new."""
        root = files.join(self.url, "zarr.json")
        if not files.exists(root):
            if not create:
                raise UsageError(f"there is no store at {self.url}; name one, such as the store.zarr beside a RUN")
            if all(entry.name.startswith(".") for entry in files.entries(self.url)):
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
        return files.join(self.url, *names)

    def record(self, kind: Kind, key: str) -> str:
        return self.path(kind, f"{key}.zip")

    def has(self, kind: Kind, key: str) -> bool:
        return files.exists(self.record(kind, key))

    def get(self, kind: Kind, key: str) -> tuple[dict[str, Any], Arrays]:
        return archive.read(self.record(kind, key))

    def put(self, kind: Kind, key: str, attributes: Mapping[str, Any], arrays: Arrays) -> None:
        files.write({self.record(kind, key): archive.pack(attributes, arrays)})

    def append(
        self, rows: Sequence[str], columns: Mapping[str, Sequence[np.ndarray]], seconds: Mapping[str, float]
    ) -> str:
        """Commit one segment, with a row of each column for each key in ``rows``; returns its name."""
        table = f"tables/{files.digest(sorted(columns))}"
        if not files.exists(self.path(table, "zarr.json")):
            files.write({self.path(table, "zarr.json"): archive.group_header({"columns": sorted(columns)})})
        segment = f"{table}/{files.digest(list(rows))}.zip"
        arrays = {}
        for name, values in columns.items():
            if len({value.shape for value in values}) == 1:
                arrays[name] = np.stack(values)
            else:  # ragged: the rows' values end to end, and their shapes
                arrays[name] = np.concatenate([value.ravel() for value in values])
                arrays[f"{name}.shapes"] = np.array([value.shape for value in values])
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

    def locate(self, columns: Iterable[str]) -> dict[str, dict[str, Place]]:
        """For each column, where each row is: the union of the segments that open."""
        places: dict[str, dict[str, Place]] = {column: {} for column in columns}
        for table, held in self.tables().items():
            wanted = [column for column in held if column in places]
            for entry in files.entries(self.path(table)) if wanted else ():
                if entry.name.endswith(".zip"):
                    with suppress(DamagedFile), archive.opened(entry.url) as segment:
                        name = f"{table}/{entry.name}"
                        rows = {key: Place(name, row) for row, key in enumerate(segment.attributes["rows"])}
                        for column in wanted:
                            places[column].update(rows)
        return places

    def seconds(self, column: str, places: Sequence[Place]) -> float:
        """The processor time that these rows took to compute, whichever run did it."""
        total = 0.0
        for segment, count in Counter(place.segment for place in places).items():
            with archive.opened(self.path(segment)) as opened:
                total += opened.attributes["seconds"][column] * count / len(opened.attributes["rows"])
        return total

    def _rows(self, column: str, places: Sequence[Place]) -> Iterator[tuple[int, np.ndarray]]:
        """Each row with its position among ``places``, a segment at a time."""
        by_segment = defaultdict(list)
        for position, (segment, row) in enumerate(places):
            by_segment[segment].append((position, row))
        for segment, pairs in by_segment.items():
            with archive.opened(self.path(segment)) as opened:
                values: Any = opened[column]
                if f"{column}.shapes" in opened.names:
                    shapes = opened[f"{column}.shapes"]
                    values = list(map(np.reshape, np.split(values, shapes.prod(axis=1).cumsum()[:-1]), shapes))
            yield from ((position, values[row]) for position, row in pairs)

    def read(self, column: str, places: Sequence[Place]) -> np.ndarray:
        """The rows at ``places``, in that order, where all have one shape."""
        out = np.empty((0, 0))
        for position, values in self._rows(column, places):
            if not len(out):
                out = np.empty((len(places), *values.shape), values.dtype)
            out[position] = values
        return out

    def verify(self, column: str, places: Sequence[Place]) -> None:
        """Raises `DamagedFile` if any of the rows fails its checksum."""
        deque(self._rows(column, places), maxlen=0)

    def read_each(self, column: str, places: Sequence[Place]) -> list[np.ndarray]:
        found = {position: values.copy() for position, values in self._rows(column, places)}
        return [found[position] for position in range(len(places))]
