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
        return lambda found: found.values.sum(axis=0) / np.float32(max(1, len(found)))


@dataclass
class Standard(Encoding):
    """The mean descriptor, each value standardised on the training images, at about unit length."""

    kind = "dense"

    def fit(self, sample: Sample, kmeans: KMeans) -> Arrays:
        spread = sample.values.std(axis=0)
        return {"mean": sample.values.mean(axis=0), "spread": np.where(spread > 1e-6, spread, np.float32(1))}

    def encoder(self, dictionary: Arrays) -> Encoder:
        mean, spread = dictionary["mean"], dictionary["spread"]

        def encode(found: Descriptors) -> np.ndarray:
            average = found.values.mean(axis=0) if len(found) else mean
            return ((average - mean) / spread).clip(-6, 6) / np.float32(len(mean) ** 0.5)

        return encode


@dataclass
class DescriptorSet(Encoding):
    """Up to ``keep`` evenly spaced descriptors on their principal axes, with their positions; NaN fills the rest."""

    keep: Annotated[int, Interval(ge=1, le=10_000)] = 400
    dims: Annotated[int, Interval(ge=1, le=512)] = 46
    position: Annotated[float, Interval(ge=0, le=100)] = 1.0  #: the weight of row and column
    kind = "descriptors"
    version = 2

    def fit(self, sample: Sample, kmeans: KMeans) -> Arrays:
        mean, axes, _ = principal_axes(sample.values, self.dims)
        return {"mean": mean, "axes": axes}

    def encoder(self, dictionary: Arrays) -> Encoder:
        def encode(found: Descriptors) -> np.ndarray:
            count = min(self.keep, len(found))  # nothing random, so that every processor keeps the same ones
            rows = _rows(found, (2 * np.arange(count) + 1) * len(found) // max(1, 2 * count), self.keep)
            projected = (rows[:, :-2] - dictionary["mean"]) @ dictionary["axes"]
            return np.hstack([projected, rows[:, -2:] * self.position]).astype(np.float16)

        return encode


def draw(found: Descriptors, count: int, seed: int) -> np.ndarray:
    """``(count, dims + 2)`` random descriptors with their positions. The draw follows from their content."""
    rng = np.random.default_rng([seed, zlib.crc32(found.values[:: 1 + len(found) // 8].tobytes())])
    return _rows(found, rng.choice(len(found), min(count, len(found)), replace=False), count)


def _rows(found: Descriptors, chosen: np.ndarray, count: int) -> np.ndarray:
    rows = np.full((count, found.values.shape[1] + 2), np.nan, np.float32)
    rows[: len(chosen), :-2], rows[: len(chosen), -2:] = found.values[chosen], found.positions[chosen]
    return rows
