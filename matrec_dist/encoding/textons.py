"""Bags of semantic textons (Shotton, Johnson and Cipolla 2008): a forest in place of a dictionary."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from matrec_dist.encoding import forest
from matrec_dist.encoding.base import Arrays, Encoder, Encoding, KMeans, Sample
from matrec_dist.encoding.forest import RECTANGLE, Forest
from matrec_dist.features.image import Descriptors

Trees = Annotated[int, Interval(ge=1, le=200)]
TextonDepth = Annotated[int, Interval(ge=4, le=14)]
Tries = Annotated[int, Interval(ge=1, le=10_000)]


def texton_tree(values: np.ndarray, y: np.ndarray | None, depth: int, tries: int, seed: int, width: int = 0) -> Forest:
    """Grow one tree on the rows of a matrix, with rare classes weighted up.

    Parameters
    ----------
    values : numpy.ndarray
        ``(n, dims)``.
    y : numpy.ndarray or None
        Each row's class. Without them, splits are just even.
    depth : int
    tries : int
        Tests tried at each node.
    seed : int
    width : int
        How many of the first columns the tests may read; 0 is all.

    Returns
    -------
    Forest
    """
    counts = np.ones(1) if y is None else np.bincount(y)
    weights = counts.max() / np.maximum(counts, 1)
    pool = forest.pair_tests(width or values.shape[1], np.random.default_rng(seed))
    tries = 3 if y is None else tries  # many tries at an even split would find nothing but noise
    data, samples = forest.rows_as_samples(values)
    return forest.grow(data, samples, y, weights, pool, depth=depth, tries=tries, least=8, seed=seed)


def level_counts(deepest: np.ndarray) -> list[np.ndarray]:
    """Add up a full tree's counts, level by level.

    Parameters
    ----------
    deepest : numpy.ndarray
        ``(..., 2**depth)`` counts at the deepest level.

    Returns
    -------
    list of numpy.ndarray
        Those of every level below the root, the deepest first.
    """
    levels = [deepest]
    while levels[-1].shape[-1] > 2:
        levels.append(levels[-1][..., ::2] + levels[-1][..., 1::2])
    return levels


def bag_of_textons(codes: np.ndarray, depth: int) -> np.ndarray:
    """Every node's count, weighted so that the intersection of two bags is their pyramid match.

    Parameters
    ----------
    codes : numpy.ndarray
        ``(trees, samples)``: the `Forest.codes` of the leaves that the samples reach.
    depth : int
        The level of those codes.

    Returns
    -------
    numpy.ndarray
        ``(trees * (2**(depth + 1) - 2),)`` float32.
    """
    deepest = np.stack([np.bincount(tree, minlength=2**depth) for tree in codes])
    levels = level_counts(deepest.astype(np.float32))
    return np.concatenate([counts.ravel() / 2 ** (height + 1) for height, counts in enumerate(levels)])


@dataclass
class Textons(Encoding):
    """Counts of the nodes that an image's descriptors pass in a forest, which is refitted for each validation fold.

    Parameters
    ----------
    trees, depth : int
        The forest's size.
    tries : int
        Tests tried at each node.
    supervised : bool
        Whether each descriptor bears its image's label. Otherwise splits are just even.

    References
    ----------
    Shotton, Johnson and Cipolla (2008). Semantic texton forests for image categorization and segmentation. CVPR.
    """

    trees: Trees = 5
    depth: TextonDepth = 7
    tries: Tries = 100
    supervised: bool = True
    kind = "counts"

    @property
    def uses_labels(self) -> bool:
        """Whether it is supervised."""
        return self.supervised

    def fit(self, sample: Sample, kmeans: KMeans) -> Arrays:
        """Grow each tree on a random half of the sample. See `Encoding.fit`."""
        rng = np.random.default_rng(sample.seed)
        count = len(sample.values)
        trees = []
        for _ in range(self.trees):
            half = rng.permutation(count)[: (count + 1) // 2]
            y = sample.labels[half] if self.supervised else None
            seed = int(rng.integers(2**31))
            trees.append(texton_tree(sample.values[half], y, self.depth, self.tries, seed))
        return Forest.joined(trees)._asdict() | {"width": np.array(sample.values.shape[1])}

    def encoder(self, dictionary: Arrays) -> Encoder:
        """Gives `bag_of_textons`. See `Encoding.encoder`."""
        trees = Forest.of(dictionary, below=int(dictionary["width"]), kinds=range(RECTANGLE))
        codes = trees.codes(self.depth)

        def encode(descriptors: Descriptors) -> np.ndarray:
            values = descriptors.values.reshape(len(descriptors), int(dictionary["width"]))
            leaves = trees.leaves(*forest.rows_as_samples(values))
            return bag_of_textons(codes[leaves], self.depth)

        return encode
