import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

from matrec_dist.learners.base import Block
from matrec_dist.learners.ridge import Ridge


@pytest.mark.parametrize(("count", "width"), [(30, 80), (5000, 12)])
def test_scores_equal_scikit_learns_on_the_scaled_columns(count, width):
    rng = np.random.default_rng(0)
    y = np.minimum(np.arange(count) % 5, 2)
    x = (rng.normal(size=(count, width)) + rng.normal(size=(3, width))[y]) * rng.uniform(0.1, 9, width) + 20
    costs = count / (3 * np.bincount(y)[y])
    deviation = np.sqrt(np.diag(np.cov(x.T, aweights=costs, ddof=0)))
    scaled = x / np.sqrt(deviation * deviation.sum())
    expected = RidgeClassifier(alpha=0.5).fit(scaled, y, sample_weight=costs).decision_function(scaled)
    ridge, blocks, x = Ridge(c=2), [Block(width, "dense")], x.astype(np.float32)
    np.testing.assert_allclose(ridge.class_scores(ridge.learn(x, y, blocks, 0), x, blocks), expected, atol=1e-3)


def test_neither_a_features_units_nor_a_constant_one_changes_the_scores():
    rng = np.random.default_rng(1)
    x, y = rng.uniform(size=(20, 9)).astype(np.float32), np.arange(20) % 2
    blocks = [Block(4, "dense"), Block(3, "counts"), Block(2, "dense")]

    def scores(factors):
        scaled = x * np.repeat(np.float32(factors[:3]), [4, 3, 2]) + np.float32([0] * 7 + [factors[3]] * 2)
        return Ridge().class_scores(Ridge().learn(scaled, y, blocks, 0), scaled, blocks)

    np.testing.assert_allclose(scores([1000, 50, 0, 0.7]), scores([1, 1, 0, 0]), atol=1e-4)


def test_a_matrix_too_large_to_hold_is_fitted_in_parts_about_as_well(monkeypatch):
    rng = np.random.default_rng(2)
    y = np.arange(900) % 3
    x = (rng.normal(size=(900, 400)) + rng.normal(0, 0.15, (3, 400))[y]).astype(np.float32)
    blocks = [Block(400, "dense")]

    def accuracy():
        state = Ridge().learn(x[:300], y[:300], blocks, 0)
        return (Ridge().class_scores(state, x[300:], blocks).argmax(axis=1) == y[300:]).mean()

    whole = accuracy()
    monkeypatch.setattr("matrec_dist.learners.ridge.MOST_VALUES", 100 * 400)
    assert 0.85 < whole < 1
    assert accuracy() == pytest.approx(whole, abs=0.02)
