"""Testing a saved model on other labelled photos."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple, cast

import numpy as np

from matrec_dist.data import duplicates, survey
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.layouts import Listing
from matrec_dist.data.photos import USUAL_SIZE, Photo
from matrec_dist.data.sources import DecodedPhoto
from matrec_dist.data.splits import Split
from matrec_dist.errors import MatrecError, UnreadablePhoto
from matrec_dist.execution.runner import Runner, batch_size, each
from matrec_dist.features.image import Image
from matrec_dist.model.evidence import Answer
from matrec_dist.model.model import Model
from matrec_dist.pipeline.outcome import Outcome, Tested
from matrec_dist.pipeline.scan import listed_sources, surveyed
from matrec_dist.tasks.base import PhotoTask, Result, Task

WithModel = Callable[..., Callable[[list], list]]
Draw = Callable[[Image], str]
MOST_DRAWN = 5000  # photos, beyond which the few that a report shows are better decoded again


def evaluate(
    runner: Runner,
    task: Task[Result],
    model: Model,
    with_model: WithModel,
    listing: Listing,
    strict: bool,
    draw: Draw,
) -> tuple[Outcome[Result], int, dict[str, str]]:
    """Test the model on the listing's test side, if it has one, or else on all its photos.

    Parameters
    ----------
    with_model
        Turns a function of this model, some arguments and a batch into a function of the batch, for workers.
    strict
        Stop at a photo that cannot be used.
    draw
        Makes a thumbnail.

    Returns
    -------
    outcome, n_seen, drawn
        The second counts the photos that were left out because the model was trained on them. The third holds
        thumbnails of large photos by their keys, so that a report need not decode them again.
    """
    dataset, early = _scan(runner, task, model, with_model, _test_side(listing), draw)
    if strict and dataset.skipped:
        raise MatrecError(": ".join(dataset.skipped[0]))
    dataset, seen_count = _unseen(dataset, model)
    dataset = task.examples_for(dataset, model.classes).dataset

    results: list[Result] = []
    failures = {}
    rest = [photo for photo, key in zip(dataset.photos, dataset.keys, strict=True) if key not in early]
    late = iter(list(runner.map_batches("testing", with_model(task.test), rest, max(8, batch_size(len(rest))))))
    for index, key in enumerate(dataset.keys):
        result = cast("Result | UnreadablePhoto", early[key].answer) if key in early else next(late)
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
    outcome = Outcome(task, examples, model, [Tested(Split(everyone[:0], everyone), results)])
    return outcome, seen_count, {key: scanned.thumbnail for key, scanned in early.items() if scanned.thumbnail}


class _Scanned(NamedTuple):
    survey: np.ndarray
    answer: Answer | UnreadablePhoto | None = None
    thumbnail: str = ""


def _scan(
    runner: Runner, task: Task[Result], model: Model, with_model: WithModel, listing: Listing, draw: Draw
) -> tuple[Dataset, dict[str, _Scanned]]:
    """The photos that open, and by key those that were answered on the way."""
    photos = listed_sources(listing, model.reader)
    answering = isinstance(task, PhotoTask) and model.recipe.size == USUAL_SIZE
    scan_batch = with_model(_scan_batch, answering, draw if len(photos) <= MOST_DRAWN else None)
    surveys: list[np.ndarray | UnreadablePhoto] = []
    answers = {}
    for result in runner.map_batches("scanning", scan_batch, photos, batch_size(len(photos), 32)):
        surveys.append(result.survey if isinstance(result, _Scanned) else result)
        if isinstance(result, _Scanned) and result.answer is not None:
            answers[result.survey["key"][0].decode()] = result
    dataset = surveyed(listing, photos, surveys)
    dataset.notes += dataset.reading_notes()
    return dataset, answers


def _scan_batch(
    model: Model, answering: bool, draw: Draw | None, photos: list[Photo]
) -> list[_Scanned | UnreadablePhoto]:
    """Each photo's survey. A large photo is answered at once, rather than decoded again, unless the model knows it."""
    results: list[_Scanned | UnreadablePhoto] = []
    large = []
    for number, outcome in enumerate(each(survey.survey_and_copy)(photos)):
        if isinstance(outcome, UnreadablePhoto):
            results.append(outcome)
            continue
        record, loaded = outcome
        results.append(_Scanned(record))
        if loaded and answering:
            large.append((number, record, DecodedPhoto(loaded)))
    if large and model.trained_on:
        seen = duplicates.seen(model.trained_on, np.concatenate([record for _, record, _ in large]))
        large = list(compress(large, ~seen))
    for (number, record, decoded), answer in zip(large, model.answer([source for *_, source in large]), strict=True):
        results[number] = _Scanned(record, answer, draw(decoded.loaded.image) if draw else "")
    return results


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
