"""Encodings without words: the mean descriptor, and a bounded set of the descriptors themselves."""

import zlib
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from matrec_dist.encoding.base import Arrays, Encoder, Encoding, KMeans, Sample, principal_axes
from matrec_dist.features.image import Descriptors


@dataclass
class Mean(Encoding):
    """The mean descriptor; for a whole-image feature, its vector as it is."""

    kind = "dense"
    fitted = False

    def encoder(self, dictionary: Arrays) -> Encoder:
        """Gives ``(dims,)`` values, which are zero without descriptors. See `Encoding.encoder`."""
        return lambda descriptors: descriptors.values.sum(axis=0) / np.float32(max(1, len(descriptors)))


@dataclass
class Standard(Encoding):
    """The mean descriptor, each value standardised on the training images, at about unit length."""

    kind = "dense"

    def fit(self, sample: Sample, kmeans: KMeans) -> Arrays:
        """Learn each value's mean and spread. See `Encoding.fit`."""
        spread = sample.values.std(axis=0)
        return {"mean": sample.values.mean(axis=0), "spread": np.where(spread > 1e-6, spread, np.float32(1))}

    def encoder(self, dictionary: Arrays) -> Encoder:
        """Gives ``(dims,)`` values, clipped at six spreads from the mean. See `Encoding.encoder`."""
        mean, spread = dictionary["mean"], dictionary["spread"]

        def encode(descriptors: Descriptors) -> np.ndarray:
            average = descriptors.values.mean(axis=0) if len(descriptors) else mean
            return ((average - mean) / spread).clip(-6, 6) / np.float32(len(mean) ** 0.5)

        return encode


@dataclass
class DescriptorSet(Encoding):
    """Evenly spaced descriptors on their principal axes, with their positions, for NBNN.

    Parameters
    ----------
    keep : int
        The most descriptors of an image. NaN fills up the rest.
    dims : int
        Principal axes kept.
    position : float
        The weight of row and column.

    References
    ----------
    Boiman, Shechtman and Irani (2008). In defense of nearest-neighbor based image classification. CVPR.
    """

    keep: Annotated[int, Interval(ge=1, le=10_000)] = 400
    dims: Annotated[int, Interval(ge=1, le=512)] = 46
    position: Annotated[float, Interval(ge=0, le=100)] = 1.0
    kind = "descriptors"
    version = 2

    def fit(self, sample: Sample, kmeans: KMeans) -> Arrays:
        """Learn the principal axes. See `Encoding.fit`."""
        mean, axes, _ = principal_axes(sample.values, self.dims)
        return {"mean": mean, "axes": axes}

    def encoder(self, dictionary: Arrays) -> Encoder:
        """Gives ``(keep, dims + 2)`` float16. See `Encoding.encoder`."""

        def encode(descriptors: Descriptors) -> np.ndarray:
            count = min(self.keep, len(descriptors))  # nothing random, so that every processor keeps the same ones
            evenly_spaced = (2 * np.arange(count) + 1) * len(descriptors) // max(1, 2 * count)
            rows = _rows(descriptors, evenly_spaced, self.keep)
            projected = (rows[:, :-2] - dictionary["mean"]) @ dictionary["axes"]
            return np.hstack([projected, rows[:, -2:] * self.position]).astype(np.float16)

        return encode


def draw(descriptors: Descriptors, count: int, seed: int) -> np.ndarray:
    """Draw some of an image's descriptors at random. The draw follows from their content and the seed.

    Parameters
    ----------
    descriptors : Descriptors
    count : int
    seed : int

    Returns
    -------
    numpy.ndarray
        ``(count, dims + 2)``: values, row and column. NaN fills up what the image lacks.
    """
    checksum = zlib.crc32(descriptors.values[:: 1 + len(descriptors) // 8].tobytes())
    rng = np.random.default_rng([seed, checksum])
    chosen = rng.choice(len(descriptors), min(count, len(descriptors)), replace=False)
    return _rows(descriptors, chosen, count)


def _rows(descriptors: Descriptors, chosen: np.ndarray, count: int) -> np.ndarray:
    rows = np.full((count, descriptors.values.shape[1] + 2), np.nan, np.float32)
    rows[: len(chosen), :-2] = descriptors.values[chosen]
    rows[: len(chosen), -2:] = descriptors.positions[chosen]
    return rows
