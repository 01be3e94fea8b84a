"""The values that a label picture stores, whatever its format, bit depth, byte order or display table."""

import io
import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from PIL import ExifTags, ImageOps
from PIL import Image as Pillow

from matrec_dist.data import formats, tiff
from matrec_dist.errors import UnreadablePhoto

CLEAR = -1  # stands for a transparent pixel, NaN or a negative value
WHITE = 0xFFFFFF
UNLABELLED_VALUES = (255, 65535)  # unless the legend names them, or the set holds nothing else but 0
_LARGEST = 2**31 - 1
_PACKED_GREYS = {"1": 2, "L;2": 4, "L;4": 16}  # the levels of Pillow's modes that it stretches to 8 bits


@dataclass(frozen=True)
class LabelPicture:
    """An upright label picture."""

    pixels: np.ndarray  #: ``(rows, columns)`` stored values, or 0xRRGGBB, or `CLEAR`
    is_rgb: bool = False
    palette: dict[int, int] | None = None  #: the colour that each value is shown in
    lossy: bool = False
    orientation: int = 1  #: EXIF's number, which has been applied
    pages: int = 1  #: of its file

    @cached_property
    def values(self) -> np.ndarray:
        """The distinct values, ascending."""
        if self.pixels.dtype == np.uint8:
            return np.flatnonzero(cv2.calcHist([self.pixels], [0], None, [256], [0, 256]))
        flat = self.pixels.ravel()
        return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))  # one pixel of each run

    @cached_property
    def colours(self) -> list[int]:
        """The colour that each of `values` is shown in."""
        values = self.values.tolist()
        if self.is_rgb:
            return values
        if self.palette is not None:
            return [self.palette.get(value, 0) if value != CLEAR else CLEAR for value in values]
        return [grey_colour(value) for value in values]

    @cached_property
    def greys(self) -> list[int]:
        """The grey level that each of `values` is shown in; none if any has a hue."""
        if any(colour != CLEAR and colour != (colour & 255) * 0x010101 for colour in self.colours):
            return []
        return [CLEAR if colour == CLEAR else colour & 255 for colour in self.colours]

    @cached_property
    def is_smoothed(self) -> bool:
        """Whether it is black and white, with the greys that resizing or JPEG leaves at edges."""
        greys = np.array(self.greys)
        if len(greys) < 3 or greys.max() < 128:
            return False
        blurred = len(greys) > 24 and np.count_nonzero((greys >= 224) & (greys < 255)) >= 2
        return bool((self.lossy or blurred) and self.paint((greys < 32) | (greys >= 224)).mean() >= 0.8)

    def thresholded(self) -> "LabelPicture":
        """A picture in several greys, cut at half; any other as it is."""
        greys = np.array(self.greys)
        if np.isin(greys, (CLEAR, 0, 255)).all() or (len(greys) < 3 and not self.lossy):
            return self
        return LabelPicture(self.paint(np.select([greys == CLEAR, greys < 128], [CLEAR, 0], 255).astype(np.int16)))

    def paint(self, replacements: np.ndarray) -> np.ndarray:
        """The picture with each of `values` replaced."""
        if self.pixels.dtype != np.uint8:
            return replacements[np.searchsorted(self.values, self.pixels)]
        table = np.zeros(256, replacements.dtype)
        table[self.values] = replacements
        return table[self.pixels]


def grey_colour(value: int) -> int:
    """The colour of a stored grey level. Levels past 8 bits have none, except for the 16-bit white."""
    if value == 65535:
        return WHITE
    if value > 255:
        return WHITE + value
    return CLEAR if value == CLEAR else value * 0x010101


def read(content: bytes, page: int = 0) -> LabelPicture:
    """Read a label picture.

    Parameters
    ----------
    content : bytes
        An image file or a NumPy ``.npy`` file.
    page : int
        The page of a TIFF stack, from 1; 0 for a single picture.

    Raises
    ------
    UnreadablePhoto
        With a reason that follows the file's name.
    """
    if content.startswith(b"\x93NUMPY"):
        return _from_array(_npy_array(content))
    if tiff.is_tiff(content):
        stored = tiff.stored_values(content, page)
        return replace(_from_tiff(stored), orientation=stored.orientation, pages=stored.pages)
    with formats.opened(io.BytesIO(content)) as image:
        packing = str(image.tile[0].args) if image.format == "PNG" else ""
        if packing.endswith("A;16B") or packing == "RGB;16B":  # Pillow would keep only the high bytes
            deep = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
            assert deep is not None
            return _from_array(deep[..., [2, 1, 0, 3][: deep.shape[2]]])
        picture = _from_pillow(ImageOps.exif_transpose(image), packing, lossy=image.format in ("JPEG", "MPO"))
        return replace(picture, orientation=image.getexif().get(ExifTags.Base.Orientation) or 1)


