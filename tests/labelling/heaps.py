"""Heaps of made-up vectors whose classes are known."""

import numpy as np

from matrec_dist.labelling.heap import Heap

NAMES = ["a", "b", "c", "d"]


def clouds(truth, spread=0.3, dims=32, seed=0):
    """A unit vector near each photo's class's axis; or between several, where ``truth`` holds a tuple."""
    vectors = np.random.default_rng(seed).normal(0, spread / dims**0.5, (len(truth), dims))
    for vector, places in zip(vectors, truth, strict=True):
        vector[np.atleast_1d(places)] += 1
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def heap_of(truth, **options):
    return Heap(np.arange(len(truth)), clouds(truth, **options))
