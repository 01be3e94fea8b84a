"""What the classifiers that fit each class against the rest have in common."""

from collections.abc import Sequence

import numpy as np

from matrec_dist.encoding.base import Arrays
from matrec_dist.learners.base import Block, Classifier, Rows, class_weights


class OneVsAll(Classifier):
    """Turns one label an image, or several, into a two-class problem for each class. Subclasses solve those."""

    def learn(self, x: Rows, y: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """Fit each class against the rest. See `Classifier.learn`."""
        in_class = y == np.arange(y.max() + 1)[:, None]
        signs = np.where(in_class, np.float32(1), np.float32(-1))
        return self.learn_signs(x, signs, class_weights(y)[y], blocks, seed)

    def learn_labels(self, x: Rows, labels: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """Fit each label by itself. See `Classifier.learn_labels`."""
        signs = np.where(labels.T, np.float32(1), np.float32(-1))
        return self.learn_signs(x, signs, np.ones(len(labels)), blocks, seed)

    def learn_signs(self, x: Rows, signs: np.ndarray, costs: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """Fit ``(classes, images)`` signs of 1 and -1, where ``costs`` weighs each image's error."""
        raise NotImplementedError
