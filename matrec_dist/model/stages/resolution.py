"""The scale at which a segmenter learned."""

from collections.abc import Sequence

import numpy as np

from matrec_dist.learners import scale
from matrec_dist.model.evidence import Evidence
from matrec_dist.model.stages.base import Stage


class Resolution(Stage):
    """What `model.scale.choose_scale` knows of the training images. It adds nothing to the evidence.

    Attributes
    ----------
    factor
        Their working size over their own: 1 at their own resolution, 0.5 at half of it.
    side, largest_side
        Their longer side at the working size: its median, and its greatest.
    metres
        The side of a working pixel; 0 unless all their files stated a pixel size.
    """

    name = "resolution"

    def prepare(self) -> None:
        self.factor, self.metres = float(self.arrays["factor"]), float(self.arrays["metres"])
        self.side, self.largest_side = int(self.arrays["side"]), int(self.arrays["largest_side"])
        if not (0 < self.factor <= 1 and 0 < self.side <= self.largest_side and self.metres >= 0):
            raise ValueError("its resolution is out of range")
        self.distance([np.zeros((1, 1, 3), np.uint8)])

    def apply(self, batch: Sequence[Evidence]) -> None:
        pass

    def distance(self, samples: Sequence[np.ndarray]) -> float:
        """How unlike the training images some RGB samples at the working size are; about 2 for their like."""
        return scale.distance(self.arrays, [scale.signature(rgb) for rgb in samples])
