"""The first stage: open and hash every photo that is new or changed, on the workers."""

from functools import partial
from typing import Any

import numpy as np

from matrec_dist.data import survey
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.layouts import Listing
from matrec_dist.data.photos import READER_VERSION, Photo, Skipped
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.execution.runner import Runner, batch_size, each
from matrec_dist.features.image import Image
from matrec_dist.files import digest
from matrec_dist.pipeline import copies
from matrec_dist.pipeline.work import Row, Work
from matrec_dist.store.store import Store

COLUMN = digest("survey", survey.VERSION, READER_VERSION)


def _survey(store: Store, copied: float, photos: list[Photo]) -> list[Any]:
    """``copied`` is the share of the large photos to keep copies of."""
    images: dict[str, Image] = {}

    def one(photo: Photo) -> list[np.ndarray]:
        record, image = survey.survey_and_copy(photo)
        key = record["key"][0].decode()
        if image and int(key, 16) < copied * 16 ** len(key):
            images[key] = image
        if len(images) == copies.A_RECORD:
            copies.keep(store, images)
            images.clear()
        return [record.view(np.uint8)]

    results = each(one)(photos)
    copies.keep(store, images)
    return results


def _row_key(photo: Photo) -> str:
    """Shapes are left out, since the stamp covers the file that they came from."""
    truth = photo.truth and [photo.truth.url, repr(photo.truth.legend), photo.truth.fill, photo.label]
    return digest([photo.url, photo.mask, photo.stamp, truth])


def scan(work: Work, listing: Listing, *, copy: bool = False) -> Dataset:
    """The photos that open, in the listing's order. With ``copy``, large ones are read from `copies` hereafter."""
    for skipped in listing.skipped:
        work.failed(*skipped)
    rows = [Row(_row_key(photo), photo) for photo in listing.photos]
    task = partial(_survey, work.store, copies.MOST / len(rows) if copy else 0)
    places, failures = work.fill_together("scanning", [COLUMN], rows, task, most=256)
    good = [row for row in rows if row.key not in failures]
    stored = work.store.read(COLUMN, [places[COLUMN][row.key] for row in good])
    unreadable = [Skipped(row.photo.name, failures[row.key]) for row in rows if row.key in failures]
    surveys = np.frombuffer(stored.tobytes(), survey.SURVEY)
    dataset = Dataset([row.photo for row in good], surveys, listing.skipped + unreadable, list(listing.notes))
    return copies.attach(work, dataset) if copy else dataset


def scan_afresh(runner: Runner, listing: Listing) -> Dataset:
    """The same without a store, for commands that keep nothing."""
    size = batch_size(len(listing.photos), 256)
    results = list(runner.map_batches("scanning", each(survey.survey), listing.photos, size))
    failures = {i: str(result) for i, result in enumerate(results) if isinstance(result, UnreadablePhoto)}
    blank = np.zeros(1, survey.SURVEY)
    surveys = np.concatenate([blank[:0], *(r if isinstance(r, np.ndarray) else blank for r in results)])
    return Dataset(listing.photos, surveys, list(listing.skipped), list(listing.notes)).without(failures)
