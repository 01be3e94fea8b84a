import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from matrec_dist.data import splits


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 25)), min_size=2, max_size=80), st.floats(0.05, 0.95))
def test_splits_never_leak(items, fraction):
    labels, groups = np.array(items).T
    held = splits.hold_out(labels, groups, fraction, [0])
    folds = splits.folds(labels, groups, 3, [0])
    for train, test in (held, *folds):
        assert not set(groups[train]) & set(groups[test])
        assert sorted([*train, *test]) == list(range(len(items)))
    assert set(labels[held.train]) == set(labels)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(items)))


def test_splits_are_stratified():
    labels = np.repeat([0, 1, 2], [100, 10, 3])
    assert np.bincount(labels[splits.hold_out(labels, np.arange(113), 0.2, [0]).test]).tolist() == [20, 2, 1]
