"""Reading a picture's windows without holding much more than the window."""

import numpy as np

from matrec_dist.data.decoding import Picture
from matrec_dist.data.rasters import Header
from matrec_dist.features.image import Image, resize
from matrec_dist.measuring.regions import Tile

STRIP_PIXELS = 6_000_000  # that are decoded at once


def is_map(header: Header) -> bool:
    """Whether a picture is a map: a TIFF that is tiled or has a georeference. Its labels are a TIFF too."""
    return header.format == "TIFF" and bool(header.tile or header.georeference)


def is_read_by_band(header: Header) -> bool:
    """Whether its rows are decoded right across, however little of them is wanted."""
    return header.format in ("PNG", "BMP", "PPM", "TIFF") and not is_map(header)


class WindowReader:
    """Reads an open picture's windows, in strips. Of a format that is decoded right across, it keeps the last band."""

    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        self._band: tuple[slice, Image] | None = None

    def read(self, window: Tile) -> Image:
        """The pixels at full size."""
        rows, columns = window
        if not is_read_by_band(self.picture.header):
            return self._read(rows, columns)
        if self._band is None or self._band[0] != rows:
            self._band = None  # before the next takes its room
            self._band = rows, self._read(rows, slice(0, self.picture.header.shape[1]))
        band = self._band[1]
        return Image(band.rgb[:, columns], band.mask[:, columns])

    def read_resized(self, window: Tile, factors: tuple[float, float]) -> Image:
        """A window of the picture at its working size, to the nearest pixel of the full size."""
        height, width = window[0].stop - window[0].start, window[1].stop - window[1].start
        rows, columns = (_scaled(span, 1 / factor) for span, factor in zip(window, factors, strict=True))
        narrowed = []
        for strip in self._strips(rows, columns):
            rgb = self.picture.window(strip, columns).rgb
            narrowed.append(resize(rgb, (len(rgb), width)))
        return Image(resize(np.concatenate(narrowed), (height, width)))

    def _read(self, rows: slice, columns: slice) -> Image:
        strips = self._strips(rows, columns)
        if len(strips) == 1:
            return self.picture.window(rows, columns)
        shape = rows.stop - rows.start, columns.stop - columns.start
        rgb, mask = np.empty((*shape, 3), np.uint8), np.empty(shape, bool)
        for strip in strips:
            image, place = self.picture.window(strip, columns), slice(strip.start - rows.start, strip.stop - rows.start)
            rgb[place], mask[place] = image.rgb, image.mask
        return Image(rgb, mask)

    def _strips(self, rows: slice, columns: slice) -> list[slice]:
        header = self.picture.header
        step = max(1, STRIP_PIXELS // (header.shape[1] if is_read_by_band(header) else columns.stop - columns.start))
        return [slice(top, min(top + step, rows.stop)) for top in range(rows.start, rows.stop, step)]


def _scaled(span: slice, factor: float) -> slice:
    stop = max(1, round(span.stop * factor))
    return slice(min(round(span.start * factor), stop - 1), stop)
