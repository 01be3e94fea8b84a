"""What every encoding provides."""

from collections.abc import Callable
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from annotated_types import Interval

from matrec_dist.features.image import Descriptors

Arrays = dict[str, np.ndarray]
Encoder = Callable[[Descriptors], np.ndarray]
KMeans = Callable[[np.ndarray, int], np.ndarray]
Kind = Literal["counts", "dense", "descriptors"]
Words = Annotated[int, Interval(ge=2, le=100_000)]


class Sample(NamedTuple):
    """At least one descriptor of the training images, in random order."""

    values: np.ndarray
    positions: np.ndarray
    labels: np.ndarray  #: of the images that they came from
    seed: int


class Encoding:
    """Turns an image's descriptors into a vector of fixed width. Subclasses are dataclasses of settings."""

    kind: ClassVar[Kind]
    version: ClassVar[int] = 1
    fitted: ClassVar[bool] = True

    @property
    def uses_labels(self) -> bool:
        """If so, it is fitted again for each validation fold."""
        return False

    def fit(self, sample: Sample, kmeans: KMeans) -> Arrays:
        """The dictionary."""
        return {}

    def encoder(self, dictionary: Arrays) -> Encoder:
        raise NotImplementedError


def principal_axes(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the first ``count`` axes as columns, and the spread along each."""
    mean = values.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = values - mean
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(values))
    spreads = np.sqrt(variances[::-1][:count].clip(1e-12))
    return mean, np.ascontiguousarray(axes[:, ::-1][:, :count], np.float32), spreads.astype(np.float32)
