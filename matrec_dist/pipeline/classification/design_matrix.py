"""How tasks find their design matrices in the store, so that a graph carries keys and no lists."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from math import prod
from threading import Lock
from typing import NamedTuple

import numpy as np

from matrec_dist.aliases import Json
from matrec_dist.files import digest
from matrec_dist.pipeline.work import Work
from matrec_dist.store.archive import Arrays
from matrec_dist.store.places import Places
from matrec_dist.store.store import Store

CACHE_BYTES = 128 * 2**20  # of columns that a worker keeps between candidates


class Encoded(NamedTuple):
    """Some photos, and their places in each column."""

    photos: np.ndarray
    places: Mapping[str, Places]


@dataclass(frozen=True)
class RowIndex:
    """A record of every photo's target, its place in each column, and its role in each split."""

    store: Store
    key: str

    @staticmethod
    def write(
        work: Work, targets: np.ndarray, strata: np.ndarray, roles: np.ndarray, encoded: Sequence[Encoded]
    ) -> "RowIndex":
        """Put the record in the store.

        Parameters
        ----------
        work
            The store.
        targets, strata
            One for each photo.
        roles
            A row for each split.
        encoded
            The photos that can be read through this index, in the columns that the first of these has.
        """
        pieces = {column: tuple(part.places[column] for part in encoded) for column in encoded[0].places}
        distinct = list(dict.fromkeys(pieces.values()))  # columns that were computed together share their places
        joined = [Places.absent(len(targets))] * len(distinct)
        for number, part in enumerate(encoded):
            joined = [whole.updated(part.photos, own[number]) for whole, own in zip(joined, distinct, strict=True)]
        layout_of = {column: distinct.index(own) for column, own in pieces.items()}
        attributes = {"segments": [places.segments for places in joined], "layouts": layout_of}
        layouts = np.stack([places.layout for places in joined])
        arrays = {"targets": targets, "strata": strata, "roles": roles, "layouts": layouts}
        key = digest(attributes, *(array.tobytes() for array in arrays.values()))
        work.lease.claim([key])
        if not work.store.has("designs", key):
            work.store.put("designs", key, attributes, arrays)
        return RowIndex(work.store, key)

    @property
    def targets(self) -> np.ndarray:
        return _load(self)[1]["targets"]

    @property
    def strata(self) -> np.ndarray:
        """One class's number for each photo, by which subsets are balanced."""
        return _load(self)[1]["strata"]

    def roles(self, split: int) -> np.ndarray:
        """Each photo's role in that split; see `pipeline.protocol`."""
        return _load(self)[1]["roles"][split]

    def places(self, column: str) -> Places:
        """Where every photo's vector lies in one column."""
        attributes, arrays = _load(self)
        number = attributes["layouts"][column]
        return Places(attributes["segments"][number], arrays["layouts"][number])

    def read(self, columns: Sequence[str], photos: np.ndarray) -> list[np.ndarray]:
        """The photos' vectors in each of the columns."""
        layouts = _load(self)[0]["layouts"]
        found: dict[str, np.ndarray] = {}
        for _, group in groupby(columns, layouts.get):
            together = list(group)
            found |= zip(together, self.store.read_together(together, self.places(together[0])[photos]), strict=True)
        return [found[column] for column in columns]


@lru_cache(maxsize=2)
def _load(index: RowIndex) -> tuple[Json, Arrays]:
    return index.store.get("designs", index.key)


_cache: OrderedDict[tuple[RowIndex, str, str], np.ndarray] = OrderedDict()
_lock = Lock()


@lru_cache(maxsize=1024)
def _first_vector(index: RowIndex, column: str) -> np.ndarray:
    present = np.flatnonzero(index.places(column).present)
    return index.read([column], present[:1])[0][0]


class DesignMatrix:
    """Some photos' vectors side by side, read from the store as they are asked for.

    Parameters
    ----------
    index
        Where the vectors are.
    columns
        The branches' keys.
    photos
        The matrix's rows.
    pool
        A sorted superset of ``photos`` that many tasks share. Where it is small, workers keep it.
    """

    def __init__(self, index: RowIndex, columns: Sequence[str], photos: np.ndarray, pool: np.ndarray) -> None:
        self.index = index
        self.columns = columns
        self.photos = photos
        self.pool = pool
        vectors = [_first_vector(index, column) for column in columns]
        self.shapes = [vector.shape for vector in vectors]
        self.shape: tuple[int, ...] = (len(photos), sum(map(prod, self.shapes)))
        self.keep = len(pool) * sum(vector.nbytes for vector in vectors) <= CACHE_BYTES

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        parts = [part.reshape(len(part), -1) for part in self.vectors(rows)]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def vectors(self, rows: np.ndarray) -> list[np.ndarray]:
        """Those rows of each column, as they are stored."""
        if not self.keep:
            return self.index.read(self.columns, self.photos[rows])
        in_pool = np.searchsorted(self.pool, self.photos[rows])
        return [self._pooled(column)[in_pool] for column in self.columns]

    def _pooled(self, column: str) -> np.ndarray:
        key = self.index, column, digest(self.pool.tobytes())
        with _lock:
            if key not in _cache:
                [_cache[key]] = self.index.read([column], self.pool)
            _cache.move_to_end(key)
            whole = _cache[key]
            while sum(kept.nbytes for kept in _cache.values()) > CACHE_BYTES:
                _cache.popitem(last=False)
        return whole
