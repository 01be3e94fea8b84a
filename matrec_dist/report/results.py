"""A finished run's figures and tables."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from matrec_dist import metrics
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.splits import Split
from matrec_dist.data.tables import csv_bytes
from matrec_dist.learners.calibration import probabilities
from matrec_dist.pipeline.selection import Selection, Trial
from matrec_dist.pipeline.training import Outcome

SPLIT_COLUMNS = ("path", "truth", "split", "side", "hash", "label")
DISPUTE_CONFIDENCE, DISPUTE_ODDS = 0.6, 4


def prediction_columns(classes: Sequence[str]) -> list[str]:
    return ["path", "label", "confidence", *(f"p_{name}" for name in classes)]


def json_bytes(value: Any) -> bytes:
    return (json.dumps(value, indent=1, allow_nan=False) + "\n").encode()


def finite(values: Iterable[float]) -> list[float | None]:
    return [float(value) if np.isfinite(value) else None for value in values]


def pooled(outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    """The truth and the probabilities of all splits' test photos."""
    truth = np.concatenate([outcome.dataset.labels[test.split.test] for test in outcome.tests])
    return truth, np.concatenate([test.probabilities for test in outcome.tests])


def split_sizes(dataset: Dataset, split: Split, model: Any) -> dict[str, int]:
    leaks = len(dataset.leaks(*split)) if len(split.train) else 0
    return {"n_train": len(split.train) or len(model.trained_on), "n_test": len(split.test), "leaks": leaks}


def overall(dataset: Dataset, model: Any, splits: list[dict[str, Any]], matrix: np.ndarray) -> dict[str, Any]:
    """What every ``results.json`` holds. ``matrix`` is the confusion of all the splits together."""
    notes = list(dict.fromkeys(dataset.notes))
    if leaks := splits[0]["leaks"]:
        notes.append(f"{leaks} test photos have a copy, a lookalike or a member of their group in training")
    if untested := [name for name, row in zip(model.classes, matrix, strict=True) if not row.any()]:
        notes.append(f"no test photos of {', '.join(untested)}")
    return {
        "accuracy": float(np.mean([split["accuracy"] for split in splits])),
        "mean_class_accuracy": float(np.mean([split["mean_class_accuracy"] for split in splits])),
        "accuracy_std": float(np.std([split["accuracy"] for split in splits], ddof=len(splits) > 1)),
        "classes": model.classes,
        "features": model.recipe.features,
        "classifier": model.recipe.classifier,
        "n_train": splits[0]["n_train"],
        "n_test": splits[0]["n_test"],
        "refit": model.description.refit,
        "skipped": [item._asdict() for item in sorted(dataset.skipped)],
        "notes": notes,
        "recall": finite(metrics.recalls(matrix)),
        "precision": finite(metrics.precisions(matrix)),
        "splits": splits,
    }


def summarise(outcome: Outcome) -> dict[str, Any]:
    dataset, count, splits = outcome.dataset, len(outcome.model.classes), []

    def calibration(truth: np.ndarray, chances: np.ndarray) -> dict[str, float]:
        return {"calibration_error": metrics.calibration_error(chances.max(axis=1), chances.argmax(axis=1) == truth)}

    for split, chances, selection in outcome.tests:
        truth = dataset.labels[split.test]
        splits.append(
            metrics.accuracies(metrics.confusion(truth, chances.argmax(axis=1), count))
            | calibration(truth, chances)
            | split_sizes(dataset, split, outcome.model)
            | (_chosen(selection) if selection else {})
        )
    truth, chances = pooled(outcome)
    matrix = metrics.confusion(truth, chances.argmax(axis=1), count)
    return overall(dataset, outcome.model, splits, matrix) | calibration(truth, chances)


def _trial(trial: Trial) -> dict[str, Any]:
    return {
        "features": trial.recipe.features,
        "options": trial.recipe.options,
        "validation_accuracy": trial.accuracy,
        "validation_log_loss": finite([trial.log_loss])[0],
    }


def _chosen(selection: Selection) -> dict[str, Any]:
    rounds = [[_trial(trial) for trial in trials] for trials in selection.rounds]
    return _trial(selection.winner) | ({"rounds": rounds} if rounds else {})


def sweep_table(outcome: Outcome, values: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """A row for each point, its figures averaged over the splits. The first split's winner is saved."""
    selections = [test.selection for test in outcome.tests if test.selection]
    return [
        {name: "+".join(map(str, v)) if isinstance(v, list) else v for name, v in settings.items()}
        | {
            "validation_accuracy": float(np.mean([each.points[index].accuracy for each in selections])),
            "seconds": outcome.point_seconds[index],
            "best": selections[0].points[index] is selections[0].winner,
        }
        for index, settings in enumerate(values)
    ]


def disputes(outcome: Outcome) -> list[tuple[str, str, str, float, float]]:
    """Training photos whose held-out predictions confidently name another class, the surest first."""
    selection, classes, rows = outcome.tests[0].selection, outcome.model.classes, []
    if selection and outcome.held_out is not None:
        chances = probabilities(selection.winner.scores, selection.winner.sharpness)
        for index, row in zip(outcome.held_out, chances, strict=True):
            photo, own = outcome.dataset.photos[index], float(row[outcome.dataset.labels[index]])
            if row.max() >= max(DISPUTE_CONFIDENCE, DISPUTE_ODDS * own):
                rows.append((photo.name, photo.label, classes[row.argmax()], float(row.max()), own))
    return sorted(rows, key=lambda row: -row[3])


def tables(outcome: Outcome) -> dict[str, bytes]:
    classes, photos = outcome.model.classes, outcome.dataset.photos
    hashes = outcome.dataset.surveys["file"].astype(str)

    def predictions() -> Iterator[list[Any]]:
        for number, (split, chances, _) in enumerate(outcome.tests):
            for index, row in sorted(zip(split.test, chances, strict=True), key=lambda pair: photos[pair[0]].name):
                photo = photos[index]
                yield [photo.name, classes[row.argmax()], row.max(), *row.tolist(), photo.label, number]

    def sides() -> Iterator[list[Any]]:
        for number, (split, chances, _) in enumerate(outcome.tests):
            for index in split.train:
                yield [photos[index].name, photos[index].label, number, "train", hashes[index], ""]
            for index, best in zip(split.test, chances.argmax(axis=1), strict=True):
                yield [photos[index].name, photos[index].label, number, "test", hashes[index], classes[best]]

    made = {
        "predictions.csv": csv_bytes([*prediction_columns(classes), "truth", "split"], predictions()),
        "splits.csv": csv_bytes(SPLIT_COLUMNS, sides()),
    }
    if outcome.held_out is not None:
        made["review.csv"] = csv_bytes(["path", "label", "suggested", "confidence", "p_label"], disputes(outcome))
    return made
