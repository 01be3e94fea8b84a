import numpy as np
import pytest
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


def plain_parts(labels, groups, shares, seed):
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    wanted = np.outer(np.bincount(labels), np.divide(shares, sum(shares)))
    held, parts = np.zeros_like(wanted), np.empty(len(labels), int)
    shuffled = [members[group] for group in np.random.default_rng(seed).permutation(len(members))]
    for own in sorted(shuffled, key=lambda own: -(len(own) > 1) - (len(own) > 8)):
        filled = (held[labels[own]] + len(own) / 2) / wanted[labels[own]]
        need = 1e6 * (held[labels[own]] == 0).mean(axis=0) - filled.mean(axis=0)
        parts[own] = part = (need - 1e-7 * held.sum(axis=0) / wanted.sum(axis=0)).argmax()
        np.add.at(held[:, part], labels[own], 1)
    return parts


@pytest.mark.parametrize("compile_from", [0, 10**9])
@pytest.mark.parametrize("shares", [(0.8, 0.2), (0.75, 0.25), (1, 1, 1)])
def test_parts_are_those_of_the_plain_rule_compiled_or_not(shares, compile_from, monkeypatch):
    monkeypatch.setattr(splits, "COMPILE_FROM", compile_from)
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(5, size=900), (3000 * rng.random(900) ** 3).astype(int)
    assert np.array_equal(splits.assign_parts(labels, groups, shares, [1]), plain_parts(labels, groups, shares, [1]))


def test_splits_are_stratified():
    labels = np.repeat([0, 1, 2], [100, 10, 3])
    assert np.bincount(labels[splits.hold_out(labels, np.arange(113), 0.2, [0]).test]).tolist() == [20, 2, 1]
