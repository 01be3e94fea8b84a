"""An earlier run that a new one continues, with more photos."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from matrec_dist.data import duplicates, splits
from matrec_dist.data.splits import Split
from matrec_dist.encoding.base import Arrays
from matrec_dist.errors import MatrecError
from matrec_dist.model.model import Model
from matrec_dist.model.stages import Dictionaries
from matrec_dist.pipeline import protocol as protocols
from matrec_dist.pipeline.vectors import Column
from matrec_dist.pipeline.work import Work
from matrec_dist.settings.recipe import Branch
from matrec_dist.settings.schema import Protocol
from matrec_dist.tasks.base import Examples


@dataclass
class Side:
    """The photos on one side of the earlier run's first split."""

    hashes: set[str]  #: of their files
    paths: set[str]
    fingerprints: Arrays  #: from `duplicates.fingerprints`; empty if the run kept none

    def files(self, examples: Examples) -> np.ndarray:
        """Which photos are these very files."""
        return np.isin(examples.dataset.surveys["file"].astype(str), list(self.hashes))

    def copies(self, examples: Examples) -> np.ndarray:
        """Which photos are these, perhaps re-saved or with other tags. Without fingerprints, their paths tell."""
        dataset = examples.dataset
        if self.fingerprints:
            return duplicates.seen(self.fingerprints, dataset.surveys)
        return np.array([photo.name in self.paths for photo in dataset.photos])


@dataclass
class Previous:
    """The earlier run's model and first split."""

    model: Model
    train: Side
    test: Side

    def split(self, examples: Examples, protocol: Protocol) -> Split:
        """Old photos keep their sides, and their copies and groups join them. New ones are shared out."""
        dataset = examples.dataset
        trained = self.train.files(examples)
        tested = self.test.files(examples) & ~trained
        trained |= self.train.copies(examples) & ~tested
        tested |= self.test.copies(examples) & ~trained
        if self.test.hashes and not tested.any():
            raise MatrecError("none of the earlier run's test photos is in this data set; train without --from")
        learned = trained.copy()
        trained |= np.isin(dataset.groups, dataset.groups[trained]) & ~tested
        tested |= np.isin(dataset.groups, dataset.groups[tested]) & ~trained

        given = protocols.given_split(dataset, protocol)
        if not given:
            new = np.intersect1d(protocols.spared_photos(examples), np.flatnonzero(~trained & ~tested))
            tested[_share_for_testing(examples, new, trained, tested, protocol)] = True
            return protocols.split_testing(dataset, np.flatnonzero(tested))
        count = learned[given.test].sum()
        if count:
            dataset.notes.append(f"{count} of the given test photos trained the earlier run, so they still train")
        return protocols.split_testing(dataset, given.test[~learned[given.test]])

    def share_dictionaries(self, work: Work, wanted: Sequence[Branch]) -> dict[str, Column]:
        """Put the model's dictionaries in this store, which may be a new one; returns them by branch's key."""
        stage = self.model.stage(Dictionaries)
        sources = self.model.description.columns
        if not stage or not sources:
            return {}
        work.lease.claim(sources)
        for source, arrays in zip(sources, stage.dictionaries, strict=True):
            if arrays and not work.store.has("dictionaries", source):
                work.store.put("dictionaries", source, {"seconds": 0.0}, arrays)
        old = {branch.key: source for source, branch in zip(sources, self.model.recipe.branches, strict=True)}
        return {branch.key: Column(old[branch.key], branch) for branch in wanted if branch.key in old}


def _share_for_testing(
    examples: Examples, new: np.ndarray, trained: np.ndarray, tested: np.ndarray, protocol: Protocol
) -> np.ndarray:
    """The new photos to test.

    What earlier rounding left over is carried on, so that the test set grows even by a photo at a time. A larger
    shortfall is not made up, since no new photo would then be learned.
    """
    if not len(new):
        return new
    strata, fraction = examples.strata, protocol.test_fraction
    old_train, old_test = splits.class_counts(strata, trained), splits.class_counts(strata, tested)
    due = fraction * (old_train + old_test)
    counted_test = np.where(old_test == 0, 0, old_test.clip(due - 1, due + 1))
    surplus = np.column_stack([old_train + old_test - counted_test, counted_test])
    groups = examples.dataset.groups[new]
    return new[splits.hold_out(strata[new], groups, fraction, [protocol.seed, len(strata)], surplus).test]
