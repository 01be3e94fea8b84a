"""Testing a saved model on other labelled photos."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress

import numpy as np

from matrec_dist.data import duplicates, survey
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.layouts import Listing
from matrec_dist.data.photos import USUAL_SIZE, Photo
from matrec_dist.data.sources import DecodedPhoto
from matrec_dist.data.splits import Split
from matrec_dist.errors import MatrecError, UnreadablePhoto
from matrec_dist.execution.runner import Runner, batch_size, each
from matrec_dist.model.evidence import Answer
from matrec_dist.model.model import Model
from matrec_dist.pipeline.outcome import Outcome, Tested
from matrec_dist.pipeline.scan import listed_sources, surveyed
from matrec_dist.tasks.base import PhotoTask, Result, Task


def evaluate(
    runner: Runner,
    task: Task[Result],
    model: Model,
    with_model: Callable[..., Callable[[list], list]],
    listing: Listing,
    strict: bool,
) -> tuple[Outcome[Result], int]:
    """Test the model on the listing's test side, if it has one, or else on all its photos.

    Parameters
    ----------
    with_model
        Turns a function of this model, some arguments and a batch into a function of the batch, for workers.
    strict
        Stop at a photo that cannot be used.

    Returns
    -------
    outcome, n_seen
        The latter counts the photos that were left out because the model was trained on them.
    """
    listing = _test_side(listing)
    photos = listed_sources(listing, model.reader)
    scanned = list(runner.map_batches("scanning", with_model(_scan, task), photos, batch_size(len(photos), 16)))
    early = {_identity(photo): result for photo, (_, result) in zip(photos, scanned, strict=True) if result is not None}
    dataset = surveyed(listing, photos, [record for record, _ in scanned])
    dataset.notes += dataset.reading_notes()
    if strict and dataset.skipped:
        raise MatrecError(": ".join(dataset.skipped[0]))
    dataset, seen_count = _unseen(dataset, model)
    dataset = task.examples_for(dataset, model.classes).dataset

    results: list[Result] = []
    failures = {}
    rest = [photo for photo in dataset.photos if _identity(photo) not in early]
    late = iter(list(runner.map_batches("testing", with_model(task.test), rest, max(8, batch_size(len(rest))))))
    for index, identity in enumerate(map(_identity, dataset.photos)):
        result = early[identity] if identity in early else next(late)
        if isinstance(result, UnreadablePhoto):
            failures[index] = str(result)
        else:
            results.append(result)
    dataset = dataset.without(failures)
    if not results:
        why = f", such as {': '.join(dataset.skipped[0])}" if dataset.skipped else ""
        raise MatrecError(
            f"no photo is left to test: the model was trained on {seen_count}, and "
            f"{len(dataset.skipped)} were skipped{why}"
        )
    everyone = np.arange(len(dataset))
    examples = task.examples_for(dataset, model.classes)
    return Outcome(task, examples, model, [Tested(Split(everyone[:0], everyone), results)]), seen_count


def _identity(photo: Photo) -> tuple[str, int, str | None]:
    return photo.url, photo.page, photo.mask


def _scan(
    model: Model, task: Task, photos: list[Photo]
) -> list[tuple[np.ndarray | UnreadablePhoto, Answer | UnreadablePhoto | None]]:
    """Each photo's survey. A large photo is answered at once too, rather than decoded again, unless it is known."""
    records: list[np.ndarray | UnreadablePhoto] = []
    decoded = {}
    for number, outcome in enumerate(each(survey.survey_and_copy)(photos)):
        if isinstance(outcome, UnreadablePhoto):
            records.append(outcome)
            continue
        records.append(outcome[0])
        if outcome[1] and isinstance(task, PhotoTask) and model.recipe.size == USUAL_SIZE:
            decoded[number] = outcome[0], DecodedPhoto(outcome[1])
    numbers = list(decoded)
    if numbers and model.trained_on:
        seen = duplicates.seen(model.trained_on, np.concatenate([record for record, _ in decoded.values()]))
        numbers = list(compress(numbers, ~seen))
    answers = dict(zip(numbers, model.answer([decoded[number][1] for number in numbers]), strict=True))
    return [(record, answers.get(number)) for number, record in enumerate(records)]


def _test_side(listing: Listing) -> Listing:
    for side in ("test", "val"):
        photos = [photo for photo in listing.photos if photo.split == side]
        if photos:
            return replace(listing, photos=photos, notes=[*listing.notes, f"only the {side} photos are used"])
    return listing


def _unseen(dataset: Dataset, model: Model) -> tuple[Dataset, int]:
    """The photos that are no copy of one that the model was trained on, and how many are."""
    if not model.trained_on:
        return dataset, 0
    if set(model.trained_on) == {"photos"}:
        dataset.notes.append(
            "this model holds no perceptual hashes, so resized or re-saved copies of its training photos "
            "cannot be left out, and would flatter it; train it again to have them"
        )
    seen = duplicates.seen(model.trained_on, dataset.surveys)
    if seen.any():
        dataset.notes.append(f"{seen.sum()} photos were left out, because the model was trained on them or on copies")
    return dataset.take(np.flatnonzero(~seen)), int(seen.sum())
