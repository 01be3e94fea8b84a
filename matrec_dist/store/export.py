"""A plain Zarr group of users' descriptors or vectors, written as they arrive."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

import numpy as np

from matrec_dist import files, outputs
from matrec_dist.errors import StorageError, UsageError
from matrec_dist.store.archive import Attributes, group_header

CHUNK_BYTES = 4 * 2**20
DRAFT = ".partial"  # the folder, inside the group, where its next contents are built
#: What follows a feature's name in the path of one of its files.
_ARRAY_FILE = r"(/(values|positions|scales|offsets))?/(zarr\.json|c(/\d+)+)"


class Export:
    """A group that is being built. What is put in ``attributes`` is saved with it."""

    def __init__(self, draft: str) -> None:
        import zarr

        self.attributes: Attributes = {}
        self._group = zarr.create_group(draft)
        self._arrays: dict[str, zarr.Array] = {}
        self._waiting: dict[str, list[np.ndarray]] = {}
        self._bytes = 0

    def append(self, rows: Mapping[str, np.ndarray]) -> None:
        """Add rows to the end of each named array."""
        for name, values in rows.items():
            self._waiting.setdefault(name, []).append(values)
            self._bytes += values.nbytes
        if self._bytes > 16 * CHUNK_BYTES:
            self.flush()

    def flush(self) -> None:
        """Write the rows that are waiting."""
        for name, parts in self._waiting.items():
            values = np.concatenate(parts)
            if name not in self._arrays:
                row = values.shape[1:]
                chunk = max(1, CHUNK_BYTES // (values.itemsize * math.prod(row)))
                self._arrays[name] = self._group.create_array(
                    name, shape=(0, *row), dtype=values.dtype, chunks=(chunk, *row)
                )
            self._arrays[name].append(values)
        self._waiting = {}
        self._bytes = 0


@contextmanager
def exporting(output: files.Location, features: list[str]) -> Iterator[Export]:
    """Build a group, which takes the place of an earlier export's arrays only once it is whole.

    The user's own files, arrays and attributes in the group stay. What a killed export left is removed.

    Parameters
    ----------
    output
        What was given as ``-o``.
    features
        The names of the arrays, or groups of arrays, that will be written.

    Raises
    ------
    UsageError
        If ``output`` holds something else, or the user's array has a feature's name.
    """
    with outputs.folder(output, suffix=".zarr") as folder:
        earlier = _earlier_attributes(folder.url)
        for name in set(features) - set(earlier.get("features", ())):
            if _own_files(folder.url, [name]):
                raise UsageError(f"{output} already holds a {name} that matrec did not write; give -o a new name")
        draft = folder.path(DRAFT)
        _remove_tree(draft)
        try:
            export = Export(draft)
            yield export
            export.flush()
            folder.lock.confirm()
            _swap(folder.url, earlier, features, export.attributes)
        finally:
            with suppress(OSError, StorageError):
                _remove_tree(draft)


def _earlier_attributes(url: str) -> Attributes:
    if all(entry.name.startswith(".matrec") or entry.name == DRAFT for entry in files.entries(url)):
        return {}
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        attributes = json.loads(files.read(files.join(url, "zarr.json")))["attributes"]
        if attributes["matrec_export"]:
            return attributes
    raise UsageError(f"{url} exists and is not an earlier export; give -o a new name")


def _swap(url: str, earlier: Attributes, features: list[str], attributes: Attributes) -> None:
    """While arrays are exchanged the group lists no ``paths``, and owns the old and the new features."""
    header = files.join(url, "zarr.json")
    draft = files.join(url, DRAFT)
    old_features = list(earlier.get("features", ()))
    kept = {key: value for key, value in earlier.items() if key not in ("paths", "skipped")} | {"matrec_export": 1}
    files.write({header: group_header(kept | {"features": old_features + features})})
    for name in _own_files(url, old_features):
        _remove_with_empty_folders(url, name)
    for name in _own_files(draft, features):
        _move(files.join(draft, name), files.join(url, name))
    files.write({header: group_header(kept | attributes)})


def _own_files(url: str, features: Iterable[str]) -> list[str]:
    """The paths, below the group, of the files that make up these features."""
    found: list[str] = []
    for feature in set(features):
        pattern = re.compile(re.escape(feature) + _ARRAY_FILE)
        found += filter(pattern.fullmatch, _files_below(url, feature))
    return found


def _files_below(url: str, folder: str) -> Iterator[str]:
    for entry in files.entries(files.join(url, folder)):
        name = f"{folder}/{entry.name}"
        if entry.is_folder:
            yield from _files_below(url, name)
        else:
            yield name


def _remove_with_empty_folders(url: str, name: str) -> None:
    files.remove(files.join(url, name))
    with suppress(OSError):  # a folder that is not empty
        while not files.is_remote(url) and "/" in name:
            name = files.parent(name)
            os.rmdir(files.join(url, name))


def _move(source: str, target: str) -> None:
    if files.is_remote(source):
        files.retrying(target, lambda: files.filesystem(source).cp_file(source, target))
    else:
        os.makedirs(files.parent(target), exist_ok=True)
        os.replace(source, target)


def _remove_tree(url: str) -> None:
    if files.exists(url):
        files.retrying(url, lambda: files.filesystem(url).rm(url, recursive=True))
