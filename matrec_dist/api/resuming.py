"""A journal beside a table of predictions, so that a `predict` that is killed resumes where it stopped."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice

import numpy as np

import matrec_dist
from matrec_dist import files
from matrec_dist.aliases import Json, Setting
from matrec_dist.api.inputs import Given
from matrec_dist.api.prediction import Classifier, Prediction, usual_batch
from matrec_dist.data.photos import Photo
from matrec_dist.data.sources import Source
from matrec_dist.errors import DamagedFile
from matrec_dist.store import archive

SAVE_EVERY = (1.0, 60.0)  # seconds, at first and at the most
SHARE_AT_RISK = 0.02  # of the time so far, which a kill may lose
MOST_A_PART = 2**19  # probabilities
_DECIDING_OPTIONS = ("min_confidence", "always_answer")


class Journal:
    """Predictions so far, in a hidden folder of parts. Each part is named for the place of its first photo.

    A part counts only for the same model and options, and for the same files with the same sizes and times.

    Parameters
    ----------
    output
        The table's URL.
    classifier, given, options
        As for `Classifier.stream`.
    """

    def __init__(self, output: str, classifier: Classifier, given: Given, options: dict[str, Setting]) -> None:
        self.folder = files.join(files.parent(output), f".{os.path.basename(output)}.resume")
        self._classifier = classifier
        self._given = given
        self._options = options
        self._batch = usual_batch(len(given.sources))

    def predictions(self) -> Iterator[Prediction]:
        """What `Classifier.stream` yields. Only the photos that have no saved answer are opened."""
        given = self._given
        readable = [record is not None for record in self._saved()]
        if readable and "progress" in self._options:
            self._options["progress"].note(f"resuming after {len(readable)} photos")
        again = [place for place, opened in enumerate(readable) if not opened]
        # The later photos must fall into the same batches as before, or their last digits could differ.
        again += again[-1:] * (-len(again) % self._batch)
        lacking = [*again, *range(len(readable), len(given.sources))]
        rest = replace(given, sources=[given.sources[p] for p in lacking], rows=[given.rows[p] for p in lacking])
        fresh = self._classifier.stream(rest, batch=self._batch, **self._options)
        yield from islice(fresh, len(given.ruled_out))
        retried = iter(list(islice(fresh, len(again))))
        for record in islice(self._saved(), len(readable)):
            yield next(retried) if record is None else Prediction(**record)
        yield from self._saving(fresh, len(readable))

    def _saved(self) -> Iterator[Json | None]:
        """The fields of each prediction, up to the first part that does not count. None for an unreadable photo."""
        start = 0
        while True:
            try:
                attributes, arrays = archive.read(self._part(start))
            except DamagedFile:
                return
            stop = start + attributes["count"]
            if attributes["key"] != self._key(start, stop):
                return
            yield from json.loads(arrays["predictions"].tobytes())
            start = stop

    def _saving(self, predictions: Iterator[Prediction], start: int) -> Iterator[Prediction]:
        began = time.monotonic()
        soonest, latest = SAVE_EVERY
        due = began + soonest
        most = MOST_A_PART // len(self._classifier.classes)
        unsaved: list[Prediction] = []
        for prediction in predictions:
            unsaved.append(prediction)
            if len(unsaved) % self._batch == 0 and (time.monotonic() > due or len(unsaved) >= most):
                self._save(start, unsaved)
                start += len(unsaved)
                unsaved = []
                now = time.monotonic()
                due = now + min(latest, max(soonest, SHARE_AT_RISK * (now - began)))
            yield prediction

    def _save(self, start: int, predictions: Sequence[Prediction]) -> None:
        records = [None if prediction.unreadable else vars(prediction) for prediction in predictions]
        text = np.frombuffer(json.dumps(records).encode(), np.uint8)
        attributes = {"count": len(records), "key": self._key(start, start + len(records))}
        files.write({self._part(start): archive.pack(attributes, {"predictions": text})})

    def _part(self, start: int) -> str:
        return files.join(self.folder, f"{start}.zip")

    def _key(self, start: int, stop: int) -> str:
        options = [self._options.get(name) for name in _DECIDING_OPTIONS]
        photos = [_identity(source) for source in self._given.sources[start:stop]]
        rows = self._given.rows[start:stop]
        return files.digest(matrec_dist.__version__, self._classifier.model.stamp, options, self._batch, photos, rows)

    def discard(self) -> None:
        """Remove the parts, and any draft of the table that a killed command left."""
        for entry in files.entries(self.folder):
            if entry.name.endswith(".partial") or entry.name.removesuffix(".zip").isdigit():
                files.remove(entry.url)


def _identity(source: Source) -> list[object]:
    assert isinstance(source, Photo)
    return [source.url, source.name, source.stamp, source.mask, source.page]


@contextmanager
def journal(output: str, classifier: Classifier, given: Given, options: dict[str, Setting]) -> Iterator[Journal]:
    """A `Journal` that is discarded if the block, which writes the table, succeeds."""
    kept = Journal(output, classifier, given, options)
    try:
        yield kept
        kept.discard()
    finally:
        if not files.is_remote(output):
            with suppress(OSError):  # it holds parts to resume from
                os.rmdir(kept.folder)
