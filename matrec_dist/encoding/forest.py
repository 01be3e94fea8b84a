"""Extremely randomised trees (Geurts, Ernst and Wehenkel 2006). `node_tests` gives the form of their input."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matrec_dist.encoding.base import Arrays
from matrec_dist.encoding.growth import grow_nodes
from matrec_dist.encoding.node_tests import NEVER, RECTANGLE, pair_response, rectangle_response
from matrec_dist.kernels.simd import kernel


class Forest(NamedTuple):
    """The nodes of all trees, end to end. A node's right child follows its left.

    Attributes
    ----------
    roots : numpy.ndarray
        Each tree's first node.
    tests, thresholds : numpy.ndarray
        ``(nodes, 6)`` and ``(nodes,)``. A sample goes right if its response exceeds the threshold.
    children : numpy.ndarray
        Each node's left child.
    paths : numpy.ndarray
        1 for a root; twice its parent's, plus one on the right.
    """

    roots: np.ndarray
    tests: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    paths: np.ndarray

    @staticmethod
    def of(arrays: Arrays, *, below: int, kinds: Sequence[int]) -> "Forest":
        """Make a forest from stored arrays, and check it, since kernels index with them.

        Parameters
        ----------
        arrays : dict of numpy.ndarray
        below : int
            The tests' offsets or planes must stay under this.
        kinds : sequence of int
            The kinds of test that are allowed.

        Returns
        -------
        Forest

        Raises
        ------
        ValueError
            If any node points outside the forest or the data.
        """
        forest = Forest(*(arrays[name] for name in Forest._fields))
        if not forest._is_consistent(below, kinds):
            raise ValueError("a tree's nodes are inconsistent")
        return forest

    def _is_consistent(self, below: int, kinds: Sequence[int]) -> bool:
        count = len(self.children)
        shapes = {self.thresholds.shape, self.paths.shape, self.children.shape}
        if self.tests.shape != (count, 6) or shapes != {(count,)}:
            return False
        last_children = self.children + (self.thresholds != NEVER)
        reads = self.tests[:, 1:2] if RECTANGLE in kinds else self.tests[:, 1:3]
        return bool(
            np.isin(self.tests[:, 0], kinds).all()
            and all(0 <= nodes.min() <= nodes.max() < count for nodes in (self.roots, self.children, last_children))
            and 0 <= reads.min() <= reads.max() < below
            and 1 <= self.paths.min() <= self.paths.max() < 2**31
        )

    @staticmethod
    def joined(forests: Sequence["Forest"]) -> "Forest":
        """Put forests end to end.

        Parameters
        ----------
        forests : sequence of Forest

        Returns
        -------
        Forest
        """
        moved, start = [], 0
        for forest in forests:
            moved.append(forest._replace(roots=forest.roots + start, children=forest.children + start))
            start += len(forest.children)
        return Forest(*map(np.concatenate, zip(*moved, strict=True)))

    @property
    def depth(self) -> int:
        """The most tests between a root and a leaf."""
        return int(self.paths.max()).bit_length() - 1

    def leaves(self, data: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Send samples down every tree.

        Parameters
        ----------
        data, samples : numpy.ndarray
            What the tests read, and where, as `node_tests` describes.

        Returns
        -------
        numpy.ndarray
            ``(trees, samples)``: the node where each ends.
        """
        rectangles = bool(self.tests[0, 0] == RECTANGLE)
        return _descend(data, samples, rectangles, self.roots, self.tests, self.thresholds, self.children, self.depth)

    def codes(self, level: int) -> np.ndarray:
        """Number the nodes by their place in a full tree.

        Parameters
        ----------
        level : int

        Returns
        -------
        numpy.ndarray
            For each node, which of the level's ``2**level`` nodes it lies under, or is leftmost above.
        """
        depths = np.frexp(self.paths)[1] - 1
        ancestors = self.paths.astype(np.int64) >> (depths - level).clip(0)
        leftmost = ancestors << (level - depths).clip(0)
        return leftmost - 2**level


