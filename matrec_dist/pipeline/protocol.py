"""Which photos train, validate and test."""

import numpy as np

from matrec_dist.data import splits
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.splits import Split
from matrec_dist.errors import MatrecError, UsageError
from matrec_dist.learners.base import balanced_subset
from matrec_dist.settings.schema import Protocol

# A photo's role in a split. From 0 up, it is a training photo held out in that validation fold.
TEST, BEYOND_VALIDATION, NEVER_HELD_OUT = -3, -2, -1
LEAST_A_CLASS = 3
HOLD_OUT = 0.4


def given_split(dataset: Dataset, protocol: Protocol) -> Split | None:
    """With no test photos given, the validation ones take their place."""
    sides = dataset.sides
    for tested in ("test", "val") if protocol.given_split else ():
        if (sides == tested).any():
            return Split(np.flatnonzero(sides != tested), np.flatnonzero(sides == tested))
    return None


def usable(dataset: Dataset, protocol: Protocol) -> Dataset:
    """Without conflicting photos, nor classes that are too small to learn and judge."""
    dataset = dataset.without(dataset.conflicts())
    given = given_split(dataset, protocol)
    if given and not len(given.train):
        raise MatrecError("the data set gives no training photos; add a train folder, or --set given_split=false")
    least = LEAST_A_CLASS - bool(given)
    counts = np.bincount(dataset.labels[given.train] if given else dataset.labels, minlength=len(dataset.classes))
    if (counts >= least).sum() < 2:
        found = ", ".join(f"{name} has {count}" for name, count in zip(dataset.classes[:8], counts, strict=False))
        if dataset.skipped:
            path, reason = dataset.skipped[0]
            found += f"{'; ' * bool(found)}{len(dataset.skipped)} skipped, such as {path}: {reason}"
        raise MatrecError(f"training needs two classes or more, with at least {least} photos each ({found})")
    reasons = {
        int(index): f"its class {dataset.photos[index].label} has fewer than {least} photos to learn from"
        for index in np.flatnonzero(counts[dataset.labels] < least)
    }
    return dataset.without(reasons)


def make_splits(dataset: Dataset, protocol: Protocol) -> list[Split]:
    labels, groups = dataset.labels, dataset.groups
    if given := given_split(dataset, protocol):
        if protocol.folds or protocol.splits > 1:
            raise UsageError("the data set gives its own split; to make others, add --set given_split=false")
        side = dataset.sides[given.test[0]]
        dataset.notes.append(f"the data set's own split is used, with its {side} photos as the test set")
        return [given]
    if protocol.folds == "groups":
        if not all(photo.group for photo in dataset.photos):
            raise UsageError("--folds groups needs groups: subfolders in every class, a group column or --group-by")
        made = splits.leave_one_out(groups)
    elif protocol.folds:
        made = splits.folds(labels, groups, int(protocol.folds), [protocol.seed])
    else:
        seeds = [[protocol.seed, number] for number in range(protocol.splits)]
        made = [splits.hold_out(labels, groups, protocol.test_fraction, seed) for seed in seeds]
    if len(made) < (2 if protocol.folds == "groups" else int(protocol.folds)) or not all(
        len(split.test) and len(set(labels[split.train])) > (not dataset.photos[0].truth) for split in made
    ):
        raise MatrecError(f"the photos form only {groups.max() + 1} independent groups, too few to split this way")
    return made


def assign_roles(dataset: Dataset, split: Split, protocol: Protocol, number: int) -> np.ndarray:
    """Candidates are judged on a bounded part of the training photos, in folds that keep groups together."""
    roles = np.full(len(dataset), TEST, np.int8)
    roles[split.train] = BEYOND_VALIDATION
    given = (dataset.sides[split.train] == "val") & protocol.given_split
    if given.any() and not given.all():
        for part, role in ((split.train[given], 0), (split.train[~given], NEVER_HELD_OUT)):
            roles[part[balanced_subset(dataset.labels[part], protocol.validation_images)]] = role
        return roles
    pool = split.train[balanced_subset(dataset.labels[split.train], protocol.validation_images)]
    labels, groups, seed = dataset.labels[pool], dataset.groups[pool], [protocol.seed, number, 1]
    lone = [label for label in np.unique(labels) if len(set(groups[labels == label])) == 1]
    if lone:  # such a class could never be both learned and held out
        groups = np.where(np.isin(labels, lone), -1 - np.arange(len(pool)), groups)
        names = ", ".join(dataset.classes[label] for label in lone[:8])
        dataset.notes.append(f"the training photos of {names} are one group, so validation flatters them")
    if protocol.validation_folds == 1:
        roles[pool] = NEVER_HELD_OUT
        roles[pool[splits.hold_out(labels, groups, HOLD_OUT, seed).test]] = 0
    else:
        roles[pool] = splits.deal(labels, groups, [1] * protocol.validation_folds, seed)
    if not (roles >= 0).any():
        raise MatrecError("too few training photos to hold any out; add photos, or lower --test-fraction")
    return roles
