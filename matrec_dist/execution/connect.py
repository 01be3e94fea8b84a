"""One way in to every kind of cluster."""

import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from matrec_dist.errors import MatrecError
from matrec_dist.execution import batch, forkserver, kubernetes, local
from matrec_dist.execution.preflight import Needs, preflight
from matrec_dist.execution.spec import Batch, Kubernetes, Spec
from matrec_dist.execution.status import NAME_VARIABLE
from matrec_dist.progress import Progress

PATIENCE = 900  # seconds for a first worker, where we cannot see a queue


def new_name() -> str:
    return f"matrec-{uuid.uuid4().hex[:8]}"


@contextmanager
def connected(
    spec: Spec | None, scheduler: str | None, needs: Needs, modules: Sequence[str], progress: Progress
) -> Iterator[Any]:
    """With neither a cluster nor a scheduler named: the caller's client, or else a local cluster."""
    name, check = os.environ.get(NAME_VARIABLE) or new_name(), _deadline()
    with ExitStack() as stack:
        if scheduler:
            client = stack.enter_context(_client(scheduler))
        elif isinstance(spec, Batch):
            client, check = stack.enter_context(batch.batch_client(spec, name))
        elif isinstance(spec, Kubernetes):
            client = stack.enter_context(kubernetes.kubernetes_client(spec, name))
        elif spec or not (client := forkserver.callers_client()):
            workers = (spec and spec.workers) or local.default_workers(needs)
            yield stack.enter_context(local.local_client(workers, modules, progress))
            return
        preflight(client, needs, progress, check)
        yield client


def _client(address: str) -> Any:
    """TLS settings come from Dask's own configuration. A submitted job may start before its scheduler."""
    import warnings

    from distributed import Client

    options = {"timeout": PATIENCE} if NAME_VARIABLE in os.environ else {}
    try:
        with warnings.catch_warnings(action="ignore"):  # the preflight names any mismatch that matters
            return Client(address, set_as_default=False, **options)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        remedy = "; give Dask's distributed.comm.tls settings" if address.startswith("tls") else ""
        raise MatrecError(f"cannot connect to the scheduler at {address} ({error}){remedy}") from None


def _deadline() -> Callable[[], None]:
    began = time.monotonic()

    def check() -> None:
        if time.monotonic() - began > PATIENCE:
            raise MatrecError(f"no worker joined the scheduler in {PATIENCE // 60} minutes; start some")

    return check
