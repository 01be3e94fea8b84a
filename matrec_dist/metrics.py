"""Figures of merit, from arrays of class numbers."""

import numpy as np


def confusion(truth: np.ndarray, predicted: np.ndarray, count: int) -> np.ndarray:
    """Rows are the truth, columns the prediction."""
    return np.bincount(truth.astype(np.int64) * count + predicted, minlength=count**2).reshape(count, count)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.full(len(whole), np.nan), where=whole > 0)


def recalls(matrix: np.ndarray) -> np.ndarray:
    """NaN for a class that does not occur."""
    return _ratio(matrix.diagonal(), matrix.sum(axis=1))


def precisions(matrix: np.ndarray) -> np.ndarray:
    return _ratio(matrix.diagonal(), matrix.sum(axis=0))


def overlaps(matrix: np.ndarray) -> np.ndarray:
    """Intersection over union; NaN for a class that is not in the truth."""
    truths = matrix.sum(axis=1)
    return _ratio(matrix.diagonal(), (truths + matrix.sum(axis=0) - matrix.diagonal()) * (truths > 0))


def accuracies(matrix: np.ndarray) -> dict[str, float]:
    return {"accuracy": float(matrix.trace() / matrix.sum()), "mean_class_accuracy": float(np.nanmean(recalls(matrix)))}


def mean_class_accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.nanmean(_ratio(np.bincount(truth, truth == predicted), np.bincount(truth))))


def calibration_error(confidence: np.ndarray, correct: np.ndarray, bins: int = 10) -> float:
    """The mean gap between confidence and accuracy, over equal bins of confidence."""
    places = np.minimum(confidence * bins, bins - 1).astype(np.int64)
    return float(abs(np.bincount(places, confidence - correct)).sum() / len(correct))


def coverage(confidence: np.ndarray, correct: np.ndarray) -> list[tuple[float, float, float]]:
    """For each least confidence: itself, the share of photos that are answered, and their accuracy."""
    answered = [(float(least), confidence >= least) for least in np.arange(20) / 20]
    return [(least, float(kept.mean()), float(correct[kept].mean())) for least, kept in answered if kept.any()]


def paired_difference(differences: np.ndarray, clusters: np.ndarray) -> tuple[float, float, float]:
    """The mean and its 95% interval, from a bootstrap that draws whole clusters."""
    _, ids = np.unique(clusters, return_inverse=True)
    sums, sizes, rng = np.bincount(ids, differences), np.bincount(ids), np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(2000))
    low, high = np.percentile([sums[draw].sum() / sizes[draw].sum() for draw in draws], [2.5, 97.5])
    return float(differences.mean()), float(low), float(high)
