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
    """At least one descriptor of the training images, in random order.

    Attributes
    ----------
    values : numpy.ndarray
        ``(n, dims)`` float32.
    positions : numpy.ndarray
        ``(n, 2)``, as in `Descriptors`.
    labels : numpy.ndarray
        ``(n,)`` classes of the images that they came from.
    seed : int
        For whatever is random in a fit.
    """

    values: np.ndarray
    positions: np.ndarray
    labels: np.ndarray
    seed: int


class Encoding:
    """Turns an image's descriptors into a vector of fixed width. Subclasses are dataclasses of settings.

    Attributes
    ----------
    kind : {"counts", "dense", "descriptors"}
        What its vectors hold: word counts, any real numbers, or descriptors end to end.
    version : int
        Part of every stored result's key. Raise it when the values change.
    fitted : bool
        Whether it needs a dictionary.
    """

    kind: ClassVar[Kind]
    version: ClassVar[int] = 1
    fitted: ClassVar[bool] = True

    @property
    def uses_labels(self) -> bool:
        """Whether `fit` reads the labels, and so must run again for each validation fold."""
        return False

    def fit(self, sample: Sample, kmeans: KMeans) -> Arrays:
        """Learn the dictionary.

        Parameters
        ----------
        sample : Sample
        kmeans : callable
            From ``(n, dims)`` values and a count to that many centres.

        Returns
        -------
        dict of numpy.ndarray
        """
        return {}

    def encoder(self, dictionary: Arrays) -> Encoder:
        """Prepare a dictionary for encoding many images.

        Parameters
        ----------
        dictionary : dict of numpy.ndarray
            From `fit`.

        Returns
        -------
        callable
            From an image's `Descriptors` to its vector.
        """
        raise NotImplementedError


def principal_axes(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Principal component analysis.

    Parameters
    ----------
    values : numpy.ndarray
        ``(n, dims)``.
    count : int
        The most axes to keep.

    Returns
    -------
    mean : numpy.ndarray
        ``(dims,)``.
    axes : numpy.ndarray
        ``(dims, count)`` unit vectors, that of the greatest variance first.
    spreads : numpy.ndarray
        ``(count,)`` standard deviations along them.
    """
    mean = values.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = values - mean
    covariance = (centred.T @ centred).astype(np.float64) / len(values)
    variances, axes = np.linalg.eigh(covariance)
    variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]  # the greatest first
    spreads = np.sqrt(variances.clip(1e-12))
    return mean, np.ascontiguousarray(axes, np.float32), spreads.astype(np.float32)
