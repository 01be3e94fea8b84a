"""A photo in a file, with its mask and labels, and the one way in which they are read."""

import base64
import hashlib
import io
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields
from functools import lru_cache
from operator import attrgetter
from typing import IO, NamedTuple

import cv2
import numpy as np

from matrec_dist import files
from matrec_dist.data import annotations, formats, tiff, video
from matrec_dist.data.annotations import Annotation
from matrec_dist.data.decoding import Picture, open_raster, require_same_shape, working_shape
from matrec_dist.data.masks import Mask, naming
from matrec_dist.data.rasters import Header, require_within_limit
from matrec_dist.data.sources import Loaded, Source
from matrec_dist.errors import DamagedFile, UnreadablePhoto
from matrec_dist.features.image import Image

READER_VERSION = 1  # part of every stored result's key: raise it when the pixels of ordinary photos change
USUAL_SIZE = 512  # the default working size
_SMALL_FILE = 2**25  # bytes that are read in one piece; a larger file is judged by its header first


class Skipped(NamedTuple):
    """A file that is left out, and why."""

    path: str
    reason: str


class Scanned(NamedTuple):
    """What a photo's files held when they were scanned, which is what its results are stored under."""

    digests: tuple[str, ...]  #: of the photo, its mask and its label picture
    record: str = ""  #: the stored file that says so


class ChangedPhoto(DamagedFile):
    """A photo was saved over after the scan. The scan's record is out of date, and is dropped like a damaged one."""

    def __str__(self) -> str:
        return f"{self.reason} was changed while it was in use"


@dataclass(frozen=True, slots=True)
class Photo(Source):
    """An image file, or one page of it."""

    url: str
    name: str  #: the path as the user knows it
    stamp: str = ""  #: changes whenever the photo's or the mask's file does; it begins with the photo's size
    mask: str | None = None
    label: str = ""
    split: str = ""  #: ``train``, ``val``, ``test``, or empty where the data set gives none
    group: str = ""
    truth: Annotation | None = None  #: its pixels' labels, for segmentation
    scanned: Scanned | None = field(default=None, kw_only=True)

    def __getstate__(self) -> tuple[object, ...]:
        """What `dataclass` would pickle, several times sooner: the driver sends out every photo."""
        return _FIELD_VALUES(self)

    @contextmanager
    def opened(self) -> Iterator[Picture]:
        with open_photo(self, whole=False) as held:
            yield held.picture

    @contextmanager
    def opened_whole(self) -> Iterator[Picture]:
        """As for any source. After a scan, it raises `ChangedPhoto` unless it decoded the bytes that were scanned."""
        with open_photo(self) as held:
            yield held.picture
            if self.scanned:
                _require_unchanged(self, self.name, held.digest())
            if self.scanned and self.mask:
                _require_unchanged(self, self.mask, files.digest(held.mask_content()))

    def preview(self, size: int) -> Image:
        """For a picture of it, where the exact pixels do not matter."""
        with open_photo(self) as held:
            return held.picture.whole(size)


_FIELD_VALUES = attrgetter(*(own.name for own in fields(Photo)))


class OpenPhoto(NamedTuple):
    """A photo's picture, and the files that it is being decoded from."""

    picture: Picture
    stream: IO[bytes]
    mask_stream: IO[bytes] | None

    def digest(self) -> str:
        """Of the file; or, for a page of a stack, of that page."""
        if self.picture.header.pages > 1:
            return _page_digest(self.picture)
        state = hashlib.sha256(self.stream.seek(0, os.SEEK_END).to_bytes(8, "little"))  # as `files.digest`, in pieces
        self.stream.seek(0)
        while piece := self.stream.read(_SMALL_FILE):
            state.update(piece)
        return state.hexdigest()[:32]

    def mask_content(self) -> bytes:
        """What stands for the mask in the photo's key."""
        if not (self.picture.mask and self.mask_stream):
            return b""
        if self.picture.mask.picture.header.pages > 1:
            return _page_digest(self.picture.mask.picture).encode()
        self.mask_stream.seek(0)
        return self.mask_stream.read()


def _page_digest(picture: Picture) -> str:
    header = picture.header
    facts = header.shape, header.dtype, header.orientation, header.white_is_zero, header.nodata, header.range
    strips = [files.digest(picture.values(*strip).tobytes()) for strip in picture.strips()]
    return files.digest(facts, header.profile or b"", strips)


def _require_unchanged(photo: Photo, name: str, digest: str) -> None:
    if photo.scanned and digest not in photo.scanned.digests:
        raise ChangedPhoto(photo.scanned.record, name)


@contextmanager
def open_photo(photo: Photo, *, whole: bool = True) -> Iterator[OpenPhoto]:
    """Open a photo and its mask.

    Parameters
    ----------
    photo
        Which.
    whole
        All of it will be read. A small file is then fetched in one piece, so it cannot change while it is decoded.
    """
    whole, listed = whole and not (photo.page or video.is_video(photo.url)), bool(photo.stamp)
    with ExitStack() as stack:
        size = photo.stamp.partition(":")[0]
        if whole and size.isdigit() and int(size) <= _SMALL_FILE:
            stream: IO[bytes] = io.BytesIO(read_bytes(photo.url, listed=listed))
        else:
            stream = stack.enter_context(open_file(photo.url, listed=listed, whole=whole))
        if photo.truth and photo.url.lower().endswith(".json"):  # LabelMe embeds the photo
            stream = io.BytesIO(base64.b64decode(json.load(stream)["imageData"]))
        if video.is_video(photo.url):
            raster = video.frame_raster(photo.url, photo.stamp, photo.page or 1)
        else:
            raster = open_raster(stream, photo.url, photo.page, _version(photo, photo.url))
        if raster.header.ours:
            raise UnreadablePhoto("a picture that matrec made, not a photo")
        if raster.header.pages > 1 and not (photo.page or formats.may_be_tiff(photo.url)):
            raise UnreadablePhoto(f"is a TIFF of {raster.header.pages} pages; end its name in .tif to have each read")
        mask, mask_stream = None, None
        if photo.mask:
            with naming(f"its mask {photo.mask}"):
                mask_stream = stack.enter_context(open_file(photo.mask, listed=listed, whole=whole))
                mask = _open_mask(photo, photo.mask, mask_stream, raster.header.pages)
        yield OpenPhoto(Picture(raster, photo.reader, mask), stream, mask_stream)


