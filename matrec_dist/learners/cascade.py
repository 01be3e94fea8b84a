"""Labelling a window: heads in a row, each reading the filter bank and the probabilities of the one before.

The earlier heads work at half resolution. From the shapes in their probabilities the next one learns what lies round
a pixel, such as whether it is inside a large particle or a small one.

References
----------
Tu and Bai (2010), Auto-context and its application to high-level vision tasks and 3D brain image segmentation.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Interval, MultipleOf

from matrec_dist.features import bank
from matrec_dist.features.bank import SHAPE_MEASURES
from matrec_dist.features.token_grid import TokenGrid, token_grid
from matrec_dist.kernels.options import kernel
from matrec_dist.learners.head import UNITS, Head, Rows
from matrec_dist.learners.perceptron import Perceptron
from matrec_dist.learners.segmenter import Labelled, Segmenter

MARGIN = 128  #: pixels round a window, beyond which the image has next to no effect on it

#: From pixels, the rows and columns of tokens wanted, and the blocks to take them from, to the tokens.
Network = Callable[[np.ndarray, int, int, Sequence[int]], np.ndarray]


@dataclass
class PixelHead(Segmenter):
    """Small perceptrons on a filter bank, each of which also reads the probabilities of the one before.

    Parameters
    ----------
    reduce
        Learn at this fraction of the photos' resolution, such as 2 for half; 0 leaves it to validation.
    context
        Heads at half resolution that come before the last; 0 is a quarter quicker, and worse inside large regions.
    units
        In each hidden layer; 0 is 4 for each class, from 32 to 128.
    pixels
        That each head learns from.
    steps
        Of training each head, with 256 pixels each; 0 is 300 for each class, from 6,000 to 12,000.
    """

    reduce: Annotated[float, Interval(ge=0, le=64)] = 0
    context: Annotated[int, Interval(ge=0, le=4)] = 1
    units: Annotated[int, Interval(ge=0, le=256), MultipleOf(UNITS)] = 0
    pixels: Annotated[int, Interval(ge=1000, le=500_000)] = 160_000
    steps: Annotated[int, Interval(ge=0, le=1_000_000)] = 0
    accepts = ("descriptors",)

    def widths(self, classes: int) -> tuple[int, int, int]:
        """Of a head's three layers."""
        units = self.units or int(np.clip(UNITS * classes, 32, 128))
        return units, units, classes

    def steps_for(self, classes: int) -> int:
        """Of training."""
        return self.steps or int(np.clip(300 * classes, 6000, 12_000))


class TokenPlan(NamedTuple):
    """Which of a network's tokens the last head reads."""

    pitch: int  #: pixels from one token to the next
    stride: int  #: tokens from one of the network's windows to the next
    blocks: tuple[int, ...]


