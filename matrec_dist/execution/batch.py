"""A Dask cluster whose scheduler runs in this process, and whose workers are batch jobs."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matrec_dist.errors import MatrecError
from matrec_dist.execution.batch_systems import JobRequest, cluster_class, job_options
from matrec_dist.execution.cluster import LOOPBACK, WORKER_ENVIRONMENT, Cluster
from matrec_dist.execution.keeper import Keeper
from matrec_dist.execution.spec import STATE, Batch, in_seconds
from matrec_dist.progress import Progress


@contextmanager
def batch_cluster(spec: Batch, name: str, progress: Progress) -> Iterator[Cluster]:
    """Run a scheduler and keep its worker jobs until the block ends. Only holders of its TLS key may connect.

    Parameters
    ----------
    spec
        The cluster file.
    name
        The jobs are called ``NAME-worker``.
    progress
        Is told of jobs that fail.
    """
    from distributed import Client

    os.makedirs(STATE, 0o700, exist_ok=True)
    log = os.path.join(STATE, f"{name}-workers.log")
    kind = cluster_class(spec.kind)
    try:
        cluster = kind(**_cluster_options(spec, name, log))
    except (ValueError, TypeError, RuntimeError) as error:
        raise MatrecError(f"cannot start the {spec.kind} cluster: {str(error).splitlines()[0]}") from None

    def script(job: str) -> str:
        address = cluster.scheduler.contact_address or cluster.scheduler_address
        return kind.job_cls(address, name=job, **cluster.new_spec["options"]).job_script()

    with cluster, Client(cluster, set_as_default=False) as client:
        keeper = Keeper(spec, client, script, log, progress)
        with keeper.running():
            yield Cluster(client, keeper.check)


def _cluster_options(spec: Batch, name: str, log: str) -> dict[str, Any]:
    """dask-jobqueue's keywords. The cluster file's own come last, but cannot turn TLS off."""
    request = JobRequest(f"{name}-worker", spec.cores, spec.memory, spec.walltime, log, WORKER_ENVIRONMENT)
    options = job_options(spec, request)
    options |= {"interface": spec.interface or None, "shared_temp_directory": STATE, "silence_logs": logging.CRITICAL}
    options |= spec.options
    scheduler = {"dashboard_address": f"{LOOPBACK}:0"}
    if spec.host:
        scheduler["host"] = spec.host
    return options | {
        "security": True,
        "scheduler_options": scheduler | options.get("scheduler_options", {}),
        "worker_extra_args": _worker_arguments(spec) + options.get("worker_extra_args", []),
    }


def _worker_arguments(spec: Batch) -> list[str]:
    seconds = in_seconds(spec.walltime)
    margin = min(max(20, seconds // 10), seconds // 3)  # workers hand over their results before they are killed
    arguments = ["--lifetime", f"{seconds - margin}s", "--lifetime-stagger", f"{margin // 3}s"]
    arguments += ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
    if spec.host.startswith("127."):
        arguments += ["--host", spec.host]
    return arguments
