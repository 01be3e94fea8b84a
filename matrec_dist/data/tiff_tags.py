"""What a TIFF's tags say beyond its structure: the range, the bands' names, the pixel size and the georeference.

A tag that cannot be understood is taken as absent, since the pixels are still good.
"""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from matrec_dist.data.brightness import is_full_scale
from matrec_dist.data.places import Georeference, PixelSize, Tag, pixel_size
from matrec_dist.data.rasters import Range

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

_JUNK = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, ElementTree.ParseError)
_PIXEL_SCALE, _TIE_POINTS, _MATRIX, _GEO_KEYS = 33550, 33922, 34264, 34735
_GEO_TAGS = (_PIXEL_SCALE, _TIE_POINTS, _MATRIX, _GEO_KEYS, 34736, 34737)
_GDAL_METADATA, _GDAL_NODATA = 42112, 42113
_LINEAR_UNITS = {9001: "m", 9002: "ft", 9003: "ft", 9036: "km"}
_GEOGRAPHIC, _PIXEL_IS_POINT, _USER_DEFINED = 2, 2, 32767
_INCH = 2
_RESOLUTION_UNITS = {3: "cm", 4: "mm", 5: "um"}
_PRINTING_DPI = (72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 360, 400, 600, 720, 1200, 2400)


@dataclass(frozen=True)
class OmeImage:
    """The attributes of one image's ``Pixels`` element in OME-XML, and its channels' names."""

    attributes: Mapping[str, str] = field(default_factory=dict)
    channels: tuple[str, ...] = ()

    @property
    def planes(self) -> int:
        """As many as the XML claims."""
        return math.prod(int(self.attributes.get(f"Size{axis}", 1)) for axis in "CZT")


def ome_images(tiff: "TiffFile") -> list[OmeImage]:
    """One for each series of an OME-TIFF."""
    images = []
    with suppress(*_JUNK):
        for pixels in ElementTree.fromstring(tiff.ome_metadata or "").iterfind("{*}Image/{*}Pixels"):
            names = tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel"))
            images.append(OmeImage(pixels.attrib, names))
    return images


def nodata(page: "TiffPage") -> float | None:
    """The value that GDAL's tag gives to pixels without data."""
    with suppress(*_JUNK):
        return float(page.tags[_GDAL_NODATA].value.replace(",", "."))
    return None


def named_colours(page: "TiffPage", ome: OmeImage) -> tuple[int, ...] | None:
    """The bands that GDAL's or OME's metadata call red, green and blue."""
    bands = {name.lower(): band for band, name in enumerate(ome.channels)}
    with suppress(*_JUNK):
        for item in ElementTree.fromstring(page.tags[_GDAL_METADATA].value):
            if item.get("role") in ("colorinterp", "description") and item.text:
                bands[item.text.strip().lower()] = int(item.attrib["sample"])
    with suppress(KeyError):
        return bands["red"], bands["green"], bands["blue"]
    return None


def stated_range(tiff: "TiffFile", page: "TiffPage", ome: OmeImage) -> Range | None:
    """The values for black and white, if a tag says more than the number type does."""
    assert page.dtype is not None
    type_bits = 8 * page.dtype.itemsize
    unsigned = page.dtype.kind == "u"
    type_limit = np.iinfo(page.dtype).max if page.dtype.kind in "iu" else 1e30
    for low_tag, high_tag in (("SMinSampleValue", "SMaxSampleValue"), ("MinSampleValue", "MaxSampleValue")):
        with suppress(*_JUNK):
            low = min(_numbers(page.tags.valueof(low_tag, 0)))
            high = max(_numbers(page.tags[high_tag].value))
            if -1e30 < low < high < type_limit:  # many programs write the type's own limit, whatever the data
                return low, high
    with suppress(*_JUNK):
        bits = int(ome.attributes.get("SignificantBits", page.bitspersample))
        if unsigned and 0 < bits < type_bits:
            return 0.0, 2.0**bits - 1
    with suppress(*_JUNK):  # ImageJ's display range is usually just the extremes of the slice that was on show
        display = tiff.imagej_metadata or {}
        if display["min"] == 0 and is_full_scale(display["max"]) and display["max"] != 65535:
            return 0.0, float(display["max"])
    return None


