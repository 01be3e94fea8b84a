"""Every format but TIFF, through Pillow."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import IO

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL.ExifTags import IFD, Base

from matrec_dist.data import colours, exif, formats
from matrec_dist.data.large_rasters import PngRows, has_late_metadata, row_reader
from matrec_dist.data.rasters import PIXELS_AT_ONCE, Header, Raster, decoding_errors, pick_bands, usual_roles


class PillowRaster(Raster):
    """A file in one of Pillow's formats. Palettes and CMYK come as RGB, and transparency as an alpha band."""

    def __init__(self, stream: IO[bytes], kind: formats.Format) -> None:
        self._stream = stream
        self._image = image = formats.pillow_image(stream, kind)
        self._decoded: np.ndarray | None = None
        self.shape = image.height, image.width
        with decoding_errors():
            # Pillow keeps only the high byte of 16-bit colour, which would leave 10-bit data nearly black.
            self._deep_colour = image.format == "PNG" and image.mode[:3] == "RGB" and ";16" in str(image.tile[0].args)
            rescaled = image.format == "PPM" and image.tile[0].codec_name != "raw"  # to 16 bits, from its own maximum
            self._rows = row_reader(stream, image) if image.height * image.width > PIXELS_AT_ONCE else None
            fields = self._exif()
        self._mode = self._shown_mode()
        bands = Pillow.getmodebands(self._mode)
        dtype = {"I": "uint16", "F": "float32"}.get(self._mode[0], "uint16" if self._deep_colour else "uint8")
        header = Header(
            self.shape,
            kind.name,
            dtype,
            bands,
            *usual_roles(bands),
            range=(0, 65535) if rescaled else None,
            profile=None if image.mode == "CMYK" else image.info.get("icc_profile"),
            ours=image.info.get("Software") == formats.SOFTWARE,
        )
        self.header = exif.with_exif(header, fields)

    def _exif(self) -> exif.Fields:
        if self._image.format == "PNG":  # its EXIF may follow the pixels, and Pillow decodes them to get there
            if isinstance(self._rows, PngRows):
                self._image.info["exif"] = self._rows.exif
            elif has_late_metadata(self._stream):
                self._image.load()
            else:
                self._image.info.setdefault("exif", None)  # so that Pillow looks no further
        with suppress(Exception):
            return exif.pillow_fields(self._image.getexif())
        return {}

    def _shown_mode(self) -> str:
        image = self._image
        if self._deep_colour or image.mode.startswith(("I", "F")):
            return image.mode
        colour = "L" if image.mode in ("1", "L", "LA") else "RGB"
        return f"{colour}A" if image.has_transparency_data else colour

    def taken(self) -> datetime | None:
        with suppress(Exception):
            return exif.capture_time(self._image.getexif().get_ifd(IFD.Exif)[Base.DateTimeOriginal])
        return None

    def coarsen(self, shape: tuple[int, int], *, grey: bool = False) -> None:
        if self.header.format == "JPEG" and (grey or shape != self.shape):
            self._image.draft("L" if grey else None, shape[::-1])
            self.shape = self._image.height, self._image.width
            if self._image.mode == "L" != self._mode:
                self._mode, self.header = "L", replace(self.header, bands=1, colours=(0,))

    def values(self, rows: slice, columns: slice, bands: Sequence[int]) -> np.ndarray:
        with decoding_errors():
            if self._deep_colour:
                return pick_bands(self._deep(rows)[:, columns], bands)
            if self.header.format == "JPEG" and self._image.mode != "CMYK":
                return pick_bands(self._jpeg(rows, columns), bands)
            part = self._part(rows, columns)
            if part.mode == "CMYK":
                values = colours.cmyk_to_srgb(part, self._image.info.get("icc_profile"))
            else:
                values = np.asarray(part if part.mode == self._mode else part.convert(self._mode))
        return pick_bands(values.astype(self.header.dtype, copy=False).reshape(part.height, part.width, -1), bands)

    def _jpeg(self, rows: slice, columns: slice) -> np.ndarray:
        """Pillow decodes straight into an array, since copying its pixels out takes as long as decoding them."""
        image = self._image
        if self._decoded is None:
            mode = "L" if image.mode == "L" else "RGBX"
            decoded = np.empty((*self.shape, len(mode)), np.uint8)
            image.im = target = Pillow.frombuffer(mode, image.size, decoded, "raw", mode, 0, 1).im
            image.load()
            if image.im is not target:  # Pillow does not promise to use the memory that it is given
                decoded = np.asarray(image.convert(mode)).reshape(decoded.shape)
            self._decoded = decoded
        window = self._decoded[rows, columns]
        return window if window.shape[2] == 1 else cv2.cvtColor(window, cv2.COLOR_RGBA2RGB)

    def _part(self, rows: slice, columns: slice) -> Pillow.Image:
        image: Pillow.Image = self._image
        box = columns.start, rows.start, columns.stop, rows.stop
        if self._rows:
            data = np.ascontiguousarray(self._rows.read(rows.start, rows.stop))
            image = Pillow.frombytes(image.mode, (image.width, len(data)), data.data, "raw", self._rows.raw_mode)
            image.info = self._image.info
            if self._image.palette:
                image.putpalette(self._image.palette)
            box = columns.start, 0, columns.stop, len(data)
        image.load()
        return image if box == (0, 0, *image.size) else image.crop(box)

    def _deep(self, rows: slice) -> np.ndarray:
        if self._rows:
            data = np.ascontiguousarray(self._rows.read(rows.start, rows.stop))
            values = data.view(">u2").astype(np.uint16).reshape(len(data), self.shape[1], -1)
            return values[..., [0, 0, 0, 1]] if values.shape[2] == 2 else values
        if self._decoded is None:
            self._stream.seek(0)
            decoded = cv2.imdecode(np.frombuffer(self._stream.read(), np.uint8), cv2.IMREAD_UNCHANGED)
            assert decoded is not None
            self._decoded = pick_bands(decoded, [2, 1, 0, 3][: self.header.bands])
        return self._decoded[rows]