def _from_pillow(image: Pillow.Image, packing: str, *, lossy: bool) -> LabelPicture:
    if image.mode == "P":
        entries = image.crop((0, 0, 256, 1))
        entries.putdata(range(256))
        shown = np.asarray(entries.convert("RGBA"))[0]
        colours = np.where(shown[:, 3] < 128, CLEAR, _packed(shown))
        return LabelPicture(np.asarray(image), palette=dict(enumerate(colours.tolist())))
    if levels := _PACKED_GREYS.get(image.mode) or _PACKED_GREYS.get(packing):
        return _few_greys(np.asarray(image.convert("L")) // (255 // (levels - 1)), levels)
    if image.mode != "L" and not image.mode.startswith(("I", "F")):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    pixels = np.asarray(image)
    if lossy and (pixels.ndim == 2 or np.ptp(pixels, axis=2).max() <= 32):  # JPEG tints greys a little
        return LabelPicture(np.asarray(image.convert("L")), lossy=True)
    return _from_array(pixels)


def _few_greys(pixels: np.ndarray, levels: int) -> LabelPicture:
    palette = {level: grey_colour(level * 255 // (levels - 1)) for level in range(levels)}
    return LabelPicture(pixels.astype(np.uint8), palette=palette)


def _from_tiff(stored: tiff.StoredValues) -> LabelPicture:
    picture = _from_array(stored.values)
    if picture.is_rgb:
        return picture
    if stored.palette is not None:
        return LabelPicture(picture.pixels, palette=dict(enumerate(_packed(stored.palette).tolist())))
    if stored.nodata:  # many writers call 0 nodata, though it is a class
        return LabelPicture(np.where(picture.pixels == stored.nodata, np.int32(CLEAR), picture.pixels))
    return picture


def _npy_array(content: bytes) -> np.ndarray:
    """The header is checked first, since NumPy would allocate whatever it asks for."""
    stream, npy = io.BytesIO(content), np.lib.format
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(stream)
        if dtype.kind not in "buif":
            raise ValueError(f"it holds {dtype}, not numbers")
        values = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
        return values.reshape(shape, order="F" if fortran_order else "C")
    except Exception as error:  # the header is a Python literal, and parsing one raises many kinds
        raise UnreadablePhoto(f"not a NumPy array that can be read ({' '.join(str(error).split())})") from None


def _from_array(array: np.ndarray) -> LabelPicture:
    """Values, or grey with alpha, RGB or RGBA, channels last."""
    if array.ndim == 3 and 1 in (array.shape[0], array.shape[2]):
        array = array[..., 0] if array.shape[2] == 1 else array[0] if array.shape[2] > 4 else array
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)):
        raise UnreadablePhoto(f"its shape is {array.shape}; labels are one number or one colour for each pixel")
    if array.dtype == bool and array.ndim == 2:
        return _few_greys(array, 2)
    array = _whole_numbers(array)
    if array.ndim == 2:
        return LabelPicture(np.ascontiguousarray(array))
    deep = array.max() > 255
    if array.shape[2] == 2 or (deep and (array[..., 1:3] == array[..., :1]).all() and (array % 257).any()):
        pixels, is_rgb = array[..., 0].astype(np.int32), False
    else:
        pixels, is_rgb = _packed(array >> 8 if deep else array), True
    if array.shape[2] in (2, 4):
        pixels[array[..., -1] < (32768 if deep else 128)] = CLEAR
    return LabelPicture(pixels, is_rgb)


def _whole_numbers(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "f":
        array = np.nan_to_num(array.astype(np.float64), nan=CLEAR)
        fractions = array[array != np.rint(array)]
        if fractions.size:
            raise UnreadablePhoto(f"it holds {fractions[0]:g}, and labels are whole numbers")
    if float(array.max()) > _LARGEST:
        raise UnreadablePhoto(f"it holds {array.max()}, which is too large for a class's number")
    return np.where(array < 0, np.int32(CLEAR), array.clip(min=0).astype(np.int32))


def _packed(colours: np.ndarray) -> np.ndarray:
    red, green, blue = (colours[..., channel].astype(np.int32) for channel in range(3))
    return red << 16 | green << 8 | blue
