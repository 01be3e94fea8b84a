"""The stages from a photo's vectors to its label or labels."""

from collections.abc import Sequence

import numpy as np

from matrec_dist.learners import calibration
from matrec_dist.learners.base import Block
from matrec_dist.learners.calibration import ABSENT
from matrec_dist.learners.novelty import embed
from matrec_dist.model.evidence import Evidence
from matrec_dist.model.extraction import blocks_of
from matrec_dist.model.stages.base import Stage


class ClassScores(Stage):
    """The classifier, where classes exclude each other. ``present`` lists those that it was shown."""

    name = "classifier"

    def prepare(self) -> None:
        self.present = self.arrays["present"]
        if self.present.max() >= len(self.description.classes):
            raise ValueError("its classifier has more classes than the model")

    def scores(self, design_matrix: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        """``(photos, classes)``, with `ABSENT` for a class that training lacked."""
        scores = np.full((len(design_matrix), len(self.description.classes)), ABSENT, np.float32)
        scores[:, self.present] = self._present_scores(design_matrix, blocks)
        return scores

    def _present_scores(self, design_matrix: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        scores = self.description.recipe.learner.class_scores(self.arrays, design_matrix, blocks)
        return scores - scores.max(axis=1, keepdims=True)

    def apply(self, batch: Sequence[Evidence]) -> None:
        rows = [np.concatenate([vector.ravel() for vector in evidence.vectors], dtype=np.float32) for evidence in batch]
        design_matrix = np.stack(rows)
        blocks = blocks_of(self.description.recipe.branches, [vector.shape for vector in batch[0].vectors])
        found = zip(batch, self.scores(design_matrix, blocks), embed(design_matrix, blocks), strict=True)
        for evidence, scores, embedding in found:
            evidence.scores = scores
            evidence.embedding = embedding


class LabelScores(ClassScores):
    """The classifier, where a photo may have any number of labels."""

    name = "label_classifier"

    def _present_scores(self, design_matrix: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        return self.description.recipe.learner.label_scores(self.arrays, design_matrix, blocks)


class Calibration(Stage):
    """Probabilities that add up to one, by temperature scaling."""

    name = "calibration"

    def prepare(self) -> None:
        self.temperature = float(self.arrays["temperature"])
        if not self.temperature > 0:
            raise ValueError("its temperature is not positive")

    def apply(self, batch: Sequence[Evidence]) -> None:
        scores = np.stack([evidence.scores for evidence in batch])
        for evidence, probabilities in zip(batch, calibration.softmax(scores, self.temperature), strict=True):
            evidence.probabilities = probabilities
            evidence.chosen = np.arange(len(probabilities)) == probabilities.argmax()
            evidence.confidence = float(probabilities.max())


class Thresholds(Stage):
    """Each label's own probability, and whether it passes that label's threshold."""

    name = "thresholds"

    def prepare(self) -> None:
        self.slope = float(self.arrays["slope"])
        self.offsets = self.arrays["offsets"]
        self.thresholds = self.arrays["thresholds"]

    def apply(self, batch: Sequence[Evidence]) -> None:
        for evidence in batch:
            probabilities = calibration.sigmoid(self.slope * evidence.scores + self.offsets)
            evidence.probabilities = probabilities
            evidence.chosen = probabilities >= self.thresholds
            # The answer is as sure as its least sure part.
            evidence.confidence = float(np.where(evidence.chosen, probabilities, 1 - probabilities).min())
