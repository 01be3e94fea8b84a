"""Dense SIFT (Lowe 2004), with flat cell windows as in VLFeat's fast mode."""

from typing import Annotated

import numpy as np
from annotated_types import Interval

from matrec_dist.features.image import Descriptors, Gradients, Image, Step
from matrec_dist.simd import kernel, load, minimum, store, total

Cell = Annotated[int, Interval(ge=2, le=64)]
Contrast = Annotated[float, Interval(ge=0, le=1)]

_FALLOFF = np.exp(-0.5 * ((np.arange(4) - 1.5) / 2) ** 2)
CELL_WEIGHTS = np.outer(_FALLOFF, _FALLOFF).astype(np.float32)


def sift(image: Image, *, step: Step = 5, cell: Cell = 4, root: bool = False, floor: Contrast = 0.0) -> Descriptors:
    """4x4 cells of ``cell`` pixels, with 8 orientation bins each, on every ``step``-th pixel.

    Returns ``(n, 128)`` values of unit length. ``root`` gives RootSIFT (Arandjelovic and Zisserman 2012).
    Where the gradients are fainter than ``floor``, the descriptor shrinks in proportion.
    """
    return _dense(image, image.gradients, step, cell, root, floor)


def micro_sift(
    image: Image, *, step: Step = 5, cell: Cell = 4, root: bool = False, floor: Contrast = 0.0
) -> Descriptors:
    """`sift` of the residual, which holds the surface's fine structure (Liu et al. 2010, 3b)."""
    return _dense(image, image.residual_gradients, step, cell, root, floor)


def _dense(image: Image, gradients: Gradients, step: int, cell: int, root: bool, floor: float) -> Descriptors:
    points = image.grid(step, margin=3 * cell // 2)
    offsets = np.arange(4) * cell - 3 * cell // 2
    (rows, row_slots), (columns, column_slots) = (
        _cell_centres(points[:, axis], offsets, side) for axis, side in enumerate(image.shape)
    )
    pooled = _pool(*gradients, rows, columns, cell)
    values = _gather(pooled, points, row_slots, column_slots, root, np.float32(max(floor, 1e-6)))
    return image.describe(values, points, 4 * cell)


def _cell_centres(used: np.ndarray, offsets: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis: where cells are centred, and for each pixel which four of those are its own."""
    centres = np.clip(np.arange(side)[:, None] + offsets, 0, side - 1)
    needed = np.zeros(side, bool)
    needed[centres[np.bincount(used, minlength=side) > 0]] = True
    return np.flatnonzero(needed), (np.cumsum(needed) - 1)[centres]


@kernel
def _pool(magnitude: np.ndarray, angle: np.ndarray, rows: np.ndarray, columns: np.ndarray, cell: int) -> np.ndarray:
    """The 8 orientation planes under a triangular window, at the given rows and columns only."""
    height, width = magnitude.shape
    span = 2 * cell - 1
    length = (width + 1) // 2 * 16
    taps = ((cell - np.arange(cell)) / cell**2).astype(np.float32)
    ring = np.zeros((span, length), np.float32)  # the planes of the rows under the window
    line = np.zeros(length + 16 * cell, np.float32)
    bins, upper = np.empty(width, np.uint32), np.empty(width, np.float32)
    starts = np.empty(span, np.int64)
    pooled = np.empty((len(rows), len(columns), 8), np.float32)
    ready = 0
    for r in range(len(rows)):
        for y in range(max(ready, rows[r] - cell + 1), rows[r] + cell):
            planes = ring[y % span]
            planes[:] = 0
            if y >= height:
                continue
            strength, direction = magnitude[y], angle[y]
            for x in range(width):
                place = direction[x] * np.float32(4 / np.pi)
                bins[x] = np.uint32(place)
                upper[x] = strength[x] * (place - np.floor(place))
            for x in range(width):
                planes[np.uint64(8 * x + (bins[x] & 7))] = strength[x] - upper[x]
                planes[np.uint64(8 * x + ((bins[x] + 1) & 7))] = upper[x]
        ready = rows[r] + cell
        for k in range(span):
            starts[k] = (rows[r] + k - cell + 1) % span * length
        for at in range(0, length, 16):
            down = load(ring, starts[cell - 1] + at, 16) * taps[0]
            for k in range(1, cell):
                pair = load(ring, starts[cell - 1 - k] + at, 16) + load(ring, starts[cell - 1 + k] + at, 16)
                down = down + pair * taps[k]
            store(line, 8 * cell + at, down)
        for c in range(len(columns)):
            at = 8 * (cell + columns[c])
            across = load(line, at, 8) * taps[0]
            for k in range(1, cell):
                across = across + (load(line, at - 8 * k, 8) + load(line, at + 8 * k, 8)) * taps[k]
            store(pooled, 8 * (r * len(columns) + c), across)
    return pooled


@kernel
def _gather(
    pooled: np.ndarray,
    points: np.ndarray,
    row_slots: np.ndarray,
    column_slots: np.ndarray,
    root: bool,
    floor: np.float32,
) -> np.ndarray:
    """Assemble each point's 16 cells; normalise, clip at 0.2 and normalise again."""
    out = np.empty((len(points), 128), np.float32)
    for n in range(len(points)):
        for i in range(4):
            row = row_slots[points[n, 0], i] * pooled.shape[1]
            for j in range(4):
                cell = load(pooled, 8 * (row + column_slots[points[n, 1], j]), 8)
                store(out, 128 * n + 32 * i + 8 * j, cell * CELL_WEIGHTS[i, j])
    for n in range(len(points)):
        values = load(out, 128 * n, 128)
        norm = np.sqrt(total(values * values))
        length = min(np.float32(1), norm / floor)
        values = minimum(values, np.float32(0.2) * norm)
        if root:
            store(out, 128 * n, values * (length * length / (total(values) + np.float32(1e-20))))
            descriptor = out[n]
            for k in range(128):
                descriptor[k] = np.sqrt(descriptor[k])
        else:
            store(out, 128 * n, values * (length / (np.sqrt(total(values * values)) + np.float32(1e-20))))
    return out
