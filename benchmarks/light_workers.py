"""A real scheduler with 256 workers whose tasks only wait, to find stalls: python -m benchmarks.light_workers"""

import asyncio
import logging
import os
import subprocess
import sys
import time
from functools import partial

import psutil

from benchmarks.measure import header, row
from matrec_dist.data.photos import Photo
from matrec_dist.execution import local
from matrec_dist.execution.cluster import LOOPBACK, WORKER_ENVIRONMENT
from matrec_dist.execution.runner import Runner
from matrec_dist.progress import Progress

WORKERS, PROCESSES = 256, 4
BATCH, BATCHES, BATCH_SECONDS = 64, 3072, 1.5
ROUNDS, CANDIDATES = 6, 24


async def serve(address: str, count: int) -> None:
    """Many workers on one event loop, each with a thread of its own."""
    from distributed import Worker

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    options = {"nthreads": 1, "host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0", "memory_limit": 0}
    workers = [await Worker(address, **options) for _ in range(count)]
    await asyncio.gather(*(worker.finished() for worker in workers))


def wait(batch: list[Photo]) -> list[tuple[str, int]]:
    time.sleep(BATCH_SECONDS * len(batch) / BATCH)  # a task may hold several batches
    return [("tables/segment.zip", row) for row in range(len(batch))]


def drive(runner: Runner, scheduler: psutil.Process) -> None:
    photos = [Photo(f"/data/class/{n:07}.jpg", f"class/{n:07}.jpg", f"1:{n}:{n}") for n in range(BATCH * BATCHES)]
    header("256 workers", "seconds", "efficiency", "longest silence (s)", "driver (ms a batch)", "scheduler")
    for rounds in (0, ROUNDS):
        began, driver, before = time.perf_counter(), time.process_time(), sum(scheduler.cpu_times()[:2])
        results = runner.start_batches("waiting", wait, photos, BATCH)
        for _ in range(rounds):
            runner.run("judging", [partial(time.sleep, BATCH_SECONDS)] * CANDIDATES)
        last, silence = time.perf_counter(), 0.0
        for _ in results:
            now = time.perf_counter()
            last, silence = now, max(silence, now - last)
        seconds, tasks = last - began, BATCHES + rounds * CANDIDATES
        used = [time.process_time() - driver, sum(scheduler.cpu_times()[:2]) - before]
        name = f"{BATCHES} batches" + (f", and {rounds} rounds of {CANDIDATES} candidates" if rounds else "")
        efficiency = tasks * BATCH_SECONDS / WORKERS / seconds
        row(name, seconds, f"{efficiency:.0%}", silence, *(1000 * own / tasks for own in used))


def main() -> None:
    with local.local_cluster(1, [], Progress()) as cluster:
        address, others = cluster.client.scheduler.address, WORKERS - 1
        counts = [len(range(first, others, PROCESSES)) for first in range(PROCESSES)]
        command = [sys.executable, "-m", "benchmarks.light_workers", address]
        hosts = [subprocess.Popen([*command, str(count)], env=os.environ | WORKER_ENVIRONMENT) for count in counts]
        try:
            cluster.client.wait_for_workers(WORKERS, timeout=120)
            runner = Runner(lambda: cluster, Progress())
            runner.run("importing", [partial(time.sleep, 1)] * WORKERS)
            drive(runner, psutil.Process(cluster.client.run_on_scheduler(os.getpid)))
        finally:
            for host in hosts:
                host.kill()
                host.wait()


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(serve(sys.argv[1], int(sys.argv[2])))
    else:
        main()
