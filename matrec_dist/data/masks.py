"""Pictures that mark a region of interest."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from matrec_dist.data.decoding import Picture, Piece
from matrec_dist.data.rasters import Raster, stored_window, turned, upright
from matrec_dist.data.reader import Reader
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.features.image import resize_mask


class Mask:
    """A picture that marks a region of interest.

    Inside is what is brighter than half of its brightest value; or, among small label values, anything but zero.

    Parameters
    ----------
    raster
        Its stored values.
    name
        What messages call it.
    """

    def __init__(self, raster: Raster, name: str = "its mask") -> None:
        self.picture, self.name = Picture(raster, Reader(version=1)), name

    def whole(self, shape: tuple[int, int]) -> np.ndarray:
        """Which pixels are inside, upright and at ``shape``."""
        picture, orientation = self.picture, self.picture.header.orientation
        with naming(self.name):
            picture.coarsen(shape, grey=True)
            strips = list(picture.strips())
            width = picture.raster.shape[1] if len(strips) == 1 else turned(shape, orientation)[1]
            insides = (self._inside(*strip) for strip in strips)
            narrowed = np.concatenate([resize_mask(inside, (len(inside), width)) for inside in insides])
        return resize_mask(upright(narrowed, orientation), shape)

    def window(self, rows: slice, columns: slice) -> np.ndarray:
        """Which pixels of an upright window are inside."""
        header = self.picture.header
        with naming(self.name):
            inside = self._inside(*stored_window(rows, columns, header.shape, header.orientation))
        return upright(inside, header.orientation)

    def _levels(self, rows: slice, columns: slice) -> Piece:
        values, opaque = self.picture.piece(rows, columns)
        if values.ndim == 3:
            values = np.maximum(np.maximum(values[..., 0], values[..., 1]), values[..., 2])
        return Piece(values if opaque is None else values * opaque, opaque)

    @cached_property
    def _brightest(self) -> tuple[int, bool]:
        """The highest level, and whether any of the picture is transparent."""
        top, clear = 0, False
        for strip in self.picture.strips():
            values, opaque = self._levels(*strip)
            top, clear = max(top, int(values.max())), clear or opaque is not None
            if top == 255:
                break
        return top, clear

    def _inside(self, rows: slice, columns: slice) -> np.ndarray:
        top, clear = self._brightest
        values, opaque = self._levels(rows, columns)
        if top == 0 and clear:  # painted in black on a clear layer
            return np.ones(values.shape, bool) if opaque is None else opaque
        if top >= 16:
            return values > top // 2
        is_noise = self.picture.header.format == "JPEG" and top > 2
        return values > (top if is_noise else 0)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say which of a photo's files is at fault."""
    try:
        yield
    except UnreadablePhoto as error:
        raise UnreadablePhoto(f"{name}: {error}") from None
