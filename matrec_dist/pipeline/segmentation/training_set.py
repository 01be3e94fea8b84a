"""What one split gives a segmenter to learn from, and the store's help in doing so."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from matrec_dist.data.dataset import Dataset
from matrec_dist.data.photos import Photo
from matrec_dist.execution.resident import Resident
from matrec_dist.files import digest
from matrec_dist.learners.base import balanced_subset
from matrec_dist.model.description import Description
from matrec_dist.model.model import Model
from matrec_dist.model.stages import Smoothing, Stage, Tuning
from matrec_dist.pipeline.experiment import StoredModel
from matrec_dist.pipeline.vectors import Column
from matrec_dist.pipeline.work import ComputeAll, StoredRows, Values, Work, rows_of
from matrec_dist.settings.recipe import Recipe
from matrec_dist.store.archive import Arrays

MOST_PHOTOS = 1000  # that pixels are drawn from; the cost of training stops growing there
MOST_TUNING = 200
UNTUNED_SOFTENING = 0.75


@dataclass
class TrainingSet:
    """The photos from which a segmenter's stages are fitted."""

    work: Work
    dataset: Dataset
    areas: np.ndarray  #: ``(photos, classes)``: each class's share of each photo
    description: Description  #: of the model that is to be
    seed: int
    train: np.ndarray
    validation: np.ndarray  #: for tuning; there may be none
    inherited: Mapping[str, Column]  #: an earlier run's dictionaries, by their branch's key
    judged: bool = False  #: the model is a candidate, which the validation photos are to judge

    @property
    def recipe(self) -> Recipe:
        return self.description.recipe

    @property
    def class_count(self) -> int:
        return len(self.description.classes)

    @cached_property
    def sampled(self) -> np.ndarray:
        """The training photos that pixels are drawn from."""
        return self.bounded(self.train, MOST_PHOTOS)

    @cached_property
    def held_out(self) -> np.ndarray:
        """The validation photos that are used."""
        return self.bounded(self.validation, MOST_TUNING)

    def bounded(self, photos: np.ndarray, most: int) -> np.ndarray:
        """At most ``most`` of the photos, balanced over their largest classes."""
        return photos[balanced_subset(self.dataset.labels[photos], most)] if len(photos) else photos

    def key(self, *parts: object, photos: Sequence[int] | np.ndarray = ()) -> str:
        """A store key for what follows from ``parts`` and from those photos."""
        general = [self.recipe.segmenter.version, self.recipe.size, self.seed, self.class_count]
        return digest(general, parts, [self.dataset.keys[index] for index in photos])

    def fill(self, stage: str, columns: Sequence[str], photos: np.ndarray, compute: ComputeAll) -> list[StoredRows]:
        """Make sure that the store has each column of these photos."""
        return self.work.stored_rows(stage, columns, rows_of(self.dataset, photos), compute, 16)

    def fits(self, stage: str, tasks: Mapping[str, Callable[[], Arrays]]) -> list[Arrays]:
        """Each task's result, from the store or else from a future."""
        self.work.records(stage, "fits", tasks)
        return [self.work.store.get("fits", key)[1] for key in tasks]

    def start(self) -> StoredModel:
        """The model with no stages yet."""
        return StoredModel(self.work.store, self.description)

    def add(self, model: StoredModel, kind: type[Stage], arrays: Arrays) -> StoredModel:
        """The model with one more stage, or with other arrays for one that it has."""
        return model.then(kind, self.work.share(arrays))

    def apply(
        self,
        stage: str,
        model: StoredModel,
        function: Callable[[Model, list[Photo]], Sequence[Values]],
        photos: np.ndarray,
        width: int = 1,
    ) -> list[StoredRows]:
        """`fill` ``width`` columns with ``function(model, photos)``. Each worker reads the model once."""
        columns = [self.key(model.key, function.__name__, number) for number in range(width)]
        return self.fill(stage, columns, photos, partial(Resident(model.key, model.load).apply, function))

    def tuned_and_smoothed(self, model: StoredModel, tuning: Arrays | None = None) -> StoredModel:
        """The model with the last two stages of a segmenter that works on cells."""
        learned = self.areas[self.train].any(axis=0).astype(np.float32)
        tuning = tuning or {"softening": np.array(UNTUNED_SOFTENING, np.float32), "gains": learned}
        model = self.add(model, Tuning, tuning | {"gains": tuning["gains"] * learned})
        return self.add(model, Smoothing, {})


def photo_rng(seed: int, pixels: np.ndarray) -> np.random.Generator:
    """Random choices that follow from the photo's content, and so from no batch or worker."""
    return np.random.default_rng([seed, int(digest(pixels[::8, ::8].tobytes())[:15], 16)])
