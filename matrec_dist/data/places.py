"""How large a picture's pixels are, and where on Earth it lies."""

import math
from dataclasses import dataclass
from typing import NamedTuple

#: The length of each unit in metres, under the name that results use.
METRES = {"pm": 1e-12, "Å": 1e-10, "nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3}
METRES |= {"in": 0.0254, "ft": 0.3048}
_SPELLINGS = {
    "Å": ("å", "angstrom", "\\u00c5", "\\u212b"),
    "nm": ("nanometer", "nanometre"),
    "um": ("\u00b5m", "\u03bcm", "\\u00b5m", "micron", "micrometer", "micrometre"),
    "mm": ("millimeter", "millimetre"),
    "cm": ("centimeter", "centimetre"),
    "m": ("meter", "metre"),
    "in": ("inch", "inche"),
    "ft": ("foot", "feet"),
}
_UNITS = {unit.lower(): unit for unit in METRES}
_UNITS |= {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings}

# The WGS 84 ellipsoid.
_RADIUS = 6378137.0
_FLATTENING = 1 / 298.257223563
_WEB_MERCATOR = 3857
#: For each series of UTM systems: its first and last EPSG codes, the first one's zone, and the false northing.
_UTM_SERIES = (
    (32601, 32660, 1, 0),  # WGS 84, north
    (32701, 32760, 1, 10_000_000),  # WGS 84, south
    (25828, 25838, 28, 0),  # ETRS89
    (26901, 26923, 1, 0),  # NAD83
    (28348, 28358, 48, 10_000_000),  # GDA94
    (7846, 7859, 46, 10_000_000),  # GDA2020
)


class Place(NamedTuple):
    """A point on Earth, in degrees north and east."""

    latitude: float
    longitude: float


class PixelSize(NamedTuple):
    """The extent of one pixel on the specimen or the ground, in the file's own unit."""

    width: float
    height: float
    unit: str  #: a key of `METRES`

    @property
    def metres(self) -> float:
        """The side of a square of the pixel's area."""
        return math.sqrt(self.width * self.height) * METRES[self.unit]


def pixel_size(width: float, height: float, unit: str) -> PixelSize | None:
    """A `PixelSize`, or nothing if the numbers are not lengths or the unit, however spelled, is not one of length."""
    spelling = unit.strip().lower()
    known = _UNITS.get(spelling) or _UNITS.get(spelling.removesuffix("s"))
    if known is None or not (0 < width < math.inf and 0 < height < math.inf):
        return None
    return PixelSize(width, height, known)


def place(latitude: float, longitude: float) -> Place | None:
    """A `Place`, or nothing for numbers off the globe and for the (0, 0) that cameras write without a fix."""
    if not (abs(latitude) <= 90 and abs(longitude) <= 360) or latitude == longitude == 0:
        return None
    return Place(latitude, longitude - 360 if longitude > 180 else longitude)


class Tag(NamedTuple):
    """A TIFF tag, in the form that tifffile's ``extratags`` takes."""

    code: int
    dtype: int
    length: int
    value: tuple[float, ...] | bytes


@dataclass(frozen=True)
class Georeference:
    """Where a map's pixels lie in its coordinate system.

    Attributes
    ----------
    transform
        ``(a, b, c, d, e, f)``: the corner of the pixel at (row, column) is at ``x = a * column + b * row + c``
        and ``y = d * column + e * row + f``.
    unit
        Of x and y: ``degree``, a key of `METRES`, or empty if the file does not say.
    epsg
        The coordinate system's code, or 0.
    tags
        The file's GeoTIFF tags. Written into a picture of the same shape, they give it the same georeference.
    """

    transform: tuple[float, float, float, float, float, float]
    unit: str
    epsg: int
    tags: tuple[Tag, ...]

    def coordinates(self, row: float, column: float) -> tuple[float, float]:
        """The x and y of a point, with (0, 0) the outer corner of the first pixel."""
        a, b, c, d, e, f = self.transform
        return a * column + b * row + c, d * column + e * row + f

    def place(self, row: float, column: float) -> Place | None:
        """The latitude and longitude of a point, for maps in degrees, UTM or Web Mercator."""
        x, y = self.coordinates(row, column)
        if self.unit == "degree":
            return place(y, x)
        if self.epsg == _WEB_MERCATOR:
            return place(math.degrees(math.atan(math.sinh(y / _RADIUS))), math.degrees(x / _RADIUS))
        for first, last, first_zone, false_northing in _UTM_SERIES:
            if first <= self.epsg <= last:
                return _from_utm(x, y - false_northing, self.epsg - first + first_zone)
        return None

    def pixel_size(self, row: float, column: float) -> PixelSize | None:
        """The size on the ground of the pixel at a point."""
        a, b, _, d, e, _ = self.transform
        east, north, unit = 1.0, 1.0, self.unit
        point = self.place(row, column)
        if point and self.unit == "degree":
            east, north = _metres_a_degree(point.latitude)
            unit = "m"
        elif point and self.epsg == _WEB_MERCATOR:  # its metres are true only at the equator
            east = north = math.cos(math.radians(point.latitude))
        return pixel_size(math.hypot(a * east, d * north), math.hypot(b * east, e * north), unit)


def _metres_a_degree(latitude: float) -> tuple[float, float]:
    """Eastwards and northwards, from the ellipsoid's two radii of curvature."""
    eccentricity_squared = _FLATTENING * (2 - _FLATTENING)
    shrinkage = 1 - eccentricity_squared * math.sin(math.radians(latitude)) ** 2
    across = _RADIUS / math.sqrt(shrinkage)
    along = across * (1 - eccentricity_squared) / shrinkage
    return math.radians(across * math.cos(math.radians(latitude))), math.radians(along)


def _from_utm(easting: float, northing: float, zone: int) -> Place | None:
    """Krüger's series for the inverse projection, to second order, which is good to some centimetres."""
    n = _FLATTENING / (2 - _FLATTENING)
    radius = 0.9996 * _RADIUS / (1 + n) * (1 + n**2 / 4)
    north, east = northing / radius, (easting - 500_000) / radius
    xi, eta = north, east
    for order, beta in ((2, n / 2 - 2 * n**2 / 3), (4, n**2 / 48)):
        xi -= beta * math.sin(order * north) * math.cosh(order * east)
        eta -= beta * math.cos(order * north) * math.sinh(order * east)
    conformal = math.asin(math.sin(xi) / math.cosh(eta))
    latitude = conformal + (2 * n - 2 * n**2 / 3) * math.sin(2 * conformal) + 7 * n**2 / 3 * math.sin(4 * conformal)
    from_meridian = math.atan2(math.sinh(eta), math.cos(xi))
    return place(math.degrees(latitude), 6 * zone - 183 + math.degrees(from_meridian))
