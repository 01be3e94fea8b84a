from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from matrec_dist.learners import lda
from matrec_dist.learners.base import proportions
from tests.learners.documents import corpus


def expected_logs(dirichlets):
    return special.digamma(dirichlets) - special.digamma(dirichlets.sum(axis=1, keepdims=True))


def weights(dirichlets):
    return np.exp(np.maximum(expected_logs(dirichlets.astype(float)), -35))


def minus_divergence(posteriors, priors):
    q, p = posteriors.astype(float), np.atleast_2d(priors).astype(float)
    normalisers = [special.gammaln(x.sum(axis=1)) - special.gammaln(x).sum(axis=1) for x in (p, q)]
    return normalisers[0] - normalisers[1] + ((p - q) * expected_logs(q)).sum(axis=1)


def document_bounds(counts, topics, alpha, documents):
    return (counts * np.log(weights(documents) @ weights(topics))).sum(axis=1) + minus_divergence(documents, alpha)


def bound(counts, y, posterior):
    """The whole corpus's bound, with the topics' own term."""
    topics, alphas, documents, eta = posterior
    own = minus_divergence(topics, np.full(topics.shape[1], eta))
    return document_bounds(counts, topics, alphas[y], documents).sum() + own.sum()


@pytest.mark.parametrize("share_of_words", [0.1, 1])
def test_class_bounds_equal_plain_numpy(share_of_words):
    counts, _, _ = corpus(150)
    rng = np.random.default_rng(0)
    topics = np.float32(0.01 + rng.uniform(1, 50, (9, 60)) * (rng.random((9, 60)) < share_of_words))
    alphas = np.float32(0.01 + rng.gamma(0.3, 5, (4, 9)))
    start, beta = lda.infer(counts, topics, alphas.mean(axis=0), 10), weights(topics)
    found = lda.class_bounds(counts, topics, alphas, start, 3)
    for label, alpha in enumerate(alphas):
        documents = start
        for _ in range(3):
            theta = weights(documents)
            documents = alpha + theta * (counts / (theta @ beta) @ beta.T)
        np.testing.assert_allclose(found[:, label], document_bounds(counts, topics, alpha, documents), atol=0.02)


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