def rows_as_samples(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Prepare a matrix for a forest that tests its rows.

    Parameters
    ----------
    values : numpy.ndarray
        ``(n, dims)``.

    Returns
    -------
    data, samples : numpy.ndarray
    """
    return np.ascontiguousarray(values).ravel(), np.arange(len(values))[:, None] * values.shape[1]


def pair_tests(width: int, rng: np.random.Generator) -> np.ndarray:
    """Draw a pool of tests on one value or two.

    Parameters
    ----------
    width : int
        The values in a sample.
    rng : numpy.random.Generator

    Returns
    -------
    numpy.ndarray
        ``(tests, 6)`` int16.
    """
    tests = np.zeros((50_000, 6), np.int16)
    tests[:, 0] = rng.integers(RECTANGLE, size=len(tests))
    tests[:, 1:3] = rng.integers(width, size=(len(tests), 2))
    return tests


def grow(
    data: np.ndarray,
    samples: np.ndarray,
    y: np.ndarray | None,
    weights: np.ndarray,
    pool: np.ndarray,
    *,
    depth: int,
    tries: int,
    least: int,
    seed: int,
) -> Forest:
    """Grow one tree. Each node takes the random test and threshold that tell most about the classes.

    Parameters
    ----------
    data, samples : numpy.ndarray
        What the tests read, and where, as `node_tests` describes.
    y : numpy.ndarray or None
        Each sample's class. Without them, a node takes the most even split.
    weights : numpy.ndarray
        Of each class.
    pool : numpy.ndarray
        The tests to draw from.
    depth, tries, least : int
        The greatest depth, the tests tried at each node, and the fewest samples that are split.
    seed : int

    Returns
    -------
    Forest

    References
    ----------
    Geurts, Ernst and Wehenkel (2006). Extremely randomized trees. Machine Learning.
    """
    labels = np.zeros(len(samples), np.uint8) if y is None else y
    picks, thresholds, children, paths = grow_nodes(
        data, samples, labels.astype(np.int32), weights.astype(np.float32), pool, y is None, depth, tries, least, seed
    )
    return Forest(np.zeros(1, np.int32), pool[picks], thresholds, children, paths)


def distributions(forest: Forest, leaves: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted share of each class among the samples at each leaf.

    Parameters
    ----------
    forest : Forest
    leaves : numpy.ndarray
        From `Forest.leaves`.
    y, weights : numpy.ndarray
        Each sample's class, and each class's weight.

    Returns
    -------
    numpy.ndarray
        ``(nodes, classes)`` float32.
    """
    places = (leaves.astype(np.int64) * len(weights) + y).ravel()
    counts = np.bincount(places, minlength=len(forest.paths) * len(weights))
    counts = counts.reshape(-1, len(weights)) * weights
    return (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)).astype(np.float32)


@kernel
def _descend(
    data: np.ndarray,
    samples: np.ndarray,
    rectangles: bool,
    roots: np.ndarray,
    tests: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    depth: int,
) -> np.ndarray:
    """A level at a time for many samples, so that their waits for memory overlap."""
    out = np.empty((len(roots), len(samples)), np.uint32)
    for tree in range(len(roots)):
        nodes = out[tree]
        nodes[:] = roots[tree]
        for first in range(0, len(samples), 512):
            start, stop = np.uint64(first), np.uint64(min(first + 512, len(samples)))
            moving = np.arange(first, min(first + 512, len(samples))).astype(np.uint32)
            count = stop - start
            for _ in range(depth):
                if rectangles:  # these trees are deep and uneven, so samples that have arrived drop out
                    kept = np.uint64(0)
                    for k in range(count):
                        i = moving[k]
                        at = nodes[i]
                        nodes[i] = children[at] + (rectangle_response(data, samples, i, tests, at) > thresholds[at])
                        moving[kept] = i
                        kept += np.uint64(nodes[i] != at)
                    count = kept
                else:
                    for i in range(start, stop):
                        at = nodes[i]
                        nodes[i] = children[at] + (pair_response(data, samples, i, tests, at) > thresholds[at])
    return out
