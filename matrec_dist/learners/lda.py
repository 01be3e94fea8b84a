"""Latent Dirichlet allocation by variational EM (Blei, Ng and Jordan 2003), all documents at once.

Topics are shared under a symmetric Dirichlet prior, and each class has a Dirichlet over topics. The
word-topic posteriors are never stored: every update that needs them is a float32 matrix product, in `TopicWords`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from matrec_dist.kernels.simd import kernel
from matrec_dist.learners.dirichlet import digamma, expected_logs, geometric_means, inverse_digamma, log_betas
from matrec_dist.learners.topic_words import FLOOR, TopicWords

LEAST_ALPHA = 0.01
CACHED_PAIRS = 256  # of a document and a class, whose arrays stay in the cache through all the steps


class Posterior(NamedTuple):
    """The variational parameters after a step of EM.

    Attributes
    ----------
    topics : numpy.ndarray
        ``(topics, words)`` Dirichlet parameters of the topics.
    alphas : numpy.ndarray
        ``(classes, topics)``: each class's Dirichlet.
    documents : numpy.ndarray
        ``(documents, topics)`` Dirichlet parameters of the proportions.
    eta : float
        The topics' symmetric prior.
    """

    topics: np.ndarray
    alphas: np.ndarray
    documents: np.ndarray
    eta: float


@kernel
def _class_means(values: np.ndarray, y: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The mean row of each class, in a time that does not grow with the classes."""
    sums = np.zeros((len(sizes), values.shape[1]), np.float64)
    for row in range(len(values)):
        own, source = sums[y[row]], values[row]
        for column in range(len(source)):
            own[column] += source[column]
    return (sums / sizes.reshape(-1, 1)).astype(np.float32)


def improve(
    counts: np.ndarray, y: np.ndarray, topic_count: int, *, eta: float, alpha: float, seed: int
) -> Iterator[Posterior]:
    """Endless steps of coordinate ascent, none of which lowers the variational bound.

    Parameters
    ----------
    counts : numpy.ndarray
        ``(documents, words)`` float32.
    y : numpy.ndarray
        Each document's class, numbered from zero.
    topic_count : int
    eta, alpha : float
        Where the topics' prior and each class's Dirichlet start. Both are learned.
    seed : int

    Yields
    ------
    Posterior

    References
    ----------
    Blei, Ng and Jordan (2003). Latent Dirichlet allocation. JMLR.
    Minka (2000). Estimating a Dirichlet distribution.
    """
    rng = np.random.default_rng(seed)
    # Each topic starts near one document, which breaks the symmetry far sooner than noise does.
    picked = np.resize(rng.permutation(len(counts)), topic_count)
    starts = counts[picked] + counts.mean(axis=0)
    noise = rng.uniform(0.5, 1.5, starts.shape).astype(np.float32)
    topics = eta + starts * noise * (len(counts) / (2 * topic_count))
    alphas = np.full((y.max() + 1, topic_count), alpha, np.float32)
    class_sizes = np.bincount(y)
    documents = alphas[y] + counts.sum(axis=1, keepdims=True) / topic_count
    while True:
        assigned = _topic_words(topics).assign(counts, geometric_means(documents, FLOOR), by_word=True)
        documents = alphas[y] + assigned.by_document
        topics = eta + assigned.by_word
        logs, topic_logs = expected_logs(documents), expected_logs(topics)
        eta = _better_alphas(np.full((1, 1), eta, np.float32), topic_logs.mean(), copies=counts.shape[1]).item()
        alphas = _better_alphas(alphas, _class_means(logs, y, class_sizes))
        yield Posterior(topics, alphas, documents, eta)


def _better_alphas(alphas: np.ndarray, mean_logs: np.ndarray, copies: int = 1) -> np.ndarray:
    """Minka's fixed point for a Dirichlet's maximum likelihood. Each value stands for ``copies`` equal ones."""
    for _ in range(2):
        alphas = inverse_digamma(digamma(copies * alphas.sum(axis=1, keepdims=True)) + mean_logs, LEAST_ALPHA)
    return alphas


def infer(counts: np.ndarray, topics: np.ndarray, alpha: np.ndarray, steps: int) -> np.ndarray:
    """Each document's Dirichlet over topics, the topics being fixed.

    Parameters
    ----------
    counts : numpy.ndarray
        ``(documents, words)`` float32.
    topics : numpy.ndarray
        ``(topics, words)`` Dirichlet parameters.
    alpha : numpy.ndarray
        ``(topics,)`` prior on the proportions.
    steps : int
        From a start at which all topics are equally likely.

    Returns
    -------
    numpy.ndarray
        ``(documents, topics)``.
    """
    start = alpha + counts.sum(axis=1, keepdims=True) / len(topics)
    return _infer(counts, _topic_words(topics), alpha, steps, start)


def _topic_words(topics: np.ndarray) -> TopicWords:
    return TopicWords(geometric_means(topics, FLOOR))


def _infer(counts: np.ndarray, words: TopicWords, alpha: np.ndarray, steps: int, documents: np.ndarray) -> np.ndarray:
    for _ in range(steps):
        documents = words.assign(counts, geometric_means(documents, FLOOR)).by_document
        documents += alpha
    return documents


def class_bounds(
    counts: np.ndarray, topics: np.ndarray, alphas: np.ndarray, start: np.ndarray, steps: int
) -> np.ndarray:
    """Each document's variational lower bound on its log likelihood, in each class (Liu et al. 2010, equation 3).

    Parameters
    ----------
    counts : numpy.ndarray
        ``(documents, words)`` float32.
    topics : numpy.ndarray
        ``(topics, words)`` Dirichlet parameters.
    alphas : numpy.ndarray
        ``(classes, topics)``: each class's prior on the proportions.
    start : numpy.ndarray
        From `infer`.
    steps : int
        Of inference from there, under each class's prior; at least one.

    Returns
    -------
    numpy.ndarray
        ``(documents, classes)``.
    """
    words = _topic_words(topics)
    first_counts = words.assign(counts, geometric_means(start, FLOOR)).by_document  # which no prior changes
    prior_normalisers = log_betas(alphas)
    bounds = np.empty(len(counts) * len(alphas))
    for first in range(0, len(bounds), CACHED_PAIRS):
        # A document's pairs lie together, so that the products pass over the words that it lacks.
        pairs = np.arange(first, min(first + CACHED_PAIRS, len(bounds)))
        rows, labels = np.divmod(pairs, len(alphas))
        own_counts, priors = counts[rows], alphas[labels]
        documents = _infer(own_counts, words, priors, steps - 1, priors + first_counts[rows])
        likelihoods = _row_dots(own_counts, np.log(words.expected(own_counts, geometric_means(documents, FLOOR))))
        # The Kullback-Leibler divergence of each document's Dirichlet from the prior.
        divergences = prior_normalisers[labels] - log_betas(documents)
        divergences += _row_dots(documents - priors, expected_logs(documents))
        bounds[pairs] = likelihoods - divergences
    return bounds.reshape(len(counts), len(alphas))


@kernel
def _row_dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Added up in float64."""
    dots = np.zeros(len(a))
    for row in range(len(a)):
        dot = 0.0
        for column in range(a.shape[1]):
            dot += np.float64(a[row, column]) * np.float64(b[row, column])
        dots[row] = dot
    return dots
