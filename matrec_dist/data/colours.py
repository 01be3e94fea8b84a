"""Other colour spaces to sRGB."""

import io
from contextlib import suppress
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageCms

_PIXELS_AT_ONCE = 4_000_000


def to_srgb(colour: np.ndarray, profile: bytes | None) -> np.ndarray:
    """``(rows, columns, 3)`` uint8 from grey or RGB pixels and their ICC profile, if they have one."""
    transform = _transform(profile, "L" if colour.ndim == 2 else "RGB") if profile else None
    if transform is None:
        return cv2.cvtColor(colour, cv2.COLOR_GRAY2RGB) if colour.ndim == 2 else colour
    rgb = np.empty((*colour.shape[:2], 3), np.uint8)
    step = max(1, _PIXELS_AT_ONCE // colour.shape[1])
    for top in range(0, len(colour), step):
        rgb[top : top + step] = np.asarray(transform.apply(Pillow.fromarray(colour[top : top + step])))
    return rgb


def cmyk_to_srgb(image: Pillow.Image, profile: bytes | None) -> np.ndarray:
    """``(rows, columns, 3)`` uint8 from a CMYK picture and its ICC profile, if it has one."""
    transform = _transform(profile, "CMYK") if profile else None
    return np.asarray(transform.apply(image) if transform else image.convert("RGB"))


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Nothing for sRGB itself, nor for a profile that is broken, which viewers ignore too."""
    with suppress(ImageCms.PyCMSError, OSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if not ImageCms.getProfileDescription(source).startswith(("sRGB IEC", "sRGB built-in")):
            return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    return None
