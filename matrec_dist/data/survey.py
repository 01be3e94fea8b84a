"""What a first, quick look at a photo tells: whether it opens, what it holds, what it resembles."""

from dataclasses import replace

import numpy as np

from matrec_dist.data.dates import in_seconds
from matrec_dist.data.decoding import LARGE, Picture
from matrec_dist.data.perceptual import perceptual_hash, sketch
from matrec_dist.data.photos import USUAL_SIZE, OpenPhoto, Photo, label_file, open_photo, pixel_labels, reduced
from matrec_dist.data.rasters import require_within_limit
from matrec_dist.data.reader import Reader
from matrec_dist.data.sources import Loaded
from matrec_dist.files import digest

VERSION = 5
SIZE = 128  # the working size of the look
SURVEY = np.dtype(
    [
        ("key", "S32"),  # the photo's, the mask's and the labels' content, and the reader where that matters
        ("file", "S32"),  # the photo's bytes
        ("mask", "S32"),  # the mask's bytes, if it has one
        ("labels", "S32"),  # the label picture's bytes, likewise
        ("pixels", "S32"),  # the reduced pixels and mask, which a lossless copy shares
        ("look", "<u8", 4),  # a perceptual hash; zero for a photo too plain to have one
        ("sketch", "<u8", (2, 16)),
        ("shape", "<i4", 2),
        ("orientation", "u1"),  # EXIF's number
        ("deep", "?"),  # more than 8 bits, so that the reader's range may matter
        ("own_range", "?"),  # deep, and the file does not state its range
        ("spare_bands", "?"),  # it has more bands than are shown, and nothing said which
        ("extent", "<f8", 2),  # what it tells about the range of photos like it; else NaN
        ("pixel_size", "<f8"),  # in metres; zero if unknown
        ("place", "<f8", 2),  # latitude and longitude; NaN if unknown
        ("camera", "<i8"),
        ("taken", "<i8"),  # EXIF capture time in seconds, as the camera's clock showed it; zero if unknown
    ]
)


def survey(photo: Photo) -> np.ndarray:
    """One `SURVEY` record."""
    return survey_and_copy(photo)[0]


def survey_and_copy(photo: Photo) -> tuple[np.ndarray, Loaded | None]:
    """The record and, since a large photo has now been decoded, that photo at the usual working size."""
    photo = _without_range(photo)
    with open_photo(photo) as held:
        picture = held.picture
        is_large = picture.header.area >= LARGE
        decoded = picture.whole(USUAL_SIZE if is_large else SIZE)
        header = picture.header
        image = reduced(decoded, SIZE) if is_large else decoded
        label_picture = label_file(photo)
        labels = pixel_labels(photo, Loaded(image, header), label_picture).tobytes() if photo.truth else b""
        record = _facts(held, labels)
    pixels = digest(image.rgb.tobytes(), image.mask.tobytes(), header.shape)
    is_stretched = picture.extent and picture.range not in ((0, 1), (0, 255))
    record["pixels"] = digest(pixels, picture.range) if is_stretched else pixels
    record["labels"] = label_picture.digest if label_picture else ""
    record["look"] = perceptual_hash(image.grey)
    record["sketch"] = sketch(image.grey)
    return record, Loaded(decoded, header, picture.notes) if is_large and not header.deep else None


def survey_without_look(photo: Photo) -> np.ndarray:
    """A record that can key a photo's results but not find its copies. An ordinary JPEG is not decoded for it."""
    with open_photo(_without_range(photo)) as held:
        if not held.picture.header.tile:
            require_within_limit(held.picture.header.shape)
        return _facts(held, b"")


def _without_range(photo: Photo) -> Photo:
    """The reader's range plays no part in a survey, because it is found from these records."""
    if not (photo.scanned or photo.reader.range):
        return photo
    return replace(photo, scanned=None, reader=Reader(version=photo.reader.version, bands=photo.reader.bands))


def _facts(held: OpenPhoto, labels: bytes) -> np.ndarray:
    """A record with the hashes of the files, and what their headers say."""
    picture, header = held.picture, held.picture.header
    file, mask_content, taken = held.digest(), held.mask_content(), picture.raster.taken()
    record = np.zeros(1, SURVEY)
    record["key"] = _key(digest(file, mask_content + labels), picture)
    record["file"] = file
    record["mask"] = digest(mask_content) if picture.mask else ""
    record["shape"] = header.shape
    record["orientation"] = header.orientation
    record["deep"] = header.deep
    record["own_range"] = picture.needs_range
    record["spare_bands"] = picture.has_spare_bands
    record["extent"] = picture.extent or np.nan
    record["pixel_size"] = header.pixel_size.metres if header.pixel_size else 0
    record["place"] = header.place or np.nan
    record["camera"] = int(digest(header.camera)[:15], 16)
    record["taken"] = in_seconds(taken) if taken else 0
    return record


def _key(content: str, picture: Picture) -> str:
    """Every reader makes the same of an ordinary photo, so its results serve them all."""
    header, reader = picture.header, picture.reader
    if reader.bands or (reader.version > 1 and (header.deep or header.format == "TIFF")):
        return digest(content, reader.version, reader.bands)
    return content
