"""`evaluate`: a saved model on other labelled photos."""

import os
import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from matrec_dist import files
from matrec_dist.api import runs
from matrec_dist.api.prediction import Classifier, load
from matrec_dist.api.session import Where, timings
from matrec_dist.api.training import thumbnails
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.layouts import Listing, labelled_photos
from matrec_dist.data.segmentation import annotated_photos
from matrec_dist.data.splits import Split
from matrec_dist.errors import MatrecError, UnreadablePhoto, UsageError
from matrec_dist.execution.runner import Runner
from matrec_dist.pipeline.model import seen
from matrec_dist.pipeline.scan import scan_afresh
from matrec_dist.pipeline.segmentation.training import Scored, SegmentationOutcome, tallies
from matrec_dist.pipeline.training import Outcome, Tested
from matrec_dist.report import classification, results, segmentation


def evaluate(
    model: files.Location,
    data: files.Location,
    output: files.Location,
    *,
    strict: bool = False,
    background: str = "",
    **options: Any,
) -> runs.Run:
    """Test a model on ``data``, or on its test split if it gives one, leaving out the model's training photos.

    Other options are `load`'s, and where to run.
    """
    began, url, where = time.perf_counter(), files.absolute(output), Where.taken_from(options)
    loaded = load(model, **options)
    classifies = isinstance(loaded, Classifier)
    listing = labelled_photos(data, "none") if classifies else annotated_photos(data, "none", background)
    if runs.has_model(url):
        raise UsageError(f"{output} holds a trained run, whose results this would replace; give -o another folder")
    runs.claim(url)
    with where.runner(listing.photos, loaded.needs()) as runner:
        dataset, left_out = unseen_photos(runner, listing, loaded.model.trained_on, strict)
        summary = {"command": "evaluate", "data": os.fspath(data), "n_seen": left_out}
        contents = (_classify if classifies else _segment)(runner, loaded, dataset, summary)
        return runs.save(url, contents, summary | {"timings": timings(runner, began)}, None)


def _survivors(dataset: Dataset, found: list[Any], left_out: int) -> tuple[Dataset, Split, list[Any]]:
    dataset = dataset.without({i: str(r) for i, r in enumerate(found) if isinstance(r, UnreadablePhoto)})
    if not len(dataset):
        why = f", such as {': '.join(dataset.skipped[0])}" if dataset.skipped else ""
        raise MatrecError(
            f"no photo is left to test: the model was trained on {left_out}, and "
            f"{len(dataset.skipped)} were skipped{why}"
        )
    everyone = np.arange(len(dataset))
    return dataset, Split(everyone[:0], everyone), [r for r in found if not isinstance(r, UnreadablePhoto)]


def _classify(runner: Runner, loaded: Any, dataset: Dataset, summary: dict[str, Any]) -> dict[str, bytes]:
    strangers = {i: p.label for i, p in enumerate(dataset.photos) if p.label not in loaded.classes}
    if len(strangers) == len(dataset) > 0:
        raise MatrecError(
            f"the model knows none of these photos' classes, such as {dataset.photos[0].label}; "
            f"its own are {', '.join(loaded.classes[:20])}"
        )
    dataset = dataset.without({i: f"the model does not know its class, {name}" for i, name in strangers.items()})
    if strangers:
        dataset.notes.append(f"the model does not know {', '.join(sorted(set(strangers.values())))}; left out")
    dataset, split, rows = _survivors(dataset, list(loaded.probabilities(runner, dataset.photos)), summary["n_seen"])
    outcome = Outcome(replace(dataset, known_classes=loaded.classes), loaded.model, [Tested(split, np.stack(rows))])
    summary |= results.summarise(outcome)
    page = classification.page(outcome, summary, partial(thumbnails, runner))
    return results.tables(outcome) | {"report.html": page}


def _segment(runner: Runner, loaded: Any, dataset: Dataset, summary: dict[str, Any]) -> dict[str, bytes]:
    """The data set's classes meet the model's by name."""
    names = next((photo.truth.legend.classes for photo in dataset.photos if photo.truth), ())
    numbers = np.array([loaded.classes.index(name) if name in loaded.classes else -1 for name in names])
    found: list[Any] = []
    for result in runner.map_batches("testing", loaded.task(tallies), dataset.photos, 8):
        if isinstance(result, list):
            rows = np.column_stack([numbers[result[0][:, 0]], result[0][:, 1:]])
            known = rows[rows[:, 0] >= 0]
            result = known if len(known) else UnreadablePhoto("none of its pixels has a class that the model knows")
        found.append(result)
    if strangers := [name for name in names if name not in loaded.classes]:
        dataset.notes.append(f"the model does not know {', '.join(strangers)}; those pixels are left out")
    dataset, split, counted = _survivors(dataset, found, summary["n_seen"])
    outcome = SegmentationOutcome(dataset, loaded.model, [Scored(split, counted)])
    summary |= segmentation.summarise(outcome)
    return segmentation.tables(outcome) | {"report.html": segmentation.page(outcome, summary)}


def unseen_photos(runner: Runner, listing: Listing, trained_on: np.ndarray, strict: bool) -> tuple[Dataset, int]:
    """The photos to test, and how many were left out because the model was trained on them."""
    for side in ("test", "val"):
        if given := [photo for photo in listing.photos if photo.split == side]:
            listing = replace(listing, photos=given, notes=[*listing.notes, f"only the {side} photos are used"])
            break
    dataset = scan_afresh(runner, listing)
    if strict and dataset.skipped:
        raise MatrecError(": ".join(dataset.skipped[0]))
    known = seen(trained_on, dataset.surveys)
    if known.any():
        dataset.notes.append(f"{known.sum()} photos were left out, because the model was trained on them")
    return dataset.take(np.flatnonzero(~known)), int(known.sum())
