"""Rectangles within a photo, as fractions of its width and height."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matrec_dist.errors import UsageError


class Region(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @staticmethod
    def parse(given: str | Sequence[float], where: str, shape: tuple[int, int] | None = None) -> "Region":
        """Fractions or percentages; or, where the photo's ``shape`` is known, pixels."""
        parts = re.findall(r"[^\s,;()\[\]]+", given) if isinstance(given, str) else list(map(str, given))
        try:
            values = np.array([float(part.rstrip("%")) / (100 if part.endswith("%") else 1) for part in parts])
            region = Region(*(values / np.tile(shape[::-1], 2) if shape and values.max() > 1 else values).tolist())
        except (ValueError, TypeError):
            region = None
        if not (region and 0 <= region.left < region.right <= 1 and 0 <= region.top < region.bottom <= 1):
            units = "fractions of the photo" + ", or pixels" * bool(shape)
            raise UsageError(f"{where}: a region is left,top,right,bottom in {units}, like 0,0.5,1,1; not {given!r}")
        return region

    def window(self, shape: Sequence[int]) -> tuple[slice, slice]:
        def span(low: float, high: float, side: int) -> slice:
            start = min(round(low * side), side - 1)
            return slice(start, max(round(high * side), start + 1))

        return span(self.top, self.bottom, shape[0]), span(self.left, self.right, shape[1])

    def cover(self, shape: Sequence[int]) -> np.ndarray:
        """How much of each cell of a grid lies inside."""
        down, across = (
            np.diff(np.linspace(0, 1, side + 1).clip(low, high))
            for side, low, high in ((shape[0], self.top, self.bottom), (shape[1], self.left, self.right))
        )
        return np.outer(down, across)
