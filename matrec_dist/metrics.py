"""Figures of merit, from arrays."""

from typing import NamedTuple

import numpy as np


class Interval(NamedTuple):
    """An estimate and its 95% interval."""

    value: float
    low: float
    high: float


class Coverage(NamedTuple):
    """What answering only above a confidence would give."""

    least_confidence: float
    answered: float  #: the share of photos
    accuracy: float  #: of those


def confusion(truth: np.ndarray, predicted: np.ndarray, count: int) -> np.ndarray:
    """``(count, count)`` tallies of class numbers. Rows are the truth, and columns the prediction."""
    return np.bincount(truth.astype(np.int64) * count + predicted, minlength=count**2).reshape(count, count)


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """``part / whole``, and NaN where the whole is nothing."""
    return np.divide(part, whole, out=np.full(len(whole), np.nan), where=whole > 0)


def recalls(matrix: np.ndarray) -> np.ndarray:
    """Each class's recall, from a confusion matrix; NaN for a class that does not occur."""
    return ratio(matrix.diagonal(), matrix.sum(axis=1))


def precisions(matrix: np.ndarray) -> np.ndarray:
    """Each class's precision, from a confusion matrix; NaN for a class that is never predicted."""
    return ratio(matrix.diagonal(), matrix.sum(axis=0))


def overlaps(matrix: np.ndarray) -> np.ndarray:
    """Each class's intersection over union, from a confusion matrix; NaN for a class that does not occur."""
    truths = matrix.sum(axis=1)
    unions = truths + matrix.sum(axis=0) - matrix.diagonal()
    return ratio(matrix.diagonal(), np.where(truths > 0, unions, 0))


def accuracies(matrix: np.ndarray) -> dict[str, float]:
    """The ``accuracy`` and ``mean_class_accuracy`` of a confusion matrix."""
    return {
        "accuracy": float(matrix.trace() / matrix.sum()),
        "mean_class_accuracy": float(np.nanmean(recalls(matrix))),
    }


def mean_class_accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean recall of the classes that occur."""
    return float(np.nanmean(ratio(np.bincount(truth, truth == predicted), np.bincount(truth))))


def f1_scores(truth: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Each column's F1, from ``(photos, labels)`` booleans; NaN for a label that does not occur."""
    positives = truth.sum(axis=0)
    return ratio(2 * (truth & chosen).sum(axis=0), np.where(positives > 0, positives + chosen.sum(axis=0), 0))


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean, over the true items, of the precision among those that score at least as high; NaN with none."""
    if not truth.any():
        return float("nan")
    true_scores = np.sort(scores[truth])
    true_above = len(true_scores) - np.searchsorted(true_scores, true_scores)
    all_above = len(scores) - np.searchsorted(np.sort(scores), true_scores)
    return float((true_above / all_above).mean())


def roc_area(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The area under the ROC curve: how often a positive scores above a negative, with ties counting half."""
    ranked = np.sort(negatives)
    below = np.searchsorted(ranked, positives, "left") + np.searchsorted(ranked, positives, "right")
    return float(below.mean() / (2 * len(ranked)))


def calibration_error(confidence: np.ndarray, correct: np.ndarray, bins: int = 10) -> float:
    """The mean gap between confidence and accuracy, over equal bins of confidence (Naeini et al. 2015)."""
    bin_numbers = np.minimum(confidence * bins, bins - 1).astype(np.int64)
    return float(abs(np.bincount(bin_numbers, confidence - correct)).sum() / len(correct))


def coverage(confidence: np.ndarray, correct: np.ndarray) -> list[Coverage]:
    """Accuracy against coverage, in steps of 0.05 of confidence."""
    curve = []
    for least in np.arange(20) / 20:
        answered = confidence >= least
        if answered.any():
            curve.append(Coverage(float(least), float(answered.mean()), float(correct[answered].mean())))
    return curve


def independent_count(right: np.ndarray, groups: np.ndarray) -> float:
    """How many independent photos these are worth, since those of one group tend to be right or wrong together.

    That is their number over the design effect (Kish 1965). Where the answers cannot show the effect, being all
    alike or all of one group, each group counts once.

    Parameters
    ----------
    right
        Each photo's score, from 0 to 1.
    groups
        Each photo's group.
    """
    _, groups = np.unique(groups, return_inverse=True)
    deviations = right - right.mean()
    by_group = np.bincount(groups, deviations)
    if len(by_group) == 1 or not deviations.any():
        return len(by_group)
    design_effect = np.sum(by_group**2) / np.sum(deviations**2)
    return max(len(by_group), len(right) / max(1, design_effect))


def wilson_interval(share: float, count: float) -> Interval:
    """The 95% interval of a share that was measured on ``count`` items (Wilson 1927)."""
    pull = 1.96**2 / count
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Interval(share, float(max(0, centre - half)), float(min(1, centre + half)))


def paired_difference(differences: np.ndarray, sizes: np.ndarray) -> Interval:
    """``differences.sum() / sizes.sum()``, with an interval from a bootstrap over the items.

    A bootstrap is too sure of a few items. Five that all differ the same way still do so by chance more than one
    time in twenty, so with no more than that the interval is widened to hold zero.
    """
    rng = np.random.default_rng(0)
    means = []
    for _ in range(2000):
        drawn = rng.integers(len(sizes), size=len(sizes))
        means.append(differences[drawn].sum() / sizes[drawn].sum())
    low, high = np.percentile(means, [2.5, 97.5])
    if np.count_nonzero(differences) <= 5:
        low, high = min(low, 0), max(high, 0)
    return Interval(float(differences.sum() / sizes.sum()), float(low), float(high))
