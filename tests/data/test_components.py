"""The sets into which pairs of copies join photos."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from matrec_dist.data.duplicates import components


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=40))
def test_sets_are_numbered_as_scipy_numbers_them(pairs):
    links = np.array(pairs, np.int64).reshape(-1, 2)
    expected = connected_components(coo_array((np.ones(len(links)), links.T), (30, 30)), directed=False)[1]
    assert np.array_equal(components(30, links[:5], links[5:]), expected)


def test_a_long_shuffled_chain_is_one_set():
    order = np.random.default_rng(0).permutation(100_000)
    assert not components(len(order), np.stack([order[:-1], order[1:]], axis=1)).any()
