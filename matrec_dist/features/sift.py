"""Dense SIFT (Lowe 2004), with flat cell windows as in VLFeat's fast mode."""

from functools import lru_cache
from typing import Annotated

import numpy as np
from annotated_types import Interval

from matrec_dist.features.image import Descriptors, Gradients, Image, Step
from matrec_dist.kernels.simd import aligned_zeros, bin_shares, inline, kernel, load, minimum, rearranging, store, total

Cell = Annotated[int, Interval(ge=2, le=64)]
Contrast = Annotated[float, Interval(ge=0, le=1)]

_FALLOFF = np.exp(-0.5 * ((np.arange(4) - 1.5) / 2) ** 2)
CELL_WEIGHTS = np.outer(_FALLOFF, _FALLOFF).astype(np.float32)

RUN = 8  # pixels that the kernels take at once
LANES = 8 * RUN
_BINS = np.tile(np.arange(8, dtype=np.float32), RUN)
_for_each_bin = rearranging(np.arange(LANES) // 8)


def sift(image: Image, *, step: Step = 5, cell: Cell = 4, root: bool = False, floor: Contrast = 0.0) -> Descriptors:
    """Histograms of gradient orientation on a grid: 4x4 cells, with 8 bins each.

    Parameters
    ----------
    image : Image
    step : int
        Pixels between descriptors; with 0, 5 or as many more as leave about 2,500 in the mask.
    cell : int
        The width of a cell, in pixels.
    root : bool
        Whether to give RootSIFT.
    floor : float
        Where the gradients are fainter than this, the descriptor shrinks in proportion.

    Returns
    -------
    Descriptors
        ``(n, 128)`` values, of unit length.

    References
    ----------
    Lowe (2004). Distinctive image features from scale-invariant keypoints. IJCV.
    Arandjelovic and Zisserman (2012). Three things everyone should know to improve object retrieval. CVPR.
    """
    return _dense(image, image.gradients, step, cell, root, floor)


def micro_sift(
    image: Image, *, step: Step = 5, cell: Cell = 4, root: bool = False, floor: Contrast = 0.0
) -> Descriptors:
    """`sift` of the residual, which holds the surface's fine structure (Liu et al. 2010, section 3b).

    Parameters
    ----------
    image : Image
    step : int
        Pixels between descriptors; with 0, 5 or as many more as leave about 2,500 in the mask.
    cell : int
        The width of a cell, in pixels.
    root : bool
        Whether to give RootSIFT.
    floor : float
        Where the gradients are fainter than this, the descriptor shrinks in proportion.

    Returns
    -------
    Descriptors
        ``(n, 128)`` values, of unit length.

    References
    ----------
    Liu, Sharan, Adelson and Rosenholtz (2010). Exploring features in a Bayesian framework for material recognition.
        CVPR.
    """
    return _dense(image, image.residual_gradients, step, cell, root, floor)


def _dense(image: Image, gradients: Gradients, step: int, cell: int, root: bool, floor: float) -> Descriptors:
    points = image.grid(step, margin=3 * cell // 2)
    rows, columns = (_cell_centres(side, cell) for side in image.shape)
    values = _describe(*gradients, points, rows, columns, cell, root, np.float32(max(floor, 1e-6)))
    return image.describe(values, points, 4 * cell)


@lru_cache(maxsize=1024)
def _cell_centres(side: int, cell: int) -> np.ndarray:
    """Along one axis, where each pixel's four cells lie."""
    return np.clip(np.arange(side)[:, None] + np.arange(4) * cell - 3 * cell // 2, 0, side - 1)


@kernel
def _describe(
    magnitude: np.ndarray,
    angle: np.ndarray,
    points: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    cell: int,
    root: bool,
    floor: np.float32,
) -> np.ndarray:
    """One pass down the image, through two rings of rows that stay in cache.

    ``rows`` and ``columns`` come from `_cell_centres`. ``planes`` holds the 8 orientations of
    the rows under a cell's window, and ``pooled`` the cells of the rows under a descriptor.
    """
    height, width = magnitude.shape
    length = (width + RUN - 1) // RUN * LANES  # of a row of 8 orientations
    span = 2 * cell - 1  # rows under a cell's window
    depth = 3 * cell + 1  # rows from a descriptor's first cells to its last
    planes, pooled = aligned_zeros(span * length), aligned_zeros(depth * length)
    line = aligned_zeros(length + 16 * cell)
    strengths, places = aligned_zeros(length // 8), aligned_zeros(length // 8)
    starts = np.empty(span, np.int64)
    needed = np.zeros(height, np.bool_)
    for n in range(len(points)):
        for i in range(4):
            needed[rows[points[n, 0], i]] = True
    out = np.empty((len(points), 128), np.float32)
    split = first = 0
    for row in range(height):
        if not needed[row]:
            continue
        for y in range(max(split, row - cell + 1), row + cell):
            strength, direction = magnitude[min(y, height - 1)], angle[min(y, height - 1)]
            for x in range(width):
                strengths[x] = strength[x] * np.float32(y < height)
                places[x] = direction[x] * np.float32(4 / np.pi)
            _split(strengths, places, planes, y % span * length)
        split = row + cell
        for k in range(span):
            starts[k] = (row + k - cell + 1) % span * length
        _window(planes, starts, line, 8 * cell, length)
        for k in range(span):
            starts[k] = 8 * (k + 1)
        _window(line, starts, pooled, row % depth * length, length)
        while first < len(points) and rows[points[first, 0], 3] == row:
            y, stop = points[first, 0], first
            while stop < len(points) and points[stop, 0] == y:
                stop += 1
            for i in range(4):
                start = rows[y, i] % depth * length
                for n in range(first, stop):
                    for j in range(4):
                        column = columns[np.uint64(points[np.uint64(n), 1]), j]
                        histogram = load(pooled, start + 8 * column, 8)
                        store(out, 128 * n + 32 * i + 8 * j, histogram * CELL_WEIGHTS[i, j])
            _normalise(out[first:stop], root, floor)
            first = stop
    return out


@inline
def _split(strengths: np.ndarray, places: np.ndarray, planes: np.ndarray, start: int) -> None:
    """Share each pixel's gradient between its two nearest orientations."""
    for x in range(0, len(places), RUN):
        shares = bin_shares(_for_each_bin(load(places, x, RUN)) - load(_BINS, 0, LANES), 8)
        store(planes, start + 8 * x, shares * _for_each_bin(load(strengths, x, RUN)))


@inline
def _window(source: np.ndarray, starts: np.ndarray, target: np.ndarray, start: int, length: int) -> None:
    """Add up the runs of ``source`` that begin at ``starts``, under a triangular window."""
    middle = len(starts) // 2
    unit = np.float32(1 / (middle + 1) ** 2)
    for at in range(0, length, LANES):
        box = triangle = load(source, starts[middle] + at, LANES)
        for k in range(1, middle + 1):  # a triangle is a stack of ever wider boxes
            left, right = starts[np.uint64(middle - k)], starts[np.uint64(middle + k)]
            box = box + (load(source, left + at, LANES) + load(source, right + at, LANES))
            triangle = triangle + box
        store(target, start + at, triangle * unit)


@inline
def _normalise(out: np.ndarray, root: bool, floor: np.float32) -> None:
    """To unit length, clipped at 0.2, and to unit length again. Each step has its own loop, so roots overlap."""
    norms, sizes = np.empty(len(out), np.float32), np.empty(len(out), np.float32)
    for n in range(len(out)):
        values = load(out, 128 * n, 128)
        norms[n] = np.sqrt(total(values * values))
    for n in range(len(out)):
        values = minimum(load(out, 128 * n, 128), np.float32(0.2) * norms[n])
        sizes[n] = total(values) if root else np.sqrt(total(values * values))
    for n in range(len(out)):
        length = min(np.float32(1), norms[n] / floor)
        gain = (length * length if root else length) / (sizes[n] + np.float32(1e-20))
        store(out, 128 * n, minimum(load(out, 128 * n, 128), np.float32(0.2) * norms[n]) * gain)
    if root:
        flat = out.ravel()
        for k in range(len(flat)):
            flat[k] = np.sqrt(flat[k])
