"""Scores to probabilities, learned from photos that the classifier did not see.

References
----------
Guo, Pleiss, Sun and Weinberger, "On calibration of modern neural networks", ICML 2017.
Platt, "Probabilistic outputs for support vector machines", 1999.
"""

from typing import NamedTuple

import numpy as np

ABSENT = -1e9  # the score of a class that a classifier was never shown


class Temperature(NamedTuple):
    """The outcome of `fit_temperature`."""

    temperature: float
    losses: np.ndarray  #: each photo's log loss at that temperature; NaN for one that was left out

    @property
    def log_loss(self) -> float:
        """The mean of the losses; infinite if there are none."""
        return float("inf") if np.isnan(self.losses).all() else float(np.nanmean(self.losses))


def softmax(scores: np.ndarray, temperature: float = 1.0) -> np.ndarray:
    """Probabilities that add up to one along the last axis."""
    odds = np.exp((scores - scores.max(axis=-1, keepdims=True)).astype(np.float64) / temperature)
    return odds / odds.sum(axis=-1, keepdims=True)


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    """Probabilities from log odds."""
    return 1 / (1 + np.exp(-np.clip(log_odds, -40, 40).astype(np.float64)))


def fit_temperature(scores: np.ndarray, y: np.ndarray) -> Temperature:
    """The temperature that best explains held-out labels.

    One imagined mistake, after Platt, keeps a flawless validation from yielding certainty.

    Parameters
    ----------
    scores
        ``(photos, classes)``. A photo whose own class is `ABSENT` is left out.
    y
        Each photo's class.
    """
    learned = scores[np.arange(len(y)), y] > ABSENT / 2
    all_losses = np.full(len(y), np.nan)
    scores, y = scores[learned].astype(np.float64), y[learned]
    if not len(y):
        return Temperature(1.0, all_losses)
    scores -= scores.max(axis=1, keepdims=True)
    runner_up = np.partition(scores, -2, axis=1)[:, -2]
    runner_up[runner_up < ABSENT / 2] = 0
    doubt = 1 / (len(y) + 2)
    true_scores = (1 - doubt) * scores[np.arange(len(y)), y] + doubt * runner_up
    usual_lead = -runner_up.mean() or 1.0

    # At the best temperature, the expected score equals the true one. Bisection spares every run SciPy's imports.
    temperature, factor = float(usual_lead), np.exp(3)
    for _ in range(13):
        odds = np.exp(scores / temperature)
        expected_scores = np.einsum("ij,ij->i", odds, scores) / odds.sum(axis=1)
        is_too_sure = expected_scores.mean() >= true_scores.mean()
        temperature *= factor if is_too_sure else 1 / factor
        factor **= 0.5
    all_losses[learned] = np.log(np.exp(scores / temperature).sum(axis=1)) - true_scores / temperature
    return Temperature(float(temperature), all_losses)


def fit_sigmoids(scores: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    """Platt's scaling for several labels, which share a slope so that a rare one needs few examples.

    Parameters
    ----------
    scores, truth
        ``(photos, labels)``: held-out scores, and booleans.

    Returns
    -------
    slope, offsets
        A label's log odds are ``slope * score + offset``.
    """
    from scipy.optimize import minimize

    learned = scores > ABSENT / 2
    spread = float(scores[learned].std()) or 1.0
    middle = float(scores[learned].mean())
    standard = np.where(learned, (scores - middle) / spread, 0)
    positives, negatives = truth.sum(), (~truth).sum()
    targets = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slope, shared, own = parameters[0], parameters[1], parameters[2:]
        log_odds = slope * standard + shared + own
        errors = (sigmoid(log_odds) - targets) * learned
        value = ((np.logaddexp(0, log_odds) - targets * log_odds) * learned).sum() + own @ own / 2
        return value, np.concatenate([[(errors * standard).sum(), errors.sum()], errors.sum(axis=0) + own])

    start = np.zeros(2 + truth.shape[1])
    bounds = [(1e-3, None)] + [(None, None)] * (len(start) - 1)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    slope = float(best[0] / spread)
    return slope, best[1] + best[2:] - slope * middle


def best_threshold(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """The probability above which answering yes gives one label its best F1.

    Each photo counts half by its truth and half by its probability, which steadies a label with few examples.
    The best threshold of calibrated probabilities is half the best F1 (Lipton, Elkan and Naryanaswamy 2014).
    """
    order = np.argsort(-probabilities, kind="stable")
    ranked = probabilities[order]
    hits = np.cumsum((truth[order] + ranked) / 2)
    f1 = 2 * hits / (np.arange(1, len(hits) + 1) + hits[-1])
    last = int(f1.argmax())
    below = ranked[last + 1] if last + 1 < len(ranked) else 0.0
    return float(np.clip(f1[last] / 2, below, ranked[last]).clip(0.1, 0.9))
