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
