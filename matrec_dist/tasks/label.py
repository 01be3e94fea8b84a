"""One label for each photo."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from matrec_dist import metrics
from matrec_dist.aliases import Json
from matrec_dist.data.dataset import Dataset
from matrec_dist.encoding.base import Arrays
from matrec_dist.learners.base import Block, Classifier, Rows
from matrec_dist.learners.calibration import fit_temperature
from matrec_dist.model.evidence import Answer
from matrec_dist.model.stages import Calibration, ClassScores
from matrec_dist.tasks import base
from matrec_dist.tasks.base import Dispute, Examples, Mark, PhotoTask, Validation

DISPUTE_CONFIDENCE, DISPUTE_ODDS = 0.6, 4


class OneLabel(PhotoTask):
    """Classes exclude each other. A target is a class's number."""

    name = "label"
    headline = "accuracy"
    validation_figure = "accuracy"
    scoring = ClassScores
    deciding = Calibration

    def examples(self, dataset: Dataset, read: np.ndarray | None) -> Examples:
        dataset = dataset.in_content_order(without=dataset.conflicts())
        counts = np.bincount(dataset.labels)
        if len(dataset.classes) < 2:
            found = ", ".join(f"{name} has {count}" for name, count in zip(dataset.classes, counts, strict=True))
            raise base.too_few_classes(dataset, "two classes or more", found)
        testable = counts[dataset.labels] >= base.LEAST_TO_TEST
        return Examples(dataset, dataset.classes, dataset.labels, dataset.labels, testable)

    def examples_for(self, dataset: Dataset, classes: list[str]) -> Examples:
        strangers = {index: photo.label for index, photo in enumerate(dataset.photos) if photo.label not in classes}
        if strangers and len(strangers) == len(dataset):
            raise base.strangers_error(dataset, classes)
        reasons = {index: f"the model does not know its class, {name}" for index, name in strangers.items()}
        dataset = replace(dataset.without(reasons), known_classes=classes)
        if strangers:
            dataset.notes.append(f"the model does not know {', '.join(sorted(set(strangers.values())))}; left out")
        return Examples(dataset, classes, dataset.labels, dataset.labels, np.ones(len(dataset), bool))

    def learn(self, learner: Classifier, x: Rows, targets: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        present, y = np.unique(targets, return_inverse=True)
        return learner.learn(x, y, blocks, seed) | {"present": present}

    def calibrate(self, scores: np.ndarray, targets: np.ndarray) -> Arrays:
        return {"temperature": np.array(fit_temperature(scores, targets).temperature)}

    def validation(self, scores: np.ndarray, targets: np.ndarray) -> Validation:
        accuracy = metrics.mean_class_accuracy(targets, scores.argmax(axis=1))
        calibrated = fit_temperature(scores, targets)
        return Validation(accuracy, calibrated.log_loss, calibrated.losses)

    def memberships(self, classes: list[str], targets: np.ndarray) -> np.ndarray:
        return targets[:, None] == np.arange(len(classes))

    def dispute(self, classes: list[str], target: np.ndarray, answer: Answer) -> Dispute | None:
        own = float(answer.probabilities[target])
        if answer.confidence < max(DISPUTE_CONFIDENCE, DISPUTE_ODDS * own):
            return None
        return Dispute(base.label_text(classes, answer.chosen), answer.confidence, own)

    def confusion(self, classes: list[str], targets: np.ndarray, results: Sequence[Answer]) -> np.ndarray:
        """Rows are the truth. A photo that the model would turn away still counts under its likeliest class."""
        return metrics.confusion(targets, np.array([answer.chosen.argmax() for answer in results]), len(classes))

    def figures(self, classes: list[str], targets: np.ndarray, results: Sequence[Answer]) -> dict[str, float]:
        return metrics.accuracies(self.confusion(classes, targets, results)) | _calibration(targets, results)

    def pooled_figures(self, classes: list[str], targets: np.ndarray, results: Sequence[Answer]) -> Json:
        matrix = self.confusion(classes, targets, results)
        return {
            "recall": base.finite(metrics.recalls(matrix)),
            "precision": base.finite(metrics.precisions(matrix)),
            "turned_away": float(np.mean([answer.unknown for answer in results])),
            **_calibration(targets, results),
        }

    def mark(self, classes: list[str], target: np.ndarray, result: Answer) -> Mark:
        label = base.label_text(classes, result.chosen)
        return Mark(classes[int(target)], label, result.confidence, result.probabilities, int(result.chosen[target]), 1)


def _calibration(targets: np.ndarray, answers: Sequence[Answer]) -> dict[str, float]:
    confidence = np.array([answer.confidence for answer in answers])
    correct = np.array([answer.chosen[target] for answer, target in zip(answers, targets, strict=True)])
    return {"calibration_error": metrics.calibration_error(confidence, correct)}
