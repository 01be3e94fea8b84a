"""Improved Fisher vectors (Perronnin, Sanchez and Mensink 2010)."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from matrec_dist.encoding.base import Arrays, Encoder, Encoding, KMeans, Sample, Words, principal_axes
from matrec_dist.features.image import Descriptors
from matrec_dist.kernels.simd import kernel, lanes_from, largest, load, maximum, store, trailing_zeros

EM_STEPS = 10
NEGLIGIBLE = np.float32(-9.2)  # a posterior under 1e-4 of the largest
LANES = 32  # Gaussians are padded to a multiple of this
CHUNK = 512  # descriptors whose log densities stay in cache


@dataclass
class Fisher(Encoding):
    """How an image's descriptors differ from a Gaussian mixture fitted to those of all images.

    Parameters
    ----------
    words : int
        Gaussians.
    dims : int
        Principal axes kept.
    position : bool
        Whether to append row and column to each descriptor.

    References
    ----------
    Perronnin, Sanchez and Mensink (2010). Improving the Fisher kernel for large-scale image classification. ECCV.
    Sanchez, Perronnin and de Campos (2012). Modeling the spatial layout of images beyond spatial pyramids. Pattern
        Recognition Letters.
    """

    words: Words = 128
    dims: Annotated[int, Interval(ge=1, le=512)] = 64
    position: bool = False
    kind = "dense"

    def fit(self, sample: Sample, kmeans: KMeans) -> Arrays:
        """Fit a diagonal Gaussian mixture, by EM from the k-means centres. See `Encoding.fit`."""
        mean, axes, spreads = principal_axes(sample.values, self.dims)
        dictionary = {"mean": mean, "axes": axes / spreads[0]}
        points = self._project(dictionary, sample.values, sample.positions)
        means = kmeans(points, self.words)
        overall_variance = points.var(axis=0)
        floor = 1e-2 * overall_variance + 1e-5
        variances = np.tile(overall_variance / 4 + floor, (self.words, 1))
        weights = np.ones(self.words)
        for _ in range(EM_STEPS):
            mass, first, second = Mixture(weights, means, variances).statistics(points)
            alive = mass > 2
            means[alive] = first[alive] / mass[alive, None]
            variances[alive] = np.maximum(second[alive] / mass[alive, None] - means[alive] ** 2, floor)
            weights = (mass + 1) / (mass + 1).sum()
        return dictionary | {"weights": weights, "means": means, "variances": variances}

    def encoder(self, dictionary: Arrays) -> Encoder:
        """Gives `Mixture.fisher_vector` as float16. See `Encoding.encoder`."""
        mixture = Mixture(dictionary["weights"], dictionary["means"], dictionary["variances"])

        def encode(descriptors: Descriptors) -> np.ndarray:
            points = self._project(dictionary, descriptors.values, descriptors.positions)
            return mixture.fisher_vector(points).astype(np.float16)

        return encode

    def _project(self, dictionary: Arrays, values: np.ndarray, positions: np.ndarray) -> np.ndarray:
        points = values @ dictionary["axes"]
        points -= dictionary["mean"] @ dictionary["axes"]
        return np.hstack([points, 2 * positions - 1]) if self.position else points


class Mixture:
    """A diagonal Gaussian mixture, whose log densities are one matrix product with ``[x, x**2]``.

    Parameters
    ----------
    weights : numpy.ndarray
        ``(gaussians,)``.
    means, variances : numpy.ndarray
        ``(gaussians, dims)``.
    """

    def __init__(self, weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
        self.weights, self.means, self.variances = weights, means, variances
        count, dims = means.shape
        padded_shape = 16 * math.ceil(2 * dims / 16), LANES * math.ceil(count / LANES)
        self.factors = np.zeros(padded_shape, np.float32)
        self.factors[: 2 * dims, :count] = np.hstack([means / variances, -0.5 / variances]).T
        self.offsets = np.full(self.factors.shape[1], -1e30, np.float32)
        self.offsets[:count] = np.log(weights) - 0.5 * (means**2 / variances + np.log(variances)).sum(axis=1)

    def statistics(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sums over some points that EM and the Fisher vector need.

        Parameters
        ----------
        points : numpy.ndarray
            ``(n, dims)`` float32.

        Returns
        -------
        mass : numpy.ndarray
            ``(gaussians,)`` sums of the posteriors.
        first, second : numpy.ndarray
            ``(gaussians, dims)`` sums of ``x`` and of ``x**2``, weighted by the posteriors.
        """
        count, dims = self.means.shape
        mass = np.zeros(count)
        sums = np.zeros((count, len(self.factors)), np.float32)
        powers = np.zeros((CHUNK, len(self.factors)), np.float32)
        for start in range(0, len(points), CHUNK):
            chunk = points[start : start + CHUNK]
            part = powers[: len(chunk)]
            _fill_powers(chunk, part)
            _accumulate(part, part @ self.factors, self.offsets, mass, sums)
        return mass, sums[:, :dims], sums[:, dims : 2 * dims]

    def fisher_vector(self, points: np.ndarray) -> np.ndarray:
        """The gradients for means and then spreads, square-rooted and at unit length.

        Parameters
        ----------
        points : numpy.ndarray
            ``(n, dims)`` float32.

        Returns
        -------
        numpy.ndarray
            ``(2 * gaussians * dims,)``.
        """
        mass, first, second = self.statistics(points)
        mass = mass[:, None].astype(np.float32)
        weights = self.weights[:, None].astype(np.float32)
        shift = first - mass * self.means
        stretch = (second - self.means * (first + shift)) / self.variances - mass
        vector = np.concatenate([shift / np.sqrt(self.variances * weights), stretch / np.sqrt(2 * weights)])
        vector = np.copysign(np.sqrt(abs(vector)), vector).ravel()
        return vector / max(float(np.linalg.norm(vector)), 1e-12)


@kernel
def _fill_powers(points: np.ndarray, powers: np.ndarray) -> None:
    dims = points.shape[1]
    for i in range(len(points)):
        point, first, second = points[i], powers[i], powers[i, dims:]
        for j in range(dims):
            first[j], second[j] = point[j], point[j] * point[j]


@kernel
def _accumulate(powers: np.ndarray, logs: np.ndarray, offsets: np.ndarray, mass: np.ndarray, sums: np.ndarray) -> None:
    """Only a few Gaussians have any share of a descriptor, so only those are visited."""
    count, width = len(offsets), sums.shape[1]
    near, shares = np.empty(count, np.uint32), np.empty(count, np.float32)
    for i in range(len(powers)):
        tops = load(offsets, 0, LANES) + load(logs, i * count, LANES)
        for k in range(0, count, LANES):
            values = load(offsets, k, LANES) + load(logs, i * count + k, LANES)
            store(logs, i * count + k, values)
            tops = maximum(tops, values)
        top = largest(tops)
        found = np.uint64(0)
        for k in range(0, count, LANES):
            bits = lanes_from(load(logs, i * count + k, LANES), top + NEGLIGIBLE)
            while bits:
                near[found] = min(k + int(np.int64(trailing_zeros(bits))), len(mass) - 1)
                found += np.uint64(1)
                bits &= bits - np.uint64(1)  # clears the lowest set bit
        total = np.float32(0)
        for n in range(found):
            shares[n] = np.exp(logs[i, near[n]] - top)
            total += shares[n]
        for n in range(found):
            share = shares[n] / total
            at = near[n] * width
            mass[near[n]] += share
            for j in range(0, width, 16):
                store(sums, at + j, load(sums, at + j, 16) + load(powers, i * width + j, 16) * share)
