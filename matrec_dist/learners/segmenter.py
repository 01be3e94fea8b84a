"""What the segmenters share: from class probabilities on a coarse grid to a label for each pixel."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Annotated, ClassVar, NamedTuple

import cv2
import numpy as np
from annotated_types import Interval

from matrec_dist.encoding.base import Kind
from matrec_dist.features.image import resize
from matrec_dist.kernels.simd import kernel, load, store

VOID = 255
MOST_PROBABILITIES = 2**25  # values that are kept of a large image
UNLIKELY = 0.02  # a class that nowhere reaches this is left out of the smoothing
COLOUR_SIGMA = 12.0  # in 8-bit Lab


class Labelled(NamedTuple):
    """An image or part of one, pixel by pixel."""

    labels: np.ndarray  #: ``(rows, columns)`` uint8
    probabilities: np.ndarray  #: ``(rows, columns, classes)`` float32, perhaps on a coarser grid


@dataclass
class Segmenter:
    """A way to tell the class of every pixel. Subclasses are dataclasses of settings."""

    accepts: ClassVar[tuple[Kind, ...]]
    version: ClassVar[int] = 1


@dataclass
class CellSegmenter(Segmenter):
    """A segmenter that labels the cells of a grid, and then follows the image's edges.

    Parameters
    ----------
    smoothing : float
        How strongly cells of like colour draw each other to one class; 0 also makes upsampling plain.
    """

    smoothing: Annotated[float, Interval(ge=0, le=20)] = 0.5

    def refine(self, coarse: np.ndarray, lab: np.ndarray) -> np.ndarray:
        """Smooth a grid's probabilities, and upsample them along the image's edges.

        A few mean-field steps of a dense CRF on the grid come first, and then joint bilateral upsampling.

        Parameters
        ----------
        coarse : numpy.ndarray
            ``(rows, columns, classes)`` float32 probabilities.
        lab : numpy.ndarray
            ``(height, width, 3)`` uint8 CIELab image.

        Returns
        -------
        numpy.ndarray
            Probabilities at half the image's height and width, rounded up.

        References
        ----------
        Kraehenbuehl and Koltun (2011). Efficient inference in fully connected CRFs with Gaussian edge potentials. NIPS.
        Kopf, Cohen, Lischinski and Uyttendaele (2007). Joint bilateral upsampling. SIGGRAPH.
        """
        shape = (math.ceil(lab.shape[0] / 2), math.ceil(lab.shape[1] / 2))
        if not self.smoothing:
            return cv2.resize(coarse, shape[::-1]).reshape(*shape, -1)
        peaks = coarse.max(axis=(0, 1))
        likely = np.flatnonzero(peaks >= min(UNLIKELY, peaks.max()))
        lanes = 8 * math.ceil(len(likely) / 8)
        unary = np.zeros((*coarse.shape[:2], lanes), np.float32)
        unary[..., : len(likely)] = coarse[..., likely]
        colours = resize(lab, coarse.shape[:2])
        belief = unary
        for _ in range(3):
            messages = _average(belief, colours, colours, 4, 3.0)
            belief = normalised(unary * np.exp(self.smoothing * messages))
        upsampled = _average(belief, colours, resize(lab, shape), 1, 0.7)
        out = np.zeros((*shape, coarse.shape[2]), np.float32)
        out[..., likely] = upsampled[..., : len(likely)]
        return out


def normalised(weights: np.ndarray) -> np.ndarray:
    """Scale weights to a sum of one over the last axis.

    Parameters
    ----------
    weights : numpy.ndarray
        ``(..., classes)``, none negative.

    Returns
    -------
    numpy.ndarray
    """
    sums = weights @ np.ones((weights.shape[-1], 1), np.float32)  # quicker than sum() over a short axis
    return weights / np.maximum(sums, np.float32(1e-30))


def likeliest(probabilities: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The most probable class of each pixel. One plane is resized at a time, so a large photo needs little memory.

    Parameters
    ----------
    probabilities : numpy.ndarray
        ``(rows, columns, classes)``.
    shape : tuple of int
        The height and width wanted.

    Returns
    -------
    numpy.ndarray
        uint8 classes.
    """
    winners = probabilities.argmax(axis=2).ravel()
    first, *others = np.flatnonzero(np.bincount(winners))
    labels = np.full(shape, first, np.uint8)
    best = cv2.resize(probabilities[..., first], shape[::-1])
    for label in others:
        plane = cv2.resize(probabilities[..., label], shape[::-1])
        labels[plane > best] = label
        np.maximum(best, plane, out=best)
    return labels


