"""A source for each page of a stack, and for some frames of a video."""

import io
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import IO, TypeVar

from matrec_dist import files
from matrec_dist.data import formats, video
from matrec_dist.data.decoding import open_raster
from matrec_dist.data.photos import Photo, open_file
from matrec_dist.data.sources import BytesPhoto, Source
from matrec_dist.errors import UnreadablePhoto

T = TypeVar("T")
S = TypeVar("S", bound=Source)
_REQUESTS_AT_ONCE = 32


def with_pages(sources: Sequence[S], every: float = video.EVERY) -> list[S]:
    """The same sources, with each stack replaced by its pages, and each video by a frame ``every`` so many seconds.

    No pixels are decoded.
    """
    return spliced(sources, pages_by_place(sources, every))


def pages_by_place(sources: Sequence[S], every: float) -> dict[int, list[S]]:
    """The pages of each stack and the frames of each video, by its place among the sources, in order."""
    video.check_every(every)
    places = [place for place, source in enumerate(sources) if _may_have_pages(source)]
    candidates = [sources[place] for place in places]
    if any(isinstance(source, Photo) and files.is_remote(source.url) for source in candidates):
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            counts = list(pool.map(_page_count, candidates))
    else:
        counts = list(map(_page_count, candidates))
    found = {}
    for place, source, count in zip(places, candidates, counts, strict=True):
        if count != 1:
            found[place] = [replace(source, page=page) for page in range(1, count + 1)]
        elif frames := _frames(source, every):
            found[place] = frames
    return found


def spliced(items: Sequence[T], replacements: Mapping[int, Sequence[T]]) -> list[T]:
    """The items, with several in place of some. The places must be in order."""
    joined: list[T] = []
    start = 0
    for place, several in replacements.items():
        joined += items[start:place]
        joined += several
        start = place + 1
    joined += items[start:]
    return joined


def _frames(source: S, every: float) -> list[S]:
    """None for what is not a whole video, or cannot be opened; the latter is named when it is read."""
    if isinstance(source, Photo) and video.is_video(source.url):
        with suppress(UnreadablePhoto), open_file(source.url, listed=bool(source.stamp)):
            chosen = video.chosen_frames(source.url, source.stamp, every)
            return [replace(source, page=page, time=time) for page, time in chosen]
    return []


def _may_have_pages(source: Source) -> bool:
    """A video's suffix is that of no picture format, so it passes too."""
    if isinstance(source, Photo):
        return not source.page and formats.may_be_tiff(source.url)
    return not source.page and isinstance(source, BytesPhoto)


def _page_count(source: Source) -> int:
    """1 for a file that cannot be opened, which is named when it is read."""
    with suppress(UnreadablePhoto):
        if isinstance(source, BytesPhoto):
            return _pages_in(io.BytesIO(source.content))
        if isinstance(source, Photo):
            with open_file(source.url, listed=bool(source.stamp)) as stream:
                return _pages_in(stream)
    return 1


def _pages_in(stream: IO[bytes]) -> int:
    return open_raster(stream).header.pages if formats.format_of(stream).name == "TIFF" else 1
