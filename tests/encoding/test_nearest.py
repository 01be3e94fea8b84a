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


@given(st.integers(0, 1000), st.sampled_from([3, 27, 128]), st.sampled_from([0, 0.02, 1]), st.sampled_from([1, 3]))
def test_the_shortlist_never_loses_what_equals_a_full_search_in_16_bits(seed, dims, texture, reach):
    """Flat patches have equal values and close centres, and far ones do not fit 8 bits."""
    rng = np.random.default_rng(seed)
    values, centres = (np.float32(rng.uniform(-1, 1, (n, 1)) + rng.normal(0, texture, (n, dims))) for n in (300, 200))
    values *= reach
    search = NearestCentre(centres)
    origin, scale = search.fine.origin[:dims], search.fine.scales[0]
    x, c = (np.rint((each - origin) * scale).astype(np.int64) for each in (values, centres))
    fits = abs(x).max(axis=1) < 32767
    assert (search(values) == (x @ c.T - (c * c).sum(axis=1) // 2).argmax(axis=1))[fits].all()


def test_a_row_that_is_not_finite_leaves_its_neighbours_alone():
    values = np.float32([[0, 1, 0], [np.nan, np.inf, 0], [0, 0, 1]])
    assert NearestCentre(np.eye(3, dtype=np.float32))(values)[[0, 2]].tolist() == [1, 2]
