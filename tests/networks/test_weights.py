"""Finding weights, with a hub on loopback."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import pytest

from matrec_dist.errors import MatrecError
from matrec_dist.networks import cache, weights
from matrec_dist.networks.images import image_tower

NAME, COMMIT = "someone/tiny", "c" * 40


@pytest.fixture
def hub(network):
    files = {file.name: file.read_bytes() for file in network.iterdir()}
    files |= {"pytorch_model.bin": bytes(5_000_000), "vocabulary.json": bytes(2_000_000)}
    ids = {name: hashlib.sha1(data).hexdigest() for name, data in files.items()}
    tree = [{"type": "file", "path": name, "size": len(data), "oid": ids[name]} for name, data in files.items()]
    siblings = [{"rfilename": name} for name in files]

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = urlparse(self.path).path
            name = path.rpartition("/")[2]
            listing = tree if "/tree/" in path else {"id": NAME, "sha": COMMIT, "siblings": siblings}
            body = files.get(name) or json.dumps(listing).encode()
            self.send_response(200)
            for header in ("X-Repo-Commit", COMMIT), ("ETag", ids.get(name, "0")), ("Content-Length", len(body)):
                self.send_header(*header)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield unheard.getsockname()[1]


def hub_environment(port, home):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    return kept | {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(home), "NO_PROXY": "127.0.0.1"}


def test_a_download_is_announced_once_and_a_partial_cache_is_completed_or_refused(network, hub, closed_port, tmp_path):
    def find(port):
        code = f"from matrec_dist.networks.weights import find; print(find('{NAME}').checksum)"
        command = [sys.executable, "-c", code]
        return subprocess.run(command, env=hub_environment(port, tmp_path), capture_output=True, text=True, timeout=60)

    checksum, first = weights.find(str(network)).checksum + "\n", find(hub)
    assert first.stderr == f"downloading the network {NAME} (2 MB), once, to {tmp_path / 'hub'}\n"
    assert not list(tmp_path.rglob("*.bin"))
    again = find(closed_port)
    assert (first.stdout, again.stdout, again.stderr) == (checksum, checksum, "")

    next(tmp_path.rglob(weights.PREPROCESSING)).unlink()
    refusal = find(closed_port).stderr.splitlines()[-1]
    assert all(words in refusal for words in (f"lacks {weights.PREPROCESSING}", "--preset materials", "--network DIR"))
    assert find(hub).stdout == checksum


def test_a_folder_without_preprocessing_serves_only_the_released_models_that_it_trained(network, tmp_path):
    folder = shutil.copytree(network, tmp_path / "network")
    (folder / weights.PREPROCESSING).unlink()
    with pytest.raises(MatrecError, match=f"lacks {weights.PREPROCESSING}"):
        weights.find(str(folder))
    hashes = [hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in ("model.safetensors", "config.json")]
    released = hashlib.sha256("".join(hashes).encode()).hexdigest()
    for place in folder, network:
        mean, deviation = weights.find(str(place), released).normalisation
        assert [*mean, *deviation] == [127.5] * 6


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.safetensors", lambda data: data[:-100], "does not load"),
        (weights.PREPROCESSING, lambda data: data.replace(b"0.4", b"null"), "needs three numbers"),
        ("config.json", lambda data: data[:-1], "not valid JSON"),
        ("config.json", lambda data: data.replace(b'"siglip"', b'"bert"'), "a bert network"),
        ("config.json", lambda data: data.replace(b'layers": 3', b'layers": 4'), "lacks weights"),
    ],
)
def test_a_damaged_network_is_named(name, damage, message, network, tmp_path):
    file = shutil.copytree(network, tmp_path / "network") / name
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(MatrecError, match=message):
        image_tower(str(file.parent), "", "cpu", "int8")


def test_a_remembered_checksum_notices_a_change_that_keeps_size_and_date(network, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "HASHED_EVERY_TIME", 0)
    file = shutil.copytree(network, tmp_path / "network") / "model.safetensors"
    checksum = weights.find(str(file.parent)).checksum
    file.write_bytes(file.read_bytes()[:-4] + bytes(4))
    shutil.copystat(network / file.name, file)
    with pytest.raises(MatrecError, match="other weights"):
        weights.find(str(file.parent), checksum)


@pytest.mark.parametrize("writable", [True, False])
def test_a_cached_result_is_written_once_and_whole(writable, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MATREC_CACHE", str(tmp_path / ("cache" if writable else "file/cache")))
    writers = []

    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    def write(folder):
        writers.append(folder)
        (folder / "whole").touch()

    with pytest.raises(KeyboardInterrupt):
        cache.entry("results", str(tmp_path), fail)
    with ThreadPoolExecutor(4) as pool:
        [folder] = set(pool.map(lambda _: cache.entry("results", str(tmp_path), write), range(8)))
    assert (len(writers), os.listdir(folder), folder.is_relative_to(tmp_path)) == (1, ["whole"], writable)