class Cascade:
    """Trained heads.

    Parameters
    ----------
    colour
        Whether they read chroma.
    context
        Those at half resolution, in order.
    last
        The one at full resolution, whose logits are calibrated.
    shifts
        ``(classes,)``, added to those logits to choose the label.
    plan
        The tokens that the last head reads, if any.
    """

    def __init__(
        self, colour: bool, context: list[Perceptron], last: Perceptron, shifts: np.ndarray, plan: TokenPlan | None
    ) -> None:
        self.colour, self.context, self.last, self.plan = colour, context, last, plan
        self.shifts = np.asarray(shifts, np.float32).reshape(last.third.shape[1])
        self._planes = context_planes(len(shifts)) if context else 0
        self._context_heads = context_heads(context, colour, self._planes)
        self._head = Head(last, input_counts(colour, self._planes))

    @property
    def alignment(self) -> int:
        """Windows that start on multiples of this many pixels agree where they overlap."""
        return self.plan.pitch * self.plan.stride if self.plan else bank.ALIGNMENT

    @property
    def margin(self) -> int:
        """The pixels that `label` needs on each side of a part, a multiple of `alignment`."""
        return -(-MARGIN // self.alignment) * self.alignment

    def label(self, rgb: np.ndarray, rows: range, columns: range, tokens: TokenGrid | None = None) -> Labelled:
        """Label part of a window.

        Parameters
        ----------
        rgb
            ``(height, width, 3)`` uint8.
        rows, columns
            The part.
        tokens
            From `token_sums`, for a part that holds this one.
        """
        top, left = (max(0, part.start - MARGIN) // bank.ALIGNMENT * bank.ALIGNMENT for part in (rows, columns))
        measures = Measures(rgb[top : rows.stop + MARGIN, left : columns.stop + MARGIN], self.colour, self._planes)
        for head in self._context_heads:
            measures.add_context(head)
        half_columns = left + 2 * np.arange(measures.levels[1].shape[1] + 1)
        token_rows = partial(_at_half_resolution, tokens, top, half_columns) if tokens else None
        labels = np.empty((len(rows), len(columns)), np.uint8)
        probabilities = np.empty((len(rows), len(self.shifts), len(columns)), np.float32)
        own_rows, own_columns = (
            range(rows.start - top, rows.stop - top),
            range(columns.start - left, columns.stop - left),
        )
        for first, scores in measures.strips(self._head, own_rows, own_columns, token_rows):
            strip = slice(first - own_rows.start, first - own_rows.start + len(scores))
            _choose(scores, self.shifts, labels[strip])
            probabilities[strip] = softmax(scores)
        return Labelled(labels, probabilities.transpose(0, 2, 1))

    def token_sums(self, rgb: np.ndarray, rows: range, columns: range, network: Network) -> TokenGrid:
        """The tokens' share of the last head's first layer, on their own grid, as far as a part needs it."""
        assert self.plan is not None
        pitch, stride, blocks = self.plan

        def sums(pixels: np.ndarray, down: int, across: int) -> np.ndarray:
            tokens = network(pixels, down, across, blocks).reshape(down * across, -1)
            return (tokens @ self._head.token_weights).reshape(down, across, -1)

        return token_grid(rgb, sums, pitch, stride, (rows, columns))


def _at_half_resolution(grid: TokenGrid, top: int, columns: np.ndarray, first: int, end: int) -> np.ndarray:
    return grid.along_rows(top + 2 * np.arange(first, end), columns)


@kernel
def _choose(scores: np.ndarray, shifts: np.ndarray, labels: np.ndarray) -> None:
    best = np.empty(labels.shape[1], np.float32)
    for y in range(len(labels)):
        best[:] = -np.inf
        for label in range(len(shifts)):
            for x in range(len(best)):
                score = scores[y, label, x] + shifts[label]
                labels[y, x] = label if score > best[x] else labels[y, x]
                best[x] = max(score, best[x])


def context_planes(classes: int) -> int:
    """Of two classes' probabilities, one says all."""
    return 1 if classes == 2 else classes


def input_counts(colour: bool, planes: int) -> list[int]:
    """The measures that a head reads on each level, with so many planes of context."""
    finest, *coarser = bank.measure_counts(colour)
    return [finest, *(count + planes * SHAPE_MEASURES for count in coarser)]


class Measures:
    """A window's filter bank, with room for the context that heads add to it.

    Parameters
    ----------
    rgb
        ``(rows, columns, 3)`` uint8.
    colour
        Whether the heads read chroma.
    planes
        Of context.
    """

    def __init__(self, rgb: np.ndarray, colour: bool, planes: int) -> None:
        self.levels = bank.pyramid(rgb, colour)
        self.planes = planes
        self.coarse = [level.measure(spare=planes * SHAPE_MEASURES) for level in self.levels[1:]]

    def add_context(self, head: Head) -> None:
        """Run a head at half resolution, and replace the context by the shapes in its probabilities."""
        height, width = self.levels[1].shape
        probabilities = np.empty((self.planes, height, width), np.float32)
        for top, scores in head.strips(self._coarse_rows(), range(height), range(width)):
            probabilities[:, top : top + len(scores)] = softmax(scores)[:, -self.planes :].transpose(1, 0, 2)
        for number, plane in enumerate(probabilities):
            plane = bank.padded(plane)
            for level, blocks in zip(self.levels[1:], self.coarse, strict=True):
                smooth = bank.blurred(plane)
                bank.measure_shape(smooth, 0, blocks, level.count + number * SHAPE_MEASURES)
                plane = bank.halved(smooth, level.shape)

    def strips(
        self, head: Head, rows: range, columns: range, tokens: Rows | None = None
    ) -> Iterator[tuple[int, np.ndarray]]:
        """`Head.strips` at full resolution."""
        return head.strips([self.levels[0].measure, *self._coarse_rows()], rows, columns, tokens)

    def at(self, points: np.ndarray, first_level: int) -> np.ndarray:
        """The inputs of the next head at ``(n, 2)`` points, if it works on ``first_level``, which is 0 or 1."""
        levels = self.coarse if first_level else [self.levels[0].measure(), *self.coarse]
        return bank.measures_at(levels, points, first_level)

    def _coarse_rows(self) -> list[Rows]:
        return [partial(_rows_of, blocks) for blocks in self.coarse]


def _rows_of(blocks: np.ndarray, top: int, bottom: int) -> np.ndarray:
    return blocks[top:bottom]


def context_heads(perceptrons: Sequence[Perceptron], colour: bool, planes: int) -> list[Head]:
    """The heads at half resolution, of which the first has no context to read."""
    heads = []
    for number, perceptron in enumerate(perceptrons):
        heads.append(Head(perceptron, input_counts(colour, planes if number else 0)[1:]))
    return heads


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities along the second axis."""
    odds = scores - scores.max(axis=1, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
