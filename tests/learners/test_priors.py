import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from matrec_dist.learners import priors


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
