from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from matrec_dist import estimators, metrics
from matrec_dist.learners import ALDA, NBNN, SVM, NearestNeighbours, additive, alda, lda, priors, svm
from matrec_dist.learners.base import Block, balanced_subset, proportions
from matrec_dist.learners.calibration import calibrate, probabilities


def corpus(documents=150, seed=0):
    """Six topics over 60 words; each of three classes favours two."""
    rng = np.random.default_rng(seed)
    topics = proportions(np.kron(np.eye(6), np.ones(10)) * np.random.default_rng(9).uniform(1, 3, 60) + 0.01)
    y = np.arange(documents) % 3
    alphas = 0.3 + 2 * np.kron(np.eye(3), np.ones(2))
    counts = np.stack([rng.multinomial(200, rng.dirichlet(alphas[label]) @ topics) for label in y])
    return counts.astype(np.float32), y, topics


def bound(counts, y, posterior):
    """The whole corpus's bound, with the topics' own term."""
    topics, alphas, documents, eta = posterior
    own = lda.minus_divergence(topics, np.full(topics.shape[1], eta))
    return lda.document_bounds(counts, topics, alphas[y], documents).sum() + own.sum()


def test_digamma_is_accurate():
    x = np.geomspace(0.01, 1e6, 500)
    np.testing.assert_allclose(lda.digamma(x), special.digamma(x), atol=1e-5)


@given(st.integers(0, 1000), st.integers(2, 12))
def test_the_bound_never_falls(seed, topic_count):
    counts, y, _ = corpus(30, seed)
    steps = islice(lda.improve(counts, y, topic_count, eta=0.5, alpha=1.0, seed=seed), 25)
    bounds = np.array([bound(counts, y, posterior) for posterior in steps])
    assert np.diff(bounds).min() > -1e-6 * abs(bounds[-1])
    assert bounds[-1] > bounds[0]


def test_planted_topics_and_class_dirichlets_are_recovered():
    counts, y, planted = corpus(600)
    fits = [next(islice(lda.improve(counts, y, 6, eta=0.1, alpha=1.0, seed=s), 200, None)) for s in range(3)]
    fit = max(fits, key=lambda posterior: bound(counts, y, posterior))
    distances = abs(planted[:, None] - proportions(fit.topics)).sum(axis=2) / 2
    assert distances.min(axis=1).max() < 0.08
    favourites = np.sort(np.argsort(-fit.alphas[:, distances.argmin(axis=1)])[:, :2])
    assert favourites.tolist() == [[0, 1], [2, 3], [4, 5]]


@given(st.integers(0, 1000))
def test_learned_priors_match_brute_force(seed):
    rng, y = np.random.default_rng(seed), np.arange(24) % 3
    scores = rng.integers(-8, 8, (24, 3)) + 4.0 * np.eye(3)[y] + [3.01, 0.02, -2.05]
    learned = priors.learn_priors(scores, y)

    def rate(offsets):
        return ((scores + offsets).argmax(axis=1) == y).mean()

    assert rate(learned) >= rate(0)
    for label in range(3):
        assert rate(learned) >= max(rate(learned + shift * np.eye(3)[label]) for shift in np.arange(-40, 40, 0.07))


@pytest.mark.parametrize("settings", [{"readout": "bound", "total": 0}, {}, {"word_share": 0}])
def test_alda_classifies_planted_documents(settings):
    (x, y, _), (test, truth, _) = corpus(), corpus(seed=1)
    assert estimators.ALDAClassifier(topics=8, passes=40, **settings).fit(x, y).score(test, truth) > 0.9


def test_alda_learns_its_read_out_from_more_than_its_topics_saw(monkeypatch):
    monkeypatch.setattr(alda, "MOST_DOCUMENTS", 30)
    (x, y, _), model, blocks = corpus(300), ALDA(topics=8), [Block(60, "counts")]
    assert (model.class_scores(model.learn(x, y, blocks, 0), x, blocks).argmax(axis=1) == y).mean() > 0.9


def test_the_linear_svm_equals_liblinear():
    x, y, _ = corpus()
    blocks, centred = [Block(60, "counts")], np.sqrt(proportions(x)) - np.sqrt(proportions(x)).mean(axis=0)
    expected = LinearSVC(C=3, tol=1e-6).fit(centred, y).decision_function(centred)
    np.testing.assert_allclose(SVM().class_scores(SVM().learn(x, y, blocks, 0), x, blocks), expected, atol=0.03)


