"""Workers together with a store, for the commands that keep their work."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from matrec_dist import files
from matrec_dist.api.session import Where
from matrec_dist.data.sources import Source
from matrec_dist.errors import DamagedFile, MissingFile
from matrec_dist.execution.preflight import Needs
from matrec_dist.pipeline.work import Work
from matrec_dist.store.lease import leased
from matrec_dist.store.store import Store

T = TypeVar("T")


def store_url(store: files.Location | None, output: str) -> str:
    """The store that was asked for, or else the one beside ``output``."""
    return files.absolute(store) if store else files.join(files.parent(output), "store.zarr")


@contextmanager
def working(
    where: Where, photos: Sequence[Source], store: str, needs: Needs, *, strict: bool, training: bool = True
) -> Iterator[Work]:
    """Open the store, lease it, and have workers start at the first task that it lacks."""
    opened = Store(store).open()
    needs.write.append(store)
    with leased(opened) as lease, where.runner(photos, needs, training=training) as runner:
        yield Work(opened, lease, runner, strict)


def repairing(work: Work, steps: Callable[[], T]) -> T:
    """Run the steps. A stored file that fails its checksum is dropped, and they then find it missing."""
    dropped: list[str] = []
    while True:
        try:
            return steps()
        except DamagedFile as error:
            if not error.url.startswith(f"{work.store.url}/") or dropped.count(error.url) > 1:
                raise
            work.runner.progress.note(f"{error}; computing it again")
            if not isinstance(error, MissingFile):
                files.remove(error.url)
            dropped.append(error.url)
