"""Counts of visual words, over the whole image or in a spatial pyramid."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from matrec_dist.encoding.base import Arrays, Encoder, Encoding, KMeans, Sample, Words
from matrec_dist.encoding.nearest import NearestCentre
from matrec_dist.features.image import Descriptors


@dataclass
class Histogram(Encoding):
    words: Words = 200
    kind = "counts"

    def fit(self, sample: Sample, kmeans: KMeans) -> Arrays:
        return {"centres": kmeans(sample.values, self.words)}

    def encoder(self, dictionary: Arrays) -> Encoder:
        if len(dictionary["centres"]) != self.words:
            raise ValueError(f"its dictionary does not have {self.words} words")
        nearest = NearestCentre(dictionary["centres"])
        return lambda found: self.count(nearest(found.values), found).astype(np.float32)

    def count(self, words: np.ndarray, found: Descriptors) -> np.ndarray:
        return np.bincount(words, minlength=self.words)


@dataclass
class Pyramid(Histogram):
    """Histograms on grids of 1x1, 2x2, 4x4... cells, weighted as by Lazebnik, Schmid and Ponce (2006)."""

    levels: Annotated[int, Interval(ge=1, le=4)] = 3

    def count(self, words: np.ndarray, found: Descriptors) -> np.ndarray:
        parts = []
        for level in range(self.levels):
            side = 2**level
            rows, columns = np.minimum(found.positions * side, side - 1).astype(np.int64).T
            counts = np.bincount((rows * side + columns) * self.words + words, minlength=side**2 * self.words)
            parts.append(counts / 2 ** (self.levels - max(level, 1)))
        return np.concatenate(parts)
