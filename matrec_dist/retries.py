"""Telling a failure of the storage, which may pass, from a lasting fact about one file."""

import errno
import io
import os
from collections.abc import Callable
from contextlib import suppress
from time import sleep
from typing import IO, TypeVar

from matrec_dist.errors import MatrecError, StorageError

T = TypeVar("T")

PAUSES = (0.1, 0.4, 0.5, 1.0, 2.0, 4.0)  # seconds between tries
ABSENT = (FileNotFoundError, NotADirectoryError)
#: Errors that waiting does not mend.
_LASTING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.ENAMETOOLONG, errno.ELOOP, errno.ESPIPE)


def is_remote(url: str) -> bool:
    """Whether the URL names a protocol, such as ``s3://``."""
    return "://" in url


def retrying(url: str, action: Callable[[], T], *, expected: bool = False) -> T:
    """Do something to a file, trying again while its storage fails.

    Parameters
    ----------
    url
        The file or folder, for the message.
    action
        What to do. It must be safe to repeat.
    expected
        The file is known to have been written or listed, so wait for it if it is missing.

    Raises
    ------
    StorageError
        If the storage still fails after `PAUSES`.
    """
    pauses = iter(PAUSES)
    while True:
        try:
            return action()
        except Exception as error:
            awaited = expected and isinstance(error, ABSENT)
            if not awaited and not may_pass(url, error):
                raise
            pause = next(pauses, None)
            if pause is None and awaited:
                raise
            if pause is None:
                raise unreachable(url, error) from error
        sleep(pause)
        if not is_remote(url):
            with suppress(OSError):  # NFS remembers that a name was missing until its folder is opened
                os.scandir(os.path.dirname(url)).close()


def may_pass(url: str, error: Exception) -> bool:
    """Whether the same call could succeed a little later."""
    if isinstance(error, (*ABSENT, IsADirectoryError, FileExistsError, MatrecError, MemoryError)):
        return False
    if is_remote(url):  # clients raise types of their own, and `PermissionError` for an expired token
        return True
    return isinstance(error, OSError) and not isinstance(error, PermissionError) and error.errno not in _LASTING


def unreachable(url: str, error: Exception) -> StorageError:
    """The error that ends a command whose storage has not come back."""
    reason = getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__
    return StorageError(f"{url} cannot be reached ({reason}); repeat the command once it can")


class RetryingFile(io.RawIOBase):
    """A file that is opened afresh when a read fails."""

    def __init__(self, url: str, open_file: Callable[[], IO[bytes]], expected: bool) -> None:
        self.name = url
        self._open_file = open_file
        self._position = 0
        self._file: IO[bytes] | None = None
        self._size = retrying(url, lambda: self._opened().seek(0, os.SEEK_END), expected=expected)

    def _opened(self) -> IO[bytes]:
        if self._file is None:
            self._file = self._open_file()
        return self._file

    def _read(self, buffer: memoryview) -> int:
        try:
            file = self._opened()
            file.seek(self._position)
            return file.readinto(buffer)  # type: ignore[attr-defined]
        except Exception:
            self._drop()
            raise

    def _drop(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):
                file.close()

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if self._position >= self._size:
            return 0
        count = retrying(self.name, lambda: self._read(buffer), expected=True)
        self._position += count
        return count

    def readall(self) -> bytes:
        parts = []
        while part := self.read(max(self._size - self._position, 0)):
            parts.append(part)
        return b"".join(parts)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        if origin + offset < 0:
            raise OSError(errno.EINVAL, "an offset lies before the start of the file")
        self._position = origin + offset
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._drop()
        super().close()
