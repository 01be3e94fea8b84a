"""Files and arrays to upright sRGB pixels."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from typing import IO, NamedTuple

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, ImageCms, UnidentifiedImageError
from PIL import Image as Pillow

from matrec_dist.errors import UnreadablePhoto

MAX_PIXELS = 256_000_000
LARGE = 4_000_000  # pixels, from which decoding a photo costs more than describing it
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "AVIF", "HEIF", "GIF", "PPM")
SOFTWARE = "matrec"  # marks the PNGs that we write, so that they are never taken for photos

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
if Pillow.MAX_IMAGE_PIXELS:
    Pillow.MAX_IMAGE_PIXELS = max(Pillow.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Decoded(NamedTuple):
    pixels: np.ndarray  #: upright, ``(rows, columns)`` or with 2 to 4 channels; perhaps already reduced
    shape: tuple[int, int]  #: rows and columns of the upright photo at full size
    profile: bytes | None = None  #: an ICC profile still to be applied
    exif: Pillow.Exif | None = None
    lossy: bool = False
    ours: bool = False

    @property
    def taken(self) -> datetime | None:
        """The EXIF capture time."""
        if not self.exif:
            return None
        with suppress(Exception):  # cameras write all sorts here, and none of it spoils the photo
            text = self.exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
            return datetime.strptime(text.strip("\0 ")[:19], "%Y:%m:%d %H:%M:%S")
        return None


def working_shape(shape: tuple[int, int], size: int | None) -> tuple[int, int]:
    """The longer side is at most ``size``, except that a panorama keeps the area of a 2:1 photo."""
    if size is None:
        return shape
    scale = min(1.0, max(size / max(shape), size / (2 * shape[0] * shape[1]) ** 0.5))
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


@contextmanager
def opened(stream: IO[bytes]) -> Iterator[Pillow.Image]:
    """Read the header, and turn whatever the decoder raises into one plain reason."""
    too_large = UnreadablePhoto(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; reduce it first")
    try:
        with warnings.catch_warnings(action="ignore"), Pillow.open(stream, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except (UnreadablePhoto, MemoryError):
        raise
    except Pillow.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise UnreadablePhoto("not a JPEG, PNG, TIFF, BMP, WebP, AVIF or HEIC image") from None
    except Exception as error:
        raise UnreadablePhoto(f"damaged or truncated ({' '.join(str(error).split())})") from None


def is_image(stream: IO[bytes]) -> bool:
    with suppress(UnreadablePhoto), opened(stream):
        return True
    return False


def decode(data: bytes, size: int | None, *, grey: bool = False, if_large: int | None = None) -> Decoded:
    """Decode at no less than the working size, or ``if_large`` for a `LARGE` photo. JPEGs skip finer detail."""
    if not data:
        raise UnreadablePhoto("the file is empty")
    with opened(io.BytesIO(data)) as image:
        full = image.height, image.width
        size = if_large if if_large and image.height * image.width >= LARGE else size
        deep = _has_deep_colour(image)
        image.draft("L" if grey else None, working_shape(full, size)[::-1])
        drafted = image.height, image.width
        image.load()
        exif, profile = image.getexif(), image.info.get("icc_profile")
        if deep:
            pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
            assert pixels is not None
            pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
        elif image.mode == "CMYK" and profile and (transform := _transform(profile, "CMYK")):
            pixels, profile = np.asarray(transform.apply(image)), None
        elif image.mode.startswith(("I", "F")):
            pixels = np.asarray(image)
        else:
            mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
            pixels = np.asarray(image if image.mode == mode else image.convert(mode))
        pixels = _upright(pixels, exif.get(ExifTags.Base.Orientation))
        shape = full if pixels.shape[:2] == drafted else full[::-1]
        if drafted[0] == drafted[1] and exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
            shape = full[::-1]
        lossy, ours = image.format in ("JPEG", "MPO"), image.info.get("Software") == SOFTWARE
        return Decoded(pixels, shape, profile, exif, lossy, ours)


def _has_deep_colour(image: Pillow.Image) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, which would leave 10-bit data nearly black."""
    if image.format == "TIFF" and image.mode in ("RGB", "RGBA"):
        return 16 in image.tag_v2.get(ExifTags.Base.BitsPerSample, ())  # type: ignore[attr-defined]
    return image.format == "PNG" and image.mode in ("RGB", "RGBA") and ";16" in str(image.tile[0].args)  # type: ignore[attr-defined]


def _upright(pixels: np.ndarray, orientation: int | None) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def from_array(array: np.ndarray) -> Decoded:
    """Grey, grey with alpha, RGB or RGBA, channels last."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    if not shaped or not array.size or array.dtype.kind not in "buif":
        raise UnreadablePhoto(
            f"an array must hold numbers as (rows, columns) or (rows, columns, 1 to 4 channels), "
            f"not {array.dtype} {array.shape}"
        )
    return Decoded(array, array.shape[:2])


def split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """uint8 grey or RGB, and which pixels are opaque, where some are not."""
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return to_uint8(pixels), None
    opaque = to_uint8(pixels[..., -1]) >= 128
    colour = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    return to_uint8(colour), None if opaque.all() else opaque


def to_uint8(values: np.ndarray) -> np.ndarray:
    """White is 1 for floats that stay near it; else the least of 8, 10, 12 and 16 bits that holds them."""
    if values.dtype == np.uint8:
        return values
    low, high = float(values.min()), float(values.max())
    if not (low >= -0.25 and high <= 65535):
        raise UnreadablePhoto(f"pixel values run from {low:g} to {high:g}; scale them to 0-1 or 0-255")
    if values.dtype.kind in "bf" and high <= 2:
        white = 1
    elif high > 255 and not (values % 257).any():  # 8 bits widened to 16, however dark
        white = 65535
    else:
        white = next(top for top in (255, 1023, 4095, 65535) if high < top + 1)
    return np.rint(values.astype(np.float32) * np.float32(255 / white)).clip(0, 255).astype(np.uint8)


def to_srgb(colour: np.ndarray, profile: bytes | None) -> np.ndarray:
    transform = _transform(profile, "L" if colour.ndim == 2 else "RGB") if profile else None
    if transform:
        return np.asarray(transform.apply(Pillow.fromarray(colour)))
    return cv2.cvtColor(colour, cv2.COLOR_GRAY2RGB) if colour.ndim == 2 else colour


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Nothing for sRGB itself, nor for a profile that is broken, which viewers ignore too."""
    with suppress(ImageCms.PyCMSError, OSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if not ImageCms.getProfileDescription(source).startswith(("sRGB IEC", "sRGB built-in")):
            return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    return None
