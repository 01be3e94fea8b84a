"""The few EXIF fields that matrec uses. Cameras write all sorts there, and none of it spoils a photo."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from PIL import Image as Pillow
from PIL.ExifTags import GPS, IFD, Base

from matrec_dist.data.places import Place, place
from matrec_dist.data.rasters import Header, turned

if TYPE_CHECKING:
    from tifffile import TiffPage

Fields = Mapping[str, object]  #: by their names in the EXIF standard
_ANGLES = ("GPSLatitude", "GPSLongitude")
_POSITION = (*_ANGLES, "GPSLatitudeRef", "GPSLongitudeRef")
_MAIN = ("Orientation", "Make", "Model")


def pillow_fields(exif: Pillow.Exif) -> Fields:
    """Those that can be read of a JPEG's, a PNG's and so on."""
    fields: dict[str, object] = {}
    if len(exif):
        with suppress(Exception):
            fields |= {name: exif.get(Base[name]) for name in _MAIN}
    if IFD.GPSInfo in exif:
        with suppress(Exception):
            fields |= {name: exif.get_ifd(IFD.GPSInfo).get(GPS[name]) for name in _POSITION}
    return fields


def tiff_fields(page: "TiffPage") -> Fields:
    """Those that can be read of a TIFF's."""
    fields = {name: page.tags.valueof(name) for name in _MAIN}
    with suppress(TypeError, ValueError, LookupError, ZeroDivisionError):
        gps = dict(page.tags["GPSTag"].value)
        for name in _ANGLES:  # as numerators and denominators in turn
            gps[name] = tuple(top / bottom for top, bottom in zip(gps[name][::2], gps[name][1::2], strict=True))
        fields |= {name: gps.get(name) for name in _POSITION}
    return fields


def with_exif(header: Header, fields: Fields) -> Header:
    """A header of the stored pixels, turned upright and given the camera and the position."""
    if not any(fields.values()):
        return header
    given = fields.get("Orientation")
    orientation = int(given) if isinstance(given, int) and 1 <= given <= 8 else 1
    size = header.pixel_size
    if size and orientation >= 5:
        size = size._replace(width=size.height, height=size.width)
    return replace(
        header,
        shape=turned(header.shape, orientation),
        orientation=orientation,
        pixel_size=size,
        camera=f"{fields.get('Make')} {fields.get('Model')}",
        place=header.place or _position(fields),
    )


def capture_time(text: str) -> datetime:
    """From ``DateTimeOriginal``. Raises `ValueError` if it is junk."""
    return datetime.strptime(text.strip("\0 ")[:19], "%Y:%m:%d %H:%M:%S")


def _position(fields: Fields) -> Place | None:
    angles = []
    for name in _ANGLES:
        parts = fields.get(name)
        if not isinstance(parts, tuple):
            return None
        try:
            degrees, minutes, seconds = map(float, parts)
        except (TypeError, ValueError, ZeroDivisionError):
            return None
        angle = degrees + minutes / 60 + seconds / 3600
        is_negative = str(fields.get(f"{name}Ref")).upper().startswith(("S", "W"))
        angles.append(-angle if is_negative else angle)
    return place(*angles)
