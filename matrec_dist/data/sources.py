"""A source says which pixels are meant: a file, a page of a stack, a video's frame, an array, or a file's bytes."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from matrec_dist.data.decoding import Picture, open_raster
from matrec_dist.data.masks import Mask, naming
from matrec_dist.data.rasters import Header, from_array
from matrec_dist.data.reader import DEFAULT_READER, Reader
from matrec_dist.data.tiff import content_stamp
from matrec_dist.features.image import Image


class Loaded(NamedTuple):
    """A source's pixels, with what its file says about them."""

    image: Image
    header: Header
    notes: tuple[str, ...] = ()  #: choices that were made for want of a setting

    @staticmethod
    def of(picture: Picture, size: int | None) -> "Loaded":
        """All of an open picture, with its longer side at most ``size``."""
        return Loaded(picture.whole(size), picture.header, picture.notes)


@dataclass(frozen=True, slots=True)
class Source(ABC):
    """One picture. A new kind of source needs only `opened`, and a ``name`` for results.

    Attributes
    ----------
    page
        From 1, for a page of a stack or a frame of a video; else 0.
    time
        In seconds, for a frame of a video.
    reader
        The rules that it is read by.
    """

    page: int = field(default=0, kw_only=True)
    time: float | None = field(default=None, kw_only=True)
    reader: Reader = field(default=DEFAULT_READER, kw_only=True)

    if TYPE_CHECKING:

        @property
        def name(self) -> str | None:
            """The path as the user knows it, if it has one."""

    @abstractmethod
    def opened(self) -> AbstractContextManager[Picture]:
        """The picture with its mask, to be read whole or by window."""

    def opened_whole(self) -> AbstractContextManager[Picture]:
        """`opened`, where all of the picture will be read."""
        return self.opened()

    def load(self, size: int | None) -> Loaded:
        """The pixels with their longer side at most ``size``, and the header.

        Raises
        ------
        UnreadablePhoto
            With a reason that completes a line that starts with the source's name.
        """
        with self.opened_whole() as picture:
            return Loaded.of(picture, size)

    def read(self, size: int | None) -> Image:
        """`load`, for the pixels alone."""
        return self.load(size).image

    def header(self) -> Header:
        """The shape, pixel size, place and so on. Only a small PNG with metadata after its pixels is decoded."""
        with self.opened() as picture:
            return picture.header

    @property
    def stack_page(self) -> int | None:
        """Its page, as tables give it. They give a frame's time instead."""
        return self.page if self.page and self.time is None else None

    def problem(self, reason: object) -> str:
        """A reason to follow the source's name, which says which page or frame is meant."""
        if self.time is not None:
            return f"at {self.time} s: {reason}"
        return f"page {self.page}: {reason}" if self.page else str(reason)

    def read_by(self, reader: Reader) -> Self:
        """The same source under a model's rules."""
        return self if reader == self.reader else replace(self, reader=reader)


@dataclass(frozen=True)
class ArrayPhoto(Source):
    """Pixels in memory: grey, RGB, either with alpha, or many bands; channels last."""

    pixels: np.ndarray
    mask: np.ndarray | bytes | None = None
    name: None = None

    @contextmanager
    def opened(self) -> Iterator[Picture]:
        yield Picture(from_array(self.pixels), self.reader, _held_mask(self.mask))


class Crop(ArrayPhoto):
    """Part of a picture that has been read already, so that its bands must not be chosen again."""

    def read_by(self, reader: Reader) -> Self:
        return self


@dataclass(frozen=True)
class BytesPhoto(Source):
    """An image file's content in memory, such as an upload."""

    content: bytes = field(repr=False)
    mask: np.ndarray | bytes | None = None
    name: None = None

    @contextmanager
    def opened(self) -> Iterator[Picture]:
        stamp = content_stamp(self.content) if self.page else ""
        raster = open_raster(io.BytesIO(self.content), page=self.page, stamp=stamp)
        yield Picture(raster, self.reader, _held_mask(self.mask))


@dataclass(frozen=True)
class DecodedPhoto(Source):
    """A picture that has been loaded already, at the size that it will be asked for."""

    loaded: Loaded
    name: None = None

    def opened(self) -> AbstractContextManager[Picture]:
        return ArrayPhoto(self.loaded.image.rgb, self.loaded.image.mask).opened()

    def load(self, size: int | None) -> Loaded:
        return self.loaded


def _held_mask(mask: np.ndarray | bytes | None) -> Mask | None:
    if mask is None:
        return None
    with naming("its mask"):
        return Mask(open_raster(io.BytesIO(mask)) if isinstance(mask, bytes) else from_array(mask))
