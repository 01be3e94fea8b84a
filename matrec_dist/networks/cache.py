"""The user's cache of what is slow to make from a network's weights: graphs, checksums and phrases' vectors."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path


def entry(kind: str, key: str, write: Callable[[Path], None]) -> Path:
    """The folder that holds one cached result, made now if it is missing.

    Of several processes that miss it at once, one writes while the others wait. A folder appears whole or not at all.

    Parameters
    ----------
    kind
        The cache's subfolder.
    key
        Everything that decides the result.
    write
        Writes the result's files into the empty folder that it is given.
    """
    name = Path(kind, hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:32])
    folder = Path(os.environ.get("MATREC_CACHE") or user_cache_path("matrec")) / name
    if os.path.isdir(folder):
        return folder
    if not _writable(folder.parent):
        folder = Path(_temporary_cache().name) / name
        folder.parent.mkdir(exist_ok=True)
    _create(folder, write)
    return folder


def _create(folder: Path, write: Callable[[Path], None]) -> None:
    from filelock import FileLock

    with FileLock(folder.with_name(".lock")):
        if folder.is_dir():
            return
        partial = folder.with_name(".partial")
        shutil.rmtree(partial, ignore_errors=True)  # a killed writer's
        partial.mkdir()
        write(partial)
        for file in partial.iterdir():
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        partial.rename(folder)


def _writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


@cache
def _temporary_cache() -> tempfile.TemporaryDirectory[str]:
    """For a user with no writable home, as in a pod. It goes when the process ends."""
    return tempfile.TemporaryDirectory(prefix="matrec-")
