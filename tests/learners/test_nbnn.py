import numpy as np

from matrec_dist.learners import NBNN
from matrec_dist.learners.base import Block


def test_nbnn_equals_plain_numpy():
    x, y = np.random.default_rng(0).normal(size=(6, 10, 4)).astype(np.float32), np.arange(6) % 2
    x[:, 8:] = np.nan
    blocks, test = [Block(40, "descriptors", dims=4)], x[:2] + np.float32(0.3)
    distances = ((test[:, :8, None, None] - x[:, :8]) ** 2).sum(axis=-1)
    expected = np.stack([-distances[:, :, y == c].min(axis=(2, 3)).mean(axis=1) for c in (0, 1)], axis=1)
    scores = NBNN().class_scores(NBNN().learn(x.reshape(6, -1), y, blocks, 0), test.reshape(2, -1), blocks)
    np.testing.assert_allclose(scores, expected, atol=0.01)


def test_of_many_classes_the_likeliest_are_scored_in_full_and_the_rest_nearly():
    rng, y = np.random.default_rng(0), np.arange(80)
    x = (rng.normal(size=(2, 80, 150, 4)) + rng.normal(size=(80, 1, 4))).astype(np.float32)
    x[1, :5, 20:] = x[1, 5] = np.nan  # images with fewer descriptors than a preview takes, and with none
    train, test = x.reshape(2, 80, -1)
    blocks = [Block(600, "descriptors", dims=4)]
    state = NBNN().learn(train, y, blocks, 0)
    scores = NBNN().class_scores(state, test, blocks)
    exact = NBNN().class_scores({"pool0": state["pool0"]}, test, blocks)  # as a model from before the preview

    leaders = np.argsort(-exact, axis=1)[:, :5]
    np.testing.assert_allclose(np.take_along_axis(scores - exact, leaders, axis=1), 0, atol=1e-9)
    np.testing.assert_allclose(scores[:6], exact[:6], atol=1e-9)
    assert (scores.argmax(axis=1) == exact.argmax(axis=1)).all()
    assert 0 < abs(scores - exact).mean() < 0.1 * abs(exact).mean()
    np.testing.assert_allclose(NBNN().class_scores(state, test[9:10], blocks), scores[9:10])
