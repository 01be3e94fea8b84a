"""Scores to probabilities, by temperature scaling (Guo et al. 2017)."""

import numpy as np

ABSENT = -1e9  # the score of a class that a fold never saw


def probabilities(scores: np.ndarray, sharpness: float) -> np.ndarray:
    odds = np.exp((scores - scores.max(axis=1, keepdims=True)).astype(np.float64) * sharpness)
    return odds / odds.sum(axis=1, keepdims=True)


def calibrate(scores: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The sharpness (inverse temperature) that best explains held-out labels, and its mean log loss.

    One imagined mistake, after Platt, keeps a flawless validation from yielding certainty.
    """
    from scipy.optimize import minimize_scalar

    known = scores[np.arange(len(y)), y] > ABSENT
    scores, y = scores[known].astype(np.float64), y[known]
    if not len(y):
        return 1.0, float("inf")
    scores -= scores.max(axis=1, keepdims=True)
    runner_up = np.partition(scores, -2, axis=1)[:, -2]
    runner_up[runner_up < ABSENT / 2] = 0
    doubt = 1 / (len(y) + 2)
    target = ((1 - doubt) * scores[np.arange(len(y)), y] + doubt * runner_up).mean()
    unit = -runner_up.mean() or 1.0

    def loss(log_sharpness: float) -> float:
        sharpness = np.exp(log_sharpness) / unit
        return float(np.log(np.exp(scores * sharpness).sum(axis=1)).mean() - sharpness * target)

    best = minimize_scalar(loss, bounds=(-6, 6), method="bounded", options={"xatol": 1e-3})
    return float(np.exp(best.x) / unit), float(best.fun)
