"""What a first, quick look at a photo tells: whether it opens, what it holds, what it resembles."""

import cv2
import numpy as np
from PIL import ExifTags

from matrec_dist.data.dates import in_seconds
from matrec_dist.data.photos import Photo, load, pixel_labels
from matrec_dist.features.image import Image
from matrec_dist.files import digest

VERSION = 2
SURVEY = np.dtype(
    [
        ("key", "S32"),  # the photo's and the mask's bytes
        ("file", "S32"),  # the photo's bytes
        ("pixels", "S32"),  # the reduced pixels and mask, which a lossless copy shares
        ("look", "<u8", 4),  # a perceptual hash; zero for a photo too plain to have one
        ("shape", "<i4", 2),
        ("camera", "<i8"),
        ("taken", "<i8"),  # EXIF capture time in seconds, as the camera's clock showed it; zero if unknown
    ]
)
_LOW_FIRST = np.argsort(np.hypot(*np.indices((32, 32))).ravel(), kind="stable")[1:257]


def survey(photo: Photo) -> np.ndarray:
    """One `SURVEY` record."""
    return survey_and_copy(photo)[0]


def survey_and_copy(photo: Photo) -> tuple[np.ndarray, Image | None]:
    """The record and, since a large photo has now been decoded, that photo at the usual working size."""
    image, decoded, content, mask_content, usual = loaded = load(photo, 128, also_usual=True)
    if photo.truth:
        mask_content += pixel_labels(photo, loaded).tobytes()
    file = digest(content)
    camera = [str(decoded.exif and decoded.exif.get(tag)) for tag in (ExifTags.Base.Make, ExifTags.Base.Model)]
    record = (
        digest(file, mask_content),
        file,
        digest(image.rgb.tobytes(), image.mask.tobytes(), decoded.shape),
        perceptual_hash(image.grey),
        decoded.shape,
        int(digest(camera)[:15], 16),
        in_seconds(taken) if (taken := decoded.taken) else 0,
    )
    return np.array([record], SURVEY), usual


def perceptual_hash(grey: np.ndarray) -> np.ndarray:
    """The signs of the 256 lowest cosine frequencies, which survive resizing and compression."""
    terms = cv2.dct(cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA)).ravel()[_LOW_FIRST]
    if min(grey.shape) < 16 or np.median(abs(terms)) < 0.3 / 255:
        return np.zeros(4, np.uint64)
    return np.packbits(terms > 0).view("<u8")
