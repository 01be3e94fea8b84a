"""The photos that callers give for prediction: paths, folders, lists, arrays, bytes and open files."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import IO, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from matrec_dist import files
from matrec_dist.data.layouts import any_photos
from matrec_dist.data.photos import Photo, Skipped
from matrec_dist.data.sources import ArrayPhoto, BytesPhoto, Source
from matrec_dist.data.stacks import pages_by_place, spliced
from matrec_dist.data.video import EVERY
from matrec_dist.errors import MatrecError, UsageError

Input = files.Location | bytes | IO[bytes] | ArrayLike
Inputs = Input | Iterable[Input]
Masks = Input | Iterable[Input | None] | None


@dataclass(frozen=True)
class Given:
    """A caller's inputs, once folders and lists have been read."""

    sources: list[Source]  #: with one for each page of a stack, and each frame that is used
    ruled_out: list[Skipped]  #: the files that a folder's layout already rules out
    rows: list[dict[str, str]]  #: for each source, its cells in the list that named it, if one did


def sources(inputs: Inputs, masks: Masks = None, every: float = EVERY) -> tuple[list[Source], list[Skipped]]:
    """The ``sources`` and the ``ruled_out`` of `read_inputs`."""
    given = read_inputs(inputs, masks, every)
    return given.sources, given.ruled_out


def read_inputs(inputs: Inputs, masks: Masks = None, every: float = EVERY) -> Given:
    """The sources that a caller's inputs stand for.

    Parameters
    ----------
    inputs
        Paths of photos, folders and lists; arrays; image files as bytes or as open binary files. Or just one.
    masks
        One for each photo, or None for a photo that is used whole.
    every
        Seconds between the frames of a video that are used.

    Returns
    -------
    Given
    """
    rows: list[dict[str, str]] = []
    found: list[Source] = []
    ruled_out: list[Skipped] = []
    for are_paths, items in groupby(_several(inputs, stacked_dimensions=4), _is_path):
        if are_paths:
            listing = any_photos(cast("list[files.Location]", list(items)))
            found += listing.photos
            ruled_out += listing.skipped
            rows += listing.rows
        else:
            found += [in_memory(item) for item in items]
            rows += [{} for _ in range(len(found) - len(rows))]
    if masks is not None:
        is_one = len(found) == 1 and not isinstance(masks, list | tuple)
        given = [masks] if is_one else _several(masks, stacked_dimensions=3)
        if len(given) != len(found):
            raise UsageError(f"there are {len(found)} photos but {len(given)} masks; give one for each")
        found = [_masked(source, mask) for source, mask in zip(found, given, strict=True)]
    pages = pages_by_place(found, every)
    shared_rows = {place: [rows[place]] * len(own) for place, own in pages.items()}
    return Given(spliced(found, pages), ruled_out, spliced(rows, shared_rows))


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _is_encoded(item: object) -> bool:
    return isinstance(item, bytes | bytearray | memoryview) or hasattr(item, "read")


def _several(given: object, stacked_dimensions: int) -> list[object]:
    if _is_path(given) or _is_encoded(given) or not isinstance(given, Iterable):
        return [given]
    if isinstance(given, np.ndarray) and given.ndim < stacked_dimensions:
        return [given]
    return list(given)


def _content(item: object) -> bytes:
    """An open file is read from where it stands."""
    content = item.read() if hasattr(item, "read") else item
    if not isinstance(content, bytes | bytearray | memoryview):
        raise UsageError("a file object must give bytes; open it with mode 'rb'")
    return bytes(content)


def in_memory(item: object) -> Source:
    """The source for an array, for an image file's bytes, or for an open file."""
    return BytesPhoto(_content(item)) if _is_encoded(item) else ArrayPhoto(np.asarray(item))


def _masked(source: Source, mask: object) -> Source:
    if mask is None:
        return source
    if isinstance(source, Photo) and isinstance(mask, str | os.PathLike):
        return replace(source, mask=files.absolute(mask))
    if isinstance(source, ArrayPhoto | BytesPhoto) and not _is_path(mask):
        return replace(source, mask=_content(mask) if _is_encoded(mask) else np.asarray(mask))
    raise UsageError("give a file's mask as a path, and an array's mask as an array")


def check_confidence(least: float) -> None:
    """Refuse a least confidence that is no probability."""
    if not 0 <= least <= 1:
        raise UsageError("--min-confidence must lie between 0 and 1")


class Result(Protocol):
    """What every kind of model answers about a photo."""

    @property
    def path(self) -> str | None: ...
    @property
    def problem(self) -> str | None: ...
    @property
    def unreadable(self) -> bool: ...


R = TypeVar("R", bound=Result)


def strictly(results: Iterator[R], strict: bool) -> Iterator[R]:
    """The same results; with ``strict``, the first unreadable photo raises instead."""
    for result in results:
        if strict and result.unreadable:
            raise MatrecError(f"{result.path or 'a photo in memory'}: {result.problem}")
        yield result