def enlarged_labels(labelled: Labelled, gains: np.ndarray | float, shape: tuple[int, int]) -> np.ndarray:
    """Labels at another size, with smooth boundaries where there are probabilities for every pixel.

    Parameters
    ----------
    labelled : Labelled
        Its labels may be empty.
    gains : numpy.ndarray or float
        What each class's probability is multiplied by, before the greatest is taken.
    shape : tuple of int

    Returns
    -------
    numpy.ndarray
        uint8, of that shape.
    """
    labels, probabilities = labelled
    if labels.shape == shape:
        return labels
    if labels.size and probabilities.shape[:2] != labels.shape:
        return cv2.resize(labels, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return likeliest(np.ascontiguousarray(probabilities * gains), shape)


def stitched(
    label_tile: Callable[[range, range], Labelled], rows: range, columns: range, side: int, classes: int
) -> Labelled:
    """Label part of an image tile by tile. Past `MOST_PROBABILITIES`, only every so many pixels' are kept.

    Parameters
    ----------
    label_tile : callable
        From a tile's rows and columns to its labels, and its probabilities at every pixel.
    rows, columns : range
        The part.
    side : int
        Of a tile.
    classes : int

    Returns
    -------
    Labelled
    """
    if max(len(rows), len(columns)) <= side:
        return label_tile(rows, columns)
    every = math.ceil(math.sqrt(len(rows) * len(columns) * classes / MOST_PROBABILITIES))
    labels = np.empty((len(rows), len(columns)), np.uint8)
    probabilities = np.empty((len(rows[::every]), len(columns[::every]), classes), np.float32)
    for top, left in product(range(0, len(rows), side), range(0, len(columns), side)):
        tile = label_tile(rows[top : top + side], columns[left : left + side])
        labels[top : top + side, left : left + side] = tile.labels
        kept = tile.probabilities[-top % every :: every, -left % every :: every]
        probabilities[-(-top // every) :, -(-left // every) :][: kept.shape[0], : kept.shape[1]] = kept
    return Labelled(labels, probabilities)


def balanced_draw(labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw labelled items without replacement; a class's share follows the root of its size.

    Parameters
    ----------
    labels : numpy.ndarray
        ``(n,)`` classes, or `VOID`.
    count : int
        About how many to draw. Small classes may fall short of their share.
    rng : numpy.random.Generator

    Returns
    -------
    numpy.ndarray
        Ascending indices.
    """
    sizes = np.bincount(labels, minlength=VOID + 1)
    sizes[VOID] = 0
    roots = np.sqrt(sizes)
    quotas = np.ceil(count * roots / max(1, roots.sum()))
    quotas = np.minimum(quotas, sizes).astype(int)
    drawn = [np.zeros(0, np.int64)]
    for label in np.flatnonzero(quotas):
        drawn.append(rng.choice(np.flatnonzero(labels == label), quotas[label], replace=False))
    return np.sort(np.concatenate(drawn))


def cell_counts(labels: np.ndarray, shape: tuple[int, int], classes: int) -> np.ndarray:
    """Count each class's pixels in each cell of a grid laid over an image.

    Parameters
    ----------
    labels : numpy.ndarray
        ``(height, width)`` uint8 classes, or `VOID`.
    shape : tuple of int
        The grid's rows and columns.
    classes : int

    Returns
    -------
    numpy.ndarray
        ``(rows, columns, classes)``.
    """
    height, width = labels.shape
    rows = np.arange(height) * shape[0] // height
    columns = np.arange(width) * shape[1] // width
    cells = rows[:, None] * shape[1] + columns
    bins = cells * (classes + 1) + np.minimum(labels, classes)  # each cell's last bin takes the unlabelled pixels
    counts = np.bincount(bins.ravel(), minlength=shape[0] * shape[1] * (classes + 1))
    return counts.reshape(*shape, -1)[..., :-1]


def cell_labels(labels: np.ndarray, shape: tuple[int, int], classes: int) -> np.ndarray:
    """The commonest class in each cell, however few of its pixels are labelled.

    Parameters
    ----------
    labels : numpy.ndarray
        ``(height, width)`` uint8 classes, or `VOID`.
    shape : tuple of int
        The grid's rows and columns.
    classes : int

    Returns
    -------
    numpy.ndarray
        ``(rows, columns)`` uint8; `VOID` where no pixel is labelled.
    """
    counts = cell_counts(labels, shape, classes)
    return np.where(counts.any(axis=2), counts.argmax(axis=2), VOID).astype(np.uint8)


_BY_COLOUR = (np.exp(-8 * np.arange(512) / COLOUR_SIGMA**2) + 1e-3).astype(np.float32)  # by squared distance / 16


@kernel
def _average(values: np.ndarray, colours: np.ndarray, targets: np.ndarray, reach: int, sigma: float) -> np.ndarray:
    """For each pixel of ``targets``, the mean of the cells near it in place and in colour."""
    height, width, lanes = values.shape
    span = 2 * reach + 1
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
                        column = np.uint64(near[1, x, k])
                        distance = 0
                        for channel in range(3):
                            distance += (np.int32(colours[row, column, channel]) - targets[y, x, channel]) ** 2
                        weight = by_place[0, y, j] * by_place[1, x, k] * _BY_COLOUR[np.uint64(min(distance >> 4, 511))]
                        sums = sums + load(values, (near[0, y, j] * width + near[1, x, k]) * lanes + lane, 8) * weight
                        mass += weight
                store(out, (y * targets.shape[1] + x) * lanes + lane, sums * (1 / mass))
    return out
