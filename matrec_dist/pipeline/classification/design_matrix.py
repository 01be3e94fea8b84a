"""How tasks find their design matrices in the store, so that a graph carries keys and no lists."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from threading import Lock

import numpy as np

from matrec_dist.aliases import Json
from matrec_dist.files import digest
from matrec_dist.pipeline.work import Work
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Place, Store

CACHE_BYTES = 128 * 2**20  # of columns that a worker keeps between candidates


@dataclass(frozen=True)
class RowIndex:
    """A record of every photo's target, its place in each column, and its role in each split."""

    store: Store
    key: str

    @staticmethod
    def write(
        work: Work, targets: np.ndarray, strata: np.ndarray, roles: np.ndarray, places: Mapping[str, Sequence[Place]]
    ) -> "RowIndex":
        """Put the record in the store. ``roles`` has a row for each split, and ``places`` a list for each column."""
        segments: dict[str, int] = {}
        layouts: dict[bytes, int] = {}  # columns that were computed together lie in the same places
        layout_of = {}
        for column, column_places in places.items():
            numbered = [(segments.setdefault(segment, len(segments)), row) for segment, row in column_places]
            layout_of[column] = layouts.setdefault(np.array(numbered, np.int32).tobytes(), len(layouts))
        attributes = {"segments": list(segments), "layouts": layout_of}
        stacked = np.frombuffer(b"".join(layouts), np.int32).reshape(len(layouts), -1, 2)
        arrays = {"targets": targets, "strata": strata, "roles": roles, "layouts": stacked}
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

    def read(self, column: str, photos: np.ndarray) -> np.ndarray:
        """The photos' vectors in one column."""
        attributes, arrays = _load(self)
        layout = arrays["layouts"][attributes["layouts"][column], photos].tolist()
        return self.store.read(column, [Place(attributes["segments"][segment], row) for segment, row in layout])


@lru_cache(maxsize=2)
def _load(index: RowIndex) -> tuple[Json, Arrays]:
    return index.store.get("designs", index.key)


_cache: OrderedDict[tuple[RowIndex, str, str], np.ndarray] = OrderedDict()
_lock = Lock()


@lru_cache(maxsize=1024)
def _first_vector(index: RowIndex, column: str) -> np.ndarray:
    return index.read(column, np.zeros(1, np.int64))[0]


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
        return [self._column(column, self.photos[rows]) for column in self.columns]

    def _column(self, column: str, photos: np.ndarray) -> np.ndarray:
        if not self.keep:
            return self.index.read(column, photos)
        key = self.index, column, digest(self.pool.tobytes())
        with _lock:
            if key not in _cache:
                _cache[key] = self.index.read(column, self.pool)
            _cache.move_to_end(key)
            whole = _cache[key]
            while sum(kept.nbytes for kept in _cache.values()) > CACHE_BYTES:
                _cache.popitem(last=False)
        return whole[np.searchsorted(self.pool, photos)]
