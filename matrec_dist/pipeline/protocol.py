"""Which photos train, validate and test."""

import numpy as np

from matrec_dist.data import splits
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.splits import Split
from matrec_dist.errors import MatrecError, UsageError
from matrec_dist.learners.base import balanced_subset
from matrec_dist.settings.schema import Protocol
from matrec_dist.tasks.base import Examples

# A photo's role in a split. From 0 up, it is a training photo held out in that validation fold.
TEST, BEYOND_VALIDATION, NEVER_HELD_OUT = -3, -2, -1
HOLD_OUT = 0.4


def given_split(dataset: Dataset, protocol: Protocol) -> Split | None:
    """The data set's own split, if it has one. With no test photos given, the validation ones take their place."""
    if not protocol.given_split:
        return None
    for side in ("test", "val"):
        tested = dataset.sides == side
        if tested.any():
            return Split(np.flatnonzero(~tested), np.flatnonzero(tested))
    return None


def make_splits(examples: Examples, protocol: Protocol) -> list[Split]:
    """The data set's own split, or those that the protocol asks for. A class too small to test only trains."""
    dataset = examples.dataset
    given = given_split(dataset, protocol)
    if given:
        if not len(given.train):
            raise MatrecError("the data set gives no training photos; add a train folder, or --set given_split=false")
        if protocol.folds or protocol.splits > 1:
            raise UsageError("the data set gives its own split; to make others, add --set given_split=false")
        side = dataset.sides[given.test[0]]
        dataset.notes.append(f"the data set's own split is used, with its {side} photos as the test set")
        return [given]

    pool = spared_photos(examples)
    tied_down = np.count_nonzero(examples.testable) - len(pool)
    if tied_down:
        dataset.notes.append(
            f"{tied_down} photos are never tested, since they share a group with a class of one or two photos"
        )
    if not len(pool):
        return [split_testing(dataset, pool)]
    made = _folds(examples, pool, protocol) if protocol.folds else _hold_outs(examples, pool, protocol)
    return [split_testing(dataset, pool[split.test]) for split in made]


def _folds(examples: Examples, pool: np.ndarray, protocol: Protocol) -> list[Split]:
    """Splits of the pool that test each of its photos once."""
    dataset = examples.dataset
    groups = dataset.groups[pool]
    if protocol.folds == "groups":
        if not all(dataset.photos[index].group for index in pool.tolist()):
            raise UsageError("--folds groups needs groups: subfolders in every class, a group column or --group-by")
        made = splits.leave_one_out(groups)
        wanted = 2 if len(pool) == len(dataset) else 1
    else:
        wanted = int(protocol.folds)
        made = splits.folds(examples.strata[pool], groups, wanted, [protocol.seed])
    if len(made) < wanted:
        raise MatrecError(
            f"the photos that can be tested form too few independent groups for these folds: {len(set(groups))}"
        )
    return made


def _hold_outs(examples: Examples, pool: np.ndarray, protocol: Protocol) -> list[Split]:
    """Random splits of the pool; or a single one with no test photos, if each class is one group."""
    dataset = examples.dataset
    always_trained = splits.class_counts(examples.strata, ~np.isin(np.arange(len(dataset)), pool))
    surplus = np.column_stack([always_trained, np.zeros_like(always_trained)])
    strata, groups = examples.strata[pool], dataset.groups[pool]
    seeds = [[protocol.seed, number] for number in range(protocol.splits)]
    made = [splits.hold_out(strata, groups, protocol.test_fraction, seed, surplus) for seed in seeds]
    with_tests = [split for split in made if len(split.test)]
    if not with_tests:
        dataset.notes.append(
            f"the photos form too few independent groups to test any: {len(set(dataset.groups))}; "
            "a stack, a burst or a group stays on one side of a split"
        )
    return with_tests or made[:1]


def spared_photos(examples: Examples) -> np.ndarray:
    """The photos that may be tested: those with no member of their group that training needs."""
    groups = examples.dataset.groups
    return np.flatnonzero(~np.isin(groups, groups[~examples.testable]))


def split_testing(dataset: Dataset, test: np.ndarray) -> Split:
    """The split that trains on all the photos but these."""
    return Split(np.delete(np.arange(len(dataset)), test), np.sort(test))


def assign_roles(examples: Examples, split: Split, protocol: Protocol, number: int) -> np.ndarray:
    """Each photo's role in one split.

    Candidates are judged on a bounded part of the training photos, in folds that keep groups together, or else on
    the data set's own validation photos.
    """
    dataset = examples.dataset
    if np.count_nonzero(np.bincount(dataset.labels[split.train])) < 2:
        raise MatrecError("the training photos show only one class; training needs two classes or more")
    roles = np.full(len(dataset), TEST, np.int8)
    roles[split.train] = BEYOND_VALIDATION

    def bounded(photos: np.ndarray) -> np.ndarray:
        return photos[balanced_subset(dataset.labels[photos], protocol.validation_images)]

    given = (dataset.sides[split.train] == "val") & protocol.given_split
    if given.any() and not given.all():
        roles[bounded(split.train[given])] = 0
        roles[bounded(split.train[~given])] = NEVER_HELD_OUT
        return roles

    pool = bounded(split.train)
    roles[pool] = NEVER_HELD_OUT
    pool = pool[~_sole_examples(examples.strata[pool])]
    if not len(pool):
        return roles
    strata, groups, seed = examples.strata[pool], _validation_groups(examples, pool), [protocol.seed, number, 1]
    if protocol.validation_folds == 1:
        roles[pool[splits.hold_out(strata, groups, HOLD_OUT, seed).test]] = 0
    else:
        roles[pool] = splits.assign_parts(strata, groups, [1] * protocol.validation_folds, seed)
    return roles


def _sole_examples(strata: np.ndarray) -> np.ndarray:
    """Which photos are the only one of a class."""
    if strata.ndim == 1:
        return np.bincount(strata)[strata] == 1
    return np.count_nonzero(strata[:, strata.sum(axis=0) == 1], axis=1) > 0


def _validation_groups(examples: Examples, pool: np.ndarray) -> np.ndarray:
    """The photos' groups, except that a class of one group is broken up: it could not be learned and held out."""
    dataset = examples.dataset
    strata, groups = examples.strata[pool], dataset.groups[pool]
    broken_up = np.zeros(len(pool), bool)
    names = []
    for label, name in enumerate(examples.classes):
        members = strata == label if strata.ndim == 1 else strata[:, label]
        if members.sum() > 1 and len(set(groups[members])) == 1:
            broken_up |= members
            names.append(name)
    if names:
        dataset.notes.append(
            f"the training photos of {', '.join(names[:8])} are one group, so validation flatters them"
        )
    return np.where(broken_up, -1 - np.arange(len(pool)), groups)
