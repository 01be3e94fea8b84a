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
from matrec_dist.store.store import RowAddress, Store

ABSENT = -1
CACHE_BYTES = 128 * 2**20  # of columns that a worker keeps between candidates


@dataclass(frozen=True)
class RowIndex:
    """A record of every photo's target, its place in each column, and its role in each split."""

    store: Store
    key: str

    @staticmethod
    def write(
        work: Work,
        targets: np.ndarray,
        strata: np.ndarray,
        roles: np.ndarray,
        keys: Sequence[str],
        places: Mapping[str, Mapping[str, RowAddress]],
    ) -> "RowIndex":
        """Put the record in the store.

        Parameters
        ----------
        work
            The store.
        targets, strata, keys
            One for each photo.
        roles
            A row for each split.
        places
            By column and then by key. A photo that has none yet cannot be read through this index.
        """
        segments: dict[str, int] = {}
        layouts: dict[bytes, int] = {}  # columns that were computed together lie in the same places
        layout_of = {}
        known: dict[int, int] = {}  # and often share the very dictionary
        for column, own in places.items():
            if id(own) not in known:
                known[id(own)] = layouts.setdefault(_layout(keys, own, segments).tobytes(), len(layouts))
            layout_of[column] = known[id(own)]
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

    def layout(self, column: str) -> np.ndarray:
        """``(photos, 2)``: the number of each one's segment, or `ABSENT`, and its row there."""
        attributes, arrays = _load(self)
        return arrays["layouts"][attributes["layouts"][column]]

    def places(self, column: str, photos: np.ndarray) -> list[RowAddress]:
        """Where the photos' vectors lie in one column."""
        layout = self.layout(column)[photos]
        assert not (layout == ABSENT).any()
        segments = _load(self)[0]["segments"]
        return [RowAddress(segments[segment], row) for segment, row in layout.tolist()]

    def read(self, column: str, photos: np.ndarray) -> np.ndarray:
        """The photos' vectors in one column."""
        return self.store.read(column, self.places(column, photos))


def _layout(keys: Sequence[str], places: Mapping[str, RowAddress], segments: dict[str, int]) -> np.ndarray:
    """See `RowIndex.layout`. New segments are numbered in ``segments``."""
    present = [number for number, key in enumerate(keys) if key in places]
    found = [places[keys[number]] for number in present]
    layout = np.full((len(keys), 2), ABSENT, np.int32)
    layout[present, 0] = [segments.setdefault(place.segment, len(segments)) for place in found]
    layout[present, 1] = [place.row for place in found]
    return layout


@lru_cache(maxsize=2)
def _load(index: RowIndex) -> tuple[Json, Arrays]:
    return index.store.get("designs", index.key)


_cache: OrderedDict[tuple[RowIndex, str, str], np.ndarray] = OrderedDict()
_lock = Lock()


@lru_cache(maxsize=1024)
def _first_vector(index: RowIndex, column: str) -> np.ndarray:
    present = np.flatnonzero(index.layout(column)[:, 0] != ABSENT)
    return index.read(column, present[:1])[0]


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
