"""TIFF files, read by window through tifffile, which is imported only when one is opened."""

import io
import logging
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import product
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image as Pillow

from matrec_dist.data import colours, exif, tiff_tags
from matrec_dist.data.formats import SOFTWARE
from matrec_dist.data.rasters import (
    MAX_BANDS,
    MAX_PIXELS,
    Header,
    Raster,
    decoding_errors,
    pick_bands,
    require_within_limit,
    upright,
)
from matrec_dist.data.tiff_pages import Page, Plane, pages_of
from matrec_dist.errors import UnreadablePhoto

if TYPE_CHECKING:
    from tifffile import TiffPage

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_SEGMENT_BYTES = 800_000_000  # of one decompressed strip or tile
_BYTES_AT_ONCE = 2**24
# Values of the tags PhotometricInterpretation, ExtraSamples and Compression.
_WHITE_IS_ZERO, _RGB, _PALETTE, _CMYK, _YCBCR, _LAB, _CAMERA_RAW = 0, 2, 3, 5, 6, 8, (32803, 34892)
_PREMULTIPLIED, _ALPHA = 1, 2
_JPEG = (6, 7, 33007, 34892)

#: The pages of the stacks that this process read last. Listing them for every page would take quadratic time.
_stacks: OrderedDict[str, list[Page]] = OrderedDict()
_STACKS_KEPT = 64


def is_tiff(content: bytes) -> bool:
    """Whether a file that begins so is a TIFF or a BigTIFF."""
    return content.startswith(SIGNATURES)


def content_stamp(content: bytes) -> str:
    """A ``stamp`` for a file in memory. Python works out the hash of the same bytes only once."""
    return f"bytes:{len(content)}:{hash(content)}"


