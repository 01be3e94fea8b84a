"""What a model's stages find out about a photo, and the answer that results."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from matrec_dist.data.places import Place
from matrec_dist.data.rasters import Header
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.features.image import Image
from matrec_dist.learners.segmenter import Labelled, enlarged_labels
from matrec_dist.learners.stf import TextonFeatures


def _nothing() -> np.ndarray:
    return np.empty(0, np.float32)


class Answer(NamedTuple):
    """What a model says of a whole photo."""

    probabilities: np.ndarray  #: ``(classes,)``
    chosen: np.ndarray  #: ``(classes,)`` booleans: the likeliest class, or each label above its threshold
    confidence: float
    novelty: float  #: 0 for a typical known photo, above 1 for a stranger; NaN if the model cannot tell
    unknown: bool  #: whether the model turns it away


@dataclass
class Evidence:
    """One photo on its way through the stages. Each stage reads some fields and fills in others."""

    #: At the working size. It is dropped after the last stage that reads pixels.
    pixels: Image | None = None
    #: The pixels that count, for a segmenter; it looks at the others too.
    mask: np.ndarray = field(default_factory=_nothing)
    #: What its file says about it.
    header: Header | None = None
    #: The choices that reading it took, for want of a setting.
    notes: tuple[str, ...] = ()
    #: One for each branch of the recipe.
    vectors: list[np.ndarray] = field(default_factory=list)
    #: What a texton forest made of the image.
    textons: TextonFeatures | None = None
    #: ``(classes,)``; the highest wins.
    scores: np.ndarray = field(default_factory=_nothing)
    #: ``(classes,)`` for a whole photo, or ``(rows, columns, classes)``.
    probabilities: np.ndarray = field(default_factory=_nothing)
    #: Each pixel's class at the working size, where a stage has chosen it.
    labels: np.ndarray = field(default_factory=_nothing)
    #: What each class's probability is multiplied by before a pixel's class is chosen.
    gains: np.ndarray | float = 1.0
    #: Each class's probability of being in the image at all, for a segmenter.
    prior: np.ndarray | float = 1.0
    #: A short unit vector, whose distances say how alike two photos are.
    embedding: np.ndarray = field(default_factory=_nothing)
    chosen: np.ndarray = field(default_factory=_nothing)
    confidence: float = 0.0
    novelty: float = np.nan
    unknown: bool = False
    #: Why the photo cannot be judged. Later stages do not see it.
    problem: UnreadablePhoto | None = None

    @property
    def image(self) -> Image:
        """The photo, for a stage that reads pixels."""
        assert self.pixels is not None
        return self.pixels

    @property
    def place(self) -> Place | None:
        """Where the photo was taken, if its file says."""
        return self.header.place if self.header else None

    def labels_at(self, shape: tuple[int, int]) -> np.ndarray:
        """A segmenter's uint8 class for each pixel of the photo, at any size."""
        return enlarged_labels(Labelled(self.labels, self.probabilities), self.gains, shape)

    @property
    def answer(self) -> Answer:
        """The outcome for a whole photo, without the working."""
        return Answer(self.probabilities, self.chosen, self.confidence, self.novelty, self.unknown)
