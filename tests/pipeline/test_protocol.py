"""Small classes and few groups cost as little of the test set as they can, and the run says what they cost."""

import numpy as np
import pytest

from matrec_dist.data.dataset import Dataset
from matrec_dist.data.photos import Photo
from matrec_dist.data.survey import SURVEY
from matrec_dist.errors import MatrecError
from matrec_dist.pipeline.protocol import make_splits
from matrec_dist.settings.schema import Protocol
from matrec_dist.tasks import TASKS

SITES = [(label, site) for label in "ab" for site in ("north", "south", "west") for _ in range(3)]


def groups_tested(items, task="label", **settings):
    """Each split's test groups, and the notes, for photos that are given by their labels and groups."""
    photos = [Photo(str(n), str(n), label=label, group=group) for n, (label, group) in enumerate(items)]
    surveys = np.zeros(len(items), SURVEY)
    surveys["key"] = surveys["file"] = np.arange(len(items)).astype("S32")
    examples = TASKS[task].examples(Dataset(photos, surveys), None)
    made = make_splits(examples, Protocol(**settings))
    dataset = examples.dataset
    return [{dataset.photos[index].group for index in split.test} for split in made], " ".join(dataset.notes)


@pytest.mark.parametrize("task", ["label", "labels"])
@pytest.mark.parametrize("settings", [{}, {"folds": "groups"}])
def test_the_one_site_that_a_small_class_leaves_free_is_tested(task, settings):
    groups, notes = groups_tested([*SITES, ("rare", "north"), ("rare", "south")], task, **settings)
    assert groups == [{"west"}]
    assert "12 photos are never tested" in notes


def test_a_small_class_needs_no_group_for_the_others_to_be_left_out_in_turn():
    groups, notes = groups_tested([*SITES, ("rare", "")], folds="groups")
    assert (sorted(map(min, groups)), notes) == (["north", "south", "west"], "")


def test_classes_of_one_group_each_are_learned_untested():
    items = [(label, f"stack of {label}") for label in "ab" * 5]
    groups, notes = groups_tested(items, splits=3)
    assert groups == [set()]
    assert "too few independent groups" in notes
    with pytest.raises(MatrecError, match="too few independent groups"):
        groups_tested(items, folds=3)
