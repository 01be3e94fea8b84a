"""Each fault must end with the undisturbed run's predictions."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest
from distributed import Client, LocalCluster

import matrec_dist
from matrec_dist.store import archive
from tests.helpers import MATREC, Counting, answers, matrec, save, texture, wait_for

STAGES = ["scanning", "sampling", "fitting dictionaries", "encoding", "scoring candidates", "fitting", "testing"]


def again(searched, photos, run, **options):
    matrec_dist.search(photos, run, config=searched / "config.toml", **options)
    assert answers(run) == answers(searched)


def loopback_cluster(**options):
    return LocalCluster(
        threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50, **options
    )


def local_workers():
    """The supervisor's first fork is the scheduler."""
    children = []
    for supervisor in psutil.Process().children():
        for child in supervisor.children():
            with suppress(psutil.NoSuchProcess):
                children += [child] if child.cmdline() == supervisor.cmdline() else []
    return sorted(children, key=lambda child: (child.create_time(), child.pid))[1:]


def test_a_worker_killed_in_each_stage(searched, photos, tmp_path):
    killed = {}

    class Killer(matrec_dist.Progress):
        def advance(self, stage, done, total):
            if stage not in killed and (done or total < 3):
                victim = wait_for(local_workers)[0]
                victim.kill()
                wait_for(lambda: not victim.is_running())
                killed[stage] = victim.pid

    again(searched, photos, tmp_path / "run", progress=Killer(), workers=2)
    assert len({killed[stage] for stage in STAGES}) == len(STAGES)


def test_workers_retired_at_their_lifetime_on_the_callers_cluster(searched, photos, tmp_path):
    def retire(dask_worker):
        """What a worker does when its lifetime ends. By the clock, a busy machine would never finish a task."""
        dask_worker.loop.add_callback(dask_worker.close_gracefully, restart=True)

    with loopback_cluster(n_workers=2) as cluster, Client(cluster) as client:
        first = list(client.nthreads())

        class Waiting(matrec_dist.Progress):
            def advance(self, stage, done, total):
                if stage == "encoding" and done and first:
                    worker = first.pop()
                    client.run(retire, workers=[worker])
                    wait_for(lambda: worker not in client.nthreads() and len(client.nthreads()) == 2)

        again(searched, photos, tmp_path / "run", progress=Waiting())
        assert not first
        assert cluster.scheduler.n_tasks > 30


def test_a_killed_driver_is_seen_dead_and_only_unfinished_batches_are_redone(searched, photos, tmp_path):
    def encoded():
        """The segments that hold histograms of 24 words."""
        segments = tmp_path.glob("store.zarr/tables/*/*.zip")
        return [path for path in segments if all(a.shape[1:] == (24,) for a in archive.read(str(path))[1].values())]

    command = [*MATREC, "search", photos, "-o", tmp_path / "run", "--config", searched / "config.toml", "--workers", 1]
    driver = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL, start_new_session=True)
    try:
        while not encoded():
            assert driver.poll() is None
    finally:
        os.killpg(driver.pid, signal.SIGKILL)
        driver.wait()
    assert "dead" in matrec("status", tmp_path / "run").stdout
    finished = sum(len(archive.read(str(segment))[0]["rows"]) for segment in encoded())
    again(searched, photos, tmp_path / "run", progress=(seen := Counting()))
    assert [seen.totals[stage] for stage in STAGES[:4]] == [0, 0, 0, 36 - finished]


def test_two_runs_on_one_store_at_once(searched, photos, tmp_path):
    command = [*MATREC, "search", str(photos), "--config", str(searched / "config.toml"), "--workers", "1", "-o"]
    drivers = [subprocess.Popen([*command, str(tmp_path / name)], stderr=subprocess.DEVNULL) for name in "ab"]
    assert [driver.wait(200) for driver in drivers] == [0, 0]
    assert answers(tmp_path / "a") == answers(tmp_path / "b") == answers(searched)


@pytest.mark.parametrize("damage", ["torn", "flipped", "missing"])
def test_damaged_files_are_detected_and_recomputed(damage, searched, photos, tmp_path):
    store = shutil.copytree(searched.parent / "store.zarr", tmp_path / "store.zarr")
    shutil.rmtree(store / "scores")
    for folder in [*store.glob("tables/*"), store / "dictionaries", store / "fits", store / "designs"]:
        victim = min(folder.glob("*.zip"))
        data = bytearray(victim.read_bytes())
        data[200] ^= 1
        victim.unlink() if damage == "missing" else victim.write_bytes(data[: None if damage == "flipped" else 300])
    again(searched, photos, tmp_path / "run", progress=(seen := Counting()))
    assert 0 < seen.totals["encoding"] < 36


def test_a_photo_that_kills_its_worker_is_isolated_and_named(photos, tmp_path):
    def fragile(image):
        if image.shape == (33, 33):
            os._exit(1)
        return image.rgb.mean(axis=(0, 1))

    data = shutil.copytree(photos, tmp_path / "data")
    matrec_dist.train(data, tmp_path / "clean/run", features=[fragile])
    save(data / "grain/killer.png", texture("grain", 0, (33, 33)))
    results = matrec_dist.train(data, tmp_path / "run", features=[fragile]).results
    assert results["skipped"] == [
        {"path": f"{data}/grain/killer.png", "reason": "it killed every worker that opened it"}
    ]
    assert answers(tmp_path / "run") == answers(tmp_path / "clean/run")


def test_pruning_spares_a_live_run_and_then_empties_the_store(searched, photos, tmp_path):
    store, told = tmp_path / "store.zarr", []
    matrec_dist.train(photos, tmp_path / "old", preset="vz", samples=1000)

    class Pruning(Counting):
        def advance(self, stage, done, total):
            super().advance(stage, done, total)
            if stage in ("encoding", "fitting") and not done:
                told.append(matrec("store", "prune", store, "--older-than", 0).stdout)

    assert "removed nothing" in matrec("store", "prune", store).stdout
    again(searched, photos, tmp_path / "run", progress=(seen := Pruning()))
    assert ("dictionaries" in told[0], "removed nothing" in told[1], "live runs: 1" in told[1]) == (True, True, True)
    assert seen.totals["encoding"] == 36
    matrec("store", "prune", store, "--older-than", 0)
    assert json.loads(matrec("store", "info", store, "--format", "json").stdout)["contents"] == {}


def test_workers_with_too_little_memory_are_refused_before_any_work(photos, tmp_path):
    with loopback_cluster(n_workers=1, memory_limit="500MB") as cluster:
        done = matrec("search", photos, "-o", tmp_path / "run", "--scheduler", cluster.scheduler_address, status=1)
    assert "0.5 GB of memory" in done.stderr
    assert not (tmp_path / "store.zarr/tables").exists()
