"""A plain Zarr group of users' descriptors or vectors, written as they arrive."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from matrec_dist import files
from matrec_dist.errors import UsageError

CHUNK_BYTES = 4 * 2**20


class Export:
    def __init__(self, group: Any) -> None:
        self.group = group
        self._waiting: dict[str, list[np.ndarray]] = {}
        self._bytes = 0

    def append(self, rows: Mapping[str, np.ndarray]) -> None:
        for name, values in rows.items():
            self._waiting.setdefault(name, []).append(values)
            self._bytes += values.nbytes
        if self._bytes > 16 * CHUNK_BYTES:
            self.flush()

    def flush(self) -> None:
        for name, parts in self._waiting.items():
            values = np.concatenate(parts)
            if name not in self.group:
                row = values.shape[1:]
                chunk = max(1, CHUNK_BYTES // (values.itemsize * int(np.prod(row))))
                self.group.create_array(name, shape=(0, *row), dtype=values.dtype, chunks=(chunk, *row))
            self.group[name].append(values)
        self._waiting, self._bytes = {}, 0


@contextmanager
def exporting(url: str) -> Iterator[Export]:
    """The group is built beside ``url``, and takes the place of an earlier export only once it is whole."""
    import zarr

    system, root = files.filesystem(url), files.join(url, "zarr.json")
    if files.exists(url) and not (files.exists(root) and b"matrec_export" in files.read(root)):
        raise UsageError(f"{url} exists and is not an earlier export; give -o a new name")
    draft = files.join(files.parent(url), f".{uuid.uuid4().hex}.partial")
    try:
        export = Export(zarr.create_group(draft, attributes={"matrec_export": 1}))
        yield export
        export.flush()
        if files.exists(url):
            system.rm(url, recursive=True)
        if files.is_remote(url):
            made = system.find(draft)
            system.copy(made, [url + name.partition(".partial")[2] for name in made])
        else:
            os.replace(draft, url)
    finally:
        with suppress(OSError):
            system.rm(draft, recursive=True)
