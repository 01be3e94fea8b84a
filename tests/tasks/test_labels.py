"""Several labels for each photo."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

import matrec_dist as matrec
from matrec_dist import metrics
from matrec_dist.data import splits
from matrec_dist.data.layouts import read_data_set
from matrec_dist.learners import CLASSIFIERS
from matrec_dist.learners.base import Block
from matrec_dist.tasks import TASKS
from tests.helpers import matrec as command
from tests.helpers import rows, save, texture

#: "grain" never appears alone, and photos of reeds have none of the materials.
SETS = ("bands", "blobs", "bands;blobs", "bands;grain", "blobs;grain", "")


def photo(labels, seed):
    names = labels.split(";") if labels else ["reeds"]
    return np.hstack([texture(name, seed, (96, 128 // len(names))) for name in names])


@pytest.fixture(scope="module")
def listing(tmp_path_factory):
    root, lines = tmp_path_factory.mktemp("several"), ["path,bands,blobs,grain"]
    for seed in range(60):
        save(root / f"{seed}.png", photo(SETS[seed % 6], seed))
        lines.append(
            f"{seed}.png," + ",".join(str(int(name in SETS[seed % 6])) for name in ("bands", "blobs", "grain"))
        )
    (root / "list.csv").write_text("\n".join(lines))
    return root / "list.csv"


@pytest.fixture(scope="module")
def run(listing):
    output = listing.parent.with_name("several-run")
    done = command("search", listing, "-o", output, "--features", "color,jet", "--words", 16, "--set", "samples=2000")
    assert done.stdout.startswith("macro F1  100.0%")
    return output


def test_a_search_learns_a_label_that_never_appears_alone_and_photos_with_none(run):
    found = matrec.load(run).predict([photo(labels, 100) for labels in SETS], always_answer=True)
    assert tuple(prediction.label for prediction in found) == SETS
    assert sum(found[2].probabilities.values()) > 1.5
    assert {row["truth"] for row in rows(run / "predictions.csv")} == set(SETS)
    assert {photo.label for photo in read_data_set(run / "splits.csv").photos} == set(SETS)
    assert "Each label" in (run / "report.html").read_text()


def test_evaluating_continuing_and_indexing(run, listing, tmp_path):
    results = matrec.evaluate(run, listing, tmp_path / "evaluated").results
    assert (results["task"], results["n_seen"] + results["n_test"]) == ("labels", 60)
    assert (results["macro_f1"], results["micro_f1"], results["mean_average_precision"]) == (1, 1, 1)
    continued = matrec.train(listing, tmp_path / "next", from_run=run, store=run.with_name("store.zarr")).results
    assert continued["previous"]["n_test"] == results["n_test"]
    matrec.index(listing, tmp_path / "index", model=run, tiles=1)
    best = matrec.find(tmp_path / "index", material="grain", top=20)
    assert {int(row["path"].rpartition("/")[2][:-4]) % 6 for row in best} == {3, 4}


@pytest.mark.parametrize(
    ("name", "settings"),
    [("svm", {}), ("ridge", {}), ("nn", {}), ("alda", {"topics": 6}), ("alda", {"readout": "bound"})],
)
def test_every_classifier_ranks_planted_labels(name, settings):
    rng, learner, blocks = np.random.default_rng(0), CLASSIFIERS[name](**settings), [Block(30, "counts")]
    labels = rng.random((240, 3)) < 0.35
    x = rng.poisson(np.hstack([8 * labels.repeat(8, axis=1) + 0.5, np.full((240, 6), 4)])).astype(np.float32)
    scores = learner.label_scores(learner.learn_labels(x[:160], labels[:160], blocks, 0), x[160:], blocks)
    assert TASKS["labels"].validation(scores, labels[160:]).accuracy > 0.9


@given(st.integers(0, 1000))
def test_splits_keep_each_label_in_proportion(seed):
    labels = np.random.default_rng(seed).random((200, 4)) < [0.6, 0.3, 0.1, 0.04]
    train, test = splits.hold_out(labels, np.arange(200), 0.25, [seed])
    assert (abs(labels[test].sum(axis=0) - labels.sum(axis=0) / 4) <= 1 + labels.sum(axis=0) / 25).all()
    assert (labels[train].any(axis=0) == labels.any(axis=0)).all()


@given(st.integers(0, 1000))
def test_the_figures_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    truth, scores = rng.permuted(np.tile(np.arange(30) < 9, (3, 1)), axis=1).T, rng.integers(5, size=(30, 3))
    assert metrics.f1_scores(truth, scores > 2) == pytest.approx(reference.f1_score(truth, scores > 2, average=None))
    own, own_scores = truth[:, 0], scores[:, 0]
    assert metrics.average_precision(own, own_scores) == pytest.approx(
        reference.average_precision_score(own, own_scores)
    )
    assert metrics.roc_area(own_scores[own], own_scores[~own]) == pytest.approx(
        reference.roc_auc_score(own, own_scores)
    )


def test_a_rare_label_gets_a_threshold_of_its_own():
    rng = np.random.default_rng(0)
    truth = rng.random((3000, 2)) < [0.5, 0.03]
    learned = TASKS["labels"].calibrate(1.5 * truth + rng.normal(size=truth.shape), truth)
    assert learned["slope"] == pytest.approx(1.5, abs=0.1)
    assert learned["thresholds"][1] < 0.25 < 0.35 < learned["thresholds"][0]
