import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matrec_dist.labelling import representatives, selection
from matrec_dist.labelling.assessment import assess
from matrec_dist.labelling.heap import Heap, Words, unit
from matrec_dist.labelling.regression import Ridge
from tests.labelling.heaps import NAMES, clouds, heap_of


def labels_for(truth, count):
    """The first photos' true labels."""
    known = [tuple(NAMES[place] for place in np.atleast_1d(places)) for places in truth[:count]]
    return known + [()] * (len(truth) - count)


def listed(heap, labels, count, classes=NAMES):
    assessment = assess(heap, labels, classes)
    rows = np.setdiff1d(np.arange(len(heap)), assessment.labelled)
    return selection.choose_with_doubts(heap, assessment, rows, count), assessment


def test_held_out_errors_are_those_of_refitting():
    photos, targets = np.random.default_rng(0).normal(size=(2, 12, 5))
    refitted = [photos[row] @ Ridge(np.delete(photos, row, 0)).weights(np.delete(targets, row, 0)) for row in range(12)]
    assert Ridge(photos).held_out_errors(targets) == pytest.approx(targets - refitted, abs=1e-4)


def test_covering_makes_the_plain_greedy_choices():
    photos = unit(np.random.default_rng(0).normal(size=(60, 6)))
    weights, similarities = np.linspace(1, 2, 60), (photos @ photos.T).clip(0)
    expected = [0, 1]
    for _ in range(8):
        expected.append(np.argmax([similarities[[*expected, row]].max(axis=0) @ weights for row in range(60)]))
    assert representatives.covering(photos, photos, photos[:2], weights, 8) == expected[2:]


def test_instructive_photos_lower_the_expected_error_most():
    rng = np.random.default_rng(0)
    photos, guesses = rng.normal(size=(30, 6)), rng.dirichlet([1, 1, 1], 30)
    candidates, taken = np.arange(4, 30), [0, 1, 2, 3]

    def expected_error(row):
        """The guesses are means over the labels, so a label that the regression follows raises the gain."""
        ridge = Ridge(photos[[*taken, row]])
        mean_fit = photos @ ridge.weights(guesses[[*taken, row]])
        fits = [photos @ ridge.weights(np.vstack([guesses[taken], label])) for label in np.eye(3)]
        learnt = guesses[row] @ [((fit - mean_fit) ** 2).sum() for fit in fits]
        return ((mean_fit - guesses) ** 2).sum() - learnt

    found = representatives.instructive(photos, guesses, np.array(taken), candidates, 5)
    for _ in range(5):
        taken.append(min(np.setdiff1d(candidates, taken), key=expected_error))
    assert candidates[found].tolist() == taken[4:]


def test_the_first_suggestions_visit_every_cluster_and_the_largest_first():
    truth = np.repeat([0, 1, 2, 3], [20, 100, 5, 40])
    chosen, assessment = listed(heap_of(truth), labels_for(truth, 0), 4)
    assert truth[list(chosen)].tolist() == [1, 3, 0, 2]
    assert set(chosen.values()) == {"representative"}
    assert not assessment.suggested.any()


def test_each_kind_of_photo_is_listed_for_its_reason_and_in_order():
    truth = [*np.arange(196) % 4, (0, 1), 9, 2, 3]
    labels = labels_for(truth, 60)
    labels[5] = ("d",)
    chosen, assessment = listed(heap_of(truth), labels, 16)
    assert list(dict.fromkeys(chosen.values())) == ["representative", "unsure", "likely wrong", "stranger"]
    assert [row for row, reason in chosen.items() if reason == "likely wrong"] == [5]
    assert assessment.labels_for(5) == ("b",)
    assert chosen[196] in ("unsure", "stranger")
    assert chosen[197] == "stranger"


def test_photos_with_two_materials_are_suggested_both():
    truth = [0, 1, 2, 3, (0, 1), (2, 3)] * 20
    labels = labels_for(truth, 60)
    labels[4] = ("a",)
    chosen, assessment = listed(heap_of(truth), labels, 8)
    assert [assessment.labels_for(row) for row in range(60, 120)] == labels_for(truth, 120)[60:]
    assert [row for row, reason in chosen.items() if reason == "likely wrong"] == [4]


@pytest.mark.parametrize(("meanings", "count"), [("abcd", 0), ("badc", 12)])
def test_names_suggest_at_once_and_misleading_ones_are_soon_ignored(meanings, count):
    truth = np.arange(80) % 4
    words = Words(clouds(truth), lambda name: np.eye(32, dtype=np.float32)[meanings.index(name)])
    assessment = assess(Heap(np.arange(80), clouds(truth), words), labels_for(truth, count), NAMES)
    assert assessment.suggested.argmax(axis=1).tolist() == truth.tolist()


@given(st.integers(1, 60), st.integers(0, 60), st.integers(1, 4), st.integers(1, 70), st.sampled_from([0, 0.3]))
def test_any_heap_gives_a_full_list_of_different_photos(size, labelled, kinds, count, spread):
    truth, labelled = np.arange(size) % kinds, min(labelled, size)
    chosen, _ = listed(heap_of(truth, spread=spread), labels_for(truth, labelled), count, NAMES[:kinds])
    assert len(chosen) == min(count, size - labelled)
    assert all(row >= labelled for row in chosen)
