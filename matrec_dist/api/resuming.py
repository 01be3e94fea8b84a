"""A journal of each photo's result, so that a `predict` that is killed resumes where it stopped."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

import matrec_dist
from matrec_dist import files
from matrec_dist.data.photos import Photo
from matrec_dist.data.sources import Source
from matrec_dist.errors import DamagedFile, MatrecError
from matrec_dist.store import archive

R = TypeVar("R")
J = TypeVar("J")  # a result as JSON can hold it
SAVE_EVERY = (1.0, 60.0)  # seconds, at first and at the most
SHARE_AT_RISK = 0.02  # of the time so far, which a kill may lose


@dataclass
class Journal(Generic[R, J]):
    """Results so far, in a folder of parts. Each part is named for the place of its first photo.

    A part counts only for the same ``asked``, and for the same files with the same sizes and times.

    Parameters
    ----------
    folder
        Of its own.
    sources
        All the photos, in order.
    asked
        From some of their places to all else that their results depend on, as JSON values.
    record
        From a result to JSON values; or to None, if its photo is to be tried again.
    restore
        From a photo's place and those values to its result; or to None, if that no longer holds.
    most
        About how many results a part may hold.
    batch
        How many photos are worked on together.
    """

    folder: str
    sources: Sequence[Source]
    asked: Callable[[slice], object]
    record: Callable[[R], J | None]
    restore: Callable[[int, J], R | None]
    most: int
    batch: int = 1

    def results(self, compute: Callable[[list[int]], Iterator[R]], note: Callable[[str], None]) -> Iterator[R]:
        """Each photo's result, in order. ``compute`` yields those at the places that have none saved."""
        parts: set[str] = set()
        holds: list[bool] = []
        for url, results in self._saved():
            parts.add(url)
            holds += [result is not None for result in results]
        self._remove_all_but(parts)  # what this command writes may make the others untrue
        if holds:
            note(f"resuming after {len(holds)} photos")
        again = [place for place, held in enumerate(holds) if not held]
        # The later photos must fall into the same batches as before, or their last digits could differ.
        padding = again[-1:] * (-len(again) % self.batch)
        fresh = compute([*again, *padding, *range(len(holds), len(self.sources))])
        saved = (result for _, results in self._saved() for result in results)
        for held in holds:
            result = next(saved, None)
            if not held:
                result = next(fresh)
            if result is None:
                raise MatrecError(f"{self.folder} was changed while it was in use; repeat the command")
            yield result
        yield from self._saving(islice(fresh, len(padding), None), len(holds))

    def discard(self) -> None:
        """Remove the parts, and any draft that a killed command left among them."""
        self._remove_all_but(set())
        for entry in files.entries(self.folder):
            if entry.name.endswith(".partial"):
                files.remove(entry.url)
        self.remove_if_empty()

    def remove_if_empty(self) -> None:
        """Leave no folder behind that holds nothing to resume from."""
        if not files.is_remote(self.folder):
            with suppress(OSError):
                os.rmdir(self.folder)

    def _remove_all_but(self, parts: set[str]) -> None:
        for entry in files.entries(self.folder):
            if entry.name.removesuffix(".zip").isdigit() and entry.url not in parts:
                files.remove(entry.url)

    def _saved(self) -> Iterator[tuple[str, list[R | None]]]:
        """Each part's URL and results, up to the first part that does not count."""
        start = 0
        while True:
            try:
                part, _ = archive.read(self._part(start))
            except DamagedFile:
                return
            stop = start + part["count"]
            if part["key"] != self._key(slice(start, stop)):
                return
            records = enumerate(part["results"], start)
            yield self._part(start), [None if own is None else self.restore(place, own) for place, own in records]
            start = stop

    def _saving(self, results: Iterator[R], start: int) -> Iterator[R]:
        began = time.monotonic()
        soonest, latest = SAVE_EVERY
        due = began + soonest
        unsaved: list[J | None] = []
        for result in results:
            unsaved.append(self.record(result))
            if len(unsaved) % self.batch == 0 and (time.monotonic() > due or len(unsaved) >= self.most):
                self._save(start, unsaved)
                start += len(unsaved)
                unsaved = []
                now = time.monotonic()
                due = now + min(latest, max(soonest, SHARE_AT_RISK * (now - began)))
            yield result

    def _save(self, start: int, records: Sequence[J | None]) -> None:
        key = self._key(slice(start, start + len(records)))
        files.write({self._part(start): archive.pack({"count": len(records), "key": key, "results": records}, {})})

    def _part(self, start: int) -> str:
        return files.join(self.folder, f"{start}.zip")

    def _key(self, places: slice) -> str:
        photos = [_identity(source) for source in self.sources[places]]
        return files.digest(matrec_dist.__version__, self.batch, photos, self.asked(places))


def _identity(source: Source) -> tuple[object, ...]:
    assert isinstance(source, Photo)
    return source.url, source.name, source.stamp, source.mask, source.page
