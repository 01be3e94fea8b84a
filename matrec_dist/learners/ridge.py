"""Ridge regression onto +1 and -1 for each class: a linear classifier with a closed form.

On a pretrained network's vectors it is as accurate as an SVM or more, and all classes share one factorisation.

References
----------
Rifkin, Yeo and Poggio 2003, "Regularized least-squares classification".
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from annotated_types import Interval

from matrec_dist.encoding.base import Arrays
from matrec_dist.learners.base import Block, Classifier, Rows, SomeRows, chunks, columns, proportions
from matrec_dist.learners.one_vs_all import OneVsAll

MOST_VALUES = 200_000_000  # in the one matrix that is held whole; more images are fitted in parts


@dataclass
class Ridge(OneVsAll):
    """Least squares with a penalty on the weights.

    Each column is divided by the root of its standard deviation, and each feature then gets a share of the total
    variance in proportion to its weight. So ``c`` means the same whatever the features' units.

    Attributes
    ----------
    c : float
        The inverse of the penalty.
    """

    c: Annotated[float, Interval(gt=0, le=1e4)] = 1.5

    def learn_signs(self, x: Rows, signs: np.ndarray, costs: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """Fit each class by itself, so that an image may belong to several.

        Parameters
        ----------
        x : Rows
            ``(images, columns)`` float32.
        signs : numpy.ndarray
            ``(classes, images)``: 1 where the image is of the class, or else -1.
        costs : numpy.ndarray
            ``(images,)`` factors on each one's squared error.

        Returns
        -------
        dict of numpy.ndarray
            ``weights`` and ``bias``.
        """
        count, width = x.shape
        if min(count, width) * width > MOST_VALUES:
            return self._learn_in_parts(x, signs, costs, blocks, seed)
        mean, variance = _moments(x, costs, blocks)
        scales = _column_scales(variance, blocks)
        roots = np.sqrt(costs, dtype=np.float32)[:, None]
        offsets = np.average(signs, axis=1, weights=costs)

        def design(indices: np.ndarray) -> np.ndarray:
            return (_linearised(x[indices], blocks) - mean) * scales * roots[indices]

        solve = self._solve_by_images if count <= width else self._solve_by_columns
        weights = solve(x, design, (signs.T - offsets) * roots) * scales
        return {"weights": weights.astype(np.float32), "bias": (offsets - weights @ mean).astype(np.float32)}

    def class_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        return _linearised(x, blocks) @ state["weights"].T + state["bias"]

    @property
    def learns_in_parts(self) -> bool:
        """It is linear."""
        return True

    def for_part(self, parts: int, pilot: Arrays) -> Classifier:
        """Each image's error counts for those of the other parts too. See `Classifier.for_part`."""
        return replace(self, c=self.c * parts)

    def _learn_in_parts(
        self, x: Rows, signs: np.ndarray, costs: np.ndarray, blocks: Sequence[Block], seed: int
    ) -> Arrays:
        """The mean of fits that each hold at most `MOST_VALUES`. Every class is dealt out among them."""
        count, width = x.shape
        parts = math.ceil(count / (MOST_VALUES // width))
        by_class = np.argsort(signs.argmax(axis=0), kind="stable")
        learner = replace(self, c=self.c * parts)
        fits = []
        for number in range(parts):
            own = np.sort(by_class[number::parts])
            fits.append(learner.learn_signs(SomeRows(x, own), signs[:, own], costs[own], blocks, seed))
        return {name: np.mean([fit[name] for fit in fits], axis=0) for name in ("weights", "bias")}

    def _solve_by_images(self, x: Rows, design: Callable[[np.ndarray], np.ndarray], targets: np.ndarray) -> np.ndarray:
        whole = np.empty(x.shape, np.float32)
        for indices in chunks(x):
            whole[indices] = design(indices)
        return self._solve(whole @ whole.T, targets).T @ whole

    def _solve_by_columns(self, x: Rows, design: Callable[[np.ndarray], np.ndarray], targets: np.ndarray) -> np.ndarray:
        """Memory does not grow with the number of images."""
        scatter, moments = np.zeros((x.shape[1], x.shape[1]), np.float32), np.zeros((x.shape[1], targets.shape[1]))
        for indices in chunks(x):
            part = design(indices)
            scatter += part.T @ part
            moments += part.T @ targets[indices]
        return self._solve(scatter, moments).T

    def _solve(self, gram: np.ndarray, right: np.ndarray) -> np.ndarray:
        gram[np.diag_indices_from(gram)] += 1 / self.c
        return np.linalg.solve(gram, right.astype(np.float32))


def _linearised(x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
    """Word counts become the square roots of their proportions."""
    parts = [np.sqrt(proportions(part)) if block.kind == "counts" else part for part, block in columns(x, blocks)]
    return np.hstack(parts)


def _moments(x: Rows, costs: np.ndarray, blocks: Sequence[Block]) -> tuple[np.ndarray, np.ndarray]:
    """Each column's weighted mean and variance, in one pass."""
    origin = _linearised(x[np.arange(1)], blocks)[0]  # from here, a constant column has exactly no variance
    shares = (costs / costs.sum()).astype(np.float32)
    mean, square = np.zeros_like(origin), np.zeros_like(origin)
    for indices in chunks(x):
        part = _linearised(x[indices], blocks) - origin
        mean += shares[indices] @ part
        square += shares[indices] @ part**2
    return origin + mean, np.maximum(square - mean**2, 0)


def _column_scales(variance: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
    """The factors after which the columns' variances add up to 1."""
    total_weight = sum(block.weight for block in blocks)
    scales = []
    for [deviation], block in columns(np.sqrt(variance)[None], blocks):
        squared = np.zeros_like(deviation)
        np.divide(block.weight / total_weight, deviation * deviation.sum(), out=squared, where=deviation > 1e-12)
        scales.append(np.sqrt(squared))
    return np.concatenate(scales)
