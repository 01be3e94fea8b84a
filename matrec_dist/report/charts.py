"""Data to coordinates for the pages' inline SVG, in which names stay text in any script."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LEFT, RIGHT, TOP, BOTTOM = 56, 464, 12, 236
MOST_MISTAKES = 30


class Series(NamedTuple):
    """One line or cloud of points."""

    name: str
    xs: Sequence[float]
    ys: Sequence[float]
    titles: Sequence[str] = ()  #: shown over each point; by default, its y


class Chart(NamedTuple):
    """What the ``plot`` macro draws. Positions are in the SVG's own units."""

    x_title: str
    y_title: str
    lines: bool
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    series: list[tuple[str, list[tuple[float, float, str]]]]


class Confusion(NamedTuple):
    """What the ``confusion`` macro draws."""

    classes: Sequence[str]
    counts: np.ndarray
    shares: np.ndarray  #: of each row
    worst: list[tuple[str, str, float]]  #: the commonest mistakes, which stand in where classes are many


def _ticks(values: Sequence[float]) -> np.ndarray:
    """Round numbers that enclose the values."""
    low, high = min(values), max(values)
    if low == high:  # downwards, so that a flawless 100% stays at the top
        low, high = (high - abs(high) / 10, high) if high else (0, 1)
    rough = (high - low) / 5
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[steps >= rough][0]
    first = np.floor(low / step + 1e-9)
    last = max(np.ceil(high / step - 1e-9), first + 1)
    return np.round(step * np.arange(first, last + 1), 10) + 0.0  # which turns -0 into 0


def chart(
    series: Sequence[Series], x_title: str, y_title: str, *, lines: bool = True, names: Sequence[str] = ()
) -> Chart:
    """Lay out a plot. With ``names``, x counts along them; without ``lines``, points are not joined."""
    y_ticks = _ticks([y for each in series for y in each.ys])
    x_ticks = np.arange(len(names)) if names else _ticks([x for each in series for x in each.xs])
    x_range = (-0.4, len(names) - 0.6) if names else (x_ticks[0], x_ticks[-1])

    def across(xs: Sequence[float] | np.ndarray) -> list[float]:
        return np.interp(np.array(xs), x_range, (LEFT, RIGHT)).round(1).tolist()

    def up(ys: Sequence[float] | np.ndarray) -> list[float]:
        return np.interp(np.array(ys), y_ticks[[0, -1]], (BOTTOM, TOP)).round(1).tolist()

    drawn = []
    for name, xs, ys, titles in series:
        points = zip(across(xs), up(ys), titles or [f"{y:.3g}" for y in ys], strict=True)
        drawn.append((name, list(points)))
    x_marks = zip(across(x_ticks), names or [f"{x:g}" for x in x_ticks], strict=True)
    y_marks = zip(up(y_ticks), [f"{y:g}" for y in y_ticks], strict=True)
    return Chart(x_title, y_title, lines, list(x_marks), list(y_marks), drawn)


def confusion(matrix: np.ndarray, classes: Sequence[str]) -> Confusion:
    """Lay out a confusion matrix whose rows are the truth."""
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    mistakes = shares * (1 - np.eye(len(matrix)))
    commonest = np.argsort(-mistakes, axis=None, kind="stable")[:MOST_MISTAKES]
    pairs = zip(*np.unravel_index(commonest, matrix.shape), strict=True)
    worst = [(classes[true], classes[said], shares[true, said]) for true, said in pairs if mistakes[true, said]]
    return Confusion(classes, matrix, shares, worst)