class TiffRaster(Raster):
    """One page of a TIFF. Palettes, CMYK, YCbCr and Lab come as 8-bit RGB, and all else as stored.

    Parameters
    ----------
    stream
        The file, which must stay open.
    page
        From 1; or 0 for the first.
    stamp
        Text that changes whenever the file does, under which its list of pages is remembered.
    """

    def __init__(self, stream: IO[bytes], page: int = 0, stamp: str = "") -> None:
        import tifffile

        log = logging.getLogger("tifffile")
        if not log.handlers:  # its complaints would be printed beside our own message
            log.addHandler(logging.NullHandler())
        self._directories: dict[int, TiffPage] = {}
        self._last_segments: dict[tuple[int, int], tuple[int, np.ndarray]] = {}
        with decoding_errors():
            stream.seek(0)
            self._tiff = tifffile.TiffFile(stream, name="picture.tif", is_mmstack=False, is_ndtiff=False)
            pages = self._pages(stamp)
            if not pages or page > len(pages):
                raise UnreadablePhoto(f"has {len(pages)} pages, so no page {max(page, 1)}")
            self._page = pages[max(page, 1) - 1]
            self._level = self._page.levels[0]
            self.shape = self._level.shape
            self.tags = self._directory(self._level.planes[0])
            self.header = self._header(len(pages))

    def _pages(self, stamp: str) -> list[Page]:
        pages = _stacks.get(stamp) or pages_of(self._tiff)
        if stamp and len(pages) > 1:
            _stacks[stamp] = pages
            if len(_stacks) > _STACKS_KEPT:
                _stacks.popitem(last=False)
        return pages

    def _directory(self, plane: Plane) -> "TiffPage":
        from tifffile import TiffPage

        if plane.directory == self._tiff.pages.first.offset:
            return self._tiff.pages.first
        if plane.directory not in self._directories:
            self._tiff.filehandle.seek(plane.directory)
            self._directories[plane.directory] = TiffPage(self._tiff, 0)
        return self._directories[plane.directory]

    @property
    def stored_bands(self) -> int:
        """Samples a pixel, over all the channels."""
        if self._page.planes_are_rows:
            return self.tags.imagewidth
        return len(self._level.planes) * self.tags.samplesperpixel

    @property
    def _colour_samples(self) -> int:
        """How many samples `_to_rgb` makes a colour of; 0 where they are shown as they are."""
        space = self.tags.photometric
        if space == _PALETTE and self.tags.colormap is not None and len(self._level.planes) == 1:
            return 1
        if space == _LAB or (space == _YCBCR and self.tags.compression not in _JPEG):
            return 3 if self.tags.samplesperpixel >= 3 else 0
        return 4 if space == _CMYK and self.tags.samplesperpixel >= 4 else 0

    def _header(self, pages: int) -> Header:
        tags, bands = self.tags, self.stored_bands
        if tags.photometric in _CAMERA_RAW:
            raise UnreadablePhoto("camera RAW files are not read; export it as JPEG or TIFF")
        if tags.dtype is None or tags.dtype.kind not in "buif" or tags.imagedepth > 1:
            raise UnreadablePhoto("holds complex numbers or a volume; save it as planes of integers or floats")
        sides = (*self.shape, bands, tags.bitspersample, *((tags.tilelength, tags.tilewidth) if tags.is_tiled else ()))
        if not all(isinstance(side, int) and side > 0 for side in sides):
            raise ValueError("its tags give no size, or bands of unequal depths")
        if bands > MAX_BANDS:
            raise UnreadablePhoto(f"has {bands} bands, and the limit is {MAX_BANDS}; save the ones that matter")
        extras = [] if len(self._level.planes) > 1 else list(tags.extrasamples)
        alphas = [bands - len(extras) + at for at, kind in enumerate(extras) if kind in (_PREMULTIPLIED, _ALPHA)]
        alpha = alphas[0] if alphas and alphas[0] > 0 else None
        channel_stack = len(self._level.planes) > 1 and not self._page.planes_are_rows
        shown = [band for band in range(bands) if band != alpha]
        if len(shown) == 2 and not channel_stack:
            del shown[1]
        named = tiff_tags.named_colours(tags, self._page.ome)
        header = Header(
            self.shape,
            "TIFF",
            tags.dtype.name,
            bands,
            named if named and max(named) < bands else tuple(shown[:3]),
            alpha,
            premultiplied=_PREMULTIPLIED in extras,
            channel_stack=channel_stack,
            white_is_zero=tags.photometric == _WHITE_IS_ZERO and "PhotometricInterpretation" in tags.tags,
            nodata=tiff_tags.nodata(tags),
            range=tiff_tags.stated_range(self._tiff, tags, self._page.ome),
            profile=tags.iccprofile if isinstance(tags.iccprofile, bytes) else None,
            pages=pages,
            tile=(tags.tilelength, tags.tilewidth) if tags.is_tiled else None,
            levels=tuple(level.shape for level in self._page.levels[1:]),
            ours=tags.software == SOFTWARE,
        )
        return exif.with_exif(self._placed(self._as_shown(header)), exif.tiff_fields(tags))

    def _as_shown(self, header: Header) -> Header:
        """The header of what `values` gives."""
        if self._colour_samples:
            alpha = None if header.alpha is None else 3
            profile = None if self.tags.photometric in (_CMYK, _LAB) else header.profile
            rgb = replace(header, dtype="uint8", bands=3 if alpha is None else 4, colours=(0, 1, 2), alpha=alpha)
            return replace(rgb, nodata=None, range=None, profile=profile)
        if self.tags.bitspersample < 8:
            return replace(header, dtype="uint8", nodata=None, range=None)
        return header

    def _placed(self, header: Header) -> Header:
        centre = self.shape[0] / 2, self.shape[1] / 2
        georeference = tiff_tags.georeference(self.tags)
        if georeference:
            with suppress(OverflowError, ValueError):
                size, place = georeference.pixel_size(*centre), georeference.place(*centre)
                return replace(header, georeference=georeference, pixel_size=size, place=place)
        return replace(header, pixel_size=tiff_tags.specimen_pixel_size(self._tiff, self.tags, self._page.ome))

    def taken(self) -> datetime | None:
        with suppress(TypeError, ValueError, LookupError, AttributeError):
            return exif.capture_time(self.tags.tags["ExifTag"].value["DateTimeOriginal"])
        return None

    def coarsen(self, shape: tuple[int, int], *, grey: bool = False) -> None:
        # Below the limit the pyramid is not used, so that a file gives the same picture with it and without.
        for level in self._page.levels if self.header.area > MAX_PIXELS else ():
            if level.shape[0] >= shape[0] and level.shape[1] >= shape[1]:
                self._level, self.shape = level, level.shape

    def values(self, rows: slice, columns: slice, bands: Sequence[int]) -> np.ndarray:
        if self._colour_samples:
            with decoding_errors():
                rgb = self._to_rgb(self.stored(rows, columns, range(self.stored_bands)))
            return pick_bands(rgb, bands)
        values = self.stored(rows, columns, bands)
        if self.tags.bitspersample < 8:
            return values.astype(np.uint8) * np.uint8(255 // (2**self.tags.bitspersample - 1))
        return values

    def _to_rgb(self, values: np.ndarray) -> np.ndarray:
        bytes_ = (values >> max(0, self.tags.bitspersample - 8)).astype(np.uint8)
        count = self._colour_samples
        if count == 1:
            rgb = self.palette[values[..., 0].astype(np.uint16)]
        else:
            mode = {_CMYK: "CMYK", _YCBCR: "YCbCr", _LAB: "LAB"}[self.tags.photometric]
            image = Pillow.frombytes(mode, values.shape[1::-1], bytes_[..., :count].tobytes())
            rgb = (
                colours.cmyk_to_srgb(image, self.tags.iccprofile) if mode == "CMYK" else np.array(image.convert("RGB"))
            )
        return rgb if self.header.alpha is None else np.dstack([rgb, bytes_[..., count]])

    @property
    def palette(self) -> np.ndarray:
        """``(n, 3)`` uint8. Some writers store 8-bit colours where 16-bit ones belong."""
        table = np.asarray(self.tags.colormap).reshape(3, -1).T
        return (table >> 8 if table.max() > 255 else table).astype(np.uint8)

    def valid(self, rows: slice, columns: slice) -> np.ndarray | None:
        if self._level.mask is None:
            return None
        with decoding_errors():
            return self._window(self._level.mask, rows, columns, [0])[..., 0] > 0

    def stored(self, rows: slice, columns: slice, bands: Sequence[int]) -> np.ndarray:
        """``(rows, columns, bands)`` values exactly as stored, in this machine's byte order."""
        level = self._level
        with decoding_errors():
            if self._page.planes_are_rows:
                every_band = slice(0, self.stored_bands)
                lines = [self._window(plane, columns, every_band, [0])[:, bands, 0] for plane in level.planes[rows]]
                return np.stack(lines)
            if len(level.planes) == 1:
                return self._window(level.planes[0], rows, columns, bands)
            places = [divmod(band, self.tags.samplesperpixel) for band in bands]
            return np.dstack([self._window(level.planes[plane], rows, columns, [sample]) for plane, sample in places])

    def _window(self, plane: Plane, rows: slice, columns: slice, samples: Sequence[int]) -> np.ndarray:
        tags = self._directory(plane)
        if tags.shaped[0] == 1:
            return self._interleaved(tags, plane.shift, 0, rows, columns, samples)
        return np.dstack([self._interleaved(tags, plane.shift, sample, rows, columns, [0]) for sample in samples])

    def _interleaved(
        self, tags: "TiffPage", shift: int, layer: int, rows: slice, columns: slice, samples: Sequence[int]
    ) -> np.ndarray:
        """A window of the one layer of an interleaved image, or of one of a planar image's layers."""
        assert tags.dtype is not None
        _, _, height, width, depth = tags.shaped
        row_bytes = width * depth * tags.dtype.itemsize
        if tags.is_final:  # uncompressed, so any rows can be read, whatever the strips
            block = max(1, min(rows.stop - rows.start, _BYTES_AT_ONCE // row_bytes)), width
        else:
            block = (tags.tilelength, tags.tilewidth) if tags.is_tiled else (tags.rowsperstrip, width)
        if block[0] * block[1] * depth * tags.dtype.itemsize > MAX_SEGMENT_BYTES:
            raise UnreadablePhoto("is compressed in one piece that is too large to unpack; save it in tiles")
        window = np.empty((rows.stop - rows.start, columns.stop - columns.start, len(samples)), tags.dtype)
        first_row = rows.start if tags.is_final else rows.start - rows.start % block[0]
        tops = range(first_row, rows.stop, block[0])
        lefts = range(columns.start - columns.start % block[1], columns.stop, block[1])
        down, across = -(-height // block[0]), -(-width // block[1])
        for top, left in product(tops, lefts):
            if tags.is_final:
                start = tags.dataoffsets[0] + shift + (layer * height + top) * row_bytes
                data = self._read(start, min(block[0], rows.stop - top) * row_bytes)
                segment = np.frombuffer(data, tags.dtype.newbyteorder(self._tiff.byteorder)).reshape(-1, width, depth)
            else:
                segment = self._segment(tags, layer, (layer * down + top // block[0]) * across + left // block[1])
            in_segment_rows, in_window_rows = _overlap(top, block[0], rows)
            in_segment_columns, in_window_columns = _overlap(left, block[1], columns)
            window[in_window_rows, in_window_columns] = pick_bands(
                segment[in_segment_rows, in_segment_columns], samples
            )
        return window

    def _segment(self, tags: "TiffPage", layer: int, index: int) -> np.ndarray:
        """One strip or tile. The last is kept, since a tall strip serves many windows."""
        last = self._last_segments.pop((tags.offset, layer), None)
        if last is None or last[0] != index:
            del last
            offset, length = tags.dataoffsets[index], tags.databytecounts[index]
            data = self._read(offset, length) if offset and length else None
            decoded, _, shape = tags.decode(data, index, jpegtables=tags.jpegtables, jpegheader=tags.jpegheader)
            if decoded is None:  # left out of a sparse file
                decoded = np.broadcast_to(np.array(tags.nodata, tags.dtype), shape)
            last = index, decoded[0]
        self._last_segments[tags.offset, layer] = last
        return last[1]

    def _read(self, offset: int, length: int) -> bytes:
        if offset + length > self._tiff.filehandle.size:
            raise ValueError("the file ends before its pixels do")
        self._tiff.filehandle.seek(offset)
        return self._tiff.filehandle.read(length)


def _overlap(start: int, length: int, wanted: slice) -> tuple[slice, slice]:
    """What a segment shares with a window along one axis, counted from the start of each."""
    first, last = max(start, wanted.start), min(start + length, wanted.stop)
    return slice(first - start, last - start), slice(first - wanted.start, last - wanted.start)


class StoredValues(NamedTuple):
    """A page's numbers, with no inversion, scaling or display table applied."""

    values: np.ndarray  #: upright ``(rows, columns)`` or ``(rows, columns, bands)``; a 1-bit picture has 0 and 1
    palette: np.ndarray | None  #: ``(n, 3)`` uint8, if the values are places in one
    alpha: bool  #: the last band is opacity
    nodata: float | None
    white_is_zero: bool
    orientation: int  #: EXIF's number for the turn that has been undone
    pages: int


def stored_values(content: bytes, page: int = 0) -> StoredValues:
    """Read a TIFF of labels.

    Parameters
    ----------
    content
        The whole file.
    page
        From 1; or 0 for the first.

    Raises
    ------
    UnreadablePhoto
        If it is damaged, or past the limits on pixels, bands or pages.
    """
    raster = TiffRaster(io.BytesIO(content), page, content_stamp(content) if page else "")
    header, tags, (height, width) = raster.header, raster.tags, raster.shape
    require_within_limit(raster.shape)
    if raster.stored_bands > 4:
        raise UnreadablePhoto(f"has {raster.stored_bands} bands; save labels as one band of numbers, or as colours")
    values = raster.stored(slice(0, height), slice(0, width), range(raster.stored_bands))
    values = upright(values.view(np.uint8) if values.dtype == bool else values, header.orientation)
    has_palette = tags.photometric == _PALETTE and tags.colormap is not None
    return StoredValues(
        values[..., 0] if values.shape[2] == 1 else values,
        raster.palette if has_palette else None,
        header.alpha is not None,
        tiff_tags.nodata(tags),
        header.white_is_zero,
        header.orientation,
        header.pages,
    )
