"""Stored values to upright sRGB pixels and their mask, whole or by window."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from matrec_dist.data import brightness, colours, formats, rasters
from matrec_dist.data.pillow_raster import PillowRaster
from matrec_dist.data.rasters import PIXELS_AT_ONCE, Header, Range, Raster, turned, upright
from matrec_dist.data.reader import DEFAULT_READER, Reader
from matrec_dist.data.tiff import TiffRaster
from matrec_dist.errors import NoEvidence, UnreadablePhoto
from matrec_dist.features.image import Image, resize, resize_mask

if TYPE_CHECKING:
    from matrec_dist.data.masks import Mask

LARGE = 4_000_000  # pixels, from which decoding a photo costs more than describing it
MAX_TILED_PIXELS = 4_000_000_000  # that are decoded to make one reduced picture of a tiled TIFF
_STRIP_PIXELS = 2_000_000
_SAMPLE_PIXELS = 250_000


def open_raster(stream: IO[bytes], url: str = "", page: int = 0, stamp: str = "") -> Raster:
    """Read a file's header. ``page`` and ``stamp`` are as for `TiffRaster`."""
    kind = formats.format_of(stream, url)
    if kind.name == "TIFF":
        return TiffRaster(stream, page, stamp)
    return PillowRaster(stream, kind)


def working_shape(shape: tuple[int, int], size: int | None) -> tuple[int, int]:
    """The longer side is at most ``size``, except that a panorama keeps the area of a 2:1 photo."""
    if size is None:
        return shape
    scale = min(1.0, max(size / max(shape), size / (2 * shape[0] * shape[1]) ** 0.5))
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def require_same_shape(what: str, shape: tuple[int, ...], photo: tuple[int, ...]) -> None:
    """Refuse a mask or labels of another size than their photo."""
    if shape != photo:
        raise UnreadablePhoto(
            f"{what} is {shape[1]}x{shape[0]} but the upright photo is {photo[1]}x{photo[0]}; "
            "export it at the photo's size"
        )


class Piece(NamedTuple):
    """Some of a picture, in 8 bits and not yet upright."""

    colour: np.ndarray  #: grey or RGB
    valid: np.ndarray | None  #: which pixels are opaque and hold data, unless all do


