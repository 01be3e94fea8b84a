"""The few EXIF fields that matrec uses. Cameras write all sorts there, and none of it spoils a photo."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from PIL import Image as Pillow
from PIL.ExifTags import GPS, IFD, Base

from matrec_dist.data.places import Place, place
from matrec_dist.data.rasters import Header


def orientation(exif: Pillow.Exif) -> int:
    """From 1, for upright, to 8."""
    with suppress(Exception):
        if exif.get(Base.Orientation) in range(1, 9):
            return int(exif[Base.Orientation])
    return 1


def with_exif(header: Header, exif: Pillow.Exif) -> Header:
    """The header with the camera, the capture time and the GPS position, as far as each can be read."""
    if not len(exif):
        return header
    camera, taken, position = "", None, None
    with suppress(Exception):
        camera = f"{exif.get(Base.Make)} {exif.get(Base.Model)}"
    with suppress(Exception):
        text = exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal]
        taken = datetime.strptime(text.strip("\0 ")[:19], "%Y:%m:%d %H:%M:%S")
    with suppress(Exception):
        position = _position(exif.get_ifd(IFD.GPSInfo))
    return replace(header, camera=camera, taken=taken, place=header.place or position)


def _position(gps: Mapping[int, tuple[float, ...] | str]) -> Place | None:
    angles = []
    for angle_tag, side_tag, negative_side in (
        (GPS.GPSLatitude, GPS.GPSLatitudeRef, "S"),
        (GPS.GPSLongitude, GPS.GPSLongitudeRef, "W"),
    ):
        degrees, minutes, seconds = map(float, gps[angle_tag])
        angle = degrees + minutes / 60 + seconds / 3600
        is_negative = str(gps.get(side_tag, "")).upper().startswith(negative_side)
        angles.append(-angle if is_negative else angle)
    return place(*angles)
