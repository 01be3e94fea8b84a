"""The rows of a large PNG, BMP or PPM, read a few at a time. Pillow would hold four bytes for every pixel."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
from PIL.ImageFile import ImageFile

from matrec_dist.kernels.simd import kernel

_PNG_SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
_RAW_BYTES = {"L": 1, "P": 1, "I;16B": 2, "RGB": 3, "BGR": 3, "BGRX": 4, "BGRA": 4}  # a pixel, by Pillow's raw mode
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_TELLING_KEYWORDS = (b"exif\0", b"Raw profile type exif\0", b"XML:com.adobe.xmp\0", b"Software\0")
_BLOCK_BYTES = 2**22
_READ_BYTES = 2**16


class RawRows:
    """Uncompressed rows, which may be padded and may run upwards."""

    def __init__(self, stream: IO[bytes], image: ImageFile, arguments: tuple[str, int, int]) -> None:
        self.raw_mode, stride, self._direction = arguments
        self._stream, self._start, self._height = stream, image.tile[0].offset, image.height
        self._length = image.width * _RAW_BYTES[self.raw_mode]
        self._stride = stride or self._length

    def read(self, top: int, bottom: int) -> np.ndarray:
        """``(rows, bytes)``."""
        first = top if self._direction > 0 else self._height - bottom
        self._stream.seek(self._start + first * self._stride)
        data = self._stream.read((bottom - top) * self._stride)
        if len(data) < (bottom - top) * self._stride:
            raise ValueError("the file ends before its pixels do")
        return np.frombuffer(data, np.uint8).reshape(-1, self._stride)[:: self._direction, : self._length]


@dataclass(frozen=True)
class _Bookmark:
    """All that is needed to go on decoding a PNG from the start of a block of rows."""

    inflater: "zlib._Decompress"
    piece: int  #: the next piece of compressed data
    above: np.ndarray  #: the row before


class PngRows:
    """The rows of a PNG that is not interlaced. Reading goes forwards, or on from a block that was reached before.

    References
    ----------
    W3C, Portable Network Graphics specification, sections 5 (chunks) and 9 (filtering).
    """

    def __init__(self, stream: IO[bytes], image: ImageFile) -> None:
        self.raw_mode = str(image.tile[0].args)
        self.exif = b""
        self._stream, self._height = stream, image.height
        self._pieces: list[tuple[int, int]] = []
        stream.seek(24)
        depth, colour_type = stream.read(2)
        bits = depth * _PNG_SAMPLES[colour_type]
        self._pixel_bytes, self._length = max(1, bits // 8), -(-image.width * bits // 8)
        for name, start, length in _png_chunks(stream):
            if name == b"IDAT":
                self._pieces += [(start + at, min(_READ_BYTES, length - at)) for at in range(0, length, _READ_BYTES)]
            elif name == b"eXIf":
                self.exif = stream.read(min(length, _READ_BYTES))
        self._block_rows = max(1, _BLOCK_BYTES // self._length)
        self._bookmarks = [_Bookmark(zlib.decompressobj(), 0, np.zeros(self._length, np.uint8))]
        self._last = -1, np.empty((0, self._length), np.uint8)

    def read(self, top: int, bottom: int) -> np.ndarray:
        """``(rows, bytes)``."""
        first, last = top // self._block_rows, (bottom - 1) // self._block_rows
        while len(self._bookmarks) <= first:
            self._block(len(self._bookmarks) - 1)
        rows = np.concatenate([self._block(number) for number in range(first, last + 1)])
        return rows[top - first * self._block_rows :][: bottom - top]

    def _block(self, number: int) -> np.ndarray:
        if self._last[0] == number:
            return self._last[1]
        bookmark = self._bookmarks[number]
        inflater, piece, data = bookmark.inflater.copy(), bookmark.piece, bytearray()
        wanted = min(self._block_rows, self._height - number * self._block_rows) * (self._length + 1)
        while len(data) < wanted:
            inflated = inflater.decompress(inflater.unconsumed_tail, wanted - len(data))
            if not inflated:
                if piece == len(self._pieces):
                    raise ValueError("the file ends before its pixels do")
                self._stream.seek(self._pieces[piece][0])
                inflated = inflater.decompress(self._stream.read(self._pieces[piece][1]), wanted - len(data))
                piece += 1
            data += inflated
        lines = np.frombuffer(data, np.uint8).reshape(-1, self._length + 1)
        if lines[:, 0].max() > 4:
            raise ValueError("a row has an unknown filter")
        rows = _unfilter(lines, bookmark.above, self._pixel_bytes)
        if number + 1 == len(self._bookmarks):
            self._bookmarks.append(_Bookmark(inflater, piece, rows[-1].copy()))
        self._last = number, rows
        return rows


def has_late_metadata(png: IO[bytes]) -> bool:
    """Whether anything that bears on a PNG's picture, such as its EXIF, follows the pixels."""
    late = False
    for name, _, _ in _png_chunks(png):
        if name == b"IDAT":
            late = False
        elif name in _TEXT_CHUNKS:
            late |= png.read(32).startswith(_TELLING_KEYWORDS)
        else:
            late |= name != b"tIME"
    return late


def _png_chunks(stream: IO[bytes]) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's name, and where its data starts and how long it is."""
    position = stream.seek(8)
    while len(head := stream.read(8)) == 8 and head[4:] != b"IEND":
        length, name = struct.unpack(">I4s", head)
        yield name, position + 8, length
        position = stream.seek(position + 12 + length)


@kernel
def _unfilter(lines: np.ndarray, above: np.ndarray, step: int) -> np.ndarray:
    """Each line is a filter's number, and then each byte's difference from what that filter predicts."""
    rows = np.empty((lines.shape[0], lines.shape[1] - 1), np.uint8)
    for y in range(len(rows)):
        kind, line, row = lines[y, 0], lines[y, 1:], rows[y]
        for x in range(len(row)):
            left = np.int32(row[x - step] if x >= step else 0)
            corner = np.int32(above[x - step] if x >= step else 0)
            up = np.int32(above[x])
            if kind == 4:
                to_left, to_up, to_corner = abs(up - corner), abs(left - corner), abs(left + up - 2 * corner)
                nearer = up if to_up <= to_corner else corner
                predicted = left if to_left <= min(to_up, to_corner) else nearer
            elif kind == 3:
                predicted = (left + up) >> 1
            elif kind == 2:
                predicted = up
            else:
                predicted = left if kind == 1 else np.int32(0)
            row[x] = (line[x] + predicted) & 255
        above = row
    return rows


def row_reader(stream: IO[bytes], image: ImageFile) -> PngRows | RawRows | None:
    """Nothing if the file's rows cannot be read apart."""
    if image.format == "PNG" and not image.info.get("interlace"):
        return PngRows(stream, image)
    if image.format in ("BMP", "PPM") and image.tile[0].codec_name == "raw":
        given = image.tile[0].args
        raw_mode, stride, direction = given if isinstance(given, tuple) else (given, 0, 1)
        if raw_mode in _RAW_BYTES:
            return RawRows(stream, image, (raw_mode, stride, direction))
    return None
