"""A Zarr group of arrays and JSON in one zip file: the form of every segment, record and model.

The zip's checksums cover every byte that is read. Nothing is compressed, so a file can never declare more
data than it holds, and nothing in it is ever run.
"""

import io
import json
import math
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from matrec_dist import files
from matrec_dist.errors import DamagedFile

Arrays = dict[str, np.ndarray]
_CODECS = [{"name": "bytes", "configuration": {"endian": "little"}}]


def group_header(attributes: Mapping[str, Any]) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}).encode()


@lru_cache(maxsize=1024)
def _array_header(shape: tuple[int, ...], dtype: np.dtype) -> bytes:
    """Zarr's own description of an array in one raw chunk. Asking takes a millisecond, so it is asked once."""
    import zarr

    members: dict[str, Any] = {}
    zarr.create_array(members, shape=shape, dtype=dtype, chunks=tuple(max(1, side) for side in shape), compressors=None)
    return members["zarr.json"].to_bytes()


def _chunk(name: str, shape: Sequence[int]) -> str:
    return "/".join([name, "c", *"0" * len(shape)])


def pack(attributes: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> bytes:
    """The same contents always give the same bytes."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(zipfile.ZipInfo("zarr.json"), group_header(attributes))
        for name, array in sorted(arrays.items()):
            archive.writestr(zipfile.ZipInfo(f"{name}/zarr.json"), _array_header(array.shape, array.dtype))
            if array.size:
                values = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel()
                archive.writestr(zipfile.ZipInfo(_chunk(name, array.shape)), values.view(np.uint8).data)
    return out.getvalue()


class Archive:
    def __init__(self, members: zipfile.ZipFile) -> None:
        self._members = members
        if any(member.compress_type != zipfile.ZIP_STORED for member in members.infolist()):
            raise ValueError("it was zipped again with compression")
        self.attributes: dict[str, Any] = json.loads(members.read("zarr.json"))["attributes"]

    @cached_property
    def names(self) -> list[str]:
        return [name[: -len("/zarr.json")] for name in self._members.namelist() if name.endswith("/zarr.json")]

    def __getitem__(self, name: str) -> np.ndarray:
        """An array is one raw chunk, so reading it needs none of the codecs that a file might name."""
        metadata = json.loads(self._members.read(f"{name}/zarr.json"))
        shape, dtype = metadata["shape"], np.dtype(metadata["data_type"]).newbyteorder("<")
        if dtype.kind not in "buif" or metadata["codecs"] not in (_CODECS, [{"name": "bytes"}]):
            raise ValueError(f"{name} is not an array of plain numbers")
        data = self._members.read(_chunk(name, shape)) if math.prod(shape) else b""
        if len(data) != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"{name} declares a size that it does not hold")
        return np.frombuffer(bytearray(data), dtype).reshape(shape)


@contextmanager
def opened(url: str) -> Iterator[Archive]:
    """Whatever is wrong with the file, while it is open, comes out as `DamagedFile`."""
    try:
        with files.reader(url) as stream, zipfile.ZipFile(stream) as members:
            yield Archive(members)
    except (PermissionError, IsADirectoryError):
        raise
    except (zipfile.BadZipFile, OSError, EOFError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise DamagedFile(url, str(error).partition("\n")[0] or type(error).__name__) from None


def read(url: str) -> tuple[dict[str, Any], Arrays]:
    with opened(url) as archive:
        return archive.attributes, {name: archive[name] for name in archive.names}
