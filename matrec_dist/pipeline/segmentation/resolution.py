"""The size at which each training photo is learned, and the model's record of it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from matrec_dist.data.decoding import working_shape
from matrec_dist.data.photos import Photo
from matrec_dist.data.rasters import Header
from matrec_dist.execution.runner import each
from matrec_dist.learners import scale
from matrec_dist.model.scale import LIKE_PIXELS, MOST_ENLARGEMENT, MOST_REDUCTION
from matrec_dist.model.stages import Resolution
from matrec_dist.pipeline.experiment import StoredModel
from matrec_dist.pipeline.segmentation.training_set import TrainingSet

MOST_SIGNATURES = 100


@dataclass(frozen=True)
class Sizing:
    """A rule for a photo's working shape: a longer side of at most ``size`` or, where that is 0, a ``factor``."""

    size: int = 0
    factor: float = 1.0
    metres: float = 0.0  #: if given, photos are first brought to pixels of this size

    def shape(self, own: tuple[int, int], metres: float) -> tuple[int, int]:
        """For a photo of some shape, with pixels of ``metres`` or else 0."""
        if self.size:
            return working_shape(own, self.size)
        ratio = metres / self.metres if metres and self.metres else 1
        if abs(ratio - 1) <= LIKE_PIXELS or not 1 / MOST_REDUCTION <= ratio <= MOST_ENLARGEMENT:
            ratio = 1
        return max(1, round(own[0] * ratio * self.factor)), max(1, round(own[1] * ratio * self.factor))

    def shape_of(self, header: Header) -> tuple[int, int]:
        """`shape`, from a file's header."""
        return self.shape(header.shape, header.pixel_size.metres if header.pixel_size else 0)

    def shapes(self, surveys: np.ndarray) -> np.ndarray:
        """``(photos, 2)``, from their surveys."""
        return np.array([self.shape(tuple(own["shape"].tolist()), float(own["pixel_size"])) for own in surveys])


def with_resolution(training_set: TrainingSet, model: StoredModel, sizing: Sizing) -> StoredModel:
    """The model with the stage that records how its training photos were sized, and what they then looked like."""
    surveys = training_set.dataset.surveys[training_set.train]
    sides = sizing.shapes(surveys).max(axis=1)
    factors = sides / surveys["shape"].max(axis=1)
    photos = training_set.bounded(training_set.train, MOST_SIGNATURES)
    column = training_set.key("signatures", repr(sizing))
    [stored] = training_set.fill("measuring scale", [column], photos, each(partial(_signature, sizing)))
    record = {
        "factor": np.array(np.median(factors) if sizing.size else sizing.factor),
        "side": np.array(round(np.median(sides))),
        "largest_side": np.array(sides.max()),
        "metres": np.array(np.median(surveys["pixel_size"] / factors) if surveys["pixel_size"].all() else 0.0),
    }
    return training_set.add(model, Resolution, record | scale.fit_signatures(training_set.work.store.read(*stored)))


def _signature(sizing: Sizing, photo: Photo) -> list[np.ndarray]:
    shape = sizing.shape_of(photo.header())
    return [scale.signature(photo.read(max(shape)).resized(shape).rgb)]
