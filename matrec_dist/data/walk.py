"""Finding the images under a folder, and the files that may label them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import NamedTuple

from matrec_dist import files
from matrec_dist.data.formats import SUFFIXES, is_image
from matrec_dist.data.tables import clean
from matrec_dist.errors import UsageError

MAX_DEPTH = 64  # folders within folders
CLUTTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}
OUTPUT_MARK = ".matrec-output"
OUTPUT_PICTURES = {"labels", "overlays", "probabilities"}  # the folders that a segmenter fills


class File(NamedTuple):
    """A file below the folder that was walked."""

    parts: tuple[str, ...]  #: its path below that folder, in one Unicode form
    url: str
    stamp: str

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def folders(self) -> tuple[str, ...]:
        return self.parts[:-1]

    @property
    def stem(self) -> str:
        name = self.parts[-1]
        return name.rpartition(".")[0] or name  # several times quicker than `os.path.splitext`

    @property
    def suffix(self) -> str:
        stem, dot, ending = self.parts[-1].rpartition(".")
        return dot + ending.lower() if stem else ""


def walk(url: str, *, also: tuple[str, ...] = ()) -> Iterator[File]:
    """Every image below a folder, known by its suffix or else by its content.

    Links are followed, and their loops are not. Hidden files, Zarr stores and the pictures that matrec
    wrote are passed over.

    Parameters
    ----------
    url : str
        The folder.
    also : tuple of str
        Lower-case suffixes of other files to list.
    """
    return chain.from_iterable(_walk(url, (), (), also))


def _walk(url: str, parts: tuple[str, ...], ancestors: tuple[str, ...], also: tuple[str, ...]) -> Iterator[list[File]]:
    """Runs of files that lie side by side."""
    if len(parts) > MAX_DEPTH:
        raise UsageError(f"{url} is more than {MAX_DEPTH} folders deep; move its photos higher up")
    if not files.is_remote(url):
        real = files.join(os.path.realpath(url), "")
        if any(ancestor.startswith(real) for ancestor in ancestors):  # a link back up the tree
            return
        ancestors = (*ancestors, real)
    entries = [entry for entry in files.entries(url, expected=bool(parts)) if entry.name.lower() not in CLUTTER]
    names = {entry.name for entry in entries}
    if parts and "zarr.json" in names:
        return
    if parts and OUTPUT_MARK in names:
        entries = [entry for entry in entries if entry.name not in OUTPUT_PICTURES and not entry.name.endswith(also)]
    stems = cache(lambda: {name.rpartition(".")[0] for name in names if name.lower().endswith(SUFFIXES)})
    listed = (*SUFFIXES, *also)
    run: list[File] = []
    for entry in entries:
        name, own_url, is_folder, stamp = entry
        if name.startswith("."):
            continue
        below = (*parts, clean(name))
        if is_folder:
            yield run
            run = []
            yield from _walk(own_url, below, ancestors, also)
        elif name.lower().endswith(listed) or _hides_an_image(entry, stems()):
            run.append(File(below, own_url, stamp))
    yield run


def _hides_an_image(entry: files.Entry, stems: set[str]) -> bool:
    if os.path.splitext(entry.name)[0] in stems or entry.stamp.startswith("0:"):  # a sidecar, or a pipe
        return False
    with suppress(OSError), files.reader(entry.url) as stream:
        return is_image(stream)
    return False
