from itertools import islice

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from matrec_dist.learners import lda
from matrec_dist.learners.base import proportions
from tests.learners.documents import corpus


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
