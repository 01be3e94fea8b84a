"""A Zarr group of arrays and JSON in one zip file: the form of every segment, record and model.

The zip's checksums cover every byte that is read. Nothing is compressed, so a file can never declare more
data than it holds, and nothing in it is ever run.
"""

import errno
import io
import json
import math
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any

import numpy as np

from matrec_dist import files
from matrec_dist.errors import DamagedFile, MissingFile

Arrays = dict[str, np.ndarray]
Attributes = dict[str, Any]  #: parsed JSON
_CODECS = [{"name": "bytes", "configuration": {"endian": "little"}}]


def group_header(attributes: Mapping[str, object]) -> bytes:
    """The ``zarr.json`` of a group with these attributes."""
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}).encode()


def _array_header(shape: tuple[int, ...], dtype: np.dtype) -> bytes:
    """The ``zarr.json`` of an array in one raw chunk. Importing Zarr to write it would slow every small job."""
    header = {
        "shape": shape,
        "data_type": dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [max(1, side) for side in shape]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": dtype.type(0).item(),
        "codecs": _CODECS if dtype.itemsize > 1 else [{"name": "bytes"}],
        "attributes": {},
        "zarr_format": 3,
        "node_type": "array",
        "storage_transformers": [],
    }
    return json.dumps(header, indent=2).encode()


def _chunk(name: str, shape: Sequence[int]) -> str:
    return f"{name}/c" + "/0" * len(shape)


def pack(attributes: Mapping[str, object], arrays: Mapping[str, np.ndarray]) -> bytes:
    """Make an archive. The same contents always give the same bytes.

    Parameters
    ----------
    attributes
        Anything that JSON can hold.
    arrays
        Arrays of plain numbers, by name.
    """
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
    """An open archive. Indexing it by name reads an array; a fault in the file's bytes raises `DamagedFile`."""

    def __init__(self, url: str, stream: IO[bytes]) -> None:
        self.url = url
        with self._parsing():
            self._members = zipfile.ZipFile(stream)
            if any(member.compress_type != zipfile.ZIP_STORED for member in self._members.infolist()):
                raise ValueError("it was zipped again with compression")
            self.attributes: Attributes = dict(json.loads(self._members.read("zarr.json"))["attributes"])

    @cached_property
    def names(self) -> list[str]:
        """The arrays' names."""
        headers = [name for name in self._members.namelist() if name.endswith("/zarr.json")]
        return [name.removesuffix("/zarr.json") for name in headers]

    def __getitem__(self, name: str) -> np.ndarray:
        """An array is one raw chunk, so reading it needs none of the codecs that a file might name."""
        with self._parsing():
            metadata = json.loads(self._members.read(f"{name}/zarr.json"))
            shape = metadata["shape"]
            dtype = np.dtype(metadata["data_type"]).newbyteorder("<")
            if dtype.kind not in "buif" or metadata["codecs"] not in (_CODECS, [{"name": "bytes"}]):
                raise ValueError(f"{name} is not an array of plain numbers")
            data = self._members.read(_chunk(name, shape)) if math.prod(shape) else b""
            if len(data) != math.prod(shape) * dtype.itemsize:
                raise ValueError(f"{name} declares a size that it does not hold")
            return np.frombuffer(bytearray(data), dtype).reshape(shape)

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, EOFError, LookupError, ValueError, TypeError, RuntimeError, OSError) as error:
            if isinstance(error, OSError) and error.errno != errno.EINVAL:  # only a bad offset is the file's fault
                raise
            raise DamagedFile(self.url, str(error).partition("\n")[0] or type(error).__name__) from None


@contextmanager
def opened(url: str, *, expected: bool = False) -> Iterator[Archive]:
    """Open an archive, to read some of its arrays.

    Parameters
    ----------
    url
        The file.
    expected
        Another host may just have written it, so wait for it to show.

    Raises
    ------
    DamagedFile
        If the file fails its checks, or (as `MissingFile`) is not there. Never for a failure of the storage.
    """
    try:
        stream = files.reader(url, expected=expected)
    except (FileNotFoundError, NotADirectoryError):
        raise MissingFile(url, "it is missing") from None
    with stream:
        yield Archive(url, stream)


def read(url: str, *, expected: bool = False) -> tuple[Attributes, Arrays]:
    """All that an archive holds. Parameters and errors are those of `opened`."""
    with opened(url, expected=expected) as archive:
        return archive.attributes, {name: archive[name] for name in archive.names}
