"""Finding the image files under a folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from matrec_dist import files
from matrec_dist.data.decoding import is_image
from matrec_dist.data.photos import RAW_SUFFIXES
from matrec_dist.data.tables import clean

SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".avif", ".heic", ".heif"),
    *(".gif", ".ppm", ".pgm", *RAW_SUFFIXES),
)
CLUTTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}
OUTPUT_MARK = ".matrec-output"
_OUR_FOLDERS = {OUTPUT_MARK, "model.matrec", "zarr.json"}


class File(NamedTuple):
    parts: tuple[str, ...]  #: the path below the folder walked, in one Unicode form
    url: str
    stamp: str

    @property
    def stem(self) -> str:
        return os.path.splitext(self.parts[-1])[0]


def walk(url: str, parts: tuple[str, ...] = (), above: tuple[str, ...] = (), *, also: str = "/") -> Iterator[File]:
    """Every image below ``url``, known by its suffix or else by its content, and every file ending in ``also``."""
    if not files.is_remote(url):
        real = files.join(os.path.realpath(url), "")
        if any(folder.startswith(real) for folder in above):  # a link back up the tree
            return
        above = (*above, real)
    entries = files.entries(url)
    if parts and any(entry.name in _OUR_FOLDERS for entry in entries):
        return
    stems = {os.path.splitext(entry.name)[0] for entry in entries if entry.name.lower().endswith(SUFFIXES)}
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in CLUTTER:
            continue
        below = (*parts, clean(entry.name))
        if entry.is_folder:
            yield from walk(entry.url, below, above, also=also)
        elif entry.name.lower().endswith((*SUFFIXES, also)) or _hides_an_image(entry, stems):
            yield File(below, entry.url, entry.stamp)


def _hides_an_image(entry: files.Entry, stems: set[str]) -> bool:
    if os.path.splitext(entry.name)[0] in stems or entry.stamp.startswith("0:"):  # a sidecar, or a pipe
        return False
    with suppress(OSError), files.reader(entry.url) as stream:
        return is_image(stream)
    return False
