"""Testing a saved model on other labelled photos."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from matrec_dist.data import duplicates
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.layouts import Listing
from matrec_dist.data.photos import Photo
from matrec_dist.data.splits import Split
from matrec_dist.errors import MatrecError, UnreadablePhoto
from matrec_dist.execution.runner import Runner, batch_size
from matrec_dist.model.model import Model
from matrec_dist.pipeline.outcome import Outcome, Tested
from matrec_dist.pipeline.scan import scan_afresh
from matrec_dist.tasks.base import Result, Task


def evaluate(
    runner: Runner,
    task: Task[Result],
    model: Model,
    test: Callable[[list[Photo]], list[Result | UnreadablePhoto]],
    listing: Listing,
    strict: bool,
) -> tuple[Outcome[Result], int]:
    """Test the model on the listing's test side, if it has one, or else on all its photos.

    Parameters
    ----------
    test
        The task's `Task.test` with this model, in a form that can go to workers.
    strict
        Stop at a photo that cannot be used.

    Returns
    -------
    outcome, n_seen
        The latter counts the photos that were left out because the model was trained on them.
    """
    dataset = scan_afresh(runner, _test_side(listing))
    if strict and dataset.skipped:
        raise MatrecError(": ".join(dataset.skipped[0]))
    dataset, seen_count = _unseen(dataset, model)
    dataset = task.examples_for(dataset, model.classes).dataset

    results: list[Result] = []
    failures = {}
    size = max(8, batch_size(len(dataset)))
    for index, result in enumerate(runner.map_batches("testing", test, dataset.photos, size)):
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
