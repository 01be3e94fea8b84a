"""Pictures that mark a region of interest."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from matrec_dist.data.decoding import Picture, Piece
from matrec_dist.data.rasters import Raster, stored_window, turned, upright
from matrec_dist.data.reader import Reader
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.features.image import resize_mask

_AS_DRAWN = Reader(version=1)  # its white is above the highest value, so that no label is clipped or stretched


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
        self.picture, self.name = Picture(raster, _AS_DRAWN), name

    def whole(self, shape: tuple[int, int]) -> np.ndarray:
        """Which pixels are inside, upright and at ``shape``."""
        picture, orientation = self.picture, self.picture.header.orientation
        with naming(self.name):
            picture.coarsen(shape, grey=True)
            strips = list(picture.strips())
            if len(strips) == 1:
                levels = self._levels(*strips[0])
                inside = self._inside(levels, _brightest([levels]))
            else:
                width = turned(shape, orientation)[1]
                parts = (self._inside(self._levels(*strip), self._brightest) for strip in strips)
                inside = np.concatenate([resize_mask(part, (len(part), width)) for part in parts])
        return resize_mask(upright(inside, orientation), shape)

    def window(self, rows: slice, columns: slice) -> np.ndarray:
        """Which pixels of an upright window are inside."""
        header = self.picture.header
        with naming(self.name):
            levels = self._levels(*stored_window(rows, columns, header.shape, header.orientation))
            inside = self._inside(levels, self._brightest)
        return upright(inside, header.orientation)

    def _levels(self, rows: slice, columns: slice) -> Piece:
        values, opaque = self.picture.piece(rows, columns)
        if values.ndim == 3:
            values = np.maximum(np.maximum(values[..., 0], values[..., 1]), values[..., 2])
        return Piece(values if opaque is None else values * opaque, opaque)

    @cached_property
    def _brightest(self) -> tuple[int, bool]:
        return _brightest(self._levels(*strip) for strip in self.picture.strips())

    def _inside(self, levels: Piece, brightest: tuple[int, bool]) -> np.ndarray:
        (values, opaque), (top, clear) = levels, brightest
        if top == 0 and clear:  # painted in black on a clear layer
            return np.ones(values.shape, bool) if opaque is None else opaque
        if top >= 16:
            return values > top // 2
        is_noise = self.picture.header.format == "JPEG" and top > 2
        return values > (top if is_noise else 0)


def _brightest(strips: Iterable[Piece]) -> tuple[int, bool]:
    """The highest level, and whether any of the picture is transparent."""
    top, clear = 0, False
    for values, opaque in strips:
        top, clear = max(top, int(values.max())), clear or opaque is not None
        if top == 255:
            break
    return top, clear


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say which of a photo's files is at fault."""
    try:
        yield
    except UnreadablePhoto as error:
        raise UnreadablePhoto(f"{name}: {error}") from None
