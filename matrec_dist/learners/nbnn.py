"""Naive Bayes nearest neighbour (Boiman, Shechtman and Irani 2008)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from matrec_dist.encoding.base import Arrays
from matrec_dist.encoding.nearest import NearestCentre
from matrec_dist.learners.base import Block, Classifier, Rows, columns

MOST_DESCRIPTORS = 1_000_000  # over all classes
MOST_IMAGES = 200  # that each class's descriptors come from


@dataclass
class NBNN(Classifier):
    """A class scores minus the mean squared distance from an image's descriptors to its nearest ones.

    Every class keeps the same number of descriptors, or the largest would be nearest to everything.
    """

    per_class: Annotated[int, Interval(ge=1, le=MOST_DESCRIPTORS)] = 20_000
    accepts = ("descriptors",)

    def learn(self, x: Rows, y: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        rng, classes = np.random.default_rng(seed), range(y.max() + 1)
        most = min(self.per_class, MOST_DESCRIPTORS // len(classes))
        pools: list[list[np.ndarray]] = [[] for _ in blocks]
        for label in classes:
            images = x[np.flatnonzero(y == label)[:MOST_IMAGES]]
            for pool, (part, block) in zip(pools, columns(images, blocks), strict=True):
                found = part.reshape(-1, block.dims)
                found = rng.permutation(found[~np.isnan(found[:, 0])])[:most]
                pool.append((found if len(found) else np.zeros((1, block.dims))).astype(np.float16))
        return {
            f"pool{index}": np.stack([found[: min(map(len, pool))] for found in pool])
            for index, pool in enumerate(pools)
        }

    def class_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        scores = np.zeros((len(x), len(state["pool0"])))
        for index, (part, block) in enumerate(columns(x, blocks)):
            found = part.reshape(-1, block.dims)
            present = np.flatnonzero(~np.isnan(found[:, 0]))
            found, owners = found[present], present // (block.width // block.dims)
            counts = np.maximum(np.bincount(owners, minlength=len(x)), 1)
            for label, pool in enumerate(state[f"pool{index}"]):
                distances = NearestCentre(pool.astype(np.float32)).squared_distances(found)
                scores[:, label] -= block.weight * np.bincount(owners, distances, len(x)) / counts
        return scores
