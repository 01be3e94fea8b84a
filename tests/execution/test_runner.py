import os
import threading
import time
from contextlib import ExitStack
from functools import partial

import cv2
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from matrec_dist import heartbeat
from matrec_dist.errors import MatrecError
from matrec_dist.execution import local, versions
from matrec_dist.execution.cluster import Cluster
from matrec_dist.execution.runner import Runner, task_sizes
from matrec_dist.execution.threads import one_thread
from matrec_dist.progress import Progress
from tests.helpers import wait_for


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(local.local_cluster(1, [], Progress()))


def process_numbers(batch):
    time.sleep(0.01)
    return [(item, os.getpid()) for item in batch]


@pytest.mark.parametrize(("patience", "here"), [(0, 0), (0.001, 4), (1e6, 20)])
def test_photos_move_to_workers_only_when_the_rest_would_take_long(patience, here, connect):
    results = list(Runner(connect, Progress(), patience).map_batches("counting", process_numbers, range(20), 2))
    assert [(item, number == os.getpid()) for item, number in results] == [(i, i < here) for i in range(20)]


@given(st.integers(1, 2_000_000), st.sampled_from([16, 64, 256]))
def test_tasks_are_whole_batches_and_shrink_to_one_at_the_end(count, size):
    sizes = task_sizes(count, size)
    assert sum(sizes) == count
    assert sizes == sorted(sizes, reverse=True)
    assert set(sizes[:-1]) <= ({size} if count < 50_000 else {size, 2 * size, 3 * size, 4 * size})
    assert max(sizes[-256:]) <= size


def with_batch_length(batch):
    return [(item, len(batch)) for item in batch]


def test_joined_batches_give_every_result_in_order(connect, monkeypatch):
    monkeypatch.setattr("matrec_dist.execution.runner.JOINED_EVERY", 1)
    monkeypatch.setattr("matrec_dist.execution.runner.TAPER", 2)
    results = list(Runner(connect, Progress()).map_batches("counting", with_batch_length, range(21), 2))
    assert results == list(enumerate([8] * 16 + [4] * 4 + [1]))


def start_times(batch):
    return [time.monotonic() for _ in batch]


def test_batches_run_in_their_order_so_that_results_and_progress_stream(connect):
    times = list(Runner(connect, Progress()).map_batches("timing", start_times, range(40), 1))
    assert abs(np.argsort(times) - np.arange(40)).max() <= 2


def test_workers_have_the_callers_folder_and_variables_as_they_are_now(connect, tmp_path, monkeypatch):
    local.warm_up([])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SET_LATE", "yes")
    tasks = [os.getcwd, partial(os.getenv, "SET_LATE")]
    assert Runner(connect, Progress()).run("looking", tasks) == [str(tmp_path), "yes"]


def test_no_worker_outlives_its_cluster():
    with local.local_cluster(2, [], Progress()) as cluster:
        cluster.client.wait_for_workers(2)
        pids = cluster.client.run(os.getpid).values()
    assert [psutil.pid_exists(pid) for pid in pids] == [False, False]


def test_a_lost_scheduler_is_an_error_and_not_a_wait(connect):
    runner = Runner(connect, Progress())
    scheduler = runner.cluster.client.run_on_scheduler(os.getpid)
    with pytest.raises(MatrecError, match="repeat the command"):
        runner.run("killing", [lambda: (os.kill(scheduler, 9), time.sleep(60))])


class Unopenable:
    """Stands for bytecode of another Python."""

    def __reduce__(self):
        return os.abort, ()


def test_a_late_worker_with_other_versions_opens_no_task(connect, monkeypatch):
    cluster = connect()
    ours = versions.installed()
    monkeypatch.setattr(versions, "installed", lambda: ours | {"Python": "2.7"})
    runner = Runner(lambda: Cluster(cluster.client, cluster.check), Progress())
    with pytest.raises(MatrecError, match=rf"tcp://127.0.0.1:\d+ has Python {ours['Python']} \(here: 2.7\); install"):
        list(runner.map_batches("opening", Unopenable(), [1, 2], 1))


def test_overlapping_tasks_give_the_thread_counts_back():
    def counts():
        return {cv2.getNumThreads(), *(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")}

    def second():
        with one_thread():
            entered.set()
            left.wait()
            seen.append(cv2.getNumThreads())

    entered, left, seen = threading.Event(), threading.Event(), []
    with threadpool_limits(2):
        before = counts()
        with one_thread():
            thread = threading.Thread(target=second)
            thread.start()
            entered.wait()
        left.set()
        thread.join()
        assert (seen, counts()) == ([1], before)


def test_the_heartbeat_outlasts_an_error_that_is_no_oserror(monkeypatch):
    monkeypatch.setattr(heartbeat, "INTERVAL", 0.01)
    beats = []

    def beat():
        beats.append(1)
        raise RuntimeError("could not connect to the endpoint")

    with heartbeat.beating(beat):
        wait_for(lambda: len(beats) > 2, 10)
