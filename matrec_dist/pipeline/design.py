"""The record through which tasks find their matrices, so that a graph carries keys and no lists."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from threading import Lock
from typing import Any

import numpy as np

from matrec_dist.files import digest
from matrec_dist.pipeline.work import Work
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Place, Store

CACHE_BYTES = 128 * 2**20  # of columns that a worker keeps between candidates


@dataclass(frozen=True)
class Design:
    """Every photo's label and place in each column, and its role in each split."""

    store: Store
    key: str

    @staticmethod
    def write(work: Work, labels: np.ndarray, roles: np.ndarray, places: Mapping[str, Sequence[Place]]) -> "Design":
        segments: dict[str, int] = {}
        layouts: dict[bytes, int] = {}  # columns that were computed together lie in the same places
        layout_of = {}
        for column, found in places.items():
            layout = np.array([(segments.setdefault(name, len(segments)), row) for name, row in found], np.int32)
            layout_of[column] = layouts.setdefault(layout.tobytes(), len(layouts))
        stacked = np.frombuffer(b"".join(layouts), np.int32).reshape(len(layouts), -1, 2)
        attributes = {"segments": list(segments), "layouts": layout_of}
        key = digest(attributes, stacked.tobytes(), labels.tobytes(), roles.tobytes())
        work.lease.claim([key])
        if not work.store.has("designs", key):
            work.store.put("designs", key, attributes, {"labels": labels, "roles": roles, "layouts": stacked})
        return Design(work.store, key)

    @property
    def labels(self) -> np.ndarray:
        return _load(self)[1]["labels"]

    def roles(self, split: int) -> np.ndarray:
        return _load(self)[1]["roles"][split]

    def read(self, column: str, photos: np.ndarray) -> np.ndarray:
        attributes, arrays = _load(self)
        layout = arrays["layouts"][attributes["layouts"][column], photos].tolist()
        return self.store.read(column, [Place(attributes["segments"][name], row) for name, row in layout])


@lru_cache(maxsize=2)
def _load(design: Design) -> tuple[dict[str, Any], Arrays]:
    return design.store.get("designs", design.key)


_cache: OrderedDict[tuple[Design, str, str], np.ndarray] = OrderedDict()
_lock = Lock()


@lru_cache(maxsize=1024)
def _sample_row(design: Design, column: str) -> np.ndarray:
    return design.read(column, np.zeros(1, np.int64))[0]


class Matrix:
    """Some photos' vectors side by side, read from the store as they are asked for.

    ``pool`` is a sorted superset of ``photos`` that many tasks share. Where it is small, workers keep it.
    """

    def __init__(self, design: Design, columns: Sequence[str], photos: np.ndarray, pool: np.ndarray) -> None:
        self.design, self.columns, self.photos, self.pool = design, columns, photos, pool
        examples = [_sample_row(design, column) for column in columns]
        self.shapes = [example.shape for example in examples]
        self.shape: tuple[int, ...] = (len(photos), sum(map(prod, self.shapes)))
        self.keep = len(pool) * sum(example.nbytes for example in examples) <= CACHE_BYTES

    def __getitem__(self, indices: Any) -> np.ndarray:
        photos = self.photos[indices]
        parts = [self._column(column, photos).reshape(len(photos), -1) for column in self.columns]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _column(self, column: str, photos: np.ndarray) -> np.ndarray:
        if not self.keep:
            return self.design.read(column, photos)
        key = self.design, column, digest(self.pool.tobytes())
        with _lock:
            whole = _cache[key] = _cache.pop(key) if key in _cache else self.design.read(column, self.pool)
            while sum(held.nbytes for held in _cache.values()) > CACHE_BYTES:
                _cache.popitem(last=False)
        return whole[np.searchsorted(self.pool, photos)]
