"""A Dask cluster on this machine, listening on loopback only."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from matrec_dist.execution import forkserver
from matrec_dist.execution.preflight import Needs
from matrec_dist.progress import Progress

LOOPBACK = "127.0.0.1"
_TRIM = "MALLOC_TRIM_THRESHOLD_"
#: For every cluster that we start. Tasks return little, so there is nothing to spill or to pause for.
DASK_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.admin.tick.interval": "500ms",  # each tick takes the GIL from a task
    "distributed.worker.memory.monitor-interval": "500ms",
    f"distributed.nanny.pre-spawn-environ.{_TRIM}": forkserver.WORKER_ENVIRONMENT[_TRIM],
}


def default_workers(needs: Needs) -> int:
    """One for each core, as far as memory goes: the machine's, and its GPU's."""
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    rooms = [room for ask in needs.gpu_rooms if (room := ask())]
    shared = [room // len(rooms) for room in rooms]
    return max(1, min(CPU_COUNT, int(0.8 * MEMORY_LIMIT) // needs.memory, *shared))


@contextmanager
def local_client(workers: int, modules: Sequence[str], progress: Progress) -> Iterator[Any]:
    forkserver.warm_up(modules)
    import dask
    from distributed import Client, LocalCluster

    dashboard = find_spec("bokeh") is not None
    settings = DASK_SETTINGS | {"distributed.worker.multiprocessing-method": forkserver.METHOD}
    with (
        forkserver.main_hidden(),
        dask.config.set(settings),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard": dashboard},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        if dashboard:
            progress.note(f"dashboard: {client.dashboard_link}")
        yield client
