"""Extremely randomised trees (Geurts, Ernst and Wehenkel 2006) whose tests read a flat array.

A sample is a row ``(start, row, column, height, width)`` and a test is a row ``(kind, a, b, c, d, e)``.
The first four kinds read the values at ``start + a`` and ``start + b``. `RECTANGLE` reads plane ``a`` of
integral images, from row ``b`` and column ``c`` to row ``d`` and column ``e`` relative to the sample.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matrec_dist.encoding.base import Arrays
from matrec_dist.kernels.simd import inline, kernel

VALUE, SUM, DIFFERENCE, DISTANCE, RECTANGLE = range(5)
_SECOND, _MIRROR = np.array([[0, 1, -1, -1], [1, 1, 1, -1]], np.float32)
THRESHOLDS = 10
JUDGED = 1500  # samples of a node on which its tests are compared
NEVER = np.float32(3e38)  # a leaf's threshold; a leaf is also its own child, so descent needs no branch


class Forest(NamedTuple):
    """The nodes of all trees, end to end. A node's right child follows its left."""

    roots: np.ndarray
    tests: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    paths: np.ndarray  #: 1 for a root; twice its parent's, plus one on the right

    @staticmethod
    def of(arrays: Arrays, *, below: int, kinds: Sequence[int]) -> "Forest":
        """Checked, since kernels index with these. The tests' ``a`` must stay under ``below``."""
        forest = Forest(*(arrays[name] for name in Forest._fields))
        count, inner = len(forest.children), forest.thresholds != NEVER
        reads = forest.tests[:, 1 : 2 if RECTANGLE in kinds else 3]
        if not (
            forest.tests.shape == (count, 6)
            and forest.thresholds.shape == forest.paths.shape == forest.children.shape == (count,)
            and np.isin(forest.tests[:, 0], kinds).all()
            and all(part.min() >= 0 and part.max() < count for part in (forest.roots, forest.children + inner))
            and forest.children.min() >= 0
            and 0 <= reads.min() <= reads.max() < below
            and 1 <= forest.paths.min() <= forest.paths.max() < 2**31
        ):
            raise ValueError("a tree's nodes are inconsistent")
        return forest

    @staticmethod
    def joined(forests: Sequence["Forest"]) -> "Forest":
        starts = np.cumsum([0, *(len(forest.children) for forest in forests)]).tolist()
        moved = [
            forest._replace(roots=forest.roots + start, children=forest.children + start)
            for forest, start in zip(forests, starts, strict=False)
        ]
        return Forest(*map(np.concatenate, zip(*moved, strict=True)))

    @property
    def depth(self) -> int:
        return int(self.paths.max()).bit_length() - 1

    def leaves(self, data: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """``(trees, samples)``: the node where each sample ends."""
        rectangles = bool(self.tests[0, 0] == RECTANGLE)
        return _descend(data, samples, rectangles, self.roots, self.tests, self.thresholds, self.children, self.depth)

    def codes(self, level: int) -> np.ndarray:
        """For each node, which of a full tree's ``2**level`` nodes it lies under, or leftmost above."""
        shift = np.frexp(self.paths)[1] - 1 - level
        return (self.paths.astype(np.int64) >> shift.clip(0) << (-shift).clip(0)) - 2**level


def rows_as_samples(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The data and samples for a matrix whose rows are tested."""
    return np.ascontiguousarray(values).ravel(), np.arange(len(values))[:, None] * values.shape[1]


def pair_tests(width: int, rng: np.random.Generator) -> np.ndarray:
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
    """One tree. Each node tries tests from ``pool``, for the most information about ``y``.

    Without ``y``, it takes the most even split. ``weights`` are the classes', and no node with fewer than
    ``least`` samples is split.
    """
    labels = np.zeros(len(samples), np.uint8) if y is None else y
    picks, thresholds, children, paths = _grow(
        data, samples, labels.astype(np.int32), weights.astype(np.float32), pool, y is None, depth, tries, least, seed
    )
    return Forest(np.zeros(1, np.int32), pool[picks], thresholds, children, paths)


def distributions(forest: Forest, leaves: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``(nodes, classes)``: the weighted share of each class among the samples at each leaf."""
    places = (leaves.astype(np.int64) * len(weights) + y).ravel()
    counts = np.bincount(places, minlength=len(forest.paths) * len(weights)).reshape(-1, len(weights)) * weights
    return (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)).astype(np.float32)


@inline
def _pair(data: np.ndarray, samples: np.ndarray, i: int, tests: np.ndarray, t: int) -> np.float32:
    a = np.float32(data[np.uint64(samples[i, 0] + tests[t, 1])])
    b = np.float32(data[np.uint64(samples[i, 0] + tests[t, 2])])
    # By table, since a branch on the kind would be mispredicted at nearly every node.
    kind = np.uint64(tests[t, 0] & 3)
    value = a + b * _SECOND[kind]
    return max(value, value * _MIRROR[kind])


@inline
def _rectangle(data: np.ndarray, samples: np.ndarray, i: int, tests: np.ndarray, t: int) -> np.float32:
    """The mean over the part inside the image, or over the nearest border cells. Sums wrap at 16 bits."""
    y, x, height, width = samples[i, 1], samples[i, 2], samples[i, 3], samples[i, 4]
    top, left = min(max(y + tests[t, 2], 0), height - 1), min(max(x + tests[t, 3], 0), width - 1)
    bottom, right = max(min(y + tests[t, 4], height), top + 1), max(min(x + tests[t, 5], width), left + 1)
    plane = samples[i, 0] + tests[t, 1] * (height + 1) * (width + 1)
    upper, lower = plane + top * (width + 1), plane + bottom * (width + 1)
    whole = np.int64(data[np.uint64(lower + right)]) - np.int64(data[np.uint64(lower + left)])
    whole -= np.int64(data[np.uint64(upper + right)]) - np.int64(data[np.uint64(upper + left)])
    return np.float32(whole & 0xFFFF) / np.float32((bottom - top) * (right - left))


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
            moving, count = np.arange(first, min(first + 512, len(samples))).astype(np.uint32), stop - start
            for _ in range(depth):
                if rectangles:  # these trees are deep and uneven, so samples that have arrived drop out
                    kept = np.uint64(0)
                    for k in range(count):
                        i = moving[k]
                        at = nodes[i]
                        nodes[i] = children[at] + (_rectangle(data, samples, i, tests, at) > thresholds[at])
                        moving[kept] = i
                        kept += np.uint64(nodes[i] != at)
                    count = kept
                else:
                    for i in range(start, stop):
                        at = nodes[i]
                        nodes[i] = children[at] + (_pair(data, samples, i, tests, at) > thresholds[at])
    return out


@inline
def _respond(data: np.ndarray, samples: np.ndarray, tests: np.ndarray, t: int, out: np.ndarray) -> None:
    if tests[t, 0] == RECTANGLE:
        for i in range(len(samples)):
            out[i] = _rectangle(data, samples, i, tests, t)
    else:
        for i in range(len(samples)):
            out[i] = _pair(data, samples, i, tests, t)


@inline
def _x_log_x(x: np.float32) -> np.float32:
    return x * np.log(x) if x > 1e-6 else np.float32(0)


@inline
def _best_split(
    data: np.ndarray,
    samples: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    pool: np.ndarray,
    evenly: bool,
    tries: int,
) -> tuple[int, np.float32]:
    """``y`` numbers only the classes that occur here, and ``weights`` are the samples'."""
    count, classes = len(samples), y.max() + 1
    responses, bins = np.empty(count, np.float32), np.empty(count, np.int32)
    cuts, counts = np.empty(THRESHOLDS, np.float32), np.empty((THRESHOLDS + 1, classes), np.float32)
    best, best_test, best_cut = -NEVER, -1, NEVER
    for _ in range(tries):
        t = np.random.randint(len(pool))
        _respond(data, samples, pool, t, responses)
        bins[:] = 0
        for k in range(THRESHOLDS):
            cut = cuts[k] = (responses[np.random.randint(count)] + responses[np.random.randint(count)]) / 2
            for j in range(k, 0, -1):  # keep the cuts in order
                cuts[j - 1], cuts[j] = min(cuts[j - 1], cuts[j]), max(cuts[j - 1], cuts[j])
            for i in range(count):
                bins[i] += responses[i] > np.float32(cut)
        counts[:] = 0
        for i in range(count):
            counts[np.uint32(bins[i]), np.uint32(y[i])] += weights[i]
        for k in range(THRESHOLDS):
            for c in range(classes):
                counts[k + 1, c] += counts[k, c]
        for k in range(THRESHOLDS):
            left = right = gain = np.float32(0)
            for c in range(classes):
                a, b = counts[k, c], counts[THRESHOLDS, c] - counts[k, c]
                left, right, gain = left + a, right + b, gain + _x_log_x(a) + _x_log_x(b)
            gain = (np.float32(0) if evenly else gain) - _x_log_x(left) - _x_log_x(right)
            if gain > best and left > 0 and right > 0:
                best, best_test, best_cut = gain, t, cuts[k]
    return best_test, best_cut


@kernel
def _grow(
    data: np.ndarray,
    samples: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    pool: np.ndarray,
    evenly: bool,
    depth: int,
    tries: int,
    least: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    np.random.seed(seed)
    most = min(2 ** (depth + 1), 2 * len(samples) + 1)
    picks, thresholds = np.zeros(most, np.int32), np.full(most, NEVER, np.float32)
    children, paths = np.empty(most, np.int32), np.ones(most, np.int32)
    firsts, stops = np.zeros(most, np.int64), np.full(most, len(samples))
    order, spare = np.arange(len(samples)), np.empty(len(samples), np.int64)
    own, own_y, own_weights = np.empty_like(samples), np.empty(JUDGED, np.int32), np.empty(JUDGED, np.float32)
    responses, numbers = np.empty(len(samples), np.float32), np.empty(len(weights), np.int32)
    node, made = -1, 1
    while (node := node + 1) < made:
        children[node], members = node, order[firsts[node] : stops[node]]
        if len(members) < least or paths[node] >> depth or made + 2 > most:
            continue
        judged, classes = min(len(members), JUDGED), 0
        numbers[:] = -1
        for i in range(judged):
            member = members[i * len(members) // judged]
            if numbers[y[member]] < 0:
                numbers[y[member]], classes = classes, classes + 1
            for j in range(samples.shape[1]):
                own[i, j] = samples[member, j]
            own_y[i], own_weights[i] = numbers[y[member]], 1 if evenly else weights[y[member]]
        if classes == 1 and not evenly:
            continue
        test, cut = _best_split(data, own[:judged], own_y[:judged], own_weights[:judged], pool, evenly, tries)
        if test < 0:
            continue
        for i in range(len(members)):
            for j in range(samples.shape[1]):
                own[i, j] = samples[members[i], j]
        _respond(data, own[: len(members)], pool, test, responses)
        left = right = 0
        for i in range(len(members)):  # a stable partition keeps each image's samples together, and in cache
            if responses[i] > cut:
                spare[right], right = members[i], right + 1
            else:
                members[left], left = members[i], left + 1
        for i in range(right):
            members[left + i] = spare[i]
        picks[node], thresholds[node], children[node] = test, cut, made
        firsts[made], stops[made], paths[made] = firsts[node], firsts[node] + left, 2 * paths[node]
        firsts[made + 1], stops[made + 1], paths[made + 1] = stops[made], stops[node], 2 * paths[node] + 1
        made += 2
    return picks[:made], thresholds[:made], children[:made], paths[:made]
