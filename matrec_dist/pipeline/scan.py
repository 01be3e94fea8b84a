"""The first step: open and hash every photo that is new or changed, on the workers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from matrec_dist.data import survey
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.layouts import Listing
from matrec_dist.data.photos import READER_VERSION, Photo, Skipped
from matrec_dist.data.reader import DEFAULT_READER, Reader
from matrec_dist.data.stacks import with_pages
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.execution.runner import Runner, batch_size, each
from matrec_dist.features.image import Image
from matrec_dist.files import digest
from matrec_dist.pipeline import copies
from matrec_dist.pipeline.work import Values, Work
from matrec_dist.store.store import Store

COLUMN = digest("survey", survey.VERSION, READER_VERSION)
BATCH = 256


def scan(
    work: Work, listing: Listing, reader: Reader = DEFAULT_READER, *, copy: bool = False, looks: bool = True
) -> Dataset:
    """Survey the photos that the store has not seen as they are now.

    Parameters
    ----------
    work
        The store and the workers.
    listing
        The photos. A stack becomes its pages.
    reader
        What they are read by, now and later.
    copy
        Keep reduced `copies` of large photos, and read those hereafter.
    looks
        Without these, copies cannot be found and damage shows only later, but most photos need no decoding.

    Returns
    -------
    Dataset
        The photos that open, in the listing's order.
    """
    for skipped in listing.skipped:
        work.failed(*skipped)
    photos = listed_sources(listing, reader)
    column = COLUMN if looks else digest(COLUMN, "without looks")
    task = partial(_survey, work.store, copies.MOST / len(photos) if copy else 0) if looks else each(_without_look)
    places, failed = work.fill_listed("scanning", column, photos, _row_key, task, BATCH)

    stored = places[places.present]
    surveys = np.frombuffer(work.store.read(column, stored), survey.SURVEY)
    records = np.array([work.store.path(segment) for segment in stored.segments], object)[stored.layout[:, 0]]
    dataset = replace(_dataset(listing, photos, failed, surveys), records=records)
    return copies.attach(work, dataset) if copy else dataset


def scan_afresh(runner: Runner, listing: Listing, reader: Reader = DEFAULT_READER) -> Dataset:
    """`scan` without a store, for commands that keep nothing."""
    photos = listed_sources(listing, reader)
    results = runner.map_batches("scanning", each(survey.survey), photos, batch_size(len(photos), BATCH))
    return surveyed(listing, photos, list(results))


def listed_sources(listing: Listing, reader: Reader) -> list[Photo]:
    """The listing's photos and pages, under the reader."""
    reader = DEFAULT_READER if reader == DEFAULT_READER else reader  # which spares a comparison for each photo
    return [photo if photo.reader is reader else photo.read_by(reader) for photo in with_pages(listing.photos)]


def surveyed(listing: Listing, photos: list[Photo], results: Sequence[np.ndarray | UnreadablePhoto]) -> Dataset:
    """The data set of those photos whose result is a survey."""
    failures = {index: str(result) for index, result in enumerate(results) if isinstance(result, UnreadablePhoto)}
    records = [result for result in results if isinstance(result, np.ndarray)]
    return _dataset(listing, photos, failures, np.concatenate([np.zeros(0, survey.SURVEY), *records]))


def _dataset(listing: Listing, photos: list[Photo], failures: dict[int, str], surveys: np.ndarray) -> Dataset:
    """``surveys`` are those of the photos that did not fail."""
    opened = [photo for index, photo in enumerate(photos) if index not in failures]
    skipped = [Skipped(photos[index].name, photos[index].problem(reason)) for index, reason in failures.items()]
    return Dataset(opened, surveys, listing.skipped + skipped, list(listing.notes))


def _survey(store: Store, copied: float, photos: list[Photo]) -> Sequence[Values]:
    """``copied`` is the share of the large photos to keep copies of."""
    images: dict[str, Image] = {}

    def one(photo: Photo) -> list[np.ndarray]:
        record, usual = survey.survey_and_copy(photo)
        key = record["key"][0].decode()
        if usual and int(key, 16) < copied * 16 ** len(key):
            images[key] = usual.image
        if len(images) == copies.A_RECORD:
            copies.keep(store, images)
            images.clear()
        return [record.view(np.uint8)]

    results = each(one)(photos)
    copies.keep(store, images)
    return results


def _without_look(photo: Photo) -> list[np.ndarray]:
    return [survey.survey_without_look(photo).view(np.uint8)]


def _row_key(photo: Photo) -> str:
    """Shapes are left out, since the stamp covers the file that they came from."""
    truth = photo.truth and [photo.truth.url, repr(photo.truth.legend), photo.truth.fill, photo.label]
    return digest([photo.url, photo.page, photo.mask, photo.stamp, truth, photo.reader.version, photo.reader.bands])
