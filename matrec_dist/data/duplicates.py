"""Which photos are copies or near-copies of one another."""

from typing import Any

import numpy as np

LOOKALIKE = 64  # differing bits of 256; unrelated photos differ in about 128
BURST_SECONDS = 2  # the longest gap between two frames of a burst
NEIGHBOURS = 16


def equal_pairs(values: np.ndarray, among: Any = None) -> np.ndarray:
    """``(n, 2)`` index pairs that chain together all the equal values."""
    indices = np.arange(len(values)) if among is None else np.flatnonzero(among)
    order = indices[np.argsort(values[indices], kind="stable")]
    return np.stack([order[:-1], order[1:]], axis=1)[values[order[:-1]] == values[order[1:]]]


def identical_pairs(surveys: np.ndarray) -> np.ndarray:
    """The same bytes or the same pixels, under the same mask."""
    return np.concatenate([equal_pairs(surveys["key"]), equal_pairs(surveys["pixels"], surveys["look"].any(axis=1))])


def lookalike_pairs(surveys: np.ndarray) -> np.ndarray:
    """Resized and re-saved copies, and a camera's bursts.

    Each photo meets only its neighbours in 32 sorted orders of the hash (Charikar 2002), so the cost
    grows as n log n.
    """
    looks, usable = surveys["look"], np.flatnonzero(surveys["look"].any(axis=1))
    pairs = [np.empty((0, 2), np.int64)]
    octets = np.ascontiguousarray(looks[usable]).view(np.uint8)
    for start in range(32):
        prefix = np.ascontiguousarray(octets[:, (start + np.arange(8)) % 32]).view(">u8").ravel()
        order = usable[np.argsort(prefix, kind="stable")]
        ordered = looks[order]
        for gap in range(1, NEIGHBOURS + 1):
            near = np.flatnonzero(_distance(ordered[:-gap], ordered[gap:]) <= LOOKALIKE)
            pairs.append(np.stack([order[near], order[near + gap]], axis=1))
        pairs = [np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)]
    dated = np.flatnonzero(surveys["taken"])
    order = dated[np.lexsort((surveys["taken"][dated], surveys["camera"][dated]))]
    for gap in range(1, NEIGHBOURS + 1):
        a, b = surveys[order[:-gap]], surveys[order[gap:]]
        close = (a["camera"] == b["camera"]) & (b["taken"] - a["taken"] <= BURST_SECONDS)
        pairs.append(np.stack([order[:-gap], order[gap:]], axis=1)[close])
    return np.concatenate(pairs)


def _distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    bits = np.bitwise_count(a ^ b).astype(np.int16)
    return bits[:, 0] + bits[:, 1] + bits[:, 2] + bits[:, 3]


def components(count: int, *pairs: np.ndarray) -> np.ndarray:
    """For each item, the number of the set that the pairs join it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = np.concatenate(pairs)
    return connected_components(coo_array((np.ones(len(links)), links.T), (count, count)), directed=False)[1]