def _open_mask(photo: Photo, url: str, stream: IO[bytes], pages: int) -> Mask:
    """A stack's mask has a page for each of the stack's, or one for all."""
    raster = open_raster(stream, url, 0, _version(photo, url))
    if raster.header.pages not in (1, pages):
        raise UnreadablePhoto(f"has {raster.header.pages} pages, but the photo has {pages}")
    if raster.header.pages > 1:
        raster = open_raster(stream, url, photo.page, _version(photo, url))
    return Mask(raster, f"its mask {url}")


def _version(photo: Photo, url: str) -> str:
    """Text that changes whenever one of the photo's files does; empty if that cannot be told."""
    return f"{url}:{photo.stamp}" if photo.stamp else ""


@contextmanager
def _access() -> Iterator[None]:
    try:
        yield
    except OSError as error:  # `files` raises these only for lasting facts about one file
        raise UnreadablePhoto(f"cannot be read ({error.strerror or 'no such file, or no access'})") from None


def read_bytes(url: str, *, listed: bool = False) -> bytes:
    """A whole file. If it was ``listed``, a folder that has gone since is a failure of the storage."""
    with _access():
        return files.while_listed(url, lambda: files.read(url)) if listed else files.read(url)


@contextmanager
def open_file(url: str, *, listed: bool = False, whole: bool = False) -> Iterator[IO[bytes]]:
    """`read_bytes`, as a stream. With ``whole``, a small file is read at once."""
    with _access():
        stream = files.while_listed(url, lambda: files.reader(url)) if listed else files.reader(url)
    with stream:
        is_small = stream.seek(0, os.SEEK_END) <= _SMALL_FILE
        stream.seek(0)
        yield io.BytesIO(stream.read()) if whole and is_small else stream


def reduced(image: Image, size: int | None) -> Image:
    """The image at a smaller working size."""
    return image.resized(working_shape(image.shape, size))


class LabelFile(NamedTuple):
    """The content of a label picture."""

    content: bytes
    digest: str
    pages: int


def label_file(photo: Photo) -> LabelFile | None:
    """The photo's label picture, if it has one. A large one is judged by its header first."""
    if not (photo.truth and photo.truth.url):
        return None
    with naming(f"its labels {photo.truth.url}"):
        read = _read_label_stack if photo.page and photo.stamp else _read_label_file
        labels = read(photo.truth.url, photo.stamp)
    _require_unchanged(photo, photo.truth.url, labels.digest)
    return labels


def _read_label_file(url: str, stamp: str) -> LabelFile:
    with open_file(url, listed=bool(stamp), whole=True) as stream:
        pages = 1
        if tiff.is_tiff(stream.read(4)) or (not isinstance(stream, io.BytesIO) and formats.is_image(stream)):
            header = open_raster(stream).header
            require_within_limit(header.shape)
            pages = header.pages
        stream.seek(0)
        content = stream.read()
    return LabelFile(content, files.digest(content), pages)


_read_label_stack = lru_cache(maxsize=1)(_read_label_file)  # its pages are asked for one after another


def pixel_labels(photo: Photo, loaded: Loaded, file: LabelFile | None = None) -> np.ndarray:
    """The class of each pixel at the photo's full size; or, where one label covers it, at the loaded size.

    ``file`` is from `label_file`, if that has been read already.
    """
    truth = photo.truth
    assert truth
    if truth.shapes is None and not truth.url:
        return np.where(loaded.image.mask, truth.legend.classes.index(photo.label), truth.fill).astype(np.uint8)
    return _drawn_labels(photo, truth, loaded.header, file)


def labels_alone(photo: Photo, size: int) -> np.ndarray:
    """`pixel_labels`, for which the photo itself is decoded, at ``size``, only where one label covers it."""
    truth = photo.truth
    assert truth
    if truth.shapes is None and not truth.url:
        return pixel_labels(photo, photo.load(size))
    return _drawn_labels(photo, truth, photo.header(), None)


def _drawn_labels(photo: Photo, truth: Annotation, header: Header, file: LabelFile | None) -> np.ndarray:
    shape = header.shape
    if truth.shapes is not None:
        if photo.page > 1:
            raise UnreadablePhoto("its annotation is of the first page alone; give a stack a stack of label pictures")
        require_same_shape(f"its annotation {truth.source}", truth.shape or shape, shape)
        with naming(f"its annotation {truth.source}"):
            return annotations.from_shapes(truth.shapes, shape, truth.fill)
    file = file or label_file(photo)
    assert file
    with naming(f"its labels {truth.url}"):
        if file.pages != header.pages:
            raise UnreadablePhoto(f"has {file.pages} pages, but the photo has {header.pages}")
        labels = annotations.from_picture(file.content, truth.legend, photo.page)
    require_same_shape(f"its labels {truth.url}", labels.shape, shape)
    return labels


def read_labelled(photo: Photo, size: int) -> tuple[Image, np.ndarray]:
    """The whole photo and its labels, both at the working size."""
    loaded = photo.load(size)
    labels = cv2.resize(pixel_labels(photo, loaded), loaded.image.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return Image(loaded.image.rgb), labels
