"""How a TIFF's directories make up its pages: channels together, reduced copies and masks attached, the rest apart."""

import math
import struct
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from matrec_dist.data import tiff_tags
from matrec_dist.data.tiff_tags import OmeImage
from matrec_dist.errors import UnreadablePhoto

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPageSeries

MAX_PAGES = 10_000
MAX_PLANES = 50_000  # pages times channels
_FEW_BANDS = 16


class Plane(NamedTuple):
    """One stored image, which may have several samples a pixel."""

    directory: int  #: where its tags are in the file
    shift: int = 0  #: of its data from where the tags say, in a stack that is stored as one block


class Level(NamedTuple):
    """A page at one resolution."""

    shape: tuple[int, int]
    planes: tuple[Plane, ...]  #: one for each channel
    mask: Plane | None = None


@dataclass(frozen=True)
class Page:
    """One picture of a TIFF."""

    levels: tuple[Level, ...]  #: at full size first
    ome: OmeImage
    position: int  #: in the file, by which pages are numbered
    #: Each plane is one row, of (columns, bands). tifffile and scikit-image save many-band arrays so.
    planes_are_rows: bool = False


def pages_of(tiff: "TiffFile") -> list[Page]:
    """Every picture in the file, in its order.

    Raises
    ------
    UnreadablePhoto
        Past the limits on pages, or if some pages are cut off.
    """
    ome_images = tiff_tags.ome_images(tiff)
    _check_directories(tiff, ome_images)
    every_level = [level for series in tiff.series for level in series.levels]
    masks = {_shape(level): _planes(level)[0] for level in every_level if level.keyframe.is_mask}
    pages: list[Page] = []
    for index, series in enumerate(tiff.series):
        ome = ome_images[index] if series.kind == "ome" and index < len(ome_images) else OmeImage()
        if not series.keyframe.is_mask and not (pages and _is_preview(series)):
            pages += _series_pages(series, ome)
    if len(pages) > MAX_PAGES:
        raise _too_many()
    if len(pages) == 1:
        levels = tuple(level._replace(mask=masks.get(level.shape)) for level in pages[0].levels)
        return [replace(pages[0], levels=levels)]
    return sorted(pages, key=lambda page: page.position)


def _check_directories(tiff: "TiffFile", ome_images: list[OmeImage]) -> None:
    """Judge the file by what is cheap to count, before tifffile makes an object of every plane."""
    claimed = tiff_tags.claimed_images(tiff.pages.first) + sum(image.planes for image in ome_images)
    if claimed > MAX_PLANES:
        raise _too_many()
    try:
        tiff.pages[MAX_PLANES]
    except IndexError:
        pass
    else:
        raise _too_many()
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    following = struct.unpack(tiff.tiff.offsetformat, link)[0] if len(link) == tiff.tiff.offsetsize else 0
    if following >= tiff.filehandle.size and (len(tiff.pages) > 1 or claimed or tiff.is_shaped):
        raise UnreadablePhoto(f"damaged or truncated (the pages after page {len(tiff.pages)} are missing)")


def _too_many() -> UnreadablePhoto:
    return UnreadablePhoto(
        f"holds more than the limit of {MAX_PAGES:,} pages, or {MAX_PLANES:,} with their channels; split the stack"
    )


def _is_preview(series: "TiffPageSeries") -> bool:
    """A thumbnail, or the picture of a slide's label."""
    return series.keyframe.is_reduced or (series.kind != "ome" and series.name in ("Thumbnail", "Label", "Macro"))


def _series_pages(series: "TiffPageSeries", ome: OmeImage) -> list[Page]:
    keyframe = series.keyframe
    if series.kind == "shaped" and series.axes == "QYX" and series.shape[2] <= _FEW_BANDS < min(series.shape[:2]):
        rows = tuple(plane for plane in _planes(series) if plane)
        return [Page((Level((len(rows), keyframe.imagelength), rows),), ome, keyframe.offset, planes_are_rows=True)]
    full = _by_page(series)
    reduced, others = [], []
    for level in series.levels[1:]:
        if level.keyframe.is_reduced or level.keyframe.is_tiled or level.keyframe.is_subifd:
            reduced.append(_by_page(level))
        else:  # tifffile takes any page of half the size for a reduced copy
            others += _series_pages(level, ome)
    pages = []
    for index, largest in enumerate(full):
        copies = tuple(levels[index] for levels in reduced if len(levels) == len(full))
        position = largest.planes[0].directory if series.kind == "generic" else keyframe.offset
        pages.append(Page((largest, *copies), ome, position))
    return pages + others


def _by_page(series: "TiffPageSeries") -> list[Level]:
    """The series' planes, with those that differ only in their channel together."""
    planes = _planes(series)
    numbers: np.ndarray = np.arange(len(planes)).reshape(-1, 1)
    channel_axis = series.axes.find("C")
    if channel_axis >= 0 and len(planes) % math.prod(series.shape[: channel_axis + 1]) == 0:
        numbers = numbers.reshape(math.prod(series.shape[:channel_axis]), series.shape[channel_axis], -1)
        numbers = numbers.swapaxes(1, 2).reshape(-1, series.shape[channel_axis])
    levels = []
    for channels in numbers.tolist():
        present = tuple(filter(None, (planes[number] for number in channels)))
        if present:
            levels.append(Level(_shape(series), present))
    return levels


def _planes(series: "TiffPageSeries") -> list[Plane | None]:
    """Nothing stands for a plane that the metadata puts in another file."""
    keyframe = series.keyframe
    count = math.prod(series.shape) // keyframe.size
    if count > MAX_PLANES:
        raise _too_many()
    if series.dataoffset is not None:
        return [Plane(keyframe.offset, index * keyframe.nbytes) for index in range(count)]
    return [None if frame is None else Plane(frame.offset) for frame in series]


def _shape(series: "TiffPageSeries") -> tuple[int, int]:
    return series.keyframe.imagelength, series.keyframe.imagewidth
