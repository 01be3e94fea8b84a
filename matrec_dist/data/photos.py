"""A photo with its mask and labels, and the one way in which it is read."""

import base64
import json
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from matrec_dist import files
from matrec_dist.data import annotations, decoding
from matrec_dist.data.annotations import Annotation
from matrec_dist.data.decoding import Decoded
from matrec_dist.errors import NoEvidence, UnreadablePhoto
from matrec_dist.features.image import Image, resize, resize_mask

READER_VERSION = 1  # part of every stored result's key: raise it when the pixels that we read change
USUAL_SIZE = 512  # the default working size
RAW_SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2")


@dataclass(frozen=True, slots=True)
class Photo:
    url: str
    name: str  #: the path as the user knows it
    stamp: str = ""  #: changes whenever the photo's or the mask's file does
    mask: str | None = None
    label: str = ""
    split: str = ""  #: ``train``, ``val``, ``test``, or empty where the data set gives none
    group: str = ""
    truth: Annotation | None = None  #: its pixels' labels, for segmentation

    def read(self, size: int | None) -> Image:
        return load(self, size).image

    def preview(self, size: int) -> Image:
        """For a picture of it, where the exact pixels do not matter."""
        return self.read(size)


@dataclass(frozen=True)
class ArrayPhoto:
    pixels: np.ndarray
    mask: np.ndarray | None = None
    name: None = None

    def read(self, size: int | None) -> Image:
        mask = None if self.mask is None else decoding.from_array(self.mask)
        return prepare(decoding.from_array(self.pixels), size, mask)


Source = Photo | ArrayPhoto


class Skipped(NamedTuple):
    path: str
    reason: str


class Loaded(NamedTuple):
    image: Image
    decoded: Decoded
    content: bytes
    mask_content: bytes
    usual: Image | None  #: a large photo at `USUAL_SIZE`, if that was asked for


def load(photo: Photo, size: int | None, *, also_usual: bool = False) -> Loaded:
    """Raises `UnreadablePhoto`, with a reason that completes a line that starts with the photo's name."""
    if photo.url.lower().endswith(RAW_SUFFIXES):
        raise UnreadablePhoto("camera RAW files are not read; export it as JPEG or TIFF")
    content, mask_content, mask = read_bytes(photo.url), b"", None
    if photo.truth and photo.url.lower().endswith(".json"):  # LabelMe embeds the photo
        content = base64.b64decode(json.loads(content)["imageData"])
    decoded = decoding.decode(content, size, if_large=USUAL_SIZE if also_usual else None)
    large = also_usual and decoded.shape[0] * decoded.shape[1] >= decoding.LARGE
    detail = USUAL_SIZE if large else size
    if decoded.ours:
        raise UnreadablePhoto("a picture that matrec made, not a photo")
    if photo.mask:
        try:
            mask_content = read_bytes(photo.mask)
            mask = decoding.decode(mask_content, detail, grey=True)
        except UnreadablePhoto as error:
            raise UnreadablePhoto(f"its mask {photo.mask}: {error}") from None
    image = prepare(decoded, detail, mask, f"its mask {photo.mask}")
    if large:
        return Loaded(reduced(image, size), decoded, content, mask_content, image)
    return Loaded(image, decoded, content, mask_content, None)


def reduced(image: Image, size: int | None) -> Image:
    return image.resized(decoding.working_shape(image.shape, size))


def pixel_labels(photo: Photo, loaded: Loaded) -> np.ndarray:
    """The class of each pixel at the photo's full size; or, where one label covers it, at the loaded size."""
    truth, shape = photo.truth, loaded.decoded.shape
    assert truth
    if truth.shapes is not None:
        require_same_shape("its annotation", truth.shape or shape, shape)
        return annotations.from_shapes(truth.shapes, shape, truth.fill)
    if truth.url is None:
        return np.where(loaded.image.mask, truth.legend.classes.index(photo.label), truth.fill).astype(np.uint8)
    try:
        labels = annotations.from_picture(read_bytes(truth.url), truth.legend)
    except UnreadablePhoto as error:
        raise UnreadablePhoto(f"its labels {truth.url}: {error}") from None
    require_same_shape(f"its labels {truth.url}", labels.shape, shape)
    return labels


def read_labelled(photo: Photo, size: int) -> tuple[Image, np.ndarray]:
    """The whole photo and its labels, both at the working size."""
    loaded = load(photo, size)
    labels = cv2.resize(pixel_labels(photo, loaded), loaded.image.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return Image(loaded.image.rgb), labels


def read_bytes(url: str) -> bytes:
    try:
        return files.read(url)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise UnreadablePhoto(f"cannot be read ({error.strerror or 'no such file, or no access'})") from None


def require_same_shape(what: str, shape: tuple[int, ...], photo: tuple[int, ...]) -> None:
    if shape != photo:
        raise UnreadablePhoto(
            f"{what} is {shape[1]}x{shape[0]} but the upright photo is {photo[1]}x{photo[0]}; "
            "export it at the photo's size"
        )


def prepare(photo: Decoded, size: int | None, mask: Decoded | None, mask_name: str = "its mask") -> Image:
    shape = decoding.working_shape(photo.shape, size)
    colour, opaque = decoding.split_alpha(photo.pixels)
    inside = None if opaque is None else resize_mask(opaque, shape)
    if mask:
        require_same_shape(mask_name, mask.shape, photo.shape)
        drawn = resize_mask(_inside(mask), shape)
        inside = drawn if inside is None else drawn & inside
    if inside is not None and not inside.any():
        raise NoEvidence("no evidence: its mask is empty, or it is wholly transparent")
    return Image(decoding.to_srgb(resize(colour, shape), photo.profile), inside)


def _inside(mask: Decoded) -> np.ndarray:
    """Brighter than half of the brightest value; or, among small label values, anything but zero."""
    values, opaque = decoding.split_alpha(mask.pixels)
    if values.ndim == 3:
        values = np.maximum(np.maximum(values[..., 0], values[..., 1]), values[..., 2])
    if opaque is not None:
        values = values * opaque
        if not values.any():  # painted in black on a clear layer
            return opaque
    top = int(values.max())
    if top >= 16:
        return values > top // 2
    return values > (top if mask.lossy and top > 2 else 0)
