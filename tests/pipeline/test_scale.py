"""What shares a large data set's work out must change no answer."""

import json
import math
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import matrec_dist
from matrec_dist.data import duplicates, perceptual
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.photos import Photo
from matrec_dist.data.survey import SURVEY
from matrec_dist.data.tables import csv_line, csv_lines_by_column
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.execution.runner import Runner
from matrec_dist.learners.alda import ALDA
from matrec_dist.learners.base import Block
from matrec_dist.learners.ridge import Ridge
from matrec_dist.learners.svm import SVM
from matrec_dist.pipeline import lookalikes
from matrec_dist.pipeline.classification import experiment, parts
from matrec_dist.pipeline.work import Rows, Work
from matrec_dist.progress import Progress
from matrec_dist.store import archive
from matrec_dist.store.lease import leased
from matrec_dist.store.store import Store
from tests.helpers import Counting, answers


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=4), st.integers(2, 9))
def test_parts_hold_every_photo_and_every_class_and_share_only_small_classes(counts, count):
    strata = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    chosen = [parts.part_of(strata, number, count) for number in range(count)]
    uses = np.bincount(np.concatenate(chosen), minlength=len(strata))
    for label, size in enumerate(counts):
        assert all((strata[part] == label).sum() >= min(size, parts.LEAST_A_CLASS) for part in chosen)
        own = uses[strata == label]
        assert 1 <= own.min() <= own.max() <= own.min() + 1
        assert size < count * parts.LEAST_A_CLASS or own.max() == 1


CELLS = [st.text(" \t\r\n,\"'=+-@a\xa0\udc80", max_size=3), st.text("ab/.", max_size=3), st.floats(), st.integers()]


@given(st.one_of(st.lists(cells, min_size=1, max_size=4) for cells in [*CELLS, st.one_of(st.none(), *CELLS)]))
def test_a_table_by_columns_is_the_table_by_rows(column):
    columns = [column, column[::-1]]
    assert csv_lines_by_column(columns) == b"".join(map(csv_line, zip(*columns, strict=True)))


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 5), st.sampled_from("ab")), min_size=1, max_size=30))
def test_digests_that_begin_alike_are_still_told_apart_and_sorted_whole(items):
    surveys = np.zeros(len(items), SURVEY)
    for name, place in (("pixels", 0), ("key", 1)):
        surveys[name] = [f"{item[place] // 3:08x}{item[place] % 3:024x}" for item in items]
    dataset = Dataset([Photo("", str(number), label=item[2]) for number, item in enumerate(items)], surveys)
    order = np.lexsort((surveys["key"], dataset.labels, surveys["pixels"]))
    assert [int(photo.name) for photo in dataset.in_content_order({}).photos] == order.tolist()
    every_pair = duplicates.equal_pairs(surveys["key"], np.ones(len(items), bool))
    assert np.array_equal(duplicates.equal_digests(surveys["key"]), every_pair)


def test_near_pairs_are_the_same_whole_or_a_piece_at_a_time():
    rng = np.random.default_rng(0)
    hashes = rng.integers(0, 2**64, (300, 4), np.uint64)
    hashes[200:] = perceptual.turned_hashes(hashes[:100], 5) ^ np.uint64(0b10110)
    whole = {tuple(pair) for pair in duplicates.near_pairs(hashes, hashes).tolist()}
    pieces = [duplicates.near_pairs(hashes, hashes, [n], turns) for n in range(32) for turns in (range(4), range(4, 8))]
    assert whole == {tuple(pair) for pair in np.concatenate(pieces).tolist()}
    assert (5 * 300 + 7, 207) in whole


def test_each_missing_value_is_computed_once_and_every_row_finds_its_own(tmp_path):
    asked = []

    def compute(photos, columns):
        asked.extend(photo.name + column for photo in photos for column in columns)
        values = [[np.array([ord(photo.name), ord(column)]) for column in columns] for photo in photos]
        pairs = zip(photos, values, strict=True)
        return [UnreadablePhoto("bad") if photo.name == "!" else own for photo, own in pairs], [0.0] * len(columns)

    def rows(names):
        return Rows(np.array(list(names), "S32"), lambda positions: [Photo(names[at], names[at]) for at in positions])

    store = Store(str(tmp_path / "store.zarr")).open()
    with leased(store) as lease:
        work = Work(store, lease, Runner(None, Progress(), math.inf))
        work.fill("", ["X"], rows("ab"), compute)
        work.fill("", ["Y"], rows("bc"), compute)
        places, failures = work.fill("", ["X", "Y"], rows("da!cbd!a"), compute)
    assert sorted(asked) == sorted(name + column for name in "abcd!" for column in "XY")
    assert failures == {"!": "bad"}
    for column, own in places.items():
        assert store.read(column, own[own.present]).tolist() == [[ord(name), ord(column)] for name in "dacbda"]


