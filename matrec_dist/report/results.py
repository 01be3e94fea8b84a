"""A finished run's figures and tables, for every task."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from matrec_dist import metrics
from matrec_dist.aliases import Json
from matrec_dist.data.dataset import Dataset, texts
from matrec_dist.data.tables import csv_bytes, csv_line, csv_lines_by_column
from matrec_dist.tasks.base import Dispute, Mark, finite, prediction_columns

if TYPE_CHECKING:
    from matrec_dist.data.splits import Split
    from matrec_dist.pipeline.outcome import Outcome, Tested
    from matrec_dist.pipeline.selection import Trial

ROWS_AT_ONCE = 4096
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


def tested_rows(outcome: Outcome) -> Iterator[SplitRow]:
    """Each split's test photos, as ``splits.csv`` has them."""
    for number, tested in enumerate(outcome.tests):
        for columns in _split_columns(outcome.examples.dataset, tested.split.test, number, outcome.marks(tested)):
            yield from map(SplitRow._make, zip(*columns[: len(SplitRow._fields)], strict=True))


def training_lines(dataset: Dataset, split: Split, number: int) -> bytes:
    """The lines of ``splits.csv`` for one split's training photos, which need no results."""
    return b"".join(map(csv_lines_by_column, _split_columns(dataset, split.train, number, None)))


def _split_columns(
    dataset: Dataset, indices: np.ndarray, number: int, marks: Sequence[Mark] | None
) -> Iterator[list[Sequence[object]]]:
    """The columns of ``splits.csv``, for some photos of one side at a time. The training side has no ``marks``."""
    for run in _runs(len(indices)):
        photos = [dataset.photos[index] for index in indices[run].tolist()]
        hashes = texts(dataset.surveys["file"][indices[run]])
        names, truths = _fields(photos, "name", "label")
        side = "train"
        answers: list[Sequence[object]] = [[""] * len(photos)] * 3
        if marks is not None:
            side = "test"
            truths, *answers = _fields(marks[run], "truth", "label", "right", "total")
        optional = [[cell or "" for cell in cells] for cells in _fields(photos, *_list_columns(dataset).values())]
        yield [names, truths, [number] * len(photos), [side] * len(photos), hashes, *answers, *optional]


def _list_columns(dataset: Dataset) -> dict[str, str]:
    """The last columns of ``splits.csv``, which its photos need to be read back as a list, and their fields."""
    fields = {"page": "stack_page", "mask": "mask", "group": "group"}
    return {column: field for column, field in fields.items() if dataset.has(field)}


def _runs(count: int) -> list[slice]:
    return [slice(start, start + ROWS_AT_ONCE) for start in range(0, count, ROWS_AT_ONCE)]


def _fields(items: Sequence[object], *names: str) -> list[Sequence[object]]:
    return [list(map(attrgetter(name), items)) for name in names]


def _splits_table(outcome: Outcome) -> bytes:
    dataset = outcome.examples.dataset
    lines = [csv_line([*SplitRow._fields, *_list_columns(dataset)])]
    for number, tested in enumerate(outcome.tests):
        lines.append(tested.training_lines)
        lines += map(csv_lines_by_column, _split_columns(dataset, tested.split.test, number, outcome.marks(tested)))
    return b"".join(lines)


def _predictions_table(outcome: Outcome, page_column: list[str]) -> bytes:
    """Each split's test photos, by name."""
    header = [*prediction_columns(outcome.examples.classes), "truth", "split"]
    by_pixels = outcome.task.name == "pixels"
    if by_pixels:
        header.append("pixel_accuracy")
    lines = [csv_line(header + page_column)]
    for number, tested in enumerate(outcome.tests):
        photos = [outcome.examples.dataset.photos[index] for index in tested.split.test.tolist()]
        pairs = sorted(zip(photos, outcome.marks(tested), strict=True), key=lambda pair: pair[0].page)
        pairs.sort(key=lambda pair: pair[0].name)
        for run in _runs(len(pairs)):
            some, marks = zip(*pairs[run], strict=True)
            columns = [*_fields(some, "name"), *_fields(marks, "label", "confidence")]
            columns += np.array([mark.probabilities for mark in marks]).T.tolist()
            columns += [*_fields(marks, "truth"), [number] * len(marks)]
            if by_pixels:
                columns.append([mark.right / mark.total for mark in marks])
            if page_column:
                columns.append([photo.page or "" for photo in some])
            lines.append(csv_lines_by_column(columns))
    return b"".join(lines)


def tables(outcome: Outcome) -> dict[str, bytes]:
    """The run's CSV files, by name."""
    photos = outcome.examples.dataset.photos
    page_column = ["page"] if outcome.examples.dataset.has("page") else []

    def page_cell(index: int) -> list[object]:
        return [photos[index].page or ""] if page_column else []

    made = {"predictions.csv": _predictions_table(outcome, page_column), "splits.csv": _splits_table(outcome)}
    if outcome.reviews is not None:
        rows = ([photos[index].name, photos[index].label, *why, *page_cell(index)] for index, why in outcome.reviews)
        made["review.csv"] = csv_bytes(["path", "label", *Dispute._fields, *page_column], rows)
    return made
