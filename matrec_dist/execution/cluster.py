"""What every kind of cluster has in common."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Client

LOOPBACK = "127.0.0.1"
_TRIM_THRESHOLD = str(128 * 2**20)
#: For every worker that matrec starts.
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    # Left to itself, glibc returns each image's arrays to the system and faults them in again.
    "MALLOC_TRIM_THRESHOLD_": _TRIM_THRESHOLD,
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    # Tasks return little, so there is nothing to spill or to pause for.
    "DASK_DISTRIBUTED__WORKER__MEMORY__TARGET": "False",
    "DASK_DISTRIBUTED__WORKER__MEMORY__SPILL": "False",
    "DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE": "False",
    # Each of these takes the GIL from a task.
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "500ms",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
}


def import_path() -> list[str]:
    """This process's, where workers find matrec and users' own features."""
    return [os.path.abspath(folder) for folder in sys.path]


def local_environment() -> dict[str, str]:
    """The variables for a Python process that is started here, to do workers' tasks."""
    return os.environ | WORKER_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(import_path())}


@dataclass(frozen=True)
class Cluster:
    """A connection to workers.

    Attributes
    ----------
    client
        Dask's client.
    check
        Called every few seconds of a wait. It raises `MatrecError` once no worker can come.
    local
        Whether the workers were started here, from this installation.
    """

    client: Client
    check: Callable[[], None]
    local: bool = False