class Picture:
    """An open picture, read by a `Reader`'s rules.

    Parameters
    ----------
    raster
        Its stored values.
    reader
        The bands and the range.
    mask
        The region of interest, if one was drawn.
    """

    def __init__(self, raster: Raster, reader: Reader = DEFAULT_READER, mask: "Mask | None" = None) -> None:
        if reader.version == 1:
            raster.header = _as_first_read(raster.header)
        self.raster, self.reader, self.mask = raster, reader, mask
        self._held: np.ndarray | None = None
        if mask:
            require_same_shape(mask.name, mask.picture.header.shape, self.header.shape)

    @property
    def header(self) -> Header:
        """What the file says about it."""
        return self.raster.header

    @property
    def bands(self) -> tuple[int, ...]:
        """The ones that are shown, from 0."""
        chosen, header = self.reader.bands, self.header
        if not chosen or (header.bands == 1 and header.format != "TIFF" and max(chosen) <= 3):  # grey among colour
            return header.colours
        if max(chosen) > header.bands:
            raise UnreadablePhoto(f"has {header.bands} bands, but the setting `bands` asks for band {max(chosen)}")
        return tuple(band - 1 for band in chosen)

    def whole(self, size: int | None) -> Image:
        """All of it, with its longer side at most ``size``. Finer detail is gone for later calls.

        Raises
        ------
        UnreadablePhoto
            If it is damaged or too large, or as `NoEvidence` if no pixel is inside its mask.
        """
        shape = working_shape(self.header.shape, size)
        self.coarsen(shape)
        piece = self.reduced(shape)
        inside = _both(piece.valid, self.mask.whole(shape) if self.mask else None)
        if inside is not None and not inside.any():
            raise NoEvidence("no evidence: its mask is empty, or it is wholly transparent or without data")
        return self._image(piece.colour, inside)

    def window(self, rows: slice, columns: slice) -> Image:
        """Part of the upright picture at full size. A tiled TIFF may be of any size.

        The slices are clipped to the picture. Every window has the same range, and may be wholly outside the mask.
        """
        orientation = self.header.orientation
        colour, valid = self.piece(*rasters.stored_window(rows, columns, self.header.shape, orientation))
        drawn = self.mask.window(rows, columns) if self.mask else None
        inside = _both(None if valid is None else upright(valid, orientation), drawn)
        return self._image(np.ascontiguousarray(upright(colour, orientation)), inside)

    def _image(self, colour: np.ndarray, inside: np.ndarray | None) -> Image:
        profile = self.header.profile if self.bands == self.header.colours else None
        return Image(colours.to_srgb(colour, profile), None if inside is None else np.ascontiguousarray(inside))

    def coarsen(self, shape: tuple[int, int], *, grey: bool = False) -> None:
        """Prepare to read it all at the upright ``shape``, or refuse if that is too much."""
        header = self.header
        rasters.require_within_limit(shape)
        if not header.tile:
            rasters.require_within_limit(header.shape)
        if header.area > rasters.MAX_PIXELS:
            self.range  # noqa: B018  (found at full size, as for windows)
        self.raster.coarsen(turned(shape, header.orientation), grey=grey)
        rasters.require_within_limit(self.raster.shape, MAX_TILED_PIXELS)

    def strips(self) -> Iterator[tuple[slice, slice]]:
        """Windows that cover the stored pixels from top to bottom, each small enough to hold."""
        height, width = self.raster.shape
        step = height if height * width <= PIXELS_AT_ONCE else max(1, _STRIP_PIXELS // width)
        if self.header.tile and self.header.tile[0] * width <= PIXELS_AT_ONCE:
            step += -step % self.header.tile[0]
        for top in range(0, height, step):
            yield slice(top, min(top + step, height)), slice(0, width)

    def reduced(self, shape: tuple[int, int]) -> Piece:
        """All of it, upright and at ``shape``. A large picture is narrowed strip by strip, as it is read."""
        strips, orientation = list(self.strips()), self.header.orientation
        if len(strips) == 1:
            colour, valid = self.piece(*strips[0])
        else:
            narrow = self.raster.shape[0], turned(shape, orientation)[1]
            colour, valid = np.empty(narrow if len(self.bands) == 1 else (*narrow, 3), np.uint8), None
            for rows, columns in strips:
                piece, piece_shape = self.piece(rows, columns), (rows.stop - rows.start, narrow[1])
                colour[rows] = resize(piece.colour, piece_shape)
                if piece.valid is not None:
                    valid = np.ones(narrow, bool) if valid is None else valid
                    valid[rows] = resize_mask(piece.valid, piece_shape)
        inside = None if valid is None else resize_mask(upright(valid, orientation), shape)
        return Piece(resize(upright(colour, orientation), shape), inside)

    def piece(self, rows: slice, columns: slice) -> Piece:
        """A window of the stored pixels. Those without data are black."""
        values, count = self.values(rows, columns), len(self.bands)
        colour = values[..., :count]
        has_data = _both(self._has_data(colour), None if self.reader.version == 1 else self.raster.valid(rows, columns))
        if self.header.deep:
            colour = brightness.to_uint8(colour, *self.range)
        if self.header.white_is_zero:
            colour = ~colour
        if has_data is not None:
            colour = colour * has_data[..., None]
        valid = has_data
        if values.shape[2] > count:
            alpha = brightness.to_uint8(values[..., count], 0, self._opaque) if self.header.deep else values[..., count]
            valid = _both(valid, alpha >= 128)
            if self.header.premultiplied:
                colour = brightness.to_uint8(colour / np.maximum(alpha, 1, dtype=np.float32)[..., None], 0, 1)
        if count == 2:
            colour = np.dstack([colour, np.zeros_like(colour[..., 0])])
        return Piece(colour[..., 0] if count == 1 else colour, None if valid is None or valid.all() else valid)

    def values(self, rows: slice, columns: slice) -> np.ndarray:
        """The stored values of the shown bands, and then of the alpha band if there is one."""
        bands, alpha = self.bands, self.header.alpha
        if self._held is not None:
            return self._held[rows, columns]
        values = self.raster.values(rows, columns, bands if alpha is None or alpha in bands else (*bands, alpha))
        if values.shape[:2] == self.raster.shape:
            self._held = values
        return values

    def _has_data(self, colour: np.ndarray) -> np.ndarray | None:
        finite = np.isfinite(colour).all(axis=2) if colour.dtype.kind == "f" else None
        if self.header.nodata is None:
            return finite
        with np.errstate(over="ignore"):
            return _both(finite, (colour != self.header.nodata).any(axis=2))

    @cached_property
    def _sample(self) -> np.ndarray:
        """``(n, bands)`` values, as `values` gives them, of pixels that hold data all over the picture."""
        height, width = self.raster.shape
        if height * width <= PIXELS_AT_ONCE:
            return self._with_data(slice(0, height), slice(0, width), _SAMPLE_PIXELS)
        for count in (8, 32):  # the finer grid is for a map that is mostly empty
            windows = rasters.sample_windows(self.raster.shape, count, tiled=bool(self.header.tile))
            sample = np.concatenate([self._with_data(*window, _SAMPLE_PIXELS // count) for window in windows])
            if len(sample) >= _SAMPLE_PIXELS // 10:
                break
        return sample

    def _with_data(self, rows: slice, columns: slice, most: int | None = None) -> np.ndarray:
        values = self.values(rows, columns)
        pixels = values.reshape(-1, 1, values.shape[2])
        if most:
            pixels = pixels[:: len(pixels) // most | 1]
        has_data = self._has_data(pixels[..., : len(self.bands)])
        return pixels[:, 0] if has_data is None else pixels[has_data]

    @cached_property
    def _shown_sample(self) -> np.ndarray:
        values = self._sample[:, : len(self.bands)].ravel()
        with np.errstate(over="ignore"):
            return values if self.header.nodata is None else values[values != self.header.nodata]

    @cached_property
    def _opaque(self) -> float:
        """The alpha band's full value, which maps often leave at 255 whatever their depth."""
        highest = float(np.nanmax(self._sample[:, -1], initial=0))
        return next((top for top in (1, 255, 1023, 4095) if highest <= top), 65535)

    @cached_property
    def _full_scale(self) -> Range | None:
        """The range of an ordinary photo that is merely stored in more bits. It says nothing about other files."""
        if self.header.dtype == "bool":
            return 0, 1
        if self.header.dtype == "uint16" and not self._tagged:
            return (0, 65535) if self.header.profile or brightness.is_widened(self._shown_sample) else None
        return None

    @cached_property
    def _tagged(self) -> Range | None:
        """The range in the file's tags, unless they only repeat its highest value."""
        stated = self.header.range
        if stated is None or brightness.is_full_scale(stated[1]):
            return stated
        small = self.header.area <= PIXELS_AT_ONCE
        values = self._with_data(*next(self.strips()))[:, : len(self.bands)] if small else self._shown_sample
        return None if values.size and np.isclose(values.max(), stated[1], rtol=1e-6, atol=0) else stated

    @property
    def extent(self) -> Range | None:
        """What this picture tells about the range of others like it; nothing for an ordinary photo."""
        if not self.header.deep or self._full_scale:
            return None
        return self._tagged or brightness.extent(self._shown_sample)

    @cached_property
    def _known_range(self) -> Range | None:
        reader = self.reader
        if not self.header.deep:
            return 0, 255
        if reader.range_given and self.header.dtype != "bool":
            return reader.range
        if reader.version == 1:
            return None
        fitted = reader.range if reader.range and brightness.suits(reader.range, self._shown_sample) else None
        return self._tagged or self._full_scale or fitted

    @cached_property
    def range(self) -> Range:
        """Black and white: as the user set them, else the file's, else the model's, else from its own values."""
        if self._known_range:
            return self._known_range
        if self.reader.version == 1:
            stepped = brightness.stepped_range(self._with_data(*strip)[:, : len(self.bands)] for strip in self.strips())
            if stepped:
                return stepped
        black, white = brightness.own_range(self._shown_sample, colour=len(self.bands) == 3)
        if self.header.format == "array" and black < -0.25:  # normalised for a network, most likely
            raise UnreadablePhoto(f"pixel values run from {black:g} to {white:g}; scale them to 0-1 or 0-255")
        return black, white

    @property
    def has_spare_bands(self) -> bool:
        """Whether the first bands are shown only because nothing said which."""
        header, count = self.header, len(self.header.colours)
        has_more = header.bands > count + (header.alpha is not None)
        return has_more and not self.reader.bands and header.colours == tuple(range(count))

    @property
    def needs_range(self) -> bool:
        """Whether its brightness is left to its own values."""
        return self._known_range is None

    @property
    def notes(self) -> tuple[str, ...]:
        """The choices that were made for want of a setting."""
        by_model = self.header.deep and self._known_range == self.reader.range and not self.needs_range
        far = by_model and brightness.is_far_outside(self.range, np.array([brightness.extent(self._shown_sample)]))
        return self.reader.notes(own_range=self.needs_range, spare_bands=self.has_spare_bands, out_of_range=far)


def _as_first_read(header: Header) -> Header:
    """What reader 1 made of a header."""
    nodata = header.nodata if header.nodata is not None and not 0 <= header.nodata <= 65535 else None
    shown = (0,) if header.channel_stack else header.colours
    return replace(header, nodata=nodata, colours=shown, white_is_zero=header.white_is_zero and not header.deep)


def _both(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    if first is None or second is None:
        return second if first is None else first
    return first & second
