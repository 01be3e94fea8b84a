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


def test_a_large_dictionary_fitted_by_cells_has_every_word_and_is_as_close(monkeypatch):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(12, 8))[rng.integers(12, size=6000)] * 3 + rng.normal(size=(6000, 8))).astype(np.float32)

    def distortion(centres):
        assert centres.shape == (300, 8)
        return ((values[5000:, None] - centres) ** 2).sum(axis=2).min(axis=1).mean()

    at_once = distortion(kmeans(values[:5000], 300, seed=0))
    monkeypatch.setattr("matrec_dist.execution.kmeans.MOST_AT_ONCE", 100)
    monkeypatch.setattr("matrec_dist.execution.kmeans.CENTRES_A_CELL", 50)
    assert at_once != distortion(kmeans(values[:5000], 300, seed=0)) < 1.05 * at_once
