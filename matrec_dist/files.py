"""Files by URL, a local path being the usual case.

Storage can fail for a moment: a mount drops out, a token expires. Every call here tries again for some seconds
and then raises `StorageError`. An `OSError` that comes out is therefore a lasting fact about one file.
"""

import errno
import hashlib
import io
import json
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, NamedTuple, TypeVar

from matrec_dist.errors import UsageError
from matrec_dist.retries import ABSENT, RetryingFile, is_remote, may_pass, retrying, unreachable

if TYPE_CHECKING:
    import fsspec

T = TypeVar("T")
Location = str | os.PathLike[str]

_JSON = json.JSONEncoder(sort_keys=True)


class Entry(NamedTuple):
    """One file or folder in a listing."""

    name: str
    url: str
    is_folder: bool
    stamp: str  #: changes whenever the content may have: the size, with the times or the ETag

    @property
    def size(self) -> int:
        """In bytes; 0 for a broken link."""
        return int(self.stamp.partition(":")[0] or 0)


def absolute(location: Location) -> str:
    """A URL that means the same on every worker.

    Raises
    ------
    UsageError
        If it holds credentials, which would end up in logs and records.
    """
    url = os.fspath(location).removeprefix("file://")
    if not is_remote(url):
        return os.path.abspath(os.path.expanduser(url))
    if "@" in url.split("/")[2]:
        raise UsageError("a URL must not hold credentials; set them in the environment instead")
    return url.rstrip("/")


def join(url: str, *names: str) -> str:
    """The URL of something inside the folder ``url``."""
    return "/".join([url.rstrip("/"), *names])


def parent(url: str) -> str:
    """The folder that holds ``url``."""
    return os.path.dirname(url)


