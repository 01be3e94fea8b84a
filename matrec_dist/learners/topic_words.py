"""The products with the topics' word weights, in which LDA spends its time.

After many steps of EM under a small prior, nearly all the weights lie on their floor. The products then take the
floor as one term, and visit only the weights above it. That is the same sum in another order.
"""

from typing import NamedTuple

import numpy as np

from matrec_dist.kernels.simd import Lanes, aligned_zeros, inline, kernel, largest, load, store, total, transpose_block

#: No weight is less than this, so that products of two stay clear of subnormal numbers, which are very slow.
FLOOR = np.float32(np.exp(-35))
SPARSE_BELOW = 0.25  # the share of weights above the floor, at which the kernel is as quick as BLAS
NEGLIGIBLE = 1e-10  # of a word's count
TILE = 32  # documents that the kernel takes side by side


class Assignment(NamedTuple):
    """The documents' words, shared out among the topics."""

    by_document: np.ndarray  #: ``(documents, topics)``
    by_word: np.ndarray  #: ``(topics, words)``; empty unless it was asked for


class _SparseWords(NamedTuple):
    """What the weights have above the floor, word after word."""

    starts: np.ndarray
    topics: np.ndarray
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
            self.sparse = _SparseWords(*_compress(weights))

    def expected(self, counts: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """``theta @ weights``: the words' frequencies in documents with these ``(documents, topics)`` weights.

        Where a document's count of a word is zero, the frequency may be any positive number.
        """
        if self.sparse is None:
            return theta @ self.weights
        return _expected(
            np.ascontiguousarray(counts, np.float32), np.ascontiguousarray(theta, np.float32), *self.sparse
        )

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
        expected = theta @ self.weights
        ratios = np.divide(counts, expected, out=expected)
        word_counts = self.weights * (theta.T @ ratios) if by_word else np.zeros((0, 0), np.float32)
        return Assignment(theta * (ratios @ self.weights.T), word_counts)


@kernel
def _compress(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    topic_count, word_count = weights.shape
    starts = np.zeros(word_count + 1, np.uint64)
    topics, values = np.empty(weights.size + 1, np.uint32), np.empty(weights.size + 1, np.float32)
    count = np.uint64(0)
    for word in range(word_count):
        for topic in range(topic_count):  # without a branch, which would be mispredicted
            topics[count], values[count] = topic, weights[topic, word] - FLOOR
            count += np.uint64(weights[topic, word] > FLOOR)
        starts[word + 1] = count
    return starts, topics[:count], values[:count]


@inline
def _transpose(source: np.ndarray, target: np.ndarray) -> None:
    """Copy as much of one matrix's transpose as the other holds."""
    rows, columns = min(source.shape[0], target.shape[1]), min(source.shape[1], target.shape[0])
    stride, target_stride = source.shape[1], target.shape[1]
    if min(rows, columns) < 8:
        for row in range(rows):
            for column in range(columns):
                target[column, row] = source[row, column]
    else:
        for down in range(0, rows, 8):
            for across in range(0, columns, 8):
                row, column = min(down, rows - 8), min(across, columns - 8)  # the last blocks overlap
                transpose_block(
                    source, row * stride + column, stride, target, column * target_stride + row, target_stride
                )


@inline
def _tile(width: int) -> np.ndarray:
    """For `TILE` rows of a matrix, transposed so that a column is one vector."""
    return aligned_zeros(width * TILE).reshape(width, TILE)


@inline
def _from_floor(theta: np.ndarray) -> Lanes:
    """What any word's frequency in a tile's documents has from the floor."""
    sums = load(theta, 0, TILE)
    for topic in range(1, len(theta)):
        sums = sums + load(theta, topic * TILE, TILE)
    return sums * FLOOR


@kernel
def _expected(
    counts: np.ndarray, theta: np.ndarray, starts: np.ndarray, topics: np.ndarray, values: np.ndarray
) -> np.ndarray:
    expected = np.empty_like(counts)
    theta_tile, tile = _tile(theta.shape[1]), _tile(counts.shape[1])
    for first in range(0, len(theta), TILE):
        _transpose(theta[first:], theta_tile)
        _transpose(counts[first:], tile)
        from_floor = _from_floor(theta_tile)
        for word in range(len(tile)):
            sums = from_floor
            if largest(load(tile, word * TILE, TILE)) > 0:
                for entry in range(starts[word], starts[word + 1]):
                    sums = sums + load(theta_tile, topics[entry] * TILE, TILE) * values[entry]
            store(tile, word * TILE, sums)
        _transpose(tile, expected[first:])
    return expected


@kernel
def _assign(
    counts: np.ndarray, theta: np.ndarray, starts: np.ndarray, topics: np.ndarray, values: np.ndarray, by_word: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A word that none of a tile's documents has is passed over."""
    topic_count, word_count = theta.shape[1], counts.shape[1]
    by_document = np.empty_like(theta)
    word_counts = np.zeros((topic_count, word_count) if by_word else (0, 0), np.float32)
    theta_tile, shares, counts_tile = _tile(topic_count), _tile(topic_count), _tile(word_count)
    for first in range(0, len(counts), TILE):
        if first + TILE > len(counts):  # the spare lanes are documents without words
            theta_tile[:] = 1
            counts_tile[:] = 0
        _transpose(theta[first:], theta_tile)
        _transpose(counts[first:], counts_tile)
        from_floor = _from_floor(theta_tile)
        all_ratios = zeros = from_floor * np.float32(0)
        for word in range(word_count):
            own = load(counts_tile, word * TILE, TILE)
            if largest(own) == 0:
                continue
            expected = from_floor
            for entry in range(starts[word], starts[word + 1]):
                expected = expected + load(theta_tile, topics[entry] * TILE, TILE) * values[entry]
            ratios = own / expected
            all_ratios = all_ratios + ratios
            for entry in range(starts[word], starts[word + 1]):
                at, share = topics[entry] * TILE, ratios * values[entry]
                store(shares, at, load(shares, at, TILE) + share)
                if by_word:
                    word_counts[topics[entry], word] += total(load(theta_tile, at, TILE) * share)
            # The floor takes a share only of a word that none of a document's topics expects.
            if by_word and FLOOR * total(ratios) > NEGLIGIBLE:
                for topic in range(topic_count):
                    word_counts[topic, word] += FLOOR * total(load(theta_tile, topic * TILE, TILE) * ratios)
        for at in range(0, shares.size, TILE):
            store(theta_tile, at, (load(shares, at, TILE) + all_ratios * FLOOR) * load(theta_tile, at, TILE))
            store(shares, at, zeros)
        _transpose(theta_tile, by_document[first:])
    return by_document, word_counts
