"""From a head's scores to calibrated probabilities, and to the labels with the best mean IoU."""

from typing import NamedTuple

import numpy as np

from matrec_dist.learners.calibration import ABSENT
from matrec_dist.learners.cascade import softmax

_SHIFTS = np.array([0, -0.25, 0.25, -0.5, 0.5, -0.75, 0.75, -1, 1, 1.5, 2], np.float32)
_SHIFT_COST = 0.002  # of a class's IoU, for a shift of 1: a few validation images must not move a decision for nothing
_PULL = 0.01  # of each bias towards the one that undoes the sampling, for a class with all the pixels
_LEAST_RATIO = 0.02  # of a class's estimated share to its labelled one, lest it vanish


class Scored(NamedTuple):
    """Pixels that a head did not learn from."""

    scores: np.ndarray  #: ``(n, classes)`` logits
    labels: np.ndarray
    weights: np.ndarray  #: how many pixels each stands for


class Tuning(NamedTuple):
    """Calibrated logits are ``factor * scores + biases``. The label is the greatest of those plus ``shifts``."""

    factor: float
    biases: np.ndarray
    shifts: np.ndarray
    ious: np.ndarray  #: each class's, on the pixels that it was tuned on; NaN for a class that they lack


def tune(scored: Scored, biases: np.ndarray) -> Tuning:
    """`calibration`, and then `iou_shifts`."""
    factor, biases = calibration(scored, biases)
    calibrated = scored._replace(scores=scored.scores * factor + biases)
    shifts = iou_shifts(calibrated)
    ious = class_ious((calibrated.scores + shifts).argmax(axis=1), calibrated)
    return Tuning(factor, biases, shifts, np.where(np.bincount(scored.labels, minlength=len(ious)), ious, np.nan))


def calibration(scored: Scored, biases: np.ndarray) -> tuple[float, np.ndarray]:
    """The inverse temperature, and each class's bias, that best explain the labels.

    Parameters
    ----------
    scored
        Held-out pixels.
    biases
        Those that undo the sampling for rare classes. A class that ``scored`` lacks keeps its own.

    References
    ----------
    Alexandari, Kundaje and Shrikumar (2020), Maximum likelihood with bias-corrected calibration is hard-to-beat at
    label shift adaptation.
    """
    from scipy.optimize import minimize

    known = biases[scored.labels] > ABSENT
    if not known.any():
        return 1.0, biases
    scores = np.ascontiguousarray(scored.scores[known].T, np.float64)
    labels, weights = scored.labels[known], scored.weights[known] / scored.weights[known].sum()
    shares = np.bincount(labels, weights, len(biases))
    own_score = weights @ scores[labels, np.arange(len(labels))]
    pull = _PULL * np.append(np.sqrt(shares), 0.1)

    def loss(changes: np.ndarray) -> tuple[float, np.ndarray]:
        factor, moved = np.exp(changes[-1]), biases + changes[:-1]
        logits = scores * factor + moved[:, None]
        top = logits.max(axis=0)
        odds = np.exp(logits - top)
        total = odds.sum(axis=0)
        value = weights @ (np.log(total) + top) - factor * own_score - shares @ moved
        odds *= weights / total
        slopes = np.append(odds.sum(axis=1) - shares, factor * (np.vdot(odds, scores) - own_score))
        return value + pull @ changes**2, slopes + 2 * pull * changes

    bounds = [(-3, 3) if share else (0, 0) for share in shares] + [(-2, 1)]
    best = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 30}).x
    return float(np.exp(best[-1])), (biases + best[:-1]).astype(np.float32)


def for_strokes(tuning: Tuning, biases: np.ndarray, scores: np.ndarray, labelled_shares: np.ndarray) -> Tuning:
    """A tuning that follows each class's estimated share of the images, which strokes do not tell.

    Strokes also keep to easy pixels, so they are no ground for more confidence, or for moving a decision.

    Parameters
    ----------
    tuning
        On held-out strokes.
    biases
        Those that undo the sampling for rare classes.
    scores
        ``(n, classes)`` logits of pixels drawn evenly from the images, labelled or not.
    labelled_shares
        Each class's share of the labelled pixels.

    References
    ----------
    Saerens, Latinne and Decaestecker (2002), Adjusting the outputs of a classifier to new a priori probabilities.
    """
    factor = min(tuning.factor, 1)
    corrected = biases
    for _ in range(10):
        ratios = softmax(scores * factor + corrected).mean(axis=0) / np.maximum(labelled_shares, 1e-9)
        corrected = biases + np.log(ratios.clip(_LEAST_RATIO, None)).astype(np.float32)
    return Tuning(factor, corrected, np.zeros_like(biases), tuning.ious)


def iou_shifts(scored: Scored) -> np.ndarray:
    """What to add to each class's calibrated logit before taking the greatest, for the best mean IoU.

    The likeliest class has the best accuracy, but finds too little of a class that is hard to see.
    """
    classes = scored.scores.shape[1]
    shifts = np.zeros(classes, np.float32)
    sizes = np.bincount(scored.labels, scored.weights, classes)
    present = np.flatnonzero(sizes)
    for label in present[np.argsort(sizes[present], kind="stable")][:-1]:
        others = scored.scores + shifts
        others[:, label] = -np.inf
        rival, lead = others.argmax(axis=1), scored.scores[:, label] - others.max(axis=1)
        merits = []
        for shift in _SHIFTS:
            chosen = np.where(lead + shift > 0, label, rival)
            merits.append(class_ious(chosen, scored)[present].sum() - _SHIFT_COST * shift**2)
        shifts[label] = _SHIFTS[np.argmax(merits)]
    return shifts


def class_ious(chosen: np.ndarray, scored: Scored) -> np.ndarray:
    """Each class's intersection over union, if the pixels are given the classes ``chosen``."""
    classes = scored.scores.shape[1]
    right = np.bincount(scored.labels, scored.weights * (chosen == scored.labels), classes)
    either = np.bincount(scored.labels, scored.weights, classes) + np.bincount(chosen, scored.weights, classes)
    return right / np.maximum(either - right, 1e-30)
