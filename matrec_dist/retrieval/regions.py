"""Rectangles within a photo, as fractions of its width and height."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from matrec_dist.errors import UsageError


class Region(NamedTuple):
    """A rectangle, from 0 to 1 each way."""

    left: float
    top: float
    right: float
    bottom: float

    @staticmethod
    def parse(given: str | Sequence[float], where: str, shape: tuple[int, int] | None = None) -> "Region":
        """Read ``left,top,right,bottom``.

        Parameters
        ----------
        given
            Fractions or percentages; or, with ``shape``, pixels.
        where
            Where it was typed, for the message.
        shape
            The photo's rows and columns, if they are known.
        """
        parts = re.findall(r"[^\s,;()\[\]]+", given) if isinstance(given, str) else map(str, given)
        with suppress(ValueError):
            left, top, right, bottom = map(_number, parts)
            if shape and max(left, top, right, bottom) > 1:
                rows, columns = shape
                left, top, right, bottom = left / columns, top / rows, right / columns, bottom / rows
            if 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
                return Region(left, top, right, bottom)
        units = "fractions of the photo, or pixels" if shape else "fractions of the photo"
        raise UsageError(f"{where}: a region is left,top,right,bottom in {units}, like 0,0.5,1,1; not {given!r}")

    def window(self, shape: Sequence[int]) -> tuple[slice, slice]:
        """The rows and columns that it covers in an array of this shape; at least one of each."""

        def span(low: float, high: float, side: int) -> slice:
            start = min(round(low * side), side - 1)
            return slice(start, max(round(high * side), start + 1))

        return span(self.top, self.bottom, shape[0]), span(self.left, self.right, shape[1])

    def cover(self, shape: Sequence[int]) -> np.ndarray:
        """How much of each cell of a grid lies inside, as a fraction of the whole photo."""

        def overlaps(low: float, high: float, side: int) -> np.ndarray:
            edges = np.linspace(0, 1, side + 1)
            return np.diff(edges.clip(low, high))

        return np.outer(overlaps(self.top, self.bottom, shape[0]), overlaps(self.left, self.right, shape[1]))


def _number(text: str) -> float:
    return float(text.rstrip("%")) / 100 if text.endswith("%") else float(text)