def _numbers(value: float | tuple[float, ...]) -> list[float]:
    return [float(number) for number in (value if isinstance(value, tuple) else (value,))]


def specimen_pixel_size(tiff: "TiffFile", page: "TiffPage", ome: OmeImage) -> PixelSize | None:
    """From OME's, FEI's, Zeiss's or ImageJ's metadata, or from a resolution that is not a printer's."""
    with suppress(*_JUNK):
        width = float(ome.attributes["PhysicalSizeX"])
        height = float(ome.attributes.get("PhysicalSizeY", width))
        return pixel_size(width, height, ome.attributes.get("PhysicalSizeXUnit", "um"))
    with suppress(*_JUNK):
        scan = (tiff.fei_metadata or {})["Scan"]
        return pixel_size(float(scan["PixelWidth"]), float(scan["PixelHeight"]), "m")
    with suppress(*_JUNK):
        _, width, unit = (tiff.sem_metadata or {})["ap_image_pixel_size"]
        return pixel_size(float(width), float(width), unit)
    with suppress(*_JUNK):
        return _from_resolution(page, str((tiff.imagej_metadata or {}).get("unit", "")))
    return None


def _from_resolution(page: "TiffPage", imagej_unit: str) -> PixelSize | None:
    across, down = (page.tags[name].value for name in ("XResolution", "YResolution"))
    unit_code = page.tags.valueof("ResolutionUnit", _INCH)
    unit = imagej_unit or ("in" if unit_code == _INCH else _RESOLUTION_UNITS.get(unit_code, ""))
    size = pixel_size(across[1] / across[0], down[1] / down[0], unit)
    if size is None or (imagej_unit and size.unit != "in"):
        return size
    dpi = 0.0254 / size.metres
    if size.unit == "in" and dpi < 1.01 * max(_PRINTING_DPI):
        return None
    if size.width == 1 or any(math.isclose(dpi, usual, rel_tol=0.005) for usual in _PRINTING_DPI):
        return None
    return size


def georeference(page: "TiffPage") -> Georeference | None:
    """From the GeoTIFF tags, if they hold an affine transform."""
    with suppress(*_JUNK):
        keys = page.geotiff_tags or {}
        a, b, c, d, e, f = _transform(page)
        if keys.get("GTRasterTypeGeoKey") == _PIXEL_IS_POINT:
            c, f = c - (a + b) / 2, f - (d + e) / 2
        if keys.get("GTModelTypeGeoKey") == _GEOGRAPHIC:
            unit, epsg = "degree", int(keys.get("GeographicTypeGeoKey", 0))
        else:
            epsg = int(keys.get("ProjectedCSTypeGeoKey", 0))
            unit = _LINEAR_UNITS.get(int(keys.get("ProjLinearUnitsGeoKey", 9001 if epsg else 0)), "")
        tags = tuple(_copied(page, code) for code in _GEO_TAGS if code in page.tags)
        return Georeference((a, b, c, d, e, f), unit, 0 if epsg == _USER_DEFINED else epsg, tags)
    return None


def _transform(page: "TiffPage") -> tuple[float, ...]:
    if _MATRIX in page.tags:
        matrix = page.tags[_MATRIX].value
        return tuple(float(matrix[index]) for index in (0, 1, 3, 4, 5, 7))
    width, height = map(float, page.tags[_PIXEL_SCALE].value[:2])
    column, row, _, x, y, _ = map(float, page.tags[_TIE_POINTS].value[:6])
    return width, 0.0, x - column * width, 0.0, -height, y + row * height


def _copied(page: "TiffPage", code: int) -> Tag:
    tag = page.tags[code]
    if isinstance(tag.value, str | bytes):
        text = tag.value.encode() if isinstance(tag.value, str) else tag.value
        return Tag(code, int(tag.dtype), 0, text)
    values = (tag.value,) if isinstance(tag.value, int | float) else tuple(tag.value)
    return Tag(code, int(tag.dtype), len(values), values)


def claimed_images(page: "TiffPage") -> int:
    """The number of planes that ImageJ's description promises, or 0."""
    claim = re.match(r"ImageJ=.*?^images=(\d+)", page.description, re.DOTALL | re.MULTILINE)
    return int(claim[1]) if claim else 0
