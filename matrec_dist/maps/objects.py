"""A label picture's regions in the user's units, as the rows of ``objects.csv``."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from matrec_dist.data import places
from matrec_dist.data.places import Georeference, PixelSize
from matrec_dist.data.rasters import Header
from matrec_dist.data.tables import csv_line
from matrec_dist.errors import UsageError
from matrec_dist.measuring.regions import Regions, Spacing, centroids, sizes

COLUMNS = ("path", "class", "x", "y", "area", "diameter", "length", "width", "unit")
ROWS_AT_ONCE = 50_000
_PIXEL_SIZE = re.compile(r"\s*(\d*\.?\d+(?:e[-+]?\d+)?)\s*([^\s/]+)\s*(?:/\s*(?:px|pixel))?\s*", re.IGNORECASE)


class Region(NamedTuple):
    """One connected region. The fields are the columns of ``objects.csv``, with ``label`` for its class."""

    label: str
    x: float
    y: float
    area: float
    diameter: float
    length: float
    width: float
    unit: str


@dataclass(frozen=True)
class Ruler:
    """How one picture's pixels become places and sizes."""

    spacing: Spacing = (1.0, 1.0)
    unit: str = "px"
    georeference: Georeference | None = None

    @staticmethod
    def of(header: Header, given: PixelSize | None) -> "Ruler":
        """By the size that the user gave, else by the file's, else in pixels."""
        size = given or header.pixel_size
        if size is None:
            return Ruler(georeference=header.georeference)
        return Ruler((size.width, size.height), size.unit, header.georeference)

    def measure(self, found: Regions) -> np.ndarray:
        """``(n, 6)``: x, y, area, diameter, length and width."""
        columns, rows = centroids(found)
        x, y = columns * self.spacing[0], rows * self.spacing[1]
        if self.georeference:
            a, b, c, d, e, f = self.georeference.transform
            x = a * (columns + 0.5) + b * (rows + 0.5) + c
            y = d * (columns + 0.5) + e * (rows + 0.5) + f
        return np.column_stack([x, y, *sizes(found, self.spacing)])

    def regions(self, found: Regions, classes: Sequence[str]) -> list[Region]:
        """`measure`, as records."""
        pairs = zip(found.labels.tolist(), self.measure(found).tolist(), strict=True)
        return [Region._make([classes[label], *values, self.unit]) for label, values in pairs]


@dataclass(frozen=True)
class RowFormat:
    """What the rows of one picture have in common."""

    path: str
    classes: Sequence[str]
    ruler: Ruler
    extras: Sequence[object] = ()  #: the cells after the unit, such as a frame's time

    def lines(self, found: Regions) -> Iterator[bytes]:
        """The regions' rows, some thousands at a time."""
        starts = [csv_line([self.path, name])[:-1] for name in self.classes]
        end = csv_line([self.ruler.unit, *self.extras])
        place = b",%.12g,%.12g" if self.ruler.georeference else b",%.7g,%.7g"
        row = b"%b" + place + b",%.10g,%.5g,%.5g,%.5g,%b"
        for first in range(0, len(found.labels), ROWS_AT_ONCE):
            some = Regions(found.labels[first : first + ROWS_AT_ONCE], found.sums[first : first + ROWS_AT_ONCE])
            pairs = zip(some.labels.tolist(), self.ruler.measure(some).tolist(), strict=True)
            yield b"".join([row % (starts[label], *values, end) for label, values in pairs])


def parse_pixel_size(text: str) -> PixelSize:
    """The side of a pixel, from text such as ``0.2um`` or ``5 cm``."""
    match = _PIXEL_SIZE.fullmatch(str(text))
    size = places.pixel_size(float(match[1]), float(match[1]), match[2]) if match else None
    if size is None:
        units = ", ".join(places.METRES)
        raise UsageError(f"--pixel-size is a length with its unit, such as 0.2um, not {text!r}; the units are {units}")
    return size
