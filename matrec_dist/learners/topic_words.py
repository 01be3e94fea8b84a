"""The products with the topics' word weights, in which LDA spends its time.

After many steps of EM under a small prior, nearly all the weights lie on their floor. The products then take the
floor as one term, and visit only the weights above it. That is the same sum in another order.
"""

from typing import NamedTuple

import numpy as np

from matrec_dist.kernels.simd import aligned_zeros, inline, kernel, load, store, total

#: No weight is less than this, so that products of two stay clear of subnormal numbers, which are very slow.
FLOOR = np.float32(np.exp(-35))
SPARSE_BELOW = 0.25  # the share of weights above the floor, at which the kernel is as quick as BLAS
NEGLIGIBLE = 1e-10  # of a word's count
TILE = 32  # documents that the kernel takes side by side


class Assignment(NamedTuple):
    """The documents' words, shared out among the topics."""

    by_document: np.ndarray  #: ``(documents, topics)``
    by_word: np.ndarray  #: ``(topics, words)``; empty unless it was asked for


class _SparseRows(NamedTuple):
    """What a matrix has above the floor, as compressed sparse rows."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class TopicWords:
    """Each topic's weight for each word.

    Parameters
    ----------
    weights : numpy.ndarray
        ``(topics, words)`` float32, none under `FLOOR`.
    """

    def __init__(self, weights: np.ndarray) -> None:
        self.weights = weights
        self.sparse = None
        if weights.dtype == np.float32 and np.count_nonzero(weights > FLOOR) < SPARSE_BELOW * weights.size:
            self.sparse = _compress(weights)

    def expected(self, theta: np.ndarray) -> np.ndarray:
        """``theta @ weights``: each word's frequency in documents with these ``(documents, topics)`` weights."""
        if self.sparse is None:
            return theta @ self.weights
        return _expected(np.ascontiguousarray(theta, np.float32), self.sparse[1])

    def assign(self, counts: np.ndarray, theta: np.ndarray, *, by_word: bool = False) -> Assignment:
        """Share each word's count among the topics, in proportion to the document's and the topic's weights.

        Parameters
        ----------
        counts : numpy.ndarray
            ``(documents, words)``.
        theta : numpy.ndarray
            ``(documents, topics)`` weights.
        by_word : bool
            Whether to add up the shares over the documents too.
        """
        if self.sparse is not None:
            counts, theta = np.ascontiguousarray(counts, np.float32), np.ascontiguousarray(theta, np.float32)
            return Assignment(*_assign(counts, theta, *self.sparse, by_word))
        expected = self.expected(theta)
        ratios = np.divide(counts, expected, out=expected)
        word_counts = self.weights * (theta.T @ ratios) if by_word else np.zeros((0, 0), np.float32)
        return Assignment(theta * (ratios @ self.weights.T), word_counts)


def _compress(weights: np.ndarray) -> tuple[_SparseRows, _SparseRows]:
    """A row for each topic, and a row for each word."""
    places = np.flatnonzero(weights > FLOOR)
    topics, words = np.divmod(places.astype(np.uint32), np.uint32(weights.shape[1]))
    values = weights.ravel()[places] - FLOOR
    order = np.argsort(words.astype(np.min_scalar_type(weights.shape[1])), kind="stable")  # a radix sort
    by_topic = _SparseRows(np.searchsorted(topics, np.arange(weights.shape[0] + 1)), words, values)
    by_word = _SparseRows(np.searchsorted(words[order], np.arange(weights.shape[1] + 1)), topics[order], values[order])
    return by_topic, by_word


@inline
def _read_tile(matrix: np.ndarray, first: int, tile: np.ndarray) -> None:
    """Transpose `TILE` rows, so that a column is one vector. Past the last row, the tile keeps what it had."""
    for lane in range(min(TILE, len(matrix) - first)):
        row = matrix[first + lane]
        for column in range(len(row)):
            tile[np.uint64(column * TILE + lane)] = row[column]


@inline
def _write_tile(tile: np.ndarray, first: int, matrix: np.ndarray) -> None:
    for lane in range(min(TILE, len(matrix) - first)):
        row = matrix[first + lane]
        for column in range(len(row)):
            row[column] = tile[np.uint64(column * TILE + lane)]


@inline
def _multiply(rows: _SparseRows, tile: np.ndarray, product: np.ndarray) -> None:
    """The whole matrix, floor and all, times a tile."""
    starts, columns, values = rows
    from_floor = load(tile, 0, TILE)
    for at in range(TILE, len(tile), TILE):
        from_floor = from_floor + load(tile, at, TILE)
    from_floor = from_floor * FLOOR
    for row in range(len(starts) - 1):
        sums = from_floor
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            sums = sums + load(tile, columns[entry] * TILE, TILE) * values[entry]
        store(product, row * TILE, sums)


@kernel
def _expected(theta: np.ndarray, by_word: _SparseRows) -> np.ndarray:
    expected = np.empty((len(theta), len(by_word.starts) - 1), np.float32)
    theta_tile, expected_tile = aligned_zeros(theta.shape[1] * TILE), aligned_zeros(expected.shape[1] * TILE)
    for first in range(0, len(theta), TILE):
        _read_tile(theta, first, theta_tile)
        _multiply(by_word, theta_tile, expected_tile)
        _write_tile(expected_tile, first, expected)
    return expected


@inline
def _add_word_counts(by_word: _SparseRows, theta: np.ndarray, ratios: np.ndarray, word_counts: np.ndarray) -> None:
    """The floor takes a share only of a word that none of a document's topics expects."""
    starts, topics, values = by_word
    for word in range(word_counts.shape[1]):
        own = load(ratios, word * TILE, TILE)
        for entry in range(np.uint64(starts[word]), np.uint64(starts[word + 1])):
            word_counts[topics[entry], word] += values[entry] * total(load(theta, topics[entry] * TILE, TILE) * own)
        if FLOOR * total(own) > NEGLIGIBLE:
            for topic in range(len(word_counts)):
                word_counts[topic, word] += FLOOR * total(load(theta, topic * TILE, TILE) * own)


@kernel
def _assign(
    counts: np.ndarray, theta: np.ndarray, by_topic: _SparseRows, by_word: _SparseRows, count_words: bool
) -> tuple[np.ndarray, np.ndarray]:
    topic_count, word_count = theta.shape[1], counts.shape[1]
    by_document = np.empty_like(theta)
    word_counts = np.zeros((topic_count, word_count) if count_words else (0, 0), np.float32)
    theta_tile, shares = aligned_zeros(topic_count * TILE), aligned_zeros(topic_count * TILE)
    counts_tile, ratios = aligned_zeros(word_count * TILE), aligned_zeros(word_count * TILE)
    for first in range(0, len(counts), TILE):
        if first + TILE > len(counts):  # the spare lanes are documents without words
            theta_tile[:] = 1
            counts_tile[:] = 0
        _read_tile(theta, first, theta_tile)
        _read_tile(counts, first, counts_tile)
        _multiply(by_word, theta_tile, ratios)
        for at in range(len(ratios)):
            ratios[at] = counts_tile[at] / ratios[at]
        _multiply(by_topic, ratios, shares)
        for at in range(len(shares)):
            shares[at] *= theta_tile[at]
        _write_tile(shares, first, by_document)
        if count_words:
            _add_word_counts(by_word, theta_tile, ratios, word_counts)
    return by_document, word_counts
