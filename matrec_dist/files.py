"""Files by URL, a local path being the usual case."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import fsspec

from matrec_dist.errors import UsageError

Location = str | os.PathLike[str]
_JSON = json.JSONEncoder(sort_keys=True)


class Entry(NamedTuple):
    name: str
    url: str
    is_folder: bool
    stamp: str  #: changes whenever the content may have: the size, with the time or the ETag


def is_remote(url: str) -> bool:
    return "://" in url


def absolute(location: Location) -> str:
    """A URL that means the same on every worker."""
    url = os.fspath(location).removeprefix("file://")
    if not is_remote(url):
        return os.path.abspath(os.path.expanduser(url))
    if "@" in url.split("/")[2]:
        raise UsageError("a URL must not hold credentials; set them in the environment instead")
    return url.rstrip("/")


def join(url: str, *names: str) -> str:
    return "/".join([url.rstrip("/"), *names])


def parent(url: str) -> str:
    return os.path.dirname(url)


def filesystem(url: str) -> Any:
    if not is_remote(url):
        return fsspec.filesystem("file")
    protocol = url.split("://")[0]
    try:
        return fsspec.filesystem(protocol, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        remedy = "install matrec's `s3` extra" if protocol == "s3" else error
        raise UsageError(f"cannot open {url}: {remedy}") from None


def exists(url: str) -> bool:
    return bool(filesystem(url).exists(url))


def is_folder(url: str) -> bool:
    return bool(filesystem(url).isdir(url))


def reader(url: str) -> IO[bytes]:
    return filesystem(url).open(url, "rb", block_size=2**16) if is_remote(url) else open(url, "rb")


def read(url: str) -> bytes:
    return filesystem(url).cat_file(url) if is_remote(url) else Path(url).read_bytes()


def remove(url: str) -> None:
    with suppress(FileNotFoundError):
        filesystem(url).rm_file(url)


def entries(url: str) -> list[Entry]:
    """What a folder holds, by name; nothing if it is absent. Links are followed."""
    found = []
    with suppress(FileNotFoundError, NotADirectoryError):
        if is_remote(url):
            for info in filesystem(url).ls(url, detail=True):
                if name := info["name"].rsplit("/", 1)[-1]:
                    stamp = f"{info['size']}:{info.get('ETag') or info.get('mtime') or info.get('created')}"
                    found.append(Entry(name, join(url, name), info["type"] == "directory", stamp))
        else:
            for item in os.scandir(url):
                try:
                    stat = item.stat()
                    stamp = f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"
                    found.append(Entry(item.name, item.path, item.is_dir(), stamp))
                except OSError:  # a broken link: whoever reads it will name it
                    found.append(Entry(item.name, item.path, False, ""))
    return sorted(found)


@contextmanager
def replacing(*urls: str) -> Iterator[list[IO[bytes]]]:
    """Streams whose files appear whole, once all are written; after an error, none appears."""
    drafts = [url if is_remote(url) else join(parent(url), f".{uuid.uuid4().hex}.partial") for url in urls]
    streams: list[Any] = []
    try:
        for draft in drafts:
            if is_remote(draft):
                streams.append(filesystem(draft).open(draft, "wb", autocommit=False))
            else:
                os.makedirs(parent(draft), exist_ok=True)
                streams.append(open(draft, "wb"))  # noqa: SIM115
        yield streams
        for stream in streams:
            stream.close()
        for stream, draft, url in zip(streams, drafts, urls, strict=True):
            stream.commit() if is_remote(url) else os.replace(draft, url)
    except BaseException as error:
        for stream, draft in zip(streams, drafts, strict=False):
            with suppress(OSError):
                stream.discard() if is_remote(draft) else stream.close()
            if not is_remote(draft):
                remove(draft)
        if isinstance(error, OSError) and error.errno and error.filename in (None, *drafts):
            error.filename, error.filename2 = urls[0], None
        raise


def write(contents: dict[str, bytes]) -> None:
    """Replace each URL with its bytes, in order, or leave them all as they were."""
    with replacing(*contents) as streams:
        for stream, data in zip(streams, contents.values(), strict=True):
            stream.write(data)


def digest(*parts: Any) -> str:
    """A 128-bit key for bytes and JSON values."""
    state = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else _JSON.encode(part).encode()
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()[:32]
