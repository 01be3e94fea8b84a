"""Latent Dirichlet allocation by variational EM (Blei, Ng and Jordan 2003), all documents at once.

Topics are shared under a symmetric Dirichlet prior, and each class has a Dirichlet over topics. The
word-topic posteriors are never stored: every update that needs them is a float32 matrix product.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from matrec_dist.kernels.simd import kernel

LEAST_ALPHA = 0.01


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


def digamma(x: np.ndarray) -> np.ndarray:
    """The derivative of the log gamma function, to float32 precision, several times quicker than SciPy's.

    Parameters
    ----------
    x : numpy.ndarray
        Positive values.

    Returns
    -------
    numpy.ndarray
        Of the same shape and type.
    """
    shifted, rest = _digamma_terms(x.ravel())
    logs = np.log(shifted, out=shifted)
    return np.subtract(logs, rest, out=rest).reshape(x.shape)


@kernel
def _digamma_terms(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Three steps of the recurrence, and then a series. The logarithm is left to NumPy, which vectorises it."""
    shifted, rest = np.empty_like(x), np.empty_like(x)
    one = np.float32(1)
    for i in range(len(x)):
        second, third = x[i] + one, x[i] + one + one
        z = x[i] + np.float32(2.5)
        inverse = one / z
        shifted[i] = z + inverse * (np.float32(1 / 24) - np.float32(37 / 5760) * inverse * inverse)
        rest[i] = one / x[i] + (second + third) / (second * third)
    return shifted, rest


def expected_logs(dirichlets: np.ndarray) -> np.ndarray:
    """``E[log p]`` where ``p`` is drawn from a Dirichlet.

    Parameters
    ----------
    dirichlets : numpy.ndarray
        One distribution's parameters in each row.

    Returns
    -------
    numpy.ndarray
        Of the same shape.
    """
    return digamma(dirichlets) - digamma(dirichlets.sum(axis=1, keepdims=True))


def _weights(logs: np.ndarray) -> np.ndarray:
    """The floor keeps products of two weights clear of subnormal numbers, which are very slow."""
    return np.exp(np.maximum(logs, -35))


def _ratios(counts: np.ndarray, documents: np.ndarray, topics: np.ndarray) -> np.ndarray:
    """Each word's count over its expected frequency in the document."""
    expected = documents @ topics
    return np.divide(counts, expected, out=expected)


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
    in_class = y == np.arange(len(alphas))[:, None]
    class_averaging = in_class / np.bincount(y)[:, None].astype(np.float32)
    logs = expected_logs(alphas[y] + counts.sum(axis=1, keepdims=True) / topic_count)
    topic_logs = expected_logs(topics)
    while True:
        theta, beta = _weights(logs), _weights(topic_logs)
        ratios = _ratios(counts, theta, beta)
        documents = alphas[y] + theta * (ratios @ beta.T)
        topics = eta + beta * (theta.T @ ratios)
        logs, topic_logs = expected_logs(documents), expected_logs(topics)
        eta = _better_alphas(np.full((1, 1), eta, np.float32), topic_logs.mean(), copies=counts.shape[1]).item()
        alphas = _better_alphas(alphas, class_averaging @ logs)
        yield Posterior(topics, alphas, documents, eta)


def _better_alphas(alphas: np.ndarray, mean_logs: np.ndarray, copies: int = 1) -> np.ndarray:
    """Minka's fixed point for a Dirichlet's maximum likelihood, inverting digamma by Newton's method.

    Each value stands for ``copies`` equal ones.
    """
    for _ in range(2):
        target = digamma(copies * alphas.sum(axis=1, keepdims=True)) + mean_logs
        # Minka's first guess at the inverse (appendix C), and then Newton's steps with an approximate trigamma.
        alphas = np.where(target >= -2.22, np.exp(target) + 0.5, -1 / np.minimum(target + 0.5772, -1))
        for _ in range(3):
            alphas = alphas - (digamma(alphas) - target) / (1 / alphas**2 + 1 / (alphas + 0.55))
        alphas = np.maximum(alphas, LEAST_ALPHA)
    return alphas


def infer(
    counts: np.ndarray, topics: np.ndarray, alpha: np.ndarray, steps: int, start: np.ndarray | None = None
) -> np.ndarray:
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
    start : numpy.ndarray, optional
        An earlier result to go on from. By default, all topics are equally likely.

    Returns
    -------
    numpy.ndarray
        ``(documents, topics)``.
    """
    beta = _weights(expected_logs(topics))
    if start is None:
        start = alpha + counts.sum(axis=1, keepdims=True) / len(topics)
    documents = start
    for _ in range(steps):
        theta = _weights(expected_logs(documents))
        documents = alpha + theta * (_ratios(counts, theta, beta) @ beta.T)
    return documents


def minus_divergence(posteriors: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Minus the Kullback-Leibler divergence between Dirichlets: ``E[log p] - E[log q]`` under ``q``.

    Parameters
    ----------
    posteriors : numpy.ndarray
        ``(n, k)`` parameters of ``q``.
    priors : numpy.ndarray
        ``(n, k)`` or ``(k,)`` parameters of ``p``.

    Returns
    -------
    numpy.ndarray
        ``(n,)``.
    """
    from scipy.special import gammaln

    q, p = posteriors.astype(np.float64), np.atleast_2d(priors).astype(np.float64)
    normalisers = gammaln(p.sum(axis=1)) - gammaln(p).sum(axis=1) - gammaln(q.sum(axis=1)) + gammaln(q).sum(axis=1)
    return normalisers + ((p - q) * expected_logs(q)).sum(axis=1)


def document_bounds(counts: np.ndarray, topics: np.ndarray, alpha: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """Each document's variational lower bound on its log likelihood (Liu et al. 2010, equation 3).

    Parameters
    ----------
    counts : numpy.ndarray
        ``(documents, words)`` float32.
    topics : numpy.ndarray
        ``(topics, words)`` Dirichlet parameters.
    alpha : numpy.ndarray
        The prior on the proportions, for all documents or for each.
    documents : numpy.ndarray
        From `infer`.

    Returns
    -------
    numpy.ndarray
        ``(documents,)``.
    """
    expected = _weights(expected_logs(documents)) @ _weights(expected_logs(topics))
    return (counts * np.log(expected)).sum(axis=1, dtype=np.float64) + minus_divergence(documents, alpha)
