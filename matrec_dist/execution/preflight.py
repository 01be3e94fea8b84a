"""Before any work: do the workers run what we run, see what we see, and have memory enough?"""

import sys
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

from matrec_dist import files
from matrec_dist.errors import MatrecError
from matrec_dist.progress import Progress

#: Those whose arithmetic or messages must match.
PACKAGES = ("matrec-dist", "distributed", "dask-ml", "numpy", "numba", "scikit-learn", "pillow", "pydantic")
MEMORY_SLACK = 0.9  # a limit of 1 GB will do where 1 GiB is wanted


@dataclass
class Needs:
    read: list[str] = field(default_factory=list)
    write: list[str] = field(default_factory=list)  #: folders
    memory: int = 2**30  #: for each thread
    networks: list[Callable[[], Any]] = field(default_factory=list)  #: each finds its weights, or raises
    gpu_rooms: list[Callable[[], int | None]] = field(default_factory=list)  #: each network's `Feature.gpu_room`


def preflight(client: Any, needs: Needs, progress: Progress, check: Callable[[], None]) -> None:
    """``check`` raises if there is no use in waiting for a worker any longer."""

    def versions() -> dict[str, str]:  # nested, so that it travels whole to a worker without matrec
        found = {"Python": "{}.{}".format(*sys.version_info)}
        for name in PACKAGES:
            try:
                found[name] = metadata.version(name)
            except metadata.PackageNotFoundError:
                found[name] = "none"
        return found

    if not client.nthreads():
        progress.note("waiting for the first worker")
        demand = client.submit(int, pure=False)  # an adaptive cluster starts none without a task
        while not demand.done():
            time.sleep(1)
            if not demand.done():
                check()
    ours = versions()
    for address, theirs in client.run(versions).items():
        if odd := [f"{name} {theirs[name]} (here: {ours[name]})" for name in ours if theirs[name] != ours[name]]:
            raise MatrecError(f"the worker at {address} has {', '.join(odd)}; install the same versions there")
    for address, worker in client.scheduler_info(n_workers=-1)["workers"].items():
        each = (worker["memory_limit"] or 0) / worker["nthreads"]
        if 0 < each < MEMORY_SLACK * needs.memory:
            raise MatrecError(
                f"the worker at {address} has {each / 1e9:.1f} GB of memory for each thread, and this run needs "
                f"{needs.memory / 2**30:g} GB; give it more, or fewer threads"
            )
    for find in needs.networks:
        try:
            client.run(find)
        except MatrecError as error:
            raise MatrecError(f"on a worker: {error}") from None
    marks = [files.join(folder, f".{uuid.uuid4().hex}.partial") for folder in needs.write]
    try:
        files.write(dict.fromkeys(marks, b""))
        problems = client.run(_access, [url for url in needs.read if files.exists(url)], marks)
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
            return f"cannot see {files.parent(url) if url in marks else url} ({type(error).__name__})"
    for mark in marks:
        try:
            files.write({(own := f"{mark}.{uuid.uuid4().hex}.partial"): b""})
            files.remove(own)
        except Exception as error:
            return f"cannot write to {files.parent(mark)} ({type(error).__name__})"
    return None
