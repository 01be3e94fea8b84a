import os
import signal
import sys
import time

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from matrec_dist.execution import kmeans_server, local
from matrec_dist.execution.kmeans import kmeans
from matrec_dist.execution.runner import Runner
from matrec_dist.progress import Progress


def test_k_means_finds_planted_centres_and_repeats_itself():
    rng = np.random.default_rng(0)
    planted = rng.normal(size=(6, 8)) * 10
    values = (planted[rng.integers(6, size=5000)] + rng.normal(size=(5000, 8))).astype(np.float32)
    centres = kmeans(values, 6, seed=1)
    assert cdist(planted, centres).min(axis=1).max() < 0.3
    assert (centres == kmeans(values, 6, seed=1)).all()
    assert kmeans(values[:2], 5, seed=0).shape == (5, 8)


def test_a_large_dictionary_fitted_by_cells_has_every_word_and_is_as_close(monkeypatch):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(12, 8))[rng.integers(12, size=6000)] * 3 + rng.normal(size=(6000, 8))).astype(np.float32)

    def distortion(centres):
        assert centres.shape == (300, 8)
        return ((values[5000:, None] - centres) ** 2).sum(axis=2).min(axis=1).mean()

    at_once = distortion(kmeans(values[:5000], 300, seed=0))
    monkeypatch.setattr("matrec_dist.execution.kmeans.MOST_AT_ONCE", 100)
    monkeypatch.setattr("matrec_dist.execution.kmeans.CENTRES_A_CELL", 50)
    assert at_once != distortion(kmeans(values[:5000], 300, seed=0)) < 1.05 * at_once


@pytest.mark.skipif(local.START_METHOD != "fork", reason="only forked workers have a server")
def test_workers_get_the_same_centres_from_the_server_and_manage_without_it():
    values = np.random.default_rng(0).normal(size=(3000, 8)).astype(np.float32)

    def fit():
        centres = np.concatenate([kmeans(values, count, seed=1) for count in (20, 300, 2100)])
        return centres, "dask_ml" in sys.modules, kmeans_server.processor_time() > time.thread_time()

    def kill_the_server():
        server = kmeans_server.call(os.getppid)
        assert server != os.getppid()
        os.kill(server, signal.SIGKILL)

    with local.local_cluster(1, local.KMEANS, Progress()) as cluster:
        runner = Runner(lambda: cluster, Progress())
        [(served, imported, counted)] = runner.run("fitting", [fit])
        assert (imported, counted) == (False, True)
        runner.run("killing", [kill_the_server])
        [(alone, imported, _)] = runner.run("fitting", [fit])
        assert imported
    assert np.array_equal(served, alone)
    with local.local_cluster(1, local.KMEANS, Progress()) as cluster:
        [(_, imported, _)] = Runner(lambda: cluster, Progress()).run("fitting", [fit])
        assert not imported
