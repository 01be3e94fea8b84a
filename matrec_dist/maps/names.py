"""The names of a segmenter's files, below its output folder."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from matrec_dist.data import formats
from matrec_dist.data.photos import Photo

WORKING = ".tiles"  #: the folder of what is not finished
JOURNAL = "journal"  #: in that folder: what the tables and videos will hold of the photos that are done


class Names(NamedTuple):
    """Of the files that are made from one photo, page or frame."""

    stem: str
    video: str = ""  #: the overlay that a frame goes into

    def labels(self, *, tiff: bool) -> str:
        """Of its label picture."""
        return f"labels/{self.stem}.tif" if tiff else f"labels/{self.stem}.png"

    def probabilities(self, *, tiff: bool) -> str:
        """Of its probabilities."""
        return f"probabilities/{self.stem}.tif" if tiff else f"probabilities/{self.stem}.npy"

    @property
    def overlay(self) -> str:
        return self.video or f"overlays/{self.stem}.jpg"

    def possible(self, photo: Photo, probabilities: bool) -> list[str]:
        """All that may be written. Whether a TIFF is a map shows only once a worker has opened it."""
        kind = formats.named_format(photo.url)
        may_be_map = not self.video and (kind is None or kind.name == "TIFF")
        names = [self.overlay]
        for tiff in (False, True) if may_be_map else (False,):
            names.append(self.labels(tiff=tiff))
            if probabilities:
                names.append(self.probabilities(tiff=tiff))
        return names


def names_of(photos: Sequence[Photo]) -> list[Names]:
    """Paths below the photos' common folder. The pages of a stack or a video go in a folder named after it."""
    paths = _relative_paths([photo.url for photo in photos])
    stems = _distinct_stems(paths)
    names = []
    for photo in photos:
        stem = f"{paths[photo.url]}/{photo.page:06}" if photo.page else stems[photo.url]
        names.append(Names(stem, "" if photo.time is None else f"overlays/{stems[photo.url]}.mp4"))
    return names


def _relative_paths(urls: Sequence[str]) -> dict[str, str]:
    paths = {url: "/" + url.replace("://", "/").lstrip("/") for url in urls}
    root = os.path.commonpath([os.path.dirname(path) for path in paths.values()] or ["/"])
    return {url: os.path.relpath(path, root) for url, path in paths.items()}


def _distinct_stems(paths: dict[str, str]) -> dict[str, str]:
    """A suffix stays only where two would otherwise be the same, even on a disk that ignores letter case."""
    uses = Counter(os.path.splitext(path)[0].casefold() for path in paths.values())
    taken, stems = set(), {}
    for url, path in paths.items():
        stem = os.path.splitext(path)[0]
        if uses[stem.casefold()] > 1:
            stem = path
        while stem.casefold() in taken:
            stem += "_"
        taken.add(stem.casefold())
        stems[url] = stem
    return stems
