"""A folder that has been walked once, for all the layouts to look at."""

import json
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import TypeVar, cast

from matrec_dist import files
from matrec_dist.data import video
from matrec_dist.data.layouts import names
from matrec_dist.data.tables import clean, read_text
from matrec_dist.data.walk import File, walk
from matrec_dist.errors import UsageError

DOCUMENT_SUFFIXES = (".json", ".jsonl", ".ndjson", ".txt", ".csv", ".yaml", ".yml", ".xml", ".names", ".npy")
SAMPLE = 200  # of the files that lie beside photos, how many are opened to tell the layout
Item = TypeVar("Item")


@dataclass
class Folder:
    """The files of a data set."""

    url: str
    shown: str  #: the path as the user knows it
    pictures: list[File]
    documents: list[File]  #: the files that end in one of `DOCUMENT_SUFFIXES`
    videos: list[File] = field(default_factory=list)
    _parsed: dict[str, object] = field(default_factory=dict)
    _findings: dict[object, object] = field(default_factory=dict)

    @classmethod
    def walked(cls, url: str, shown: str) -> "Folder":
        """Walk the folder at ``url``."""
        folder = cls(url, shown, [], [])
        kinds = dict.fromkeys(video.SUFFIXES, folder.videos) | dict.fromkeys(DOCUMENT_SUFFIXES, folder.documents)
        for file in walk(url, also=tuple(kinds)):
            kinds.get(file.suffix, folder.pictures).append(file)
        return folder

    def name_of(self, file: File) -> str:
        """A file's path as the user knows it."""
        url, shown = self._prefixes
        return file.url if url == shown else shown + file.url.removeprefix(url)

    @cached_property
    def _prefixes(self) -> tuple[str, str]:
        return files.join(self.url, ""), files.join(self.shown, "")

    @cached_property
    def homes(self) -> set[tuple[str, ...]]:
        """The folders that hold `pictures`."""
        return {file.parts[:-1] for file in self.pictures}

    def with_suffix(self, *suffixes: str) -> list[File]:
        """The documents of these kinds."""
        return [file for file in self.documents if file.suffix in suffixes]

    def sample(self, *suffixes: str) -> list[File]:
        """Enough of the documents of these kinds to tell the layout by."""
        if not self.with_suffix(*suffixes):
            return []
        stems = {file.stem for file in self.pictures}
        sidecars = [file for file in self.with_suffix(*suffixes) if file.stem in stems]
        others = [file for file in self.with_suffix(*suffixes) if file.stem not in stems]
        highest = sorted(others, key=lambda file: len(file.parts))[:SAMPLE]
        return list(dict.fromkeys([*highest, *spread(others, SAMPLE), *spread(sidecars, SAMPLE)]))

    def json(self, file: File) -> object:
        """A JSON file's value, or the `UsageError` that says why it has none."""
        if file.url not in self._parsed:
            self._parsed[file.url] = _parse(file.url)
        return self._parsed[file.url]

    def at(self, folders: Sequence[str], path: Sequence[str]) -> File | None:
        """The file that a path leads to from ``folders``, if there is one."""
        return self._by_path.get(posixpath.normpath("/".join((".", *folders, *path))))

    @cached_property
    def _by_path(self) -> dict[str, File]:
        return {"/".join(file.parts): file for file in self.pictures + self.documents}

    def once(self, look: Callable[["Folder"], Item]) -> Item:
        """``look(self)``, which is worked out only the first time."""
        if look not in self._findings:
            self._findings[look] = look(self)
        return cast(Item, self._findings[look])

    @cached_property
    def index(self) -> "PathIndex":
        """Finds `pictures` by the paths that documents give."""
        return PathIndex(self.pictures)


def _parse(url: str) -> object:
    try:
        value = json.loads(read_text(url))
    except RecursionError:
        return UsageError("its lists are nested too deeply")
    except UsageError as error:
        return UsageError(str(error).removeprefix(f"{url} is "))
    except PermissionError:
        return UsageError("no access")
    except ValueError as error:
        return UsageError(f"not valid JSON: {error}")
    if isinstance(value, dict) and value.get("imageData"):  # LabelMe's copy of the photo is read when it is needed
        value["imageData"] = True
    return value


def spread(items: Sequence[Item], most: int) -> Sequence[Item]:
    """At most ``most`` items, evenly spaced."""
    return items[:: len(items) // most + 1]


def by_folder(found: Iterable[File]) -> Iterator[tuple[tuple[str, ...], Iterator[File]]]:
    """Each run of files that lie side by side, with their folders. What these share is then worked out once."""
    return groupby(found, lambda file: file.parts[:-1])


def path_parts(path: str) -> tuple[str, ...]:
    """The folders and name in a path from any system."""
    return tuple(part for part in map(clean, path.replace("\\", "/").split("/")) if part not in ("", "."))


class PathIndex:
    """Finds files by paths that were written elsewhere: from another folder, or without a suffix.

    Parameters
    ----------
    found : iterable of File
    """

    def __init__(self, found: Iterable[File]) -> None:
        self._by_ending: dict[tuple[str, ...], list[File]] = defaultdict(list)
        self._folders: set[str] = set()
        for file in found:
            folders = _identity(file.folders)
            self._folders.update(folders)
            for start in range(len(folders) + 1):
                for name in {file.name, file.stem}:
                    self._by_ending[(*folders[start:], name)].append(file)

    def find(self, path: str, *, any_suffix: bool = False) -> list[File]:
        """The files that share the longest ending with ``path``.

        ``a/1.jpg`` never finds ``b/1.jpg`` where there is a folder ``a``: a photo's folder is part of its identity.
        """
        parts = path_parts(path)
        if not parts:
            return []
        folders = _identity(parts[:-1])
        known = [place for place, folder in enumerate(folders) if folder in self._folders]
        last_start = known[-1] if known and known[-1] == len(folders) - 1 else len(folders)
        for name in (parts[-1], os.path.splitext(parts[-1])[0]) if any_suffix else parts[-1:]:
            for start in range(last_start + 1):
                if matches := self._by_ending.get((*folders[start:], name)):
                    whole = [file for file in matches if _identity(file.folders) == folders[start:]]
                    return whole or matches
        return []


def _identity(folders: Iterable[str]) -> tuple[str, ...]:
    """Without the folders that only say what kind of file they hold, such as ``images``."""
    return tuple(folder.casefold() for folder in folders if names.subject(folder))
