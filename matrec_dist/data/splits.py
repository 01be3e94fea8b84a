"""Stratified splits that keep each group on one side.

``strata`` are each item's class number or, where items have several labels, ``(items, labels)`` booleans.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Split(NamedTuple):
    """Ascending indices of the items on each side."""

    train: np.ndarray
    test: np.ndarray


def assign_parts(
    strata: np.ndarray,
    groups: np.ndarray,
    shares: Sequence[float],
    seed: Sequence[int],
    surplus: np.ndarray | None = None,
) -> np.ndarray:
    """Give each item a part, so that each part holds about its share of every class.

    Groups go out in random order, each to the part that has least of its share of their classes, so a class of
    two groups is in two parts. With several labels, the rarest go first (Sechidis, Tsoumakas and Vlahavas 2011).

    Parameters
    ----------
    strata
        Each item's class, or its labels.
    groups
        Items with equal values stay together.
    shares
        The parts' relative sizes.
    seed
        Decides the order.
    surplus
        ``(classes, parts)``: items that the parts hold already.

    Returns
    -------
    numpy.ndarray
        Each item's part.
    """
    _, groups = np.unique(groups, return_inverse=True)
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    shuffled = np.random.default_rng(seed).permutation(len(members))
    if strata.ndim == 1:
        totals = np.bincount(strata, minlength=0 if surplus is None else len(surplus))
        group_classes = [strata[group] for group in members]
    else:
        strata = with_blank_label(strata)
        totals = strata.sum(axis=0)
        group_classes = [strata[group].nonzero()[1] for group in members]
        shuffled = shuffled[np.argsort([totals[group_classes[group]].min() for group in shuffled], kind="stable")]

    held = np.zeros((len(totals), len(shares))) if surplus is None else surplus.astype(float)
    wanted = np.outer(totals + held.sum(axis=1), np.divide(shares, sum(shares)))
    wanted_sizes = wanted.sum(axis=0)
    parts = np.empty(len(strata), np.int64)
    # Small groups go last, where they can even out what the large ones left.
    for group in sorted(shuffled, key=lambda group: -(len(members[group]) > 1) - (len(members[group]) > 8)):
        classes = group_classes[group]
        filled = (held[classes] + len(members[group]) / 2) / wanted[classes]
        need = 1e6 * (held[classes] == 0).mean(axis=0) - filled.mean(axis=0)
        need -= 1e-7 * held.sum(axis=0) / wanted_sizes  # ties go to the emptiest part
        part = need.argmax()
        parts[members[group]] = part
        np.add.at(held[:, part], classes, 1)
    return parts


def with_blank_label(labels: np.ndarray) -> np.ndarray:
    """``(items, labels)`` booleans, with a last column for the items that have no label."""
    return np.column_stack([labels, ~labels.any(axis=1)])


def class_counts(strata: np.ndarray, among: np.ndarray) -> np.ndarray:
    """How many of the items ``among`` each class has, as `assign_parts` numbers the classes."""
    if strata.ndim == 1:
        return np.bincount(strata[among], minlength=strata.max() + 1)
    return with_blank_label(strata[among]).sum(axis=0)


def hold_out(
    strata: np.ndarray, groups: np.ndarray, fraction: float, seed: Sequence[int], surplus: np.ndarray | None = None
) -> Split:
    """Set ``fraction`` of the items aside, as `assign_parts` does. A class with a single group is not set aside."""
    tested = assign_parts(strata, groups, (1 - fraction, fraction), seed, surplus) == 1
    for label in np.flatnonzero(class_counts(strata, tested)):
        learned_before = surplus is not None and surplus[label, 0] > 0
        if not (learned_before or class_counts(strata, ~tested)[label]):
            members = strata == label if strata.ndim == 1 else with_blank_label(strata)[:, label]
            tested &= groups != groups[members][0]
    return Split(np.flatnonzero(~tested), np.flatnonzero(tested))


def folds(strata: np.ndarray, groups: np.ndarray, count: int, seed: Sequence[int]) -> list[Split]:
    """``count`` splits, which test each item once."""
    return leave_one_out(assign_parts(strata, groups, [1] * count, seed))


def leave_one_out(parts: np.ndarray) -> list[Split]:
    """A split for each part, which tests that part."""
    return [Split(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in np.unique(parts)]
