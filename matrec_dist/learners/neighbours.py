"""Nearest neighbours among the training images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from matrec_dist.encoding.base import Arrays
from matrec_dist.learners.additive import similarities
from matrec_dist.learners.base import Block, Classifier, Rows, class_weights, columns, proportions


@dataclass
class NearestNeighbours(Classifier):
    """A vote among the nearest training images.

    Parameters
    ----------
    k : int
        How many vote.
    distance : {"chi2", "euclidean"}
        Between word counts, taken as proportions. Other vectors are always Euclidean.

    References
    ----------
    Cover and Hart (1967). Nearest neighbor pattern classification. IEEE Transactions on Information Theory.
    """

    k: Annotated[int, Interval(ge=1, le=1000)] = 1
    distance: Literal["euclidean", "chi2"] = "chi2"

    def learn(self, x: Rows, y: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """Keep the training vectors, sorted by class. See `Classifier.learn`."""
        order = np.argsort(y, kind="stable")
        return {"vectors": x[order], "labels": y[order]}

    def class_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        """Votes, weighted by class. See `Classifier.class_scores`.

        How near each class comes breaks ties, and grades a single vote.
        """
        labels = state["labels"]
        distances = np.zeros((len(x), len(labels)), np.float32)
        for (part, block), (stored, _) in zip(columns(x, blocks), columns(state["vectors"], blocks), strict=True):
            distances += block.weight * self._distances(part, stored, block)
        class_starts = np.flatnonzero(np.diff(labels, prepend=-1))
        nearest = np.minimum.reduceat(distances, class_starts, axis=1)
        scores = nearest.min(axis=1, keepdims=True) / nearest
        if self.k > 1:
            k = min(self.k, len(labels))
            votes = labels[np.argpartition(distances, k - 1, axis=1)[:, :k]]
            rows = np.arange(len(x))[:, None]
            np.add.at(scores, (rows, votes), class_weights(labels)[votes])
        return scores

    def _distances(self, a: np.ndarray, b: np.ndarray, block: Block) -> np.ndarray:
        """``k(a, a) + k(b, b) - 2 k(a, b)`` between all rows, for the chi-squared or the linear kernel."""
        if block.kind == "counts":
            a, b = proportions(a), proportions(b)
        if block.kind == "counts" and self.distance == "chi2":
            aa, bb = a.sum(axis=1), b.sum(axis=1)
            ab = similarities(a, b, "chi2")
        else:
            aa, bb = np.einsum("ij,ij->i", a, a), np.einsum("ij,ij->i", b, b)
            ab = a @ b.T
        return (aa[:, None] + bb - 2 * ab).clip(1e-9)
