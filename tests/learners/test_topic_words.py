import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from matrec_dist.learners.topic_words import FLOOR, TopicWords


@given(st.integers(0, 1000), st.integers(1, 70), st.integers(3, 20), st.sampled_from([0, 0.1, 1]))
def test_the_products_equal_plain_numpy_however_many_weights_lie_on_the_floor(seed, documents, topics, share):
    rng = np.random.default_rng(seed)
    beta = np.where(rng.random((topics, 300)) < share, rng.uniform(0.01, 1, (topics, 300)), FLOOR)
    theta = np.where(rng.random((documents, topics)) < 0.5, rng.uniform(0.01, 1, (documents, topics)), FLOOR)
    counts = rng.poisson(1, (documents, 300)) * (rng.random(300) < 0.8)  # some words are in no document
    shares = counts[:, None] * theta[..., None] * beta / (theta @ beta)[:, None]

    words = TopicWords(np.float32(beta))
    assert (words.sparse is None) == (share == 1)
    assigned = words.assign(np.float32(counts), np.float32(theta), by_word=True)
    expected = words.expected(np.float32(counts), np.float32(theta))
    assert (expected > 0).all()
    np.testing.assert_allclose(expected[counts > 0], (theta @ beta)[counts > 0], rtol=1e-5)
    np.testing.assert_allclose(assigned.by_document, shares.sum(axis=2), rtol=1e-4, atol=1e-7)
    np.testing.assert_allclose(assigned.by_word, shares.sum(axis=0), rtol=1e-4, atol=1e-7)
