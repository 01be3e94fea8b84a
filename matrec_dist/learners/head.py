"""The pixel head: a perceptron with two hidden layers, applied at every pixel of a pyramid's level.

Its first layer is linear, so each level's measures pass through it on their own grid. The sums are then enlarged
and added from coarse to fine, which makes every level but the finest nearly free.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from matrec_dist.features.bank import LANES
from matrec_dist.kernels.options import inline, kernel
from matrec_dist.kernels.simd import Lanes, aligned_zeros, load, maximum, rearranging, store
from matrec_dist.learners.perceptron import Perceptron

UNITS = 4  #: that a kernel computes at once; every layer's width is a multiple
STRIP = 32  #: rows that are in memory at once, few enough for the processor's cache

#: From a first row and an end row to those rows of one level.
Rows = Callable[[int, int], np.ndarray]

_LEFT = rearranging(np.arange(LANES) // 2)
_RIGHT = rearranging((np.arange(LANES) + 1) // 2)


class Head:
    """A perceptron laid out for the kernels.

    Parameters
    ----------
    perceptron
        Its inputs are each level's measures, finest first, and then any tokens.
    counts
        How many measures of each level it reads.
    """

    def __init__(self, perceptron: Perceptron, counts: Sequence[int]) -> None:
        first, second, third = perceptron.first, perceptron.second, perceptron.third
        fits = len(first) > sum(counts) and len(second) == first.shape[1] + 1 and len(third) == second.shape[1] + 1
        if not fits or first.shape[1] % UNITS or second.shape[1] % UNITS:
            raise ValueError("the head's layers do not fit together")
        *self.by_level, self.token_weights = np.split(_floats(first[:-1]), np.cumsum(counts))
        self.bias = _floats(first[-1])
        self.classes = third.shape[1]
        self.second = _floats(second)
        self.third = _floats(np.pad(third, ((0, 0), (0, -self.classes % UNITS))))

    def strips(
        self, levels: Sequence[Rows], rows: range, columns: range, tokens: Rows | None = None
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Score part of the first of ``levels``, a strip at a time.

        Parameters
        ----------
        levels
            Each gives its measures in blocks.
        rows, columns
            The part.
        tokens
            Gives the tokens' share of the first layer's sums on the second level, as ``(rows, units, columns)``.

        Yields
        ------
        top : int
        scores : ndarray
            ``(rows, classes, columns)`` logits.
        """
        first_block, end_block = columns.start // LANES, -(-columns.stop // LANES)
        wanted = slice(columns.start - first_block * LANES, columns.stop - first_block * LANES)
        for top in range(rows.start, rows.stop, STRIP):
            bottom = min(top + STRIP, rows.stop)
            coarser_rows = _covering(top, bottom)
            coarser = self._sums(levels, 1, *coarser_rows)
            if tokens:
                extra = tokens(*coarser_rows)
                coarser[:, :, : extra.shape[2]] += extra
            layers = self.by_level[0], self.second, self.third
            scores = _score(levels[0](top, bottom), coarser, top % 2, first_block, end_block, *layers)
            yield top, scores[:, : self.classes, wanted]

    def _sums(self, levels: Sequence[Rows], number: int, top: int, bottom: int) -> np.ndarray:
        """The first layer's sums over one level and all coarser ones, as ``(rows, units, columns)``."""
        blocks = levels[number](top, bottom)
        if number + 1 < len(levels):
            coarser = self._sums(levels, number + 1, *_covering(top, bottom))
        else:
            shape = (len(blocks) // 2 + 2, len(self.bias), (blocks.shape[1] + 1) * LANES)
            coarser = np.empty(shape, np.float32)
            coarser[:] = self.bias[:, None]
        return _add_level(blocks, coarser, top % 2, self.by_level[number])


def _floats(array: np.ndarray) -> np.ndarray:
    return np.array(array, np.float32, order="C")


def _covering(top: int, bottom: int) -> tuple[int, int]:
    """The rows of the next level that some rows lie between."""
    return top // 2, bottom // 2 + 1


@inline
def _enlarged(coarser: np.ndarray, upper: int, lower: int) -> Lanes:
    between = load(coarser, upper, LANES) + load(coarser, lower, LANES)
    return (_LEFT(between) + _RIGHT(between)) * np.float32(0.25)


@inline
def _enlarge(coarser: np.ndarray, y: int, block: int, sums: np.ndarray) -> None:
    """Start one block's sums from the coarser level's."""
    _, units, pitch = coarser.shape
    upper = y // 2 * units * pitch + block * (LANES // 2)
    lower = upper + y % 2 * units * pitch
    for unit in range(units):
        store(sums, unit * LANES, _enlarged(coarser, upper + unit * pitch, lower + unit * pitch))


@inline
def _layer(
    inputs: np.ndarray,
    start: int,
    count: int,
    weights: np.ndarray,
    initial: np.ndarray,
    floor: float,
    out: np.ndarray,
    at: int,
    pitch: int,
) -> None:
    """``max(initial + weights.T @ inputs, floor)`` for one block, whose units go to ``out`` at ``pitch`` apart."""
    for unit in range(0, weights.shape[1], UNITS):
        a, b = load(initial, unit * LANES, LANES), load(initial, (unit + 1) * LANES, LANES)
        c, d = load(initial, (unit + 2) * LANES, LANES), load(initial, (unit + 3) * LANES, LANES)
        column = np.uint64(unit)
        for i in range(count):
            x = load(inputs, start + i * LANES, LANES)
            a = a + x * weights[i, column]
            b = b + x * weights[i, column + np.uint64(1)]
            c = c + x * weights[i, column + np.uint64(2)]
            d = d + x * weights[i, column + np.uint64(3)]
        store(out, at + unit * pitch, maximum(a, floor))
        store(out, at + (unit + 1) * pitch, maximum(b, floor))
        store(out, at + (unit + 2) * pitch, maximum(c, floor))
        store(out, at + (unit + 3) * pitch, maximum(d, floor))


_ZERO, _NO_FLOOR = np.float32(0), np.float32(-np.inf)


@kernel
def _add_level(blocks: np.ndarray, coarser: np.ndarray, odd: int, weights: np.ndarray) -> np.ndarray:
    rows, columns, stored, _ = blocks.shape
    count, units = weights.shape
    pitch = (columns + 1) * LANES  # the finer level loads whole vectors from the middle of a block
    out, sums = np.empty((rows, units, pitch), np.float32), aligned_zeros(units * LANES)
    out[:, :, columns * LANES :] = 0
    for y in range(rows):
        for block in range(columns):
            _enlarge(coarser, y + odd, block, sums)
            start = (y * columns + block) * stored * LANES
            _layer(blocks, start, count, weights, sums, _NO_FLOOR, out, y * units * pitch + block * LANES, pitch)
    return out


@inline
def _bias_lanes(layer: np.ndarray) -> np.ndarray:
    lanes = aligned_zeros(layer.shape[1] * LANES)
    for i in range(len(lanes)):
        lanes[i] = layer[-1, i // LANES]
    return lanes


@kernel
def _score(
    blocks: np.ndarray,
    coarser: np.ndarray,
    odd: int,
    first_block: int,
    end_block: int,
    first: np.ndarray,
    second: np.ndarray,
    third: np.ndarray,
) -> np.ndarray:
    rows, columns, stored, _ = blocks.shape
    classes, pitch = third.shape[1], (end_block - first_block) * LANES
    out = np.empty((rows, classes, pitch), np.float32)
    hidden, deeper = aligned_zeros(first.shape[1] * LANES), aligned_zeros(second.shape[1] * LANES)
    second_bias, third_bias = _bias_lanes(second), _bias_lanes(third)
    for y in range(rows):
        for block in range(first_block, end_block):
            _enlarge(coarser, y + odd, block, hidden)
            start = (y * columns + block) * stored * LANES
            at = y * classes * pitch + (block - first_block) * LANES
            _layer(blocks, start, len(first), first, hidden, _ZERO, hidden, 0, LANES)
            _layer(hidden, 0, len(second) - 1, second, second_bias, _ZERO, deeper, 0, LANES)
            _layer(deeper, 0, len(third) - 1, third, third_bias, _NO_FLOOR, out, at, pitch)
    return out
