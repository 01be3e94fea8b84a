"""A picture's stored values and its header: what the reader of each format gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import product

import numpy as np

from matrec_dist.data.places import Georeference, PixelSize, Place
from matrec_dist.errors import MatrecError, UnreadablePhoto

MAX_PIXELS = 256_000_000
MAX_BANDS = 1024
PIXELS_AT_ONCE = 16_800_000  # a larger picture is read in strips
Range = tuple[float, float]  #: the stored values that stand for black and for white


@dataclass(frozen=True)
class Header:
    """What a file says about one picture. Bands are counted from 0 here."""

    shape: tuple[int, int]  #: rows and columns of the upright picture at full size
    format: str = ""
    dtype: str = "uint8"
    bands: int = 3
    colours: tuple[int, ...] = (0, 1, 2)  #: the bands to show by default: grey; red and green; or red, green and blue
    alpha: int | None = None  #: the band that holds opacity
    premultiplied: bool = False
    channel_stack: bool = False  #: the bands are stored as pages
    white_is_zero: bool = False
    nodata: float | None = None
    range: Range | None = None  #: if the file states it
    profile: bytes | None = None  #: an ICC profile still to be applied
    orientation: int = 1  #: EXIF's number for how the stored pixels are turned
    pages: int = 1  #: in the whole file
    tile: tuple[int, int] | None = None  #: rows and columns of a tiled TIFF's tiles
    levels: tuple[tuple[int, int], ...] = ()  #: the stored shapes of a pyramid's reduced levels, largest first
    pixel_size: PixelSize | None = None
    place: Place | None = None  #: of the camera, or of a map's centre
    georeference: Georeference | None = None
    camera: str = ""
    ours: bool = False  #: matrec wrote it

    @property
    def area(self) -> int:
        """In pixels."""
        return self.shape[0] * self.shape[1]

    @property
    def deep(self) -> bool:
        """Whether its values need a range to become 8-bit ones."""
        return self.dtype != "uint8"


class Raster(ABC):
    """Stored values, read by window.

    Attributes
    ----------
    header
        What the file says about them.
    shape
        The rows and columns that `values` covers: as stored, so not yet upright, and smaller after `coarsen`.
    """

    header: Header
    shape: tuple[int, int]

    @abstractmethod
    def values(self, rows: slice, columns: slice, bands: Sequence[int]) -> np.ndarray:
        """``(rows, columns, bands)`` values of the header's type. The slices have both ends, inside `shape`."""

    def valid(self, rows: slice, columns: slice) -> np.ndarray | None:
        """Which pixels hold data, if the file has a mask apart from its bands."""
        return None

    def taken(self) -> datetime | None:
        """When the picture was taken, by the camera's clock."""
        return None

    def coarsen(self, shape: tuple[int, int], *, grey: bool = False) -> None:  # noqa: B027
        """Allow the raster to skip detail finer than the stored ``shape``, and with ``grey`` to skip colour."""


class ArrayRaster(Raster):
    """Values that are already in memory, as ``(rows, columns, bands)``."""

    def __init__(self, array: np.ndarray, header: Header) -> None:
        self.array, self.header, self.shape = array, header, array.shape[:2]

    def values(self, rows: slice, columns: slice, bands: Sequence[int]) -> np.ndarray:
        return pick_bands(self.array[rows, columns], bands)


def from_array(array: np.ndarray) -> ArrayRaster:
    """A caller's array: grey, grey with alpha, RGB, RGBA or many bands, channels last."""
    values = array[..., None] if array.ndim == 2 else array
    shaped = values.ndim == 3 and (values.shape[2] <= 4 or min(values.shape[:2]) > values.shape[2])
    if not shaped or not values.size or values.dtype.kind not in "buif":
        raise UnreadablePhoto(
            f"an array must hold numbers as (rows, columns) or (rows, columns, channels), "
            f"not {array.dtype} {array.shape}"
        )
    bands = values.shape[2]
    colours, alpha = usual_roles(bands)
    return ArrayRaster(values, Header(values.shape[:2], "array", values.dtype.name, bands, colours, alpha))


def usual_roles(bands: int) -> tuple[tuple[int, ...], int | None]:
    """The colour bands and the alpha band of grey, grey with alpha, RGB and RGBA."""
    return (0,) if bands < 3 else (0, 1, 2), bands - 1 if bands in (2, 4) else None


def pick_bands(values: np.ndarray, bands: Sequence[int]) -> np.ndarray:
    """The chosen bands, without a copy where they are all of them."""
    return values if list(bands) == list(range(values.shape[2])) else values.take(bands, axis=2)


def turned(shape: tuple[int, int], orientation: int) -> tuple[int, int]:
    """The upright shape of a stored one, or the reverse."""
    return (shape[1], shape[0]) if orientation >= 5 else shape


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """A view of stored pixels the right way up."""
    if orientation >= 5:
        values = values.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    return values


def stored_window(rows: slice, columns: slice, shape: tuple[int, int], orientation: int) -> tuple[slice, slice]:
    """Where a window of the upright picture, whose shape is ``shape``, lies among the stored pixels."""
    top, bottom, _ = rows.indices(shape[0])
    left, right, _ = columns.indices(shape[1])
    if orientation in (3, 4, 7, 8):
        top, bottom = shape[0] - bottom, shape[0] - top
    if orientation in (2, 3, 6, 7):
        left, right = shape[1] - right, shape[1] - left
    if orientation >= 5:
        return slice(left, right), slice(top, bottom)
    return slice(top, bottom), slice(left, right)


def sample_windows(shape: tuple[int, int], count: int, *, tiled: bool) -> Iterator[tuple[slice, slice]]:
    """Small windows spread evenly over a large picture: ``count`` squared of them, or as many single rows."""
    height, width = shape
    if not tiled:
        for top in np.linspace(0, height, count**2, endpoint=False).astype(int).tolist():
            yield slice(top, top + 1), slice(0, width)
        return
    for row, column in product(range(count), repeat=2):
        top, left = int((row + 0.5) * height / count), int((column + 0.5) * width / count)
        yield slice(top, min(top + 128, height)), slice(left, min(left + 128, width))


def require_within_limit(shape: tuple[int, int], limit: int = MAX_PIXELS) -> None:
    """Refuse a picture by the size in its header."""
    if shape[0] * shape[1] > limit:
        raise UnreadablePhoto(f"larger than the limit of {limit // 10**6} megapixels; reduce it first")


@contextmanager
def decoding_errors() -> Iterator[None]:
    """Turn whatever a decoder raises into one plain reason. A failure of the storage is not the photo's fault."""
    try:
        yield
    except (MatrecError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split()) or type(error).__name__
        raise UnreadablePhoto(f"damaged or truncated ({reason})") from None
