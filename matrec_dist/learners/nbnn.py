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

    Parameters
    ----------
    per_class : int
        The most descriptors that each class keeps.

    References
    ----------
    Boiman, Shechtman and Irani (2008). In defense of nearest-neighbor based image classification. CVPR.
    """

    per_class: Annotated[int, Interval(ge=1, le=MOST_DESCRIPTORS)] = 20_000
    accepts = ("descriptors",)
    version = 2

    def learn(self, x: Rows, y: np.ndarray, blocks: Sequence[Block], seed: int) -> Arrays:
        """Keep a random pool of each class's descriptors. See `Classifier.learn`."""
        rng = np.random.default_rng(seed)
        classes = int(y.max()) + 1
        most = min(self.per_class, MOST_DESCRIPTORS // classes)
        pools: list[list[np.ndarray]] = [[] for _ in blocks]  # by block, and then by class
        for label in range(classes):
            images = x[np.flatnonzero(y == label)[:MOST_IMAGES]]
            for pool, (part, block) in zip(pools, columns(images, blocks), strict=True):
                descriptors, _ = _unpacked(part, block)
                if not len(descriptors):
                    descriptors = np.zeros((1, block.dims))
                pool.append(rng.permutation(descriptors)[:most].astype(np.float16))
        state = {}
        for index, pool in enumerate(pools):
            fewest = min(map(len, pool))
            state[f"pool{index}"] = np.stack([descriptors[:fewest] for descriptors in pool])
        return state

    def class_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        """Minus the image-to-class distances. See `Classifier.class_scores`."""
        scores = np.zeros((len(x), len(state["pool0"])))
        for index, (part, block) in enumerate(columns(x, blocks)):
            descriptors, images = _unpacked(part, block)
            counts = np.maximum(np.bincount(images, minlength=len(x)), 1)
            for label, pool in enumerate(state[f"pool{index}"]):
                distances = NearestCentre(pool.astype(np.float32)).squared_distances(descriptors)
                scores[:, label] -= block.weight * np.bincount(images, distances, len(x)) / counts
        return scores


def _unpacked(part: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
    """A block's descriptors without the NaN that fills it up, and the row that each came from."""
    descriptors = part.reshape(-1, block.dims)
    present = np.flatnonzero(~np.isnan(descriptors[:, 0]))
    return descriptors[present], present // (block.width // block.dims)
