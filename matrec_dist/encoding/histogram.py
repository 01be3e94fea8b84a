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
    """A bag of visual words: how many of an image's descriptors lie nearest to each k-means centre.

    Parameters
    ----------
    words : int
        The dictionary's size. By default it is the feature's usual one.

    References
    ----------
    Csurka, Dance, Fan, Willamowski and Bray (2004). Visual categorization with bags of keypoints. ECCV workshop.
    """

    words: Words = 200
    kind = "counts"
    version = 2

    def fit(self, sample: Sample, kmeans: KMeans) -> Arrays:
        """Find the centres. See `Encoding.fit`."""
        return {"centres": kmeans(sample.values, self.words)}

    def encoder(self, dictionary: Arrays) -> Encoder:
        """Gives `count` as float32. See `Encoding.encoder`."""
        if len(dictionary["centres"]) != self.words:
            raise ValueError(f"its dictionary does not have {self.words} words")
        nearest = NearestCentre(dictionary["centres"])

        def encode(descriptors: Descriptors) -> np.ndarray:
            return self.count(nearest(descriptors.values), descriptors).astype(np.float32)

        return encode

    def count(self, words: np.ndarray, descriptors: Descriptors) -> np.ndarray:
        """Count an image's words.

        Parameters
        ----------
        words : numpy.ndarray
            The nearest centre to each descriptor.
        descriptors : Descriptors

        Returns
        -------
        numpy.ndarray
            ``(words,)``.
        """
        return np.bincount(words, minlength=self.words)


@dataclass
class Pyramid(Histogram):
    """Histograms on grids of 1x1, 2x2, 4x4... cells, weighted so that their intersection is the pyramid match.

    Parameters
    ----------
    levels : int
        How many grids.

    References
    ----------
    Lazebnik, Schmid and Ponce (2006). Beyond bags of features. CVPR.
    """

    levels: Annotated[int, Interval(ge=1, le=4)] = 3

    def count(self, words: np.ndarray, descriptors: Descriptors) -> np.ndarray:
        """The weighted counts in every cell, the coarsest grid first. See `Histogram.count`."""
        parts = []
        for level in range(self.levels):
            side = 2**level
            rows, columns = np.minimum(descriptors.positions * side, side - 1).astype(np.int64).T
            cells = rows * side + columns
            counts = np.bincount(cells * self.words + words, minlength=side**2 * self.words)
            parts.append(counts / 2 ** (self.levels - max(level, 1)))
        return np.concatenate(parts)