@pytest.mark.parametrize("kernel", ["linear", "intersection", "chi2"])
def test_streamed_fitting_agrees_with_the_exact_kernel_and_reads_only_blocks(kernel, monkeypatch):
    (x, y, _), (test, _, _), model, blocks = corpus(3000), corpus(300, 1), SVM(kernel), [Block(60, "counts")]
    exact = model.class_scores(model.learn(x, y, blocks, 0), test, blocks)

    class Lazy:
        shape = x.shape

        def __getitem__(self, indices):
            assert len(indices) <= 1024
            return x[indices]

    monkeypatch.setattr(svm, "EXACT_IMAGES", 100)
    state = model.learn(Lazy(), y, blocks, 0)
    assert set(state) == {"weights", "bias"}
    assert (model.class_scores(state, test, blocks).argmax(axis=1) == exact.argmax(axis=1)).mean() > 0.97


def test_additive_kernels_equal_plain_numpy_and_their_maps_come_close():
    x = proportions(corpus(20)[0])
    a, b = x[:, None], x[None]
    for name, expected in {"intersection": np.minimum(a, b), "chi2": 2 * a * b / (a + b + 1e-20)}.items():
        np.testing.assert_allclose(additive.similarities(x, x, name), expected.sum(axis=2), atol=1e-5)
        mapped = additive.feature_map(x, name)
        assert abs(mapped @ mapped.T - expected.sum(axis=2)).mean() < 0.08


def test_a_rare_class_is_not_drowned():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [500, 15])
    x = rng.normal(size=(515, 2)) + 1.5 * y[:, None]
    for model in (estimators.SVMClassifier(counts=False), estimators.NearestNeighboursClassifier(k=25, counts=False)):
        assert model.fit(x, y).predict(rng.normal(size=(200, 2)) + 1.5).mean() > 0.65


@pytest.mark.parametrize("k", [1, 5])
def test_nearest_neighbours_equal_scikit_learns(k):
    rng, y, blocks = np.random.default_rng(0), np.arange(80) % 2, [Block(4, "dense")]
    x, test, model = rng.normal(size=(80, 4)), rng.normal(size=(50, 4)), NearestNeighbours(k)
    ours = model.class_scores(model.learn(x, y, blocks, 0), test, blocks).argmax(axis=1)
    assert (ours == KNeighborsClassifier(k).fit(x, y).predict(test)).all()


def test_nbnn_equals_plain_numpy():
    x, y = np.random.default_rng(0).normal(size=(6, 10, 4)).astype(np.float32), np.arange(6) % 2
    x[:, 8:] = np.nan
    blocks, test = [Block(40, "descriptors", dims=4)], x[:2] + np.float32(0.3)
    distances = ((test[:, :8, None, None] - x[:, :8]) ** 2).sum(axis=-1)
    expected = np.stack([-distances[:, :, y == c].min(axis=(2, 3)).mean(axis=1) for c in (0, 1)], axis=1)
    scores = NBNN().class_scores(NBNN().learn(x.reshape(6, -1), y, blocks, 0), test.reshape(2, -1), blocks)
    np.testing.assert_allclose(scores, expected, atol=0.01)


def test_calibration_recovers_a_temperature_and_never_claims_certainty():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 4))
    y = (2.5 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    sharpness, _ = calibrate(scores, y)
    chances = probabilities(scores, sharpness)
    assert sharpness == pytest.approx(2.5, rel=0.06)
    assert metrics.calibration_error(chances.max(axis=1), chances.argmax(axis=1) == y) < 0.02
    assert probabilities(np.eye(3), calibrate(np.eye(3)[[0, 1, 2] * 4], np.array([0, 1, 2] * 4))[0]).max() < 0.95


def test_a_bounded_subset_keeps_small_classes_whole():
    assert balanced_subset(np.array([0, 0, 0, 0, 0, 1, 0, 1]), 5).tolist() == [0, 1, 2, 5, 7]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        estimators.ALDAClassifier(topics=3, passes=4),
        estimators.SVMClassifier(),
        estimators.SVMClassifier(counts=False),
        estimators.NearestNeighboursClassifier(),
        estimators.NBNNClassifier(),
    ],
    ids=repr,
)
def test_scikit_learns_own_checks_pass(estimator):
    failed = [
        (r["check_name"], r["exception"]) for r in check_estimator(estimator, on_fail=None) if r["status"] == "failed"
    ]
    # That one check feeds negative values even to estimators that declare they take none.
    assert not [
        item for item in failed if item[0] != "check_decision_proba_consistency" or "Negative" not in str(item[1])
    ]
