"""Choosing where a command's work runs."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields
from functools import cache

from matrec_dist import files
from matrec_dist.aliases import Setting
from matrec_dist.data.photos import Photo
from matrec_dist.data.sources import Source
from matrec_dist.errors import UsageError
from matrec_dist.execution import local
from matrec_dist.execution.cluster import Cluster
from matrec_dist.execution.connect import connected
from matrec_dist.execution.preflight import Needs
from matrec_dist.execution.runner import Runner
from matrec_dist.execution.spec import Local, Spec, read_spec
from matrec_dist.kernels.cache import cache_folder, compiled
from matrec_dist.progress import Progress
from matrec_dist.report import pages

PATIENCE = 4.0  # seconds of work left, above which even a few photos are worth a cluster
_TEMPLATES = ("page.html", "parts.html", "selection.html", "classification.html")  # compiled during the scan


@dataclass
class Where:
    """The options that every long command has.

    Attributes
    ----------
    workers
        How many local processes; or, with ``cluster``, how many of its workers.
    scheduler
        The address of a running Dask scheduler.
    cluster
        A TOML file that describes a cluster to start.
    progress
        Hears how the work stands.
    """

    workers: int | None = None
    scheduler: str | None = None
    cluster: files.Location | None = None
    progress: Progress = field(default_factory=Progress)

    def __post_init__(self) -> None:
        if self.scheduler and (self.cluster or self.workers):
            raise UsageError("--scheduler goes with neither --cluster nor --workers")
        if self.workers is not None and self.workers < 1:
            raise UsageError("--workers must be 1 or more")
        self.spec: Spec | None = Local(kind="local", workers=self.workers) if self.workers else None
        if self.cluster:
            self.spec = read_spec(self.cluster, self.workers)
        self.note_once = cache(self.progress.note)

    @staticmethod
    def taken_from(options: dict[str, Setting]) -> "Where":
        """Remove these options from among others."""
        given = {option.name: options.pop(option.name, None) for option in fields(Where)}
        return Where(**{name: value for name, value in given.items() if value is not None})

    @contextmanager
    def runner(
        self, photos: Sequence[Source], needs: Needs | None = None, *, training: bool = False
    ) -> Iterator[Runner]:
        """A `Runner` whose cluster starts at its first task, and stops with the block.

        Parameters
        ----------
        photos
            A few photos, or arrays, are done in this process unless a cluster was asked for.
        needs
            What each worker must have, besides sight of the photos.
        training
            Whether the tasks will fit anything. They then always go to workers.
        """
        on_disk = [photo for photo in photos if isinstance(photo, Photo)]
        needs = needs or Needs()
        for photo in on_disk[:1] + on_disk[-1:]:
            needs.read += [url for url in (photo.url, photo.mask) if url]
        if on_disk and not compiled():
            self.progress.note(_compiling_note())
        patience = 0.0
        if len(on_disk) <= local.FEW_PHOTOS and not (training or self.spec or self.scheduler):
            # Arrays would have to travel, and a network uses every core by itself.
            patience = math.inf if len(on_disk) < len(photos) or needs.networks else PATIENCE
        del on_disk  # so that the caller can let a million photos go before the block ends
        modules = (*local.TRAINING, *needs.modules) if training else local.PREDICTION
        with ExitStack() as stack:

            def connect() -> Cluster:
                cluster = stack.enter_context(connected(self.spec, self.scheduler, needs, modules, self.progress))
                if training:
                    stack.enter_context(ThreadPoolExecutor(1)).submit(pages.compile_templates, *_TEMPLATES)
                return cluster

            yield Runner(connect, self.progress, patience)


def _compiling_note() -> str:
    if cache_folder(compiled) is None:
        return "compiling for this processor, as in every run; set NUMBA_CACHE_DIR to a folder that you can write to"
    return "first run: compiling for this processor, which takes some seconds once"


def timings(runner: Runner, began: float) -> dict[str, float]:
    """Each stage's seconds, and the ``total`` since the `time.perf_counter` reading ``began``."""
    seconds = {**runner.timings, "total": time.perf_counter() - began}
    return {stage: round(value, 3) for stage, value in seconds.items()}
