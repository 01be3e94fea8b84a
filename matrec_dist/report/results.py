"""A finished run's figures and tables, for every task."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from matrec_dist import metrics
from matrec_dist.aliases import Json
from matrec_dist.data.tables import csv_bytes
from matrec_dist.tasks.base import Dispute, finite, prediction_columns

if TYPE_CHECKING:
    from matrec_dist.pipeline.outcome import Outcome, Tested
    from matrec_dist.pipeline.selection import Trial

FAILED_BELOW = 0.3  # of a class's IoU
SPLIT_COLUMNS = ("path", "truth", "split", "side", "hash", "label")  # those that every release has written


class SplitRow(NamedTuple):
    """A row of ``splits.csv``. The last three cells are a test photo's."""

    path: str
    truth: str
    split: int
    side: str
    hash: str
    label: str = ""
    right: int = 0
    total: int = 0


def json_bytes(value: Json) -> bytes:
    """The contents of a JSON file."""
    return (json.dumps(value, indent=1, allow_nan=False) + "\n").encode()


def summarise(outcome: Outcome) -> Json:
    """The contents of ``results.json``. Where no photo could be tested, its figures are None."""
    task, classes, model = outcome.task, outcome.examples.classes, outcome.saved_model
    figures = [_figures(outcome, tested) for tested in outcome.tests]
    splits = [
        own | _sizes(outcome, tested) | _choices(tested) for own, tested in zip(figures, outcome.tests, strict=True)
    ]
    results: Json = {"task": task.name}
    results |= dict.fromkeys(("accuracy", "mean_class_accuracy", "accuracy_std", task.headline))
    results |= {"recall": [None] * len(classes), "precision": [None] * len(classes)}
    if all(figures):
        results |= {name: float(np.mean([own[name] for own in figures])) for name in figures[0]}
        results["accuracy_std"] = float(np.std([own["accuracy"] for own in figures], ddof=min(1, len(figures) - 1)))
        results |= task.pooled_figures(classes, *outcome.pooled())
        if task.name != "pixels":
            results["accuracy_interval"] = list(metrics.wilson_interval(results["accuracy"], _worth(outcome))[1:])
    return results | {
        "classes": classes,
        "features": model.recipe.features,
        "classifier": model.recipe.classifier,
        "n_train": splits[0]["n_train"],
        "n_test": splits[0]["n_test"],
        "refit": model.description.refit,
        "skipped": [item._asdict() for item in sorted(outcome.examples.dataset.skipped)],
        "notes": _notes(outcome, splits[0], results["recall"]) + _failed_classes(classes, results.get("iou")),
        "splits": splits,
    }


def _figures(outcome: Outcome, tested: Tested) -> dict[str, float]:
    if not tested.results:
        return {}
    return outcome.task.figures(outcome.examples.classes, outcome.examples.targets[tested.split.test], tested.results)


def _worth(outcome: Outcome) -> float:
    """How many independent photos were tested. One that several splits test counts once."""
    right = {}
    for tested in outcome.tests:
        for index, mark in zip(tested.split.test.tolist(), outcome.marks(tested), strict=True):
            right[index] = mark.right / mark.total
    return metrics.independent_count(np.array(list(right.values())), outcome.examples.dataset.relatives[list(right)])


def _sizes(outcome: Outcome, tested: Tested) -> Json:
    train, test = tested.split
    if not len(train):  # a saved model is being evaluated
        return {"n_train": len(outcome.model.trained_on.get("photos", ())), "n_test": len(test), "leaks": 0}
    return {"n_train": len(train), "n_test": len(test), "leaks": len(outcome.examples.dataset.leaks(train, test))}


def _choices(tested: Tested) -> Json:
    if not tested.selection:
        return {}
    recipe = tested.selection.recipe
    choices: Json = {"features": recipe.features, "options": recipe.options}
    if tested.validation:
        choices |= _validation(tested.validation.accuracy, tested.validation.log_loss)
    if tested.selection.rounds:
        choices["rounds"] = [[_trial(trial) for trial in trials] for trials in tested.selection.rounds]
    return choices


def _trial(trial: Trial) -> Json:
    recipe = trial.recipe
    return {"features": recipe.features, "options": recipe.options} | _validation(trial.accuracy, trial.log_loss)


def _validation(accuracy: float, log_loss: float) -> Json:
    return {"validation_accuracy": accuracy, "validation_log_loss": finite([log_loss])[0]}


