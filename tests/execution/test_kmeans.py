import numpy as np
from scipy.spatial.distance import cdist

from matrec_dist.execution.kmeans import kmeans


def test_k_means_finds_planted_centres_and_repeats_itself():
    rng = np.random.default_rng(0)
    planted = rng.normal(size=(6, 8)) * 10
    values = (planted[rng.integers(6, size=5000)] + rng.normal(size=(5000, 8))).astype(np.float32)
    centres = kmeans(values, 6, seed=1)
    assert cdist(planted, centres).min(axis=1).max() < 0.3
    assert (centres == kmeans(values, 6, seed=1)).all()
    assert kmeans(values[:2], 5, seed=0).shape == (5, 8)
