import json
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from matrec_dist import MatrecError, files, heartbeat, outputs
from matrec_dist.outputs import lock


@pytest.fixture(params=["disk", "object store"])
def url(request, tmp_path):
    return str(tmp_path / "out") if request.param == "disk" else f"memory://{uuid.uuid4().hex}/out"


def beat_from_another_host(url):
    writer = {"host": "another-host", "pid": 1, "started": 0, "time": time.time()}
    files.write({files.join(url, lock.PREFIX + "other"): json.dumps(writer).encode()})


def test_of_writers_that_start_together_never_two_are_inside(url):
    inside, crowds, start = [], [], threading.Barrier(6)

    def write(_):
        start.wait()
        with suppress(MatrecError), outputs.folder(url) as folder:
            inside.append(folder)
            time.sleep(0.05)
            crowds.append(len(inside))
            inside.remove(folder)

    files.write({files.join(url, "notes.txt"): b"mine"})
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))
    assert set(crowds) == {1}
    assert [entry.name for entry in files.entries(url)] == ["notes.txt"]


def test_a_living_writer_is_named_and_a_killed_one_blocks_nobody(tmp_path):
    script = "from matrec_dist import outputs\nwith outputs.folder('out'):\n    print(flush=True)\n    input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(MatrecError, match=f"process {writer.pid}"), outputs.folder(tmp_path / "out"):
            pass
        writer.kill()
    notes = []
    with outputs.folder(tmp_path / "out", note=notes.append) as folder:
        folder.write({"a": b"1"})
    assert not notes
    assert not list(tmp_path.glob(f"out/{lock.PREFIX}*"))


def test_a_writer_on_another_host_is_judged_by_its_heartbeat(url, monkeypatch):
    monkeypatch.setattr(heartbeat, "INTERVAL", 0.2)
    beat_from_another_host(url)
    beating = heartbeat.beating(lambda: beat_from_another_host(url))
    with beating, pytest.raises(MatrecError, match="another-host"), outputs.folder(url):
        pass
    with outputs.folder(url) as folder:
        folder.write({"a": b"1"})
    assert files.read(files.join(url, "a")) == b"1"


def test_a_writer_that_was_taken_for_dead_replaces_nothing(url):
    with outputs.folder(url) as folder:
        folder.write({"a": b"1"})
        files.remove(folder.lock.url)
        folder.lock.beat()
        with pytest.raises(MatrecError, match="taken over"):
            folder.write({"a": b"2"})
    assert files.read(files.join(url, "a")) == b"1"