def _notes(outcome: Outcome, first_split: Json, recalls: Sequence[float | None]) -> list[str]:
    notes = list(dict.fromkeys(outcome.examples.dataset.notes))
    if first_split["leaks"]:
        notes.append(
            f"{first_split['leaks']} test photos have a copy, a lookalike or a member of their group in training"
        )
    untested = [name for name, recall in zip(outcome.examples.classes, recalls, strict=True) if recall is None]
    if not first_split["n_test"]:
        notes.append("no photo could be spared for testing, so the model is untested")
    elif untested:
        notes.append(f"untested, with no test photos: {', '.join(untested)}")
    return notes


def _failed_classes(classes: Sequence[str], ious: Sequence[float | None] | None) -> list[str]:
    pairs = zip(classes, ious or (), strict=False)
    failed = [f"{name} ({iou:.0%})" for name, iou in pairs if iou is not None and iou < FAILED_BELOW]
    return [f"failed, by their IoU on the test photos: {', '.join(failed)}"] if failed else []


def sweep_table(outcome: Outcome, values: Sequence[Json]) -> list[Json]:
    """A row for each point, its figures averaged over the splits. The first split's winner is saved."""
    selections = [tested.selection for tested in outcome.tests if tested.selection]
    rows = []
    for index, settings in enumerate(values):
        row = {
            name: "+".join(map(str, value)) if isinstance(value, list) else value for name, value in settings.items()
        }
        row["validation_accuracy"] = float(np.mean([selection.points[index].accuracy for selection in selections]))
        row["seconds"] = outcome.point_seconds[index]
        row["best"] = selections[0].points[index].recipe is selections[0].recipe
        rows.append(row)
    return rows


def split_rows(outcome: Outcome) -> Iterator[SplitRow]:
    """Each photo's side in each split."""
    dataset = outcome.examples.dataset
    hashes = dataset.surveys["file"].astype(str).tolist()
    for number, tested in enumerate(outcome.tests):
        for index in tested.split.train.tolist():
            yield SplitRow(dataset.photos[index].name, dataset.photos[index].label, number, "train", hashes[index])
        for index, mark in zip(tested.split.test.tolist(), outcome.marks(tested), strict=True):
            name = dataset.photos[index].name
            yield SplitRow(name, mark.truth, number, "test", hashes[index], mark.label, mark.right, mark.total)


def _splits_table(outcome: Outcome) -> bytes:
    """Its last columns are those that the photos need to be read back as a list."""
    photos = outcome.examples.dataset.photos
    columns = {
        "page": [photo.stack_page or "" for photo in photos],
        "mask": [photo.mask or "" for photo in photos],
        "group": [photo.group for photo in photos],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}

    def rows() -> Iterator[list[object]]:
        indices = (index for tested in outcome.tests for side in tested.split for index in side.tolist())
        for row, index in zip(split_rows(outcome), indices, strict=True):
            own = row if row.side == "test" else [*row[:5], "", "", ""]
            yield [*own, *(cells[index] for cells in columns.values())]

    return csv_bytes([*SplitRow._fields, *columns], rows())


def tables(outcome: Outcome) -> dict[str, bytes]:
    """The run's CSV files, by name."""
    photos = outcome.examples.dataset.photos
    by_pixels = outcome.task.name == "pixels"
    page_column = ["page"] if any(photo.page for photo in photos) else []

    def page_cell(index: int) -> list[object]:
        return [photos[index].page or ""] if page_column else []

    def predictions() -> Iterator[list[object]]:
        for number, tested in enumerate(outcome.tests):
            marks = dict(zip(tested.split.test.tolist(), outcome.marks(tested), strict=True))
            for index in sorted(marks, key=lambda index: (photos[index].name, photos[index].page)):
                mark = marks[index]
                row = [
                    photos[index].name,
                    mark.label,
                    mark.confidence,
                    *mark.probabilities.tolist(),
                    mark.truth,
                    number,
                ]
                if by_pixels:
                    row.append(mark.right / mark.total)
                yield row + page_cell(index)

    header = [*prediction_columns(outcome.examples.classes), "truth", "split"]
    if by_pixels:
        header.append("pixel_accuracy")
    made = {
        "predictions.csv": csv_bytes(header + page_column, predictions()),
        "splits.csv": _splits_table(outcome),
    }
    if outcome.reviews is not None:
        rows = ([photos[index].name, photos[index].label, *why, *page_cell(index)] for index, why in outcome.reviews)
        made["review.csv"] = csv_bytes(["path", "label", *Dispute._fields, *page_column], rows)
    return made
