"""What a first, quick look at a photo tells: whether it opens, what it holds, what it resembles."""

import numpy as np
from PIL import ExifTags

from matrec_dist.data.dates import in_seconds
from matrec_dist.data.perceptual import perceptual_hash, sketch
from matrec_dist.data.photos import Photo, load, pixel_labels
from matrec_dist.features.image import Image
from matrec_dist.files import digest

VERSION = 3
SURVEY = np.dtype(
    [
        ("key", "S32"),  # the photo's and the mask's bytes
        ("file", "S32"),  # the photo's bytes
        ("pixels", "S32"),  # the reduced pixels and mask, which a lossless copy shares
        ("look", "<u8", 4),  # a perceptual hash; zero for a photo too plain to have one
        ("sketch", "<u8", (2, 16)),
        ("shape", "<i4", 2),
        ("camera", "<i8"),
        ("taken", "<i8"),  # EXIF capture time in seconds, as the camera's clock showed it; zero if unknown
    ]
)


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
        sketch(image.grey),
        decoded.shape,
        int(digest(camera)[:15], 16),
        in_seconds(taken) if (taken := decoded.taken) else 0,
    )
    return np.array([record], SURVEY), usual
