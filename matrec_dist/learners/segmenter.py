"""What the segmenters share: from class probabilities on a coarse grid to a label for each pixel."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import cv2
import numpy as np
from annotated_types import Interval

from matrec_dist.encoding.base import Kind
from matrec_dist.features.image import resize
from matrec_dist.kernels.simd import kernel, load, store

VOID = 255
UNLIKELY = 0.02  # a class that nowhere reaches this is left out of the smoothing
COLOUR_SIGMA = 12.0  # in 8-bit Lab


@dataclass
class Segmenter:
    #: How strongly cells of like colour draw each other to one class; 0 also makes upsampling plain.
    smoothing: Annotated[float, Interval(ge=0, le=20)] = 0.5
    accepts: ClassVar[tuple[Kind, ...]]
    version: ClassVar[int] = 1

    def refine(self, coarse: np.ndarray, lab: np.ndarray) -> np.ndarray:
        """``(rows, columns, classes)`` probabilities, from the grid's size to half that of the image ``lab``.

        A few mean-field steps of a dense CRF (Kraehenbuehl and Koltun 2011) on the grid, and then joint
        bilateral upsampling (Kopf et al. 2007).
        """
        shape = (-(-lab.shape[0] // 2), -(-lab.shape[1] // 2))
        if not self.smoothing:
            return cv2.resize(coarse, shape[::-1]).reshape(*shape, -1)
        peaks = coarse.max(axis=(0, 1))
        likely = np.flatnonzero(peaks >= min(UNLIKELY, peaks.max()))
        own = np.zeros((*coarse.shape[:2], -(-len(likely) // 8) * 8), np.float32)
        own[..., : len(likely)] = coarse[..., likely]
        cells, belief = resize(lab, coarse.shape[:2]), own
        for _ in range(3):
            belief = normalised(own * np.exp(self.smoothing * _average(belief, cells, cells, 4, 3.0)))
        out = np.zeros((*shape, coarse.shape[2]), np.float32)
        out[..., likely] = _average(belief, cells, resize(lab, shape), 1, 0.7)[..., : len(likely)]
        return out


def normalised(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights @ np.ones((weights.shape[-1], 1), np.float32), np.float32(1e-30))


def likeliest(probabilities: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The uint8 class of each pixel at ``shape``. One plane at a time, so a large photo needs little memory."""
    first, *others = np.flatnonzero(np.bincount(probabilities.argmax(axis=2).ravel()))
    labels, best = np.full(shape, first, np.uint8), cv2.resize(probabilities[..., first], shape[::-1])
    for label in others:
        plane = cv2.resize(probabilities[..., label], shape[::-1])
        labels[plane > best] = label
        np.maximum(best, plane, out=best)
    return labels


def balanced_draw(labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Ascending places of labelled items; a class's share of the draw follows the root of its size."""
    sizes = np.bincount(labels, minlength=VOID + 1)
    sizes[VOID] = 0
    quotas = np.minimum(np.ceil(count * np.sqrt(sizes) / max(1, np.sqrt(sizes).sum())), sizes).astype(int)
    drawn = [rng.choice(np.flatnonzero(labels == label), quotas[label], replace=False) for label in quotas.nonzero()[0]]
    return np.sort(np.concatenate([np.zeros(0, np.int64), *drawn]))


def cell_counts(labels: np.ndarray, shape: tuple[int, int], classes: int) -> np.ndarray:
    """``(rows, columns, classes)``: each class's pixels in each cell of a grid laid over ``labels``."""
    rows, columns = (np.arange(side) * cells // side for side, cells in zip(labels.shape, shape, strict=True))
    places = (rows[:, None] * shape[1] + columns) * (classes + 1) + np.minimum(labels, classes)
    return np.bincount(places.ravel(), minlength=shape[0] * shape[1] * (classes + 1)).reshape(*shape, -1)[..., :-1]


def cell_labels(labels: np.ndarray, shape: tuple[int, int], classes: int) -> np.ndarray:
    """The commonest class in each cell, however few of its pixels are labelled."""
    counts = cell_counts(labels, shape, classes)
    return np.where(counts.any(axis=2), counts.argmax(axis=2), VOID).astype(np.uint8)


_BY_COLOUR = (np.exp(-8 * np.arange(512) / COLOUR_SIGMA**2) + 1e-3).astype(np.float32)  # by squared distance / 16


@kernel
def _average(values: np.ndarray, colours: np.ndarray, targets: np.ndarray, reach: int, sigma: float) -> np.ndarray:
    """For each pixel of ``targets``, the mean of the cells near it in place and in colour."""
    (height, width, lanes), span = values.shape, 2 * reach + 1
    out = np.empty((targets.shape[0], targets.shape[1], lanes), np.float32)
    near = np.empty((2, max(targets.shape[:2]), span), np.int64)
    by_place = np.empty(near.shape, np.float32)
    for axis, cells in enumerate((height, width)):
        for i in range(targets.shape[axis]):
            centre = (i + 0.5) * cells / targets.shape[axis] - 0.5
            for k in range(span):
                cell = int(centre + 0.5) + k - reach
                near[axis, i, k] = min(max(cell, 0), cells - 1)
                by_place[axis, i, k] = np.exp(-0.5 * ((cell - centre) / sigma) ** 2) * (0 <= cell < cells)
    zero = load(np.zeros(8, np.float32), 0, 8)
    for y in range(targets.shape[0]):
        for x in range(targets.shape[1]):
            for lane in range(0, lanes, 8):
                sums, mass = zero, np.float32(0)
                for j in range(span):
                    row = np.uint64(near[0, y, j])
                    for k in range(span):
                        column, distance = np.uint64(near[1, x, k]), 0
                        for channel in range(3):
                            distance += (np.int32(colours[row, column, channel]) - targets[y, x, channel]) ** 2
                        weight = by_place[0, y, j] * by_place[1, x, k] * _BY_COLOUR[np.uint64(min(distance >> 4, 511))]
                        sums = sums + load(values, (near[0, y, j] * width + near[1, x, k]) * lanes + lane, 8) * weight
                        mass += weight
                store(out, (y * targets.shape[1] + x) * lanes + lane, sums * (1 / mass))
    return out
