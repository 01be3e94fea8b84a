import json
import os

import fsspec
import pytest
from distributed.security import Security

from matrec_dist import outputs
from tests.execution.test_jobs import state
from tests.helpers import answers, matrec, rows, wait_for
from tests.integration.conftest import BIN, free_port, listening

SECRET = "dummy-secret-for-tests"


@pytest.fixture(scope="module")
def s3(start, environment, photos, tmp_path_factory):
    port = free_port()
    variables = {
        "MINIO_ROOT_USER": "dummy",
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    variables |= {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
    for name, value in (variables | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}).items():
        environment.setenv(name, value)
    start("minio", "server", tmp_path_factory.mktemp("minio"), "--address", f"127.0.0.1:{port}")
    wait_for(lambda: listening(port))
    system = fsspec.filesystem("s3", use_listings_cache=False, skip_instance_cache=True)
    system.mkdir("bucket")
    system.put(str(photos), "bucket/photos", recursive=True)
    return system


def dask_cluster(start, scheme="tcp", **worker_variables):
    address, quiet = (
        f"{scheme}://127.0.0.1:{(port := free_port())}",
        ("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    start(BIN / "dask", "scheduler", "--host", address, *quiet)
    wait_for(lambda: listening(port))
    options = "--nthreads", 1, "--nworkers", 2, "--memory-limit", "2GB", "--host", "127.0.0.1"
    start(BIN / "dask", "worker", address, *options, *quiet, env=os.environ | worker_variables)
    return address


def test_photos_store_and_run_on_s3_with_a_tls_scheduler(s3, start, searched, tmp_path, monkeypatch):
    keys = Security.temporary()
    (tmp_path / "key.pem").write_text(keys.tls_client_key), (tmp_path / "cert.pem").write_text(keys.tls_client_cert)
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TLS__CA_FILE", str(tmp_path / "cert.pem"))
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        for part in ("key", "cert"):
            monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{role}__{part.upper()}", str(tmp_path / f"{part}.pem"))
    where, run = ("--scheduler", dask_cluster(start, "tls")), "s3://bucket/runs/first"
    matrec("submit", "--", "search", "s3://bucket/photos", "-o", run, "--config", searched / "config.toml", *where)
    log = matrec("logs", run, "--follow").stdout
    assert state(run)["state"] == "finished", log
    s3.get("bucket/runs/first/predictions.csv", str(tmp_path / "predictions.csv"))
    assert answers(tmp_path) == answers(searched)
    assert s3.glob("bucket/runs/store.zarr/tables/*/*.zip")
    assert not any(
        SECRET.encode() in data
        for data in [log.encode(), *s3.cat("bucket/runs", recursive=True, on_error="omit").values()]
    )
    matrec("predict", run, "s3://bucket/photos/blobs", "-o", "s3://bucket/out.csv", *where)
    assert [row["label"] for row in rows(s3.read_text("bucket/out.csv"))] == ["blobs"] * 12
    again = matrec("train", "s3://bucket/photos", "-o", "s3://bucket/runs/second", "--preset", "tiny", *where)
    assert "scanning" not in again.stderr
    assert "scanning" not in json.loads(s3.read_text("bucket/runs/second/results.json"))["timings"]
    matrec("index", "s3://bucket/photos", "--model", run, "-o", "s3://bucket/index", *where)
    assert "photos/grain" in matrec("find", "s3://bucket/index", "--material", "grain", "--top", 1).stdout
    matrec("extract", "s3://bucket/photos/blobs", "--features", "color", "-o", "s3://bucket/color.zarr")
    assert s3.exists("bucket/color.zarr/color/values/zarr.json")
    assert "dictionaries" in matrec("store", "prune", "s3://bucket/runs/store.zarr", "--older-than", 0).stdout


def test_workers_that_cannot_see_the_data_are_named_before_any_work(s3, start, tmp_path):
    address = dask_cluster(start, AWS_SECRET_ACCESS_KEY="wrong")
    done = matrec("search", "s3://bucket/photos", "-o", tmp_path / "run", "--scheduler", address, status=1)
    assert "cannot see s3://bucket/photos/" in done.stderr


def test_workers_of_another_version_are_named_before_any_work(start, photos, tmp_path):
    (tmp_path / "matrec_dist-0.0.1.dist-info").mkdir()
    (tmp_path / "matrec_dist-0.0.1.dist-info/METADATA").write_text("Name: matrec-dist\nVersion: 0.0.1\n")
    address = dask_cluster(start, PYTHONPATH=str(tmp_path))
    assert (
        "has matrec-dist 0.0.1"
        in matrec("search", photos, "-o", tmp_path / "run", "--scheduler", address, status=1).stderr
    )


def test_wrong_keys_give_one_clear_line(s3, tmp_path):
    done = matrec("check", "s3://bucket/photos", env=os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong"}, status=1)
    assert len(done.stderr.splitlines()) == 1


def test_outputs_on_s3_have_one_writer_and_keep_the_users_objects(s3):
    group = "s3://bucket/kept.zarr"
    extract = "extract", "s3://bucket/photos/blobs/0.png", "-o", group, "--features"
    matrec(*extract, "color")
    s3.pipe("bucket/kept.zarr/notes.txt", b"mine")
    with outputs.folder(group, suffix=".zarr"):
        assert "another command is writing" in matrec(*extract, "jet", status=1).stderr
    matrec(*extract, "jet")
    names = {path.removeprefix("bucket/kept.zarr/").partition("/")[0] for path in s3.find(group)}
    assert names == {"jet", "notes.txt", "zarr.json"}
    photo = "s3://bucket/photos/blobs/1.png"
    assert "did not write" in matrec("show", "s3://bucket/photos/blobs/0.png", "-o", photo, status=2).stderr
