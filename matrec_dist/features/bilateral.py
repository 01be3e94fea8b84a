"""The bilateral filter, on a coarse grid of position and intensity (Paris and Durand 2006)."""

import numpy as np

from matrec_dist.kernels.simd import inline, kernel, load, store

MAX_LEVELS = 64


def bilateral(plane: np.ndarray, *, spatial_sigma: int, range_sigma: float) -> np.ndarray:
    """Smooth an image without crossing its edges.

    Parameters
    ----------
    plane : numpy.ndarray
        ``(height, width)`` float32 in [0, 1].
    spatial_sigma : int
        In pixels.
    range_sigma : float
        In intensity. It is raised to 1/64 where it is smaller, which bounds the grid.

    Returns
    -------
    numpy.ndarray
        Of the same shape and type.

    References
    ----------
    Paris and Durand (2006). A fast approximation of the bilateral filter using a signal processing approach. ECCV.
    """
    return _filter(plane, spatial_sigma, np.float32(1 / max(range_sigma, 1 / MAX_LEVELS)))


@inline
def _blur(source: np.ndarray, target: np.ndarray, stride: int) -> None:
    """A three-tap blur. With binning and interpolation, the whole has a variance of about one cell."""
    before, middle, after = source, source[stride:], source[2 * stride :]
    out = target[stride:]
    for i in range(len(source) - 2 * stride):
        out[i] = before[i] + after[i] + np.float32(1.25) * middle[i]


@kernel
def _filter(plane: np.ndarray, cell: int, levels_per_unit: np.float32) -> np.ndarray:
    height, width = plane.shape
    # Each cell holds a sum and a weight, and an empty border keeps the blurs from wrapping round.
    level_count = int(levels_per_unit) + 4
    x_stride = 2 * level_count
    y_stride = x_stride * (width // cell + 4)
    grid = np.zeros(y_stride * (height // cell + 4), np.float32)
    nearest, left, across = np.empty(width, np.int64), np.empty(width, np.int64), np.empty(width, np.float32)
    for x in range(width):
        nearest[x] = ((x + cell // 2) // cell + 1) * x_stride
        left[x] = (x // cell + 1) * x_stride
        across[x] = x % cell / cell
    for y in range(height):
        row = ((y + cell // 2) // cell + 1) * y_stride
        for x in range(width):
            nearest_level = int(plane[y, x] * levels_per_unit + np.float32(1.5))
            at = np.uint64(row + nearest[x] + 2 * nearest_level)
            grid[at] += plane[y, x]
            grid[at + np.uint64(1)] += np.float32(1)
    blurred = np.zeros_like(grid)
    _blur(grid, blurred, 2)
    _blur(blurred, grid, x_stride)
    _blur(grid, blurred, y_stride)

    # Each pixel reads the grid by trilinear interpolation: first in place, and then in intensity.
    out = np.empty_like(plane)
    corners, depth = np.empty((width, 4), np.float32), np.empty(width, np.float32)
    for y in range(height):
        row = (y // cell + 1) * y_stride
        down = np.float32(y % cell / cell)
        for x in range(width):
            level = plane[y, x] * levels_per_unit + np.float32(1)
            depth[x] = level - np.floor(level)
            at = row + left[x] + 2 * int(level)
            a, b = load(blurred, at, 4), load(blurred, at + x_stride, 4)
            c, d = load(blurred, at + y_stride, 4), load(blurred, at + y_stride + x_stride, 4)
            top, bottom = a + (b - a) * across[x], c + (d - c) * across[x]
            store(corners, 4 * x, top + (bottom - top) * down)
        flat = corners.ravel()
        for x in range(width):
            value = flat[4 * x] + (flat[4 * x + 2] - flat[4 * x]) * depth[x]
            weight = flat[4 * x + 1] + (flat[4 * x + 3] - flat[4 * x + 1]) * depth[x]
            out[y, x] = value / weight
    return out
