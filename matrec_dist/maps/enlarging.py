"""Reading a grid of probabilities at the pixels of a tile of another resolution, as `cv2.resize` would."""

from typing import NamedTuple

import numpy as np

from matrec_dist.kernels.options import kernel


class Axis(NamedTuple):
    """For each row or column of a tile: the grid's lines on both sides of it, and its share of the second."""

    before: np.ndarray
    after: np.ndarray
    share: np.ndarray


def axis(pixels: slice, factor: float, covered: range, lines: int) -> Axis:
    """Place some of a picture's rows or columns on a grid.

    Parameters
    ----------
    pixels
        Of the picture at its full size.
    factor
        Its working size over its full size.
    covered, lines
        The working pixels that the grid covers, and its own number of rows or columns.
    """
    centres = (np.arange(pixels.start, pixels.stop) + 0.5) * factor
    places = np.clip((centres - covered.start) * lines / len(covered) - 0.5, 0, lines - 1)
    before = places.astype(np.int64)
    return Axis(before, np.minimum(before + 1, lines - 1), (places - before).astype(np.float32))


def interpolated(grid: np.ndarray, rows: Axis, columns: Axis) -> np.ndarray:
    """``(rows, columns, planes)`` values of a ``(lines, lines, planes)`` grid."""
    return _interpolated(np.ascontiguousarray(grid, np.float32), *rows, *columns)


def likeliest(scores: np.ndarray, rows: Axis, columns: Axis) -> np.ndarray:
    """The class whose `interpolated` score is highest, among those that win somewhere on the grid."""
    winners = scores.argmax(axis=2).astype(np.uint8)
    rivals = np.flatnonzero(np.bincount(winners.ravel()))
    return _likeliest(np.ascontiguousarray(scores, np.float32), winners, rivals, *rows, *columns)


@kernel
def _interpolated(
    grid: np.ndarray,
    above: np.ndarray,
    below: np.ndarray,
    down: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    across: np.ndarray,
) -> np.ndarray:
    values = np.empty((len(above), len(left), grid.shape[2]), np.float32)
    for y in range(len(above)):
        line = grid[above[y]] * (np.float32(1) - down[y]) + grid[below[y]] * down[y]
        for x in range(len(left)):
            for plane in range(grid.shape[2]):
                values[y, x, plane] = line[left[x], plane] * (1 - across[x]) + line[right[x], plane] * across[x]
    return values


@kernel
def _likeliest(
    scores: np.ndarray,
    winners: np.ndarray,
    rivals: np.ndarray,
    above: np.ndarray,
    below: np.ndarray,
    down: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    across: np.ndarray,
) -> np.ndarray:
    """A class that wins at all four corners of a cell wins all over it, and most cells are such."""
    labels = np.empty((len(above), len(left)), np.uint8)
    for y in range(len(above)):
        upper, lower = scores[above[y]], scores[below[y]]
        upper_winners, lower_winners = winners[above[y]], winners[below[y]]
        for x in range(len(left)):
            first, second = left[x], right[x]
            labels[y, x] = upper_winners[first]
            if upper_winners[first] == upper_winners[second] == lower_winners[first] == lower_winners[second]:
                continue
            best = -1.0
            for label in rivals:
                top = upper[first, label] * (1 - across[x]) + upper[second, label] * across[x]
                bottom = lower[first, label] * (1 - across[x]) + lower[second, label] * across[x]
                score = top * (1 - down[y]) + bottom * down[y]
                if score > best:
                    best, labels[y, x] = score, label
    return labels
