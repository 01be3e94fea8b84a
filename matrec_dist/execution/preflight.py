"""Before any work: do the workers run what we run, see what we see, and have memory enough?"""

from __future__ import annotations

import importlib
import platform
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from typing import TYPE_CHECKING

from matrec_dist import files
from matrec_dist.errors import MatrecError
from matrec_dist.execution import versions
from matrec_dist.execution.cluster import Cluster
from matrec_dist.progress import Progress

if TYPE_CHECKING:
    from distributed import Client

MEMORY_SLACK = 0.9  # a limit of 1 GB will do where 1 GiB is wanted


@dataclass
class Needs:
    """What a piece of work asks of each worker."""

    read: list[str] = field(default_factory=list)
    write: list[str] = field(default_factory=list)  #: folders
    memory: int = 2**30  #: for each thread
    modules: Sequence[str] = ()  #: slow imports for fitting, which local workers have done for them
    networks: list[Callable[[], object]] = field(default_factory=list)  #: each finds its weights, or raises
    gpu_rooms: list[Callable[[], int | None]] = field(default_factory=list)  #: each network's `Feature.gpu_room`


def preflight(cluster: Cluster, needs: Needs, progress: Progress) -> None:
    """Wait for a first worker, and check all that are there.

    Raises
    ------
    MatrecError
        With the worker's address and the remedy.
    """
    _wait_for_a_worker(cluster, progress)
    _check_versions(cluster.client)
    _check_memory(cluster.client, needs.memory)
    for find in needs.networks:
        try:
            cluster.client.run(find)
        except MatrecError as error:
            raise MatrecError(f"on a worker: {error}") from None
    _check_storage(cluster.client, needs)


def _wait_for_a_worker(cluster: Cluster, progress: Progress) -> None:
    if cluster.client.nthreads():
        return
    progress.note("waiting for the first worker")
    demand = cluster.client.submit(int, pure=False)  # an adaptive cluster starts none without a task
    while not demand.done():
        cluster.check()
        time.sleep(0.5)


def _check_versions(client: Client) -> None:
    """Only the names of the standard library's functions travel. Code of ours would crash another Python."""
    pythons = client.run(platform.python_version_tuple, on_error="ignore")
    found = {address: {"Python": f"{major}.{minor}"} for address, (major, minor, _) in pythons.items()}
    for name in versions.PACKAGES:
        for address, answer in client.run(metadata.version, name, on_error="return").items():
            if isinstance(answer, OSError):  # it has just left
                found.pop(address, None)
            elif address in found and isinstance(answer, str):
                found[address][name] = answer
    for address, theirs in found.items():
        problem = versions.mismatch(address, theirs, versions.installed())
        if problem:
            raise MatrecError(problem)
    try:
        client.run_on_scheduler(importlib.import_module, "matrec_dist.execution.sealed")
    except ImportError:
        raise MatrecError("the scheduler lacks this version of matrec; install it there too") from None


def _check_memory(client: Client, needed: int) -> None:
    for address, worker in client.scheduler_info(n_workers=-1)["workers"].items():
        each = (worker["memory_limit"] or 0) / worker["nthreads"]
        if 0 < each < MEMORY_SLACK * needed:
            raise MatrecError(
                f"the worker at {address} has {each / 1e9:.1f} GB of memory for each thread, and this run needs "
                f"{needed / 2**30:g} GB; give it more, or fewer threads"
            )


def _check_storage(client: Client, needs: Needs) -> None:
    readable = [url for url in needs.read if files.exists(url)]
    marks = [files.join(folder, f".{uuid.uuid4().hex}.partial") for folder in needs.write]
    try:
        files.write(dict.fromkeys(marks, b""))
        problems = client.run(_access, readable, marks, on_error="ignore")
    finally:
        for mark in marks:
            files.remove(mark)
    for address, problem in problems.items():
        if problem:
            raise MatrecError(f"the worker at {address} {problem}; use a shared file system or S3, with access for it")


def _access(read: list[str], marks: list[str]) -> str | None:
    """The marks were just written, so a folder that only has the same name does not pass."""
    for url in [*read, *marks]:
        try:
            files.filesystem(url).info(url)
            files.reader(url).close()
        except Exception as error:
            unseen = files.parent(url) if url in marks else url
            return f"cannot see {unseen} ({type(error).__name__})"
    for mark in marks:
        own = f"{mark}.{uuid.uuid4().hex}.partial"
        try:
            files.write({own: b""})
            files.remove(own)
        except Exception as error:
            return f"cannot write to {files.parent(mark)} ({type(error).__name__})"
    return None