def filesystem(url: str) -> "fsspec.AbstractFileSystem":
    """The file system that holds ``url``, with no cache of listings."""
    import fsspec

    if not is_remote(url):
        return fsspec.filesystem("file")
    protocol = url.split("://")[0]
    try:
        return fsspec.filesystem(protocol, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        remedy = "install matrec's `s3` extra" if protocol == "s3" else error
        raise UsageError(f"cannot open {url}: {remedy}") from None


def exists(url: str) -> bool:
    """Whether a file or folder is there. Links are followed."""
    if is_remote(url):
        return bool(retrying(url, lambda: filesystem(url).exists(url)))
    try:
        retrying(url, lambda: os.stat(url))
    except (OSError, ValueError):
        return False
    return True


def is_folder(url: str) -> bool:
    """Whether a folder is there. Links are followed."""
    if is_remote(url):
        return bool(retrying(url, lambda: filesystem(url).isdir(url)))
    return exists(url) and os.path.isdir(url)


def read(url: str) -> bytes:
    """The whole of a file."""
    if is_remote(url):
        return retrying(url, lambda: filesystem(url).cat_file(url))
    return retrying(url, lambda: _read_local(url))


def _read_local(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def reader(url: str, *, expected: bool = False) -> IO[bytes]:
    """A seekable stream, for reading parts of a file. ``expected`` is as for `retrying`."""

    def open_file() -> IO[bytes]:
        if is_remote(url):
            return filesystem(url).open(url, "rb", block_size=2**16)
        return open(url, "rb", buffering=0)

    return io.BufferedReader(RetryingFile(url, open_file, expected))


def while_listed(url: str, action: Callable[[], T]) -> T:
    """Open a file that a listing showed, telling a file that has gone from a folder that is away.

    Parameters
    ----------
    url
        The file.
    action
        Opens or reads it, such as ``lambda: files.read(url)``.

    Raises
    ------
    OSError
        If the file is missing or barred while the rest of its folder is there.
    StorageError
        If the folder stays missing, barred or empty, as an unmounted one is.
    """

    def attempt() -> T:
        try:
            return action()
        except (*ABSENT, PermissionError):
            if not _has_entries(parent(url)):
                raise OSError(errno.EIO, "its folder has gone since it was listed") from None
        return action()  # the folder may have come back just now

    return retrying(url, attempt)


def _has_entries(url: str) -> bool:
    if is_remote(url):
        return is_folder(url)
    try:
        with os.scandir(url) as items:
            return any(items)
    except OSError:
        return False


def entries(url: str, *, expected: bool = False) -> list[Entry]:
    """What a folder holds, by name. Links are followed.

    Parameters
    ----------
    url
        The folder. If it is absent it holds nothing.
    expected
        Its parent's listing showed it, so that its absence is a `StorageError`.
    """
    list_folder = _remote_entries if is_remote(url) else _local_entries
    try:
        return sorted(retrying(url, lambda: list_folder(url), expected=expected))
    except ABSENT as error:
        if expected:
            raise unreachable(url, error) from None
        return []


def _remote_entries(url: str) -> list[Entry]:
    found = []
    for info in filesystem(url).ls(url, detail=True):
        name = info["name"].rpartition("/")[2]
        version = f"{info.get('ETag')}:{info.get('LastModified') or info.get('mtime') or info.get('created')}"
        if name:
            found.append(Entry(name, join(url, name), info["type"] == "directory", f"{info['size']}:{version}"))
    return found


def _local_entries(url: str) -> list[Entry]:
    found = []
    with os.scandir(url) as items:
        for item in items:
            try:
                stat = item.stat()
            except OSError as error:  # a broken link, or just removed: whoever reads it will name it
                if may_pass(url, error):
                    raise
                found.append(Entry(item.name, item.path, item.is_dir(follow_symlinks=False), ""))
            else:
                stamp = f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"
                found.append(Entry(item.name, item.path, item.is_dir(), stamp))
    return found


def remove(url: str) -> None:
    """Remove a file, if it is there."""
    remove_file = filesystem(url).rm_file if is_remote(url) else os.remove
    with suppress(*ABSENT):
        retrying(url, lambda: remove_file(url))


class _Draft:
    """A file that is being written, and that no reader sees until it is committed."""

    def __init__(self, url: str, folder: str) -> None:
        self.url = url
        self.path = join(folder, f".{uuid.uuid4().hex}.partial")
        if is_remote(url):
            self.stream = filesystem(url).open(url, "wb", autocommit=False)
        else:
            os.makedirs(folder, exist_ok=True)
            self.stream = open(self.path, "wb")  # noqa: SIM115

    def commit(self) -> None:
        if is_remote(self.url):
            self.stream.commit()
        else:
            os.replace(self.path, self.url)

    def discard(self) -> None:
        if is_remote(self.url):
            with suppress(Exception):  # the error that led here is the one to report
                self.stream.discard()
            return
        with suppress(OSError):
            self.stream.close()
        with suppress(OSError):
            os.remove(self.path)


@contextmanager
def replacing(*urls: str, drafts_in: str | None = None) -> Iterator[list[IO[bytes]]]:
    """Streams whose files appear whole, once all are written; after an error, none appears.

    This replaces whatever is there. A place that the user named goes through `matrec_dist.outputs` first.
    Meanwhile the files lie beside their places, or in ``drafts_in``, a folder below those.
    """
    drafts: list[_Draft] = []
    try:
        for url in urls:
            drafts.append(_Draft(url, drafts_in or parent(url)))
        yield [draft.stream for draft in drafts]
        for draft in drafts:
            draft.stream.close()
        for draft in drafts:
            draft.commit()
    except BaseException as error:
        for draft in drafts:
            draft.discard()
        if isinstance(error, OSError) and error.errno and str(error.filename or ".partial").endswith(".partial"):
            error.filename, error.filename2 = urls[0], None
        raise


def write(contents: Mapping[str, bytes]) -> None:
    """Replace each URL with its bytes, in order, or leave them all as they were."""

    def attempt() -> None:
        with replacing(*contents) as streams:
            for stream, data in zip(streams, contents.values(), strict=True):
                stream.write(data)

    if contents:
        retrying(next(iter(contents)), attempt)


def digest(*parts: object) -> str:
    """A 128-bit key for bytes and JSON values."""
    state = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else _JSON.encode(part).encode()
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()[:32]
