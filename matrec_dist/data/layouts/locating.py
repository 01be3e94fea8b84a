"""Finding the files that lists and command lines name, in whichever Unicode form they are stored."""

import os
import posixpath

from matrec_dist import files
from matrec_dist.data.tables import clean
from matrec_dist.errors import UsageError


def existing(path: files.Location) -> str:
    """The URL of a file or folder that must exist."""
    url = files.absolute(path)
    if not files.exists(url):
        raise UsageError(f"{path} does not exist")
    return url


def below(folder: str, path: str) -> str:
    """Where a path from any system leads, if it starts from ``folder``."""
    path = path.replace("\\", "/")
    if files.is_remote(path) or os.path.isabs(path):
        return path
    protocol, separator, start = folder.rpartition("://")
    return protocol + separator + posixpath.normpath(posixpath.join(start, path))


class Finder:
    """Looks files up, and lists each folder only once."""

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, files.Entry]] = {}

    def locate(self, url: str) -> files.Entry:
        """The file's entry; one with no name or stamp if there is no such file."""
        held, name = self._held(files.parent(url)), os.path.basename(url)
        return held.get(name) or held.get(clean(name)) or files.Entry("", url, False, "")

    def _held(self, folder: str) -> dict[str, files.Entry]:
        if folder not in self._folders:
            entries = [] if "\0" in folder else files.entries(folder)
            if not entries and not folder.isascii():  # any of the folders above may be in the other form
                stored = self.locate(folder)
                entries = files.entries(stored.url) if stored.name else []
            self._folders[folder] = {clean(entry.name): entry for entry in entries}
            self._folders[folder] |= {entry.name: entry for entry in entries}
        return self._folders[folder]
