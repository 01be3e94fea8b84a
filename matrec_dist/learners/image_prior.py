"""The image-level prior: which classes a photo shows at all, and how far to trust that."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from matrec_dist import metrics
from matrec_dist.encoding.base import Arrays
from matrec_dist.learners.base import Block
from matrec_dist.learners.svm import SVM

MOST_IMAGES = 400  # each one's bag of textons is kept in the model
MACHINE = SVM(kernel="intersection", c=10.0)
SLOPE = 4.0  # from an SVM's margin to log odds
SOFTENINGS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0)
COMMONNESS = (0.0, 0.15, 0.3, 0.5)


def learn(x: np.ndarray, present: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
    """One-vs-all SVMs. On bags of textons, the intersection is the pyramid match kernel."""
    return MACHINE.learn_signs(x, np.where(present.T, 1, -1).astype(np.float32), np.ones(len(x)), blocks, seed)


def chances(state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
    """``(images, classes)``. A class that is nearly always there, such as a background, is not doubted."""
    found = 1 / (1 + np.exp(-SLOPE * MACHINE.class_scores(state, x, blocks).clip(-5, 5)))
    return np.where(state["exempt"], 1, found).astype(np.float32)


def tune(
    probabilities: Sequence[np.ndarray], truths: Sequence[np.ndarray], priors: np.ndarray, areas: np.ndarray
) -> tuple[float, np.ndarray]:
    """The prior's softening exponent and each class's gain that do best on validation images' cells.

    Forests weight all classes alike; the gains give common ones some of their due back. Pixel accuracy and
    the class average count equally.
    """
    common = (areas + 1e-9) / areas.max()
    counts = np.concatenate([truth.reshape(-1, len(areas)) for truth in truths])

    def merit(choice: tuple[float, float]) -> float:
        factors = priors ** choice[0] * common ** choice[1]
        said = np.concatenate([(p * f).argmax(axis=2).ravel() for p, f in zip(probabilities, factors, strict=True)])
        matrix = np.stack([np.bincount(said, column, len(areas)) for column in counts.T])
        return sum(metrics.accuracies(matrix).values())

    softening, commonness = max(product(SOFTENINGS, COMMONNESS), key=merit)
    return softening, (common**commonness).astype(np.float32)
