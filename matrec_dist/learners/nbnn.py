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
FINALISTS = 32  # classes that meet all of an image's descriptors
PREVIEW = 48  # descriptors of an image that meet all the classes


@dataclass
class NBNN(Classifier):
    """A class scores minus the mean squared distance from an image's descriptors to its nearest ones.

    Every class keeps the same number of descriptors, or the largest would be nearest to everything.
    Of more than 32 classes, 48 of an image's descriptors pick the 32 likeliest, and only those meet the rest.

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
    version = 3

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
        state = {"finalists": np.array(FINALISTS)}
        for index, pool in enumerate(pools):
            fewest = min(map(len, pool))
            state[f"pool{index}"] = np.stack([descriptors[:fewest] for descriptors in pool])
        return state

    def class_scores(self, state: Arrays, x: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
        """Minus the image-to-class distances. See `Classifier.class_scores`."""
        wanted = np.ones((len(x), len(state["pool0"])), bool)
        finalists = int(state.get("finalists", wanted.shape[1]))
        if finalists >= wanted.shape[1]:
            return -_mean_distances(state, x, blocks, wanted)
        previews = _mean_distances(state, x, blocks, wanted, PREVIEW)
        np.put_along_axis(wanted, np.argsort(previews, axis=1, kind="stable")[:, finalists:], False, axis=1)
        distances = _mean_distances(state, x, blocks, wanted)
        # What the preview's descriptors miss is much the same for every class, so the finalists tell it for the rest.
        missed = (distances - previews).mean(axis=1, where=wanted, keepdims=True)
        return -np.where(wanted, distances, previews + missed)


def _mean_distances(
    state: Arrays, x: np.ndarray, blocks: Sequence[Block], wanted: np.ndarray, most: int | None = None
) -> np.ndarray:
    """``(images, classes)`` distances where they are ``wanted``, from at ``most`` so many descriptors of an image."""
    means = np.zeros(wanted.shape)
    for index, (part, block) in enumerate(columns(x, blocks)):
        descriptors, images = _unpacked(part, block)
        if most:
            chosen = _evenly_spaced(images, most)
            descriptors, images = descriptors[chosen], images[chosen]
        counts = np.maximum(np.bincount(images, minlength=len(x)), 1)
        for label in np.flatnonzero(wanted.any(axis=0)):
            own = slice(None) if wanted[:, label].all() else wanted[images, label]
            search = NearestCentre(state[f"pool{index}"][label].astype(np.float32))
            distances = search.squared_distances(descriptors[own])
            means[:, label] += block.weight * np.bincount(images[own], distances, len(x)) / counts
    return means


def _evenly_spaced(images: np.ndarray, most: int) -> np.ndarray:
    """Which descriptors to take, for at ``most`` so many of each image. ``images`` is sorted."""
    ranks = np.arange(len(images)) - np.searchsorted(images, images)
    return ranks * most % np.bincount(images)[images] < most


def _unpacked(part: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
    """A block's descriptors without the NaN that fills it up, and the row that each came from."""
    descriptors = part.reshape(-1, block.dims)
    present = np.flatnonzero(~np.isnan(descriptors[:, 0]))
    return descriptors[present], present // (block.width // block.dims)
