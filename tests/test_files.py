import errno
import io
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from matrec_dist import files, retries
from matrec_dist.errors import StorageError


@pytest.fixture
def pauses(monkeypatch):
    """What happens during each of the first pauses between tries, which take no time."""
    happenings = []
    monkeypatch.setattr(retries, "sleep", lambda seconds: happenings and happenings.pop(0)())
    return happenings


@pytest.mark.parametrize(
    ("url", "error", "raised"),
    [
        ("/a", OSError(errno.EIO, "Input/output error"), StorageError),
        ("/a", OSError(errno.ESTALE, "Stale file handle"), StorageError),
        ("s3://b/a", PermissionError("The provided token has expired."), StorageError),
        ("s3://b/a", RuntimeError("a client's own error"), StorageError),
        ("s3://b/a", FileNotFoundError(), FileNotFoundError),
        ("/a", PermissionError(errno.EACCES, "Permission denied"), PermissionError),
        ("/a", OSError(errno.ENOSPC, "No space left on device"), OSError),
        ("/a", KeyError("a bug"), KeyError),
    ],
)
def test_only_failures_of_the_storage_are_tried_again(url, error, raised, pauses):
    tries = []

    def action():
        tries.append(1)
        raise error

    with pytest.raises(raised):
        files.retrying(url, action)
    assert len(tries) == (len(retries.PAUSES) + 1 if raised is StorageError else 1)


def test_a_folder_that_is_away_is_waited_for_but_a_deleted_file_is_not(tmp_path, pauses):
    folder, away = tmp_path / "wood", tmp_path / "away"
    away.mkdir()
    (away / "a.jpg").write_bytes(b"photo")

    def read(name):
        return files.while_listed(str(folder / name), lambda: files.read(str(folder / name)))

    with pytest.raises(StorageError, match="wood"):
        read("a.jpg")
    with pytest.raises(StorageError, match="wood"):
        files.entries(str(folder), expected=True)
    folder.mkdir()  # as a mount point is
    pauses.append(lambda: away.replace(folder))
    assert read("a.jpg") == b"photo"
    with pytest.raises(FileNotFoundError):
        read("deleted.jpg")


@given(st.binary(max_size=60), st.lists(st.tuples(st.integers(0, 70), st.integers(-1, 70))), st.integers(2, 5))
def test_a_stream_that_keeps_breaking_reads_as_a_sound_one(data, reads, period):
    calls = []

    class Breaking(io.BytesIO):
        def readinto(self, buffer):
            calls.append(1)
            if len(calls) % period == 0:
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            return super().readinto(buffer)

    stream = io.BufferedReader(retries.RetryingFile("/a/b", lambda: Breaking(data), False), 8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(retries, "sleep", lambda seconds: None)
        for start, size in reads:
            stream.seek(start)
            assert stream.read(size) == data[start : None if size < 0 else start + size]
