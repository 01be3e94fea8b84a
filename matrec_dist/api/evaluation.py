"""`evaluate`: a saved model on other labelled photos."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from matrec_dist import files
from matrec_dist.api import runs
from matrec_dist.api.prediction import load
from matrec_dist.api.session import Where, timings
from matrec_dist.api.training import thumbnails
from matrec_dist.cluster.preflight import Needs
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.layouts import Listing, labelled_photos
from matrec_dist.data.splits import Split
from matrec_dist.errors import MatrecError, UsageError
from matrec_dist.pipeline.model import seen
from matrec_dist.pipeline.runner import Runner
from matrec_dist.pipeline.scan import scan_afresh
from matrec_dist.pipeline.training import Outcome, Tested
from matrec_dist.report import classification, results


def evaluate(
    model: files.Location,
    data: files.Location,
    output: files.Location,
    *,
    features: Sequence[Any] = (),
    strict: bool = False,
    **where: Any,
) -> runs.Run:
    """Test a model on ``data``, or on its test split if it gives one, leaving out the model's training photos."""
    began, url, classifier = time.perf_counter(), files.absolute(output), load(model, features=features)
    listing = labelled_photos(data, "none")
    if runs.has_model(url):
        raise UsageError(
            f"{output} holds a trained run, whose results this would replace; give -o another folder"
        )
    runs.claim(url)
    with Where(**where).runner(listing.photos, Needs([classifier.url])) as runner:
        dataset, left_out = unseen_photos(runner, listing, classifier.model.trained_on, strict)
        dataset = dataset.without(
            {
                index: f"the model does not know its class, {photo.label}"
                for index, photo in enumerate(dataset.photos)
                if photo.label not in classifier.classes
            }
        )
        found = list(classifier.probabilities(runner, dataset.photos))
        dataset = dataset.without(
            {i: str(row) for i, row in enumerate(found) if not isinstance(row, np.ndarray)}
        )
        require_photos(dataset, left_out)
        everyone = np.arange(len(dataset))
        tested = Tested(
            Split(everyone[:0], everyone), np.stack([r for r in found if isinstance(r, np.ndarray)])
        )
        outcome = Outcome(replace(dataset, known_classes=classifier.classes), classifier.model, [tested])
        summary = {"command": "evaluate", "data": os.fspath(data), "n_seen": left_out} | results.summarise(
            outcome
        )
        page = classification.page(outcome, summary, partial(thumbnails, runner))
        summary["timings"] = timings(runner, began)
        return runs.save(url, results.tables(outcome) | {"report.html": page}, summary, None)


def unseen_photos(
    runner: Runner, listing: Listing, trained_on: np.ndarray, strict: bool
) -> tuple[Dataset, int]:
    """The photos to test, and how many were left out because the model was trained on them."""
    for side in ("test", "val"):
        if given := [photo for photo in listing.photos if photo.split == side]:
            listing = replace(
                listing, photos=given, notes=[*listing.notes, f"only the {side} photos are used"]
            )
            break
    dataset = scan_afresh(runner, listing)
    if strict and dataset.skipped:
        raise MatrecError(": ".join(dataset.skipped[0]))
    known = seen(trained_on, dataset.surveys)
    if known.any():
        dataset.notes.append(f"{known.sum()} photos were left out, because the model was trained on them")
    return dataset.take(np.flatnonzero(~known)), int(known.sum())


def require_photos(dataset: Dataset, left_out: int) -> None:
    if not len(dataset):
        why = f", such as {': '.join(dataset.skipped[0])}" if dataset.skipped else ""
        raise MatrecError(
            f"no photo is left to test: the model was trained on {left_out}, and {len(dataset.skipped)} "
            f"were skipped{why}"
        )
