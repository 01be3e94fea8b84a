"""What one split gives a segmenter to learn from, and the store's help in doing so."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from matrec_dist.data.dataset import Dataset
from matrec_dist.errors import MatrecError
from matrec_dist.files import digest
from matrec_dist.learners.base import balanced_subset
from matrec_dist.pipeline.work import ComputeAll, Row, Work
from matrec_dist.settings.recipe import Recipe
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Place

MOST_PHOTOS = 1000  # that pixels are drawn from; the cost of training stops growing there
MOST_TUNING = 200


class PhotosFailed(MatrecError):
    """Photos that opened when they were scanned have failed since; training starts again without them."""

    def __init__(self, reasons: dict[str, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons


@dataclass
class Lessons:
    work: Work
    dataset: Dataset
    areas: np.ndarray  #: ``(photos, classes)``: each class's share of each photo
    recipe: Recipe
    seed: int
    train: np.ndarray
    validation: np.ndarray

    def bounded(self, photos: np.ndarray, most: int) -> np.ndarray:
        return photos[balanced_subset(self.dataset.labels[photos], most)] if len(photos) else photos

    @cached_property
    def teachers(self) -> np.ndarray:
        return self.bounded(self.train, MOST_PHOTOS)

    @cached_property
    def judges(self) -> np.ndarray:
        return self.bounded(self.validation, MOST_TUNING)

    @property
    def size(self) -> int:
        return self.recipe.branches[0].size

    def key(self, *parts: Any, photos: Sequence[int] | np.ndarray = ()) -> str:
        general = [self.recipe.segmenter.version, self.size, self.seed, self.areas.shape[1]]
        return digest(general, parts, [self.dataset.keys[index] for index in photos])

    def fill(self, stage: str, columns: Sequence[str], photos: np.ndarray, compute: ComputeAll) -> list[list[Place]]:
        """``compute`` gives each photo a value for each column. Returns each column's places."""
        rows = [Row(self.dataset.keys[index], self.dataset.photos[index]) for index in photos]
        places, failures = self.work.fill_together(stage, columns, rows, compute, 16)
        if failures:
            raise PhotosFailed(failures)
        return [[places[column][row.key] for row in rows] for column in columns]

    def fits(self, stage: str, tasks: Mapping[str, Callable[[], Arrays]]) -> list[Arrays]:
        self.work.records(stage, "fits", tasks)
        return [self.work.store.get("fits", key)[1] for key in tasks]

    def share(self, key: str, arrays: Arrays) -> str:
        """Put what the driver has assembled where workers can read it."""
        self.work.lease.claim([key])
        if not self.work.store.has("fits", key):
            self.work.store.put("fits", key, {}, arrays)
        return key


def photo_rng(seed: int, pixels: np.ndarray) -> np.random.Generator:
    """Random choices that follow from the photo's content, and so from no batch or worker."""
    return np.random.default_rng([seed, int(digest(pixels[::8, ::8].tobytes())[:15], 16)])
