"""The photos that callers give for prediction: paths, folders, lists and arrays."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from matrec_dist import files
from matrec_dist.data.layouts import any_photos
from matrec_dist.data.photos import ArrayPhoto, Photo, Skipped, Source
from matrec_dist.errors import MatrecError, UsageError


def sources(inputs: Any, masks: Any = None) -> tuple[list[Source], list[Skipped]]:
    """The photos that paths and arrays stand for, and those that a folder's layout already rules out."""
    found: list[Source] = []
    ruled_out, paths = [], []
    for item in [*_several(inputs, 4), None]:
        if isinstance(item, str | os.PathLike):
            paths.append(item)
            continue
        listing, paths = any_photos(paths), []
        found += listing.photos + ([] if item is None else [ArrayPhoto(np.asarray(item))])
        ruled_out += listing.skipped
    if masks is not None:
        masks = [masks] if len(found) == 1 and not isinstance(masks, list | tuple) else _several(masks, 3)
        if len(masks) != len(found):
            raise UsageError(f"there are {len(found)} photos but {len(masks)} masks; give one for each")
        found = [_masked(source, mask) for source, mask in zip(found, masks, strict=True)]
    return found, ruled_out


def _several(given: Any, stacked_dims: int) -> list[Any]:
    single = given.ndim < stacked_dims if isinstance(given, np.ndarray) else not isinstance(given, Iterable)
    return [given] if single or isinstance(given, str) else list(given)


def _masked(source: Source, mask: Any) -> Source:
    if mask is None:
        return source
    if isinstance(source, Photo) != isinstance(mask, str | os.PathLike):
        raise UsageError("give a file's mask as a path, and an array's mask as an array")
    return replace(source, mask=files.absolute(mask) if isinstance(source, Photo) else np.asarray(mask))  # type: ignore[arg-type]


def check_confidence(least: float) -> None:
    if not 0 <= least <= 1:
        raise UsageError("--min-confidence must lie between 0 and 1")


def strictly(results: Iterator[Any], strict: bool) -> Iterator[Any]:
    for result in results:
        if strict and result.unreadable:
            raise MatrecError(f"{result.path or 'an array'}: {result.problem}")
        yield result
