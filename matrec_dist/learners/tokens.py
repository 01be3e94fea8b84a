"""A linear classifier on a network's patch tokens."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from matrec_dist.encoding.base import Arrays
from matrec_dist.learners.calibration import ABSENT, softmax
from matrec_dist.learners.segmenter import CellSegmenter


@dataclass
class TokenClassifier(CellSegmenter):
    """A linear probe on one feature's descriptors, such as a frozen network's patch tokens.

    Parameters
    ----------
    c : float
        The inverse strength of the L2 penalty.
    cells : int
        How many tokens it learns from.

    References
    ----------
    Alain and Bengio (2016). Understanding intermediate layers using linear classifier probes.
    """

    c: Annotated[float, Interval(gt=0, le=1e6)] = 0.002
    cells: Annotated[int, Interval(ge=100, le=1_000_000)] = 100_000
    accepts = ("descriptors",)

    def learn(self, tokens: np.ndarray, y: np.ndarray, classes: int) -> Arrays:
        """Multinomial logistic regression, with classes weighted by the root of their rarity.

        Parameters
        ----------
        tokens : numpy.ndarray
            ``(n, dims)``.
        y : numpy.ndarray
            Each token's class. Some classes may be missing.
        classes : int

        Returns
        -------
        dict of numpy.ndarray
            ``weights`` and ``bias``.
        """
        from sklearn.linear_model import LogisticRegression

        x = tokens.astype(np.float32)
        mean, spread = x.mean(axis=0), x.std(axis=0) + 1e-6
        x -= mean
        x /= spread
        rarity = np.bincount(y)[y] ** -0.5
        # Stopping early is part of the regularisation.
        fitted = LogisticRegression(C=self.c, max_iter=100).fit(x, y, rarity / rarity.mean())
        weights, bias = np.zeros((classes, x.shape[1]), np.float32), np.full(classes, ABSENT, np.float32)
        bias[fitted.classes_] = 0
        rows = fitted.classes_[-len(fitted.coef_) :]  # with two classes, only the second has weights
        weights[rows] = fitted.coef_ / spread
        bias[rows] = fitted.intercept_ - weights[rows] @ mean
        return {"weights": weights, "bias": bias}

    def probabilities(self, state: Arrays, grid: np.ndarray) -> np.ndarray:
        """Classify a grid of tokens.

        Parameters
        ----------
        state : dict of numpy.ndarray
            From `learn`.
        grid : numpy.ndarray
            ``(rows, columns, dims)``.

        Returns
        -------
        numpy.ndarray
            ``(rows, columns, classes)`` float32.
        """
        scores = grid.reshape(-1, grid.shape[2]) @ state["weights"].T + state["bias"]
        return softmax(scores).astype(np.float32).reshape(*grid.shape[:2], -1)
