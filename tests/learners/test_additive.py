import numpy as np

from matrec_dist.learners import additive
from matrec_dist.learners.base import proportions
from tests.learners.documents import corpus


def test_additive_kernels_equal_plain_numpy_and_their_maps_come_close():
    x = proportions(corpus(20)[0])
    a, b = x[:, None], x[None]
    for name, expected in {"intersection": np.minimum(a, b), "chi2": 2 * a * b / (a + b + 1e-20)}.items():
        np.testing.assert_allclose(additive.similarities(x, x, name), expected.sum(axis=2), atol=1e-5)
        mapped = additive.feature_map(x, name)
        assert abs(mapped @ mapped.T - expected.sum(axis=2)).mean() < 0.08
