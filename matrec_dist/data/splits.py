"""Stratified splits that keep each group on one side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Split(NamedTuple):
    train: np.ndarray  #: indices, ascending
    test: np.ndarray


def deal(labels: np.ndarray, groups: np.ndarray, shares: Sequence[float], seed: Sequence[int]) -> np.ndarray:
    """Give each item a part, so that each part holds about its share of every class.

    Groups go out in random order, each to the part that has least of its share of their classes, so a
    class of two groups is in two parts.
    """
    _, groups = np.unique(groups, return_inverse=True)
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    wanted = np.outer(np.bincount(labels), np.divide(shares, sum(shares)))
    held, parts = np.zeros_like(wanted), np.empty(len(labels), np.int64)
    shuffled = np.random.default_rng(seed).permutation(len(members))
    # Small groups go last, where they can even out what the large ones left.
    for group in sorted(shuffled, key=lambda group: -(len(members[group]) > 1) - (len(members[group]) > 8)):
        classes = labels[members[group]]
        filled = (held[classes] + len(classes) / 2) / wanted[classes]
        need = 1e6 * (held[classes] == 0).mean(axis=0) - filled.mean(axis=0)
        need -= 1e-7 * held.sum(axis=0) / wanted.sum(axis=0)  # ties go to the emptiest part
        parts[members[group]] = part = need.argmax()
        np.add.at(held[:, part], classes, 1)
    return parts


def hold_out(labels: np.ndarray, groups: np.ndarray, fraction: float, seed: Sequence[int]) -> Split:
    """A class with a single group stays on the training side."""
    tested = deal(labels, groups, (1 - fraction, fraction), seed) == 1
    untaught = np.setdiff1d(labels, labels[~tested])
    for label in untaught:
        if not (labels[~tested] == label).any():
            tested &= groups != groups[labels == label][0]
    return Split(np.flatnonzero(~tested), np.flatnonzero(tested))


def folds(labels: np.ndarray, groups: np.ndarray, count: int, seed: Sequence[int]) -> list[Split]:
    return leave_one_out(deal(labels, groups, [1] * count, seed))


def leave_one_out(parts: np.ndarray) -> list[Split]:
    return [Split(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in np.unique(parts)]
