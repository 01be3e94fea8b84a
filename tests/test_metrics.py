"""Figures with known answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matrec_dist import metrics

SITES = np.repeat(np.arange(4), 5)


@pytest.mark.parametrize(
    ("right", "groups", "worth"),
    [
        (SITES < 3, np.arange(20), 20),
        (SITES < 3, SITES, 4),
        (np.arange(20) % 5 < 4, SITES, 20),
        (np.ones(20), SITES, 4),
        (np.ones(20), np.arange(20), 20),
        (SITES < 3, np.zeros(20), 1),
    ],
    ids=["no groups", "one site fails", "every site alike", "all right", "all right, no groups", "one group"],
)
def test_photos_that_fail_together_count_as_one(right, groups, worth):
    assert metrics.independent_count(right.astype(float), groups) == pytest.approx(worth)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=1, max_size=40))
def test_photos_are_worth_no_more_than_their_number_and_no_less_than_their_groups(photos):
    right, groups = np.array(photos).T
    assert len(set(groups)) <= metrics.independent_count(right.astype(float), groups) <= len(photos)
