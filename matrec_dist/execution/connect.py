"""One way in to every kind of cluster."""

from __future__ import annotations

import os
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from matrec_dist.errors import MatrecError
from matrec_dist.execution import batch, kubernetes, local
from matrec_dist.execution.cluster import Cluster
from matrec_dist.execution.preflight import Needs, preflight
from matrec_dist.execution.spec import Batch, Kubernetes, Spec
from matrec_dist.execution.status import NAME_VARIABLE
from matrec_dist.guest import import_as_guest
from matrec_dist.progress import Progress

if TYPE_CHECKING:
    from distributed import Client

PATIENCE = 900  # seconds without any worker, where we cannot see a queue


def new_name() -> str:
    """A name for a job or a cluster, which batch systems and Kubernetes accept."""
    return f"matrec-{uuid.uuid4().hex[:8]}"


@contextmanager
def connected(
    spec: Spec | None, scheduler: str | None, needs: Needs, modules: Sequence[str], progress: Progress
) -> Iterator[Cluster]:
    """Start or join a cluster, and check that its workers can do the work.

    Parameters
    ----------
    spec, scheduler
        A cluster to start, or the address of one. With neither: the caller's client, or else a local cluster.
    needs
        What the work asks of each worker.
    modules
        What local workers should import before they are forked.
    progress
        Is told of waits.
    """
    remote = scheduler or isinstance(spec, Batch | Kubernetes)
    own_client = None if remote or spec else local.callers_client()
    if not remote and not own_client:
        local.warm_up(modules)
        import_as_guest("distributed")
        workers = spec.workers if spec else None
        with local.local_cluster(workers or local.default_workers(needs), modules, progress) as cluster:
            yield cluster
        return
    import_as_guest("distributed")
    name = os.environ.get(NAME_VARIABLE) or new_name()
    opening: AbstractContextManager[Cluster]
    if own_client:
        opening = _watched(nullcontext(own_client))
    elif isinstance(spec, Kubernetes):
        opening = _watched(kubernetes.kubernetes_client(spec, name))
    elif isinstance(spec, Batch):
        opening = batch.batch_cluster(spec, name, progress)
    else:
        opening = _watched(_client(str(scheduler)))
    with opening as cluster:
        preflight(cluster, needs, progress)
        yield cluster


def _client(address: str) -> Client:
    """TLS settings come from Dask's own configuration. A submitted job may start before its scheduler."""
    from distributed import Client

    options = {"timeout": PATIENCE} if NAME_VARIABLE in os.environ else {}
    try:
        return Client(address, set_as_default=False, **options)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        remedy = "; give Dask's distributed.comm.tls settings" if address.startswith("tls") else ""
        raise MatrecError(f"cannot connect to the scheduler at {address} ({error}){remedy}") from None


@contextmanager
def _watched(opening: AbstractContextManager[Client]) -> Iterator[Cluster]:
    """A cluster that is given up once it has been without workers for `PATIENCE`."""
    empty_since: float | None = None

    def check() -> None:
        nonlocal empty_since
        if client.status == "closed":
            raise MatrecError("the scheduler was lost; repeat the command to resume")
        if client.status != "running" or client.nthreads():
            empty_since = None
            return
        empty_since = empty_since or time.monotonic()
        if time.monotonic() - empty_since > PATIENCE:
            raise MatrecError(f"the scheduler has had no worker for {PATIENCE // 60} minutes; start some")

    with opening as client:
        yield Cluster(client, check)
