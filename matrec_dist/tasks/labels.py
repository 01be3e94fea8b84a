"""Any number of labels for each photo."""

from collections.abc import Sequence

import numpy as np

from matrec_dist import metrics
from matrec_dist.aliases import Json
from matrec_dist.data.dataset import Dataset
from matrec_dist.encoding.base import Arrays
from matrec_dist.learners import calibration
from matrec_dist.learners.base import Block, Classifier, Rows
from matrec_dist.model.evidence import Answer
from matrec_dist.model.stages import LabelScores, Thresholds
from matrec_dist.tasks import base
from matrec_dist.tasks.base import Dispute, Examples, Mark, PhotoTask, Validation

DISPUTE_CONFIDENCE = 0.9


class SeveralLabels(PhotoTask):
    """Each label is there or not. A target is a boolean for each; a photo's label is their names joined by ``;``."""

    name = "labels"
    headline = "macro_f1"
    validation_figure = "mean average precision"
    scoring = LabelScores
    deciding = Thresholds

    def examples(self, dataset: Dataset, read: np.ndarray | None) -> Examples:
        dataset = dataset.in_content_order(without=dataset.conflicts())
        if len(dataset.classes) < 2:
            raise base.too_few_classes(dataset, "photos whose labels differ", "".join(dataset.classes))
        classes = _names(dataset)
        targets = _targets(dataset, classes)
        rare = targets.sum(axis=0) < base.LEAST_TO_TEST
        return Examples(dataset, classes, targets, targets, np.count_nonzero(targets[:, rare], axis=1) == 0)

    def examples_for(self, dataset: Dataset, classes: list[str]) -> Examples:
        names = _names(dataset)
        strangers = [name for name in names if name not in classes]
        if strangers and strangers == names:
            raise base.strangers_error(dataset, classes)
        if strangers:
            dataset.notes.append(f"the model does not know {', '.join(strangers)}; those labels are left out")
        targets = _targets(dataset, classes)
        return Examples(dataset, classes, targets, targets, np.ones(len(dataset), bool))

    def learn(self, learner: Classifier, x: Rows, targets: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        present = np.flatnonzero(targets.any(axis=0))
        if not len(present):  # a fold of a very small data set
            present = np.zeros(1, np.int64)
        return learner.learn_labels(x, targets[:, present], blocks, seed) | {"present": present}

    def calibrate(self, scores: np.ndarray, targets: np.ndarray) -> Arrays:
        count = targets.shape[1]
        if not len(scores):
            return {"slope": np.array(2.0), "offsets": np.zeros(count), "thresholds": np.full(count, 0.5)}
        slope, offsets = calibration.fit_sigmoids(scores, targets)
        probabilities = calibration.sigmoid(slope * scores + offsets)
        thresholds = [calibration.best_threshold(*pair) for pair in zip(probabilities.T, targets.T, strict=True)]
        return {"slope": np.array(slope), "offsets": offsets, "thresholds": np.array(thresholds)}

    def validation(self, scores: np.ndarray, targets: np.ndarray) -> Validation:
        slope, offsets = calibration.fit_sigmoids(scores, targets)
        probabilities = calibration.sigmoid(slope * scores + offsets).clip(1e-6, 1 - 1e-6)
        losses = -np.log(np.where(targets, probabilities, 1 - probabilities)).sum(axis=1)
        return Validation(_mean(_average_precisions(targets, scores)), float(losses.mean()), losses)

    def memberships(self, classes: list[str], targets: np.ndarray) -> np.ndarray:
        return targets

    def dispute(self, classes: list[str], target: np.ndarray, answer: Answer) -> Dispute | None:
        least_likely = float(np.where(target, answer.probabilities, 1 - answer.probabilities).min())
        if 1 - least_likely < DISPUTE_CONFIDENCE or (answer.chosen == target).all():
            return None
        return Dispute(base.label_text(classes, answer.chosen), 1 - least_likely, least_likely)

    def figures(self, classes: list[str], targets: np.ndarray, results: Sequence[Answer]) -> dict[str, float]:
        """``accuracy`` is the share of photos whose labels are all right."""
        chosen = np.stack([answer.chosen for answer in results])
        probabilities = np.stack([answer.probabilities for answer in results])
        return {
            "accuracy": float((chosen == targets).all(axis=1).mean()),
            "mean_class_accuracy": _mean(metrics.ratio((chosen & targets).sum(axis=0), targets.sum(axis=0))),
            "macro_f1": _mean(metrics.f1_scores(targets, chosen)),
            "micro_f1": _mean(metrics.f1_scores(targets.reshape(-1, 1), chosen.reshape(-1, 1))),
            "mean_average_precision": _mean(_average_precisions(targets, probabilities)),
        }

    def pooled_figures(self, classes: list[str], targets: np.ndarray, results: Sequence[Answer]) -> Json:
        chosen = np.stack([answer.chosen for answer in results])
        probabilities = np.stack([answer.probabilities for answer in results])
        hits = (chosen & targets).sum(axis=0)
        return {
            "recall": base.finite(metrics.ratio(hits, targets.sum(axis=0))),
            "precision": base.finite(metrics.ratio(hits, chosen.sum(axis=0))),
            "f1": base.finite(metrics.f1_scores(targets, chosen)),
            "average_precision": base.finite(_average_precisions(targets, probabilities)),
            "turned_away": float(np.mean([answer.unknown for answer in results])),
            "calibration_error": metrics.calibration_error(probabilities.ravel(), targets.ravel()),
        }

    def mark(self, classes: list[str], target: np.ndarray, result: Answer) -> Mark:
        truth = base.label_text(classes, target)
        label = base.label_text(classes, result.chosen)
        return Mark(truth, label, result.confidence, result.probabilities, int(truth == label), 1)


def _names(dataset: Dataset) -> list[str]:
    return sorted({name for joined in dataset.classes for name in joined.split(";") if name})


def _targets(dataset: Dataset, classes: list[str]) -> np.ndarray:
    by_set = [[name in joined.split(";") for name in classes] for joined in dataset.classes]
    return np.array(by_set, bool).reshape(-1, len(classes))[dataset.labels]


def _average_precisions(targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.array([metrics.average_precision(*pair) for pair in zip(targets.T, scores.T, strict=True)])


def _mean(values: np.ndarray) -> float:
    """Over the labels that occur; 0 if none does."""
    occurring = values[~np.isnan(values)]
    return float(occurring.mean()) if len(occurring) else 0.0