def test_segments_of_a_slow_store_are_opened_side_by_side_and_read_in_order(tmp_path, monkeypatch):
    store = Store(str(tmp_path / "store.zarr")).open()
    for number in range(40):
        store.append([f"row{number}"], {"column": [np.full(2, number)]}, {"column": 1.0})
    opened, threads = archive.opened, set()

    def slowly(*arguments, **options):
        time.sleep(0.03)
        threads.add(threading.get_ident())
        return opened(*arguments, **options)

    monkeypatch.setattr(archive, "opened", slowly)
    places = store.locate(["column"])["column"]
    assert len(threads) > 4
    assert store.read("column", [places[f"row{n}"] for n in range(40)])[:, 0].tolist() == list(range(40))


@pytest.mark.parametrize("learner", [SVM(), Ridge(), ALDA(topics=6, passes=5)])
def test_the_mean_of_parts_scores_as_the_whole_does(learner):
    rng = np.random.default_rng(0)
    y = rng.choice(3, 14_000, p=[0.7, 0.28, 0.02])
    x = rng.poisson(rng.uniform(2, 3.5, (3, 20))[y]).astype(np.float32)
    blocks, train, test = [Block(20, "counts")], np.arange(12_600), np.arange(12_600, 14_000)
    pilot = learner.learn(x[:2000], y[:2000], blocks, 0)
    rows = [parts.part_of(y[train], number, 3) for number in range(3)]
    states = [learner.for_part(3, pilot).learn(x[own], y[own], blocks, 0) for own in rows]
    mean = states[0] | {name: np.mean([state[name] for state in states], axis=0) for name in ("weights", "bias")}
    whole = learner.learn(x[train], y[train], blocks, 0)
    by_parts, at_once = (learner.class_scores(state, x[test], blocks) for state in (mean, whole))
    assert np.corrcoef(by_parts.ravel(), at_once.ravel())[0, 1] > 0.98
    assert (by_parts.argmax(axis=1) == y[test]).mean() > (at_once.argmax(axis=1) == y[test]).mean() - 0.02 > 0.5


def test_judging_during_encoding_and_finding_copies_on_workers_change_no_answer(photos, tmp_path, monkeypatch):
    options = {"features": ["color", "jet"], "words": 8, "samples": 1000, "classifier": "svm", "validation_images": 12}
    matrec_dist.train(photos, tmp_path / "plain/run", **options)
    monkeypatch.setattr(experiment, "OVERLAP_FROM", 1)
    monkeypatch.setattr(lookalikes, "MANY_PHOTOS", 1)
    matrec_dist.train(photos, tmp_path / "shared/run", progress=(seen := Counting()), **options)
    assert answers(tmp_path / "shared/run") == answers(tmp_path / "plain/run")
    assert (seen.totals["encoding"], seen.totals["finding copies"]) == (36, 64)


def test_a_search_encodes_its_test_photos_with_the_chosen_features_alone(photos, tmp_path):
    options = {"preset": "alda", "words": 8, "samples": 1000, "least_gain": 100}
    matrec_dist.search(photos, tmp_path / "searched", features=["color", "jet"], **options)
    [chosen] = json.loads((tmp_path / "searched/results.json").read_text())["features"]
    matrec_dist.train(photos, tmp_path / "chosen", features=[chosen], progress=(seen := Counting()), **options)
    assert seen.totals["encoding"] == 0
    assert answers(tmp_path / "chosen") == answers(tmp_path / "searched")
    matrec_dist.train(photos, tmp_path / "both", features=["color", "jet"], progress=(seen := Counting()), **options)
    assert seen.totals["encoding"] == len(answers(tmp_path / "both")) > 0


def test_a_single_hold_out_is_calibrated_on_only_as_many_fine_folds_as_it_needs(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "ENOUGH_HELD_OUT", 7)
    options = {"features": ["color"], "words": 8, "samples": 1000, "classifier": "svm", "validation_folds": 1}
    matrec_dist.train(photos, tmp_path / "run", progress=(seen := Counting()), **options)
    assert seen.totals["scoring candidates"] == 2  # of eight folds of three or four photos


def test_an_index_that_workers_collect_is_the_same(searched, photos, tmp_path, monkeypatch):
    matrec_dist.index(photos, tmp_path / "plain", model=searched)
    monkeypatch.setattr("matrec_dist.pipeline.work.READ_AT_ONCE", 10)
    matrec_dist.index(photos, tmp_path / "shared", model=searched, progress=(seen := Counting()))
    plain, shared = (archive.read(str(tmp_path / name / "catalogue.zip"))[1] for name in ("plain", "shared"))
    assert seen.totals["collecting"] == 4
    assert all(np.array_equal(plain[name], shared[name]) for name in ("relevancy", "area", "label", "probabilities"))


def test_a_fit_in_parts_is_the_same_on_any_number_of_workers(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_PHOTOS", 9)
    monkeypatch.setattr(parts, "LEAST_A_CLASS", 3)
    options = {"features": ["color"], "classifier": "alda", "words": 8, "samples": 1000}
    for workers in (1, 2):
        seen = Counting()
        run = matrec_dist.train(photos, tmp_path / f"{workers}/run", workers=workers, progress=seen, **options)
        assert (seen.totals["fitting a sample"], seen.totals["fitting parts"], run.accuracy) == (1, 3, 1)
    assert answers(tmp_path / "1/run") == answers(tmp_path / "2/run")
