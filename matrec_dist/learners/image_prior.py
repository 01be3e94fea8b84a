"""The image-level prior: which classes a photo shows at all, and how far to trust that."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from matrec_dist import metrics
from matrec_dist.encoding.base import Arrays
from matrec_dist.learners.base import Block
from matrec_dist.learners.svm import SVM

MOST_IMAGES = 400  # each one's bag of textons is kept in the model
PRESENCE_SVM = SVM(kernel="intersection", c=10.0)
SLOPE = 4.0  # from an SVM's margin to log odds
SOFTENINGS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0)
AREA_EXPONENTS = (0.0, 0.15, 0.3, 0.5)


def learn(x: np.ndarray, present: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
    """One-vs-all SVMs. On bags of textons, the intersection is the pyramid match kernel.

    Parameters
    ----------
    x : numpy.ndarray
        ``(images, columns)``.
    present : numpy.ndarray
        ``(images, classes)`` booleans.
    blocks : sequence of Block
        Which columns belong to which feature.
    seed : int

    Returns
    -------
    dict of numpy.ndarray
        The SVMs' state.

    References
    ----------
    Shotton, Johnson and Cipolla (2008). Semantic texton forests for image categorization and segmentation. CVPR.
    """
    signs = np.where(present.T, 1, -1).astype(np.float32)
    return PRESENCE_SVM.learn_signs(x, signs, np.ones(len(x)), blocks, seed)


def probabilities(state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
    """The probability that each image shows each class.

    Parameters
    ----------
    state : dict of numpy.ndarray
        From `learn`, with ``exempt``: the classes that are nearly always there, such as a background.
    x : numpy.ndarray
        ``(images, columns)``.
    blocks : sequence of Block
        Which columns belong to which feature.

    Returns
    -------
    numpy.ndarray
        ``(images, classes)`` float32; 1 for an exempt class.
    """
    margins = PRESENCE_SVM.class_scores(state, x, blocks).clip(-5, 5)
    presence = 1 / (1 + np.exp(-SLOPE * margins))
    return np.where(state["exempt"], 1, presence).astype(np.float32)


def tune(
    probabilities: Sequence[np.ndarray], truths: Sequence[np.ndarray], priors: np.ndarray, areas: np.ndarray
) -> tuple[float, np.ndarray]:
    """The prior's softening exponent and each class's gain that do best on validation images' cells.

    Forests weight all classes alike; the gains give common ones some of their due back. Pixel accuracy and
    the class average count equally.

    Parameters
    ----------
    probabilities : sequence of numpy.ndarray
        For each image, ``(rows, columns, classes)`` before the prior.
    truths : sequence of numpy.ndarray
        In the same shapes, each class's labelled pixels in each cell.
    priors : numpy.ndarray
        ``(images, classes)``: the probability that each image shows each class.
    areas : numpy.ndarray
        ``(classes,)`` labelled pixels in the training images.

    Returns
    -------
    softening : float
    gains : numpy.ndarray
        ``(classes,)`` float32.
    """
    relative_areas = (areas + 1e-9) / areas.max()
    counts = np.concatenate([truth.reshape(-1, len(areas)) for truth in truths])

    def accuracy(exponents: tuple[float, float]) -> float:
        softening, area_exponent = exponents
        factors = priors**softening * relative_areas**area_exponent
        labels = [(cells * factor).argmax(axis=2).ravel() for cells, factor in zip(probabilities, factors, strict=True)]
        predicted = np.concatenate(labels)
        confusion = np.stack([np.bincount(predicted, pixels, len(areas)) for pixels in counts.T])
        return sum(metrics.accuracies(confusion).values())

    softening, area_exponent = max(product(SOFTENINGS, AREA_EXPONENTS), key=accuracy)
    return softening, (relative_areas**area_exponent).astype(np.float32)
