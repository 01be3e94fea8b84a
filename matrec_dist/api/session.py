"""Choosing where a command's work runs."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, fields
from typing import Any

from matrec_dist import files, simd
from matrec_dist.cluster import forkserver, local
from matrec_dist.errors import UsageError
from matrec_dist.pipeline.runner import Runner
from matrec_dist.progress import Progress

FEW_PHOTOS = 100  # no more than these are done sooner than a cluster starts
WORKER_MEMORY = 2**30


@dataclass(frozen=True)
class Where:
    """The options that every long command has."""

    workers: int | None = None
    scheduler: str | None = None
    cluster: files.Location | None = None
    progress: Progress = Progress()  # noqa: RUF009

    def __post_init__(self) -> None:
        if self.scheduler and (self.cluster or self.workers):
            raise UsageError("--scheduler goes with neither --cluster nor --workers")
        if self.workers is not None and self.workers < 1:
            raise UsageError("--workers must be 1 or more")

    @staticmethod
    def taken_from(options: dict[str, Any]) -> "Where":
        """Remove these options from among others."""
        given = {field.name: options.pop(field.name, None) for field in fields(Where)}
        return Where(**{name: value for name, value in given.items() if value is not None})

    @contextmanager
    def runner(
        self, *, photos: int | None = None, modules: Sequence[str] = forkserver.PREDICTION
    ) -> Iterator[Runner]:
        """Give ``photos`` where a few of them should be done in this process."""
        if not simd.compiled():
            self.progress.note("first run: compiling for this processor, which takes some seconds once")
        asked = self.scheduler or self.cluster or self.workers
        with ExitStack() as stack:

            def connect() -> Any:
                if not asked and (client := _callers_client()):
                    return client
                workers = self.workers or local.default_workers(WORKER_MEMORY)
                return stack.enter_context(local.local_client(workers, modules, self.progress))

            yield Runner(connect if asked or photos is None or photos > FEW_PHOTOS else None, self.progress)


def _callers_client() -> Any:
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].default_client()
    return None
