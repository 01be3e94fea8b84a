"""Stratified splits that keep each group on one side.

``strata`` are each item's class number or, where items have several labels, ``(items, labels)`` booleans.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matrec_dist.kernels.options import exact_kernel

COMPILE_FROM = 200_000  # items times parts; fewer are shared out before a kernel has loaded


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
    sizes = np.bincount(groups)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    if strata.ndim == 1:
        totals = np.bincount(strata, minlength=0 if surplus is None else len(surplus))
        classes, starts = strata[order], np.append(0, sizes.cumsum())
    else:
        strata = with_blank_label(strata)
        totals = strata.sum(axis=0)
        items, classes = strata[order].nonzero()
        starts = np.searchsorted(items, np.append(0, sizes.cumsum()))
        rarest = np.minimum.reduceat(totals[classes], starts[:-1])
        shuffled = shuffled[np.argsort(rarest[shuffled], kind="stable")]
    # Small groups go last, where they can even out what the large ones left.
    shuffled = shuffled[np.argsort(-np.digitize(sizes[shuffled], (2, 9)), kind="stable")]

    held = np.zeros((len(totals), len(shares))) if surplus is None else surplus.astype(float)
    wanted = np.outer(totals + held.sum(axis=1), np.divide(shares, sum(shares)))
    share_out = _compiled_share_out if len(classes) * len(shares) >= COMPILE_FROM else _share_out
    classes = np.ascontiguousarray(classes, np.int64)
    return share_out(shuffled, sizes, starts, classes, held, wanted, held.sum(axis=0), wanted.sum(axis=0))[groups]


def _share_out(
    order: np.ndarray,
    sizes: np.ndarray,
    starts: np.ndarray,
    classes: np.ndarray,
    held: np.ndarray,
    wanted: np.ndarray,
    held_sizes: np.ndarray,
    wanted_sizes: np.ndarray,
) -> np.ndarray:
    """Each group's part. Its items' ``classes`` run from its start to the next; what is held is kept in step."""
    parts = np.empty(len(order), np.int64)
    for group in order:
        own = classes[starts[group] : starts[group + 1]]
        half = sizes[group] / 2
        neediest, greatest_need = 0, -np.inf
        for part in range(len(held_sizes)):
            lacking, filled = 0, 0.0
            for label in own:
                lacking += 1 if held[label, part] == 0 else 0
                filled += (held[label, part] + half) / wanted[label, part]
            need = 1e6 * (lacking / len(own)) - filled / len(own)
            need -= 1e-7 * held_sizes[part] / wanted_sizes[part]  # ties go to the emptiest part
            if need > greatest_need:
                neediest, greatest_need = part, need
        parts[group] = neediest
        held_sizes[neediest] += len(own)
        for label in own:
            held[label, neediest] += 1
    return parts


_compiled_share_out = exact_kernel(_share_out)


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
    for label in np.flatnonzero((class_counts(strata, tested) > 0) & (class_counts(strata, ~tested) == 0)):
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
