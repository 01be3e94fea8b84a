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
    """One tree on the rows of ``values``, or their first ``width`` columns, with rare classes weighted up."""
    counts = np.ones(1) if y is None else np.bincount(y)
    weights = counts.max() / np.maximum(counts, 1)
    pool = forest.pair_tests(width or values.shape[1], np.random.default_rng(seed))
    tries = 3 if y is None else tries  # many tries at an even split would find nothing but noise
    return forest.grow(*forest.rows_as_samples(values), y, weights, pool, depth=depth, tries=tries, least=8, seed=seed)


def level_counts(deepest: np.ndarray) -> list[np.ndarray]:
    """From the counts of a full tree's deepest level, on the last axis, those of every level below the root."""
    levels = [deepest]
    while levels[-1].shape[-1] > 2:
        levels.append(levels[-1][..., ::2] + levels[-1][..., 1::2])
    return levels


def bag_of_textons(codes: np.ndarray, depth: int) -> np.ndarray:
    """Every node's count, weighted so that the intersection of two bags is their pyramid match."""
    levels = level_counts(np.stack([np.bincount(tree, minlength=2**depth) for tree in codes]).astype(np.float32))
    return np.concatenate([counts.ravel() / 2 ** (up + 1) for up, counts in enumerate(levels)])


@dataclass
class Textons(Encoding):
    trees: Trees = 5
    depth: TextonDepth = 7
    tries: Tries = 100
    supervised: bool = True  #: each descriptor bears its image's label; otherwise splits are just even
    kind = "counts"

    @property
    def uses_labels(self) -> bool:
        return self.supervised

    def fit(self, sample: Sample, kmeans: KMeans) -> Arrays:
        rng, trees = np.random.default_rng(sample.seed), []
        for _ in range(self.trees):
            some = rng.permutation(len(sample.values))[: -(-len(sample.values) // 2)]
            y = sample.labels[some] if self.supervised else None
            trees.append(texton_tree(sample.values[some], y, self.depth, self.tries, int(rng.integers(2**31))))
        return Forest.joined(trees)._asdict() | {"width": np.array(sample.values.shape[1])}

    def encoder(self, dictionary: Arrays) -> Encoder:
        trees = Forest.of(dictionary, below=int(dictionary["width"]), kinds=range(RECTANGLE))
        codes = trees.codes(self.depth)

        def encode(found: Descriptors) -> np.ndarray:
            values = found.values.reshape(len(found), int(dictionary["width"]))
            return bag_of_textons(codes[trees.leaves(*forest.rows_as_samples(values))], self.depth)

        return encode
