import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from matrec_dist.learners import dirichlet


def test_digamma_is_accurate():
    x = np.geomspace(0.01, 1e6, 500)
    np.testing.assert_allclose(dirichlet.digamma(x), special.digamma(x), rtol=1e-6, atol=1e-5)


@given(st.integers(0, 1000), st.integers(1, 70), st.sampled_from([0.011, 1, 1e6]))
def test_the_kernels_equal_scipy(seed, width, largest):
    values = np.exp(np.random.default_rng(seed).uniform(np.log(0.01), np.log(largest), (5, width))).astype(np.float32)
    exact = values.astype(float)
    logs = special.digamma(exact) - special.digamma(exact.sum(axis=1, keepdims=True))
    means = dirichlet.geometric_means(values, np.float32(1e-15))
    np.testing.assert_allclose(means, np.maximum(np.exp(logs), 1e-15), rtol=1e-4)
    betas = special.gammaln(exact).sum(axis=1) - special.gammaln(exact.sum(axis=1))
    np.testing.assert_allclose(dirichlet.log_betas(values), betas, atol=1e-4)


def test_the_inverse_of_digamma_is_accurate_above_its_least():
    x = np.geomspace(1e-4, 1e6, 500)
    found = dirichlet.inverse_digamma(np.float32(special.digamma(x)), 0.01)
    np.testing.assert_allclose(found, x.clip(0.01), rtol=1e-4)
