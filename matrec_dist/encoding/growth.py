"""The kernel that grows one extremely randomised tree."""

import numpy as np

from matrec_dist.encoding.node_tests import NEVER, responses_to
from matrec_dist.kernels.simd import inline, kernel

THRESHOLDS = 10
JUDGED = 1500  # samples of a node on which its tests are compared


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
        responses_to(data, samples, pool, t, responses)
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
                left, right = left + a, right + b
                gain = gain + _x_log_x(a) + _x_log_x(b)
            gain = (np.float32(0) if evenly else gain) - _x_log_x(left) - _x_log_x(right)
            if gain > best and left > 0 and right > 0:
                best, best_test, best_cut = gain, t, cuts[k]
    return best_test, best_cut


@kernel
def grow_nodes(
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
    """The work of `matrec_dist.encoding.forest.grow`, whose parameters it takes; ``evenly`` ignores the classes.

    Returns
    -------
    picks : numpy.ndarray
        Each node's row of ``pool``.
    thresholds, children, paths : numpy.ndarray
        As in `Forest`.
    """
    np.random.seed(seed)
    most = min(2 ** (depth + 1), 2 * len(samples) + 1)
    picks, thresholds = np.zeros(most, np.int32), np.full(most, NEVER, np.float32)
    children, paths = np.empty(most, np.int32), np.ones(most, np.int32)
    firsts, stops = np.zeros(most, np.int64), np.full(most, len(samples))
    order, spare = np.arange(len(samples)), np.empty(len(samples), np.int64)
    node_samples = np.empty_like(samples)
    node_y, node_weights = np.empty(JUDGED, np.int32), np.empty(JUDGED, np.float32)
    responses, class_numbers = np.empty(len(samples), np.float32), np.empty(len(weights), np.int32)
    made = 1
    for node in range(most):  # breadth first, since children are made at the end
        if node == made:
            break
        children[node] = node
        members = order[firsts[node] : stops[node]]
        if len(members) < least or paths[node] >> depth or made + 2 > most:
            continue
        judged, classes = min(len(members), JUDGED), 0
        class_numbers[:] = -1
        for i in range(judged):
            member = members[i * len(members) // judged]
            if class_numbers[y[member]] < 0:
                class_numbers[y[member]] = classes
                classes += 1
            for j in range(samples.shape[1]):
                node_samples[i, j] = samples[member, j]
            node_y[i] = class_numbers[y[member]]
            node_weights[i] = 1 if evenly else weights[y[member]]
        if classes == 1 and not evenly:
            continue
        judged_samples = node_samples[:judged]
        test, cut = _best_split(data, judged_samples, node_y[:judged], node_weights[:judged], pool, evenly, tries)
        if test < 0:
            continue
        for i in range(len(members)):
            for j in range(samples.shape[1]):
                node_samples[i, j] = samples[members[i], j]
        responses_to(data, node_samples[: len(members)], pool, test, responses)
        left = right = 0
        for i in range(len(members)):  # a stable partition keeps each image's samples together, and in cache
            if responses[i] > cut:
                spare[right] = members[i]
                right += 1
            else:
                members[left] = members[i]
                left += 1
        for i in range(right):
            members[left + i] = spare[i]
        picks[node], thresholds[node], children[node] = test, cut, made
        middle = firsts[node] + left
        firsts[made], stops[made] = firsts[node], middle
        firsts[made + 1], stops[made + 1] = middle, stops[node]
        paths[made], paths[made + 1] = 2 * paths[node], 2 * paths[node] + 1
        made += 2
    return picks[:made], thresholds[:made], children[:made], paths[:made]
