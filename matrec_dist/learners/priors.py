"""Class log priors that maximise the recognition rate (Liu et al. 2010, equations 4 to 6)."""

import numpy as np

from matrec_dist.learners.base import class_weights


def best_prior(scores: np.ndarray, y: np.ndarray, priors: np.ndarray, label: int) -> float:
    """The exact optimum for one class, the others being fixed; the present value unless one is better.

    A document goes to ``label`` once its prior passes the document's switching point, so the rate only
    changes at those points.

    Parameters
    ----------
    scores : numpy.ndarray
        ``(documents, classes)`` log likelihoods.
    y : numpy.ndarray
        Each document's class.
    priors : numpy.ndarray
        ``(classes,)`` present log priors.
    label : int
        The class whose prior may move.

    Returns
    -------
    float
    """
    others = scores + priors
    others[:, label] = -np.inf
    switches = others.max(axis=1) - scores[:, label]
    right_after = (y == label).astype(float)
    right_before = others.argmax(axis=1) == y
    gains = (right_after - right_before) * class_weights(y)[y]
    points, places = np.unique(switches, return_inverse=True)
    rates = np.concatenate([[0], np.cumsum(np.bincount(places, gains))])
    middles = np.concatenate([[points[0] - 1], (points[:-1] + points[1:]) / 2, [points[-1] + 1]])
    present_rate = gains[switches < priors[label]].sum()
    if rates.max() <= present_rate + 1e-9:
        return float(priors[label])
    best = middles[rates >= rates.max() - 1e-9]
    return float(best[abs(best - priors[label]).argmin()])


def learn_priors(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Optimise one class's log prior at a time, until none moves.

    Parameters
    ----------
    scores : numpy.ndarray
        ``(documents, classes)`` log likelihoods.
    y : numpy.ndarray
        Each document's class.

    Returns
    -------
    numpy.ndarray
        ``(classes,)`` values to add to the scores.

    References
    ----------
    Liu, Sharan, Adelson and Rosenholtz (2010). Exploring features in a Bayesian framework for material recognition.
        CVPR.
    """
    priors = np.zeros(scores.shape[1])
    for _ in range(100):  # each move raises the rate, so only exact ties could go round for ever
        before = priors.copy()
        for label in range(len(priors)):
            priors[label] = best_prior(scores, y, priors, label)
        if (priors == before).all():
            break
    return priors
