import numpy as np
import pytest

from matrec_dist.learners import Ridge, names
from matrec_dist.learners.base import Block


@pytest.mark.parametrize(
    ("order", "gain"), [(range(8), 0.2), ([1, 0, *range(2, 8)], 0.1), (np.roll(range(8), 1), -0.01)]
)
def test_true_names_help_two_photos_a_class_and_wrong_ones_do_no_harm(order, gain):
    rng, blocks = np.random.default_rng(0), [Block(200, "dense")]
    prompts = np.linalg.qr(rng.normal(size=(200, 8)))[0].T.astype(np.float32)
    y = np.arange(816) % 8
    x = (0.1 * prompts[y] + rng.normal(0, 0.025, (816, 200))).astype(np.float32)
    scores = Ridge().class_scores(Ridge().learn(x[:16], y[:16], blocks, 0), x[16:], blocks)
    state = names.learn(x[:16], x[:16], y[:16, None] == np.arange(8), prompts[list(order)])
    helped = scores + 12 * names.unexplained_scores(state, x[16:], x[16:])
    assert (helped.argmax(axis=1) == y[16:]).mean() - (scores.argmax(axis=1) == y[16:]).mean() > gain


def test_a_gain_within_the_noise_is_not_taken():
    assert names.best_gain(lambda gain: 30 - min(gain, 16) / 16) == 0
    assert names.best_gain(lambda gain: 30 + abs(gain - 16)) == 16
