"""Data to coordinates for the pages' inline SVG, in which names stay text in any script."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

LEFT, RIGHT, TOP, BOTTOM = 56, 464, 12, 236


class Series(NamedTuple):
    name: str
    xs: Sequence[float]
    ys: Sequence[float]
    titles: Sequence[str] = ()


def _ticks(values: Sequence[float]) -> np.ndarray:
    """Round numbers that enclose the values."""
    low, high = min(values), max(values)
    if low == high:  # downwards, so that a flawless 100% stays at the top
        low, high = (high - abs(high) / 10, high) if high else (0, 1)
    rough = (high - low) / 5
    step = next(s for s in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if s >= rough)
    first = np.floor(low / step + 1e-9)
    return np.round(step * np.arange(first, max(np.ceil(high / step - 1e-9), first + 1) + 1), 10) + 0.0


def chart(
    series: Sequence[Series], x_title: str, y_title: str, *, lines: bool = True, names: Sequence[str] = ()
) -> dict[str, Any]:
    """With ``names``, x counts along them."""
    y_ticks = _ticks([y for each in series for y in each.ys])
    x_ticks = np.arange(len(names)) if names else _ticks([x for each in series for x in each.xs])
    x_range = (-0.4, len(names) - 0.6) if names else x_ticks[[0, -1]]

    def across(xs: Any) -> list[float]:
        return np.interp(xs, x_range, (LEFT, RIGHT)).round(1).tolist()

    def up(ys: Any) -> list[float]:
        return np.interp(ys, y_ticks[[0, -1]], (BOTTOM, TOP)).round(1).tolist()

    return {
        "x_title": x_title,
        "y_title": y_title,
        "lines": lines,
        "x_ticks": list(zip(across(x_ticks), names or [f"{x:g}" for x in x_ticks], strict=True)),
        "y_ticks": list(zip(up(y_ticks), [f"{y:g}" for y in y_ticks], strict=True)),
        "series": [
            (name, list(zip(across(xs), up(ys), titles or [f"{y:.3g}" for y in ys], strict=True)))
            for name, xs, ys, titles in series
        ],
    }
