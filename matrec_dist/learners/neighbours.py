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
    """``distance`` applies to word counts, taken as proportions. Other vectors are Euclidean."""

    k: Annotated[int, Interval(ge=1, le=1000)] = 1
    distance: Literal["euclidean", "chi2"] = "chi2"

    def learn(self, x: Rows, y: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        order = np.argsort(y, kind="stable")
        return {"vectors": x[order], "labels": y[order]}

    def class_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        """Votes, weighted by class. How near each class comes breaks ties, and grades a single vote."""
        labels = state["labels"]
        distances = np.zeros((len(x), len(labels)), np.float32)
        for (a, block), (b, _) in zip(columns(x, blocks), columns(state["vectors"], blocks), strict=True):
            if block.kind == "counts":
                a, b = proportions(a), proportions(b)
            if block.kind == "counts" and self.distance == "chi2":
                own, other, shared = a.sum(axis=1), b.sum(axis=1), similarities(a, b, "chi2")
            else:
                own, other, shared = np.einsum("ij,ij->i", a, a), np.einsum("ij,ij->i", b, b), a @ b.T
            distances += block.weight * (own[:, None] + other - 2 * shared).clip(1e-9)
        nearest = np.minimum.reduceat(distances, np.flatnonzero(np.diff(labels, prepend=-1)), axis=1)
        scores = nearest.min(axis=1, keepdims=True) / nearest
        if self.k > 1:
            k = min(self.k, len(labels))
            voters = labels[np.argpartition(distances, k - 1, axis=1)[:, :k]]
            np.add.at(scores, (np.arange(len(x))[:, None], voters), class_weights(labels)[voters])
        return scores
