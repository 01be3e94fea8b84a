import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from matrec_dist.encoding.nearest import NearestCentre


@given(st.integers(0, 150), st.integers(1, 141), st.integers(1, 131), st.sampled_from([1e-3, 1, 1e3]))
def test_the_nearest_centre_is_within_rounding_of_the_true_one(count, words, dims, scale):
    rng = np.random.default_rng(count)
    values, centres = (((rng.normal(size=(n, dims)) + 5) * scale).astype(np.float32) for n in (count, words))
    distances, search = cdist(values, centres), NearestCentre(centres)
    chosen = distances[np.arange(count), search(values)]
    assert (chosen <= distances.min(axis=1) + 0.01 * scale).all()
    np.testing.assert_allclose(search.squared_distances(values), chosen**2, rtol=0.01, atol=0.01 * scale**2)


@pytest.mark.parametrize(("words", "dims"), [(1, 5), (2, 3), (3, 27), (8, 64), (8, 128)])
def test_heavy_tailed_descriptors_find_the_nearest_of_a_few_centres(words, dims):
    rng = np.random.default_rng(0)
    values = rng.standard_t(2, (3001, dims)).astype(np.float32)
    centres = rng.normal(0, 0.3, (words, dims)).astype(np.float32)
    distances, search = cdist(values, centres), NearestCentre(centres)
    chosen = distances[np.arange(len(values)), search(values)]
    np.testing.assert_allclose(chosen, distances.min(axis=1), atol=2e-3)
    np.testing.assert_allclose(search.squared_distances(values), chosen**2, rtol=2e-3, atol=2e-3)


def test_ties_go_to_the_first_centre_and_outliers_do_not_overflow():
    centres = np.tile(np.eye(128, dtype=np.float32)[:3], (30, 1))
    assert NearestCentre(centres)(np.eye(128)[[2, 1, 0]] * 1e6).tolist() == [2, 1, 0]
