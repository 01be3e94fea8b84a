import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from matrec_dist import estimators


def test_a_rare_class_is_not_drowned():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [500, 15])
    x = rng.normal(size=(515, 2)) + 1.5 * y[:, None]
    for model in (estimators.SVMClassifier(counts=False), estimators.NearestNeighboursClassifier(k=25, counts=False)):
        assert model.fit(x, y).predict(rng.normal(size=(200, 2)) + 1.5).mean() > 0.65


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
