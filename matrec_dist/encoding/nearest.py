"""Nearest centre by Euclidean distance: a shortlist in 8-bit integers, and then the choice in 16-bit ones."""

import math
from typing import NamedTuple

import numpy as np

from matrec_dist.kernels.integers import (
    REGISTER,
    add_byte_products,
    add_pair_products,
    as_integers,
    greater,
    greatest,
    integer_total,
    rounded,
)
from matrec_dist.kernels.simd import (
    absolute,
    aligned_zeros,
    inline,
    kernel,
    lanes_from,
    largest,
    load,
    maximum,
    minimum,
    rearranging,
    store,
    total,
    trailing_zeros,
    transpose_block,
)

BLOCK = 32  # descriptors that meet each tile of centres while it is in cache
RUN = 16  # values of a descriptor that are taken at once
PAIRS_IN_RUN = RUN // 2
GROUP = 64  # centres that are shortlisted at once
LANES = 2 * REGISTER  # centres in a tile; with four descriptors, the tile stays in registers
PAIR_LANES = 2 * LANES
LIMIT = 32767  # a descriptor with a value that reaches this, once scaled, does not fit 16 bits
LOWEST_FINE, LOWEST_COARSE = -(2**31), -(2**15)
COARSE_RADIUS = 140  # of the centres; descriptors up to 1.6 times as far out then have scores that fit 16 bits
# Rounding to 8 bits moves the difference between two distances with a standard deviation of 0.4 to 0.7.
MARGIN = np.float32(3.5)

_pairs_doubled = rearranging(np.arange(2 * RUN) // 4 * 2 + np.arange(2 * RUN) % 2)


class _Fine(NamedTuple):
    """The centres in 16 bits. A descriptor's score for one is ``x . c - |c|^2 / 2``."""

    origin: np.ndarray
    scales: np.ndarray  #: the same for every value, and zero for those that fill up the last `RUN`
    centres: np.ndarray
    starts: np.ndarray  #: the scores of a descriptor at the origin


class _Coarse(NamedTuple):
    """The centres in 8 bits. Their scores are raised by half the squared radius, which centres them on zero."""

    ratio: np.float32  #: of this scale to the fine one
    dither: np.ndarray  #: added before rounding, so that a flat patch's equal values do not all err one way
    tiles: np.ndarray  #: ``(tiles, pairs of values, PAIR_LANES)``
    starts: np.ndarray  #: also makes up for the 128 that is added to descriptors
    lift: np.float32  #: what the scores are raised by


class _Block(NamedTuple):
    """`BLOCK` descriptors, rounded as the centres are."""

    fine: np.ndarray
    coarse: np.ndarray  #: with 128 added, and each pair of values twice
    squared_norms: np.ndarray  #: on the coarse scale
    peaks: np.ndarray  #: the largest magnitude in each, on the fine scale


class NearestCentre:
    """Finds each descriptor's nearest centre.

    Values are rounded to about one part in 8,000 of the centres' radius, so near-ties can fall either way. The
    arithmetic is exact after that, and ties go to the first centre. It is spent only on the centres that come within
    `MARGIN` of the nearest in 8 bits, which is five times the noise of that rounding or more. A descriptor that lies
    too far out for 16 bits, as some do when there are few centres, is searched in floating point.

    Parameters
    ----------
    centres : numpy.ndarray
        ``(count, dims)``.
    """

    def __init__(self, centres: np.ndarray) -> None:
        self.centres = np.ascontiguousarray(centres, np.float32)
        self.fine = _in_16_bits(centres)
        self.coarse = _in_8_bits(self.fine.centres[: len(centres)], centres.shape[1], len(self.fine.centres))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The index of the centre nearest to each row.

        Parameters
        ----------
        values : numpy.ndarray
            ``(n, dims)``.

        Returns
        -------
        numpy.ndarray
            ``(n,)`` int32.
        """
        if values.shape[1] != self.centres.shape[1]:
            raise ValueError(f"descriptors have {values.shape[1]} values; centres have {self.centres.shape[1]}")
        values = np.ascontiguousarray(values, np.float32)
        words, peaks = _search(values, self.fine, self.coarse)
        outliers = np.flatnonzero(peaks >= LIMIT)
        if len(outliers):
            words[outliers] = _search_exactly(values[outliers], self.centres)
        return words

    def squared_distances(self, values: np.ndarray) -> np.ndarray:
        """Each row's squared distance to its nearest centre.

        Parameters
        ----------
        values : numpy.ndarray
            ``(n, dims)``.

        Returns
        -------
        numpy.ndarray
            ``(n,)``.
        """
        values = np.ascontiguousarray(values, np.float32)
        return _squared_distances(values, self.centres, self(values))


def _in_16_bits(centres: np.ndarray) -> _Fine:
    count, dims = centres.shape
    width = RUN * math.ceil(dims / RUN)
    origin, scales = np.zeros((2, width), np.float32)
    origin[:dims] = centres.mean(axis=0, dtype=np.float32)
    shifted = centres - origin[:dims]
    radius = float(np.sqrt(np.einsum("ij,ij->i", shifted, shifted).max()))
    # No dot product with an int16 descriptor may overflow int32.
    scales[:dims] = min(8192, 60000 / np.sqrt(dims)) / max(radius, 1e-6)
    whole = np.zeros((GROUP * math.ceil(count / GROUP), width), np.int16)
    whole[:count, :dims] = np.rint(shifted * scales[0])
    starts = -(np.einsum("ij,ij->i", whole, whole, dtype=np.int32) // 2)
    starts[count:] = LOWEST_FINE
    return _Fine(origin, scales, whole, starts)


def _in_8_bits(fine: np.ndarray, dims: int, room: int) -> _Coarse:
    """From the real centres in 16 bits, with scores for ``room`` of them."""
    count, width = fine.shape
    values = fine.astype(np.float32)
    radius = np.sqrt(np.einsum("ij,ij->i", values, values).max())
    ratio = np.float32(1 / max(radius / COARSE_RADIUS, abs(values).max() / 63, 1))
    dither = np.zeros(width, np.float32)
    dither[:dims] = np.arange(dims) * (math.sqrt(5) - 1) / 2 % 1 - 0.5
    small = np.zeros((LANES * math.ceil(count / LANES), width), np.float32)
    small[:count] = np.rint(values * ratio + dither)
    squared_norms = np.einsum("ij,ij->i", small, small)
    lift = np.ceil(squared_norms.max() / 2)
    starts = np.full(room, LOWEST_COARSE, np.int16)
    starts[:count] = (lift - squared_norms // 2 - 128 * small.sum(axis=1))[:count].astype(np.int64)  # which may wrap
    pairs = small.astype(np.int8).view(np.int16)[:, : math.ceil(dims / 2)].reshape(len(small) // LANES, LANES, -1)
    tiles = aligned_zeros(pairs.size // 2).view(np.int16).reshape(len(pairs), -1, LANES)
    tiles[:] = pairs.transpose(0, 2, 1)
    return _Coarse(ratio, dither, tiles.view(np.int8), starts, lift)


@inline
def _squared_distance(a: np.ndarray, b: np.ndarray) -> float:
    distance = 0.0
    for j in range(len(a)):
        difference = np.float64(a[j]) - np.float64(b[j])
        distance += difference * difference
    return distance


@kernel
def _squared_distances(values: np.ndarray, centres: np.ndarray, words: np.ndarray) -> np.ndarray:
    distances = np.empty(len(values))
    for i in range(len(values)):
        distances[i] = _squared_distance(values[i], centres[words[i]])
    return distances


@kernel
def _search_exactly(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    words = np.zeros(len(values), np.int32)
    for i in range(len(values)):
        least = np.inf
        for word in range(len(centres)):
            distance = _squared_distance(values[i], centres[word])
            if distance < least:
                words[i], least = word, distance
    return words


@inline
def _round_block(values: np.ndarray, dims: int, fine: _Fine, coarse: _Coarse, block: _Block) -> None:
    """A row's last run reaches into the next row, where the scales are zero."""
    # Fields are read before the loops, in which Numba would count references to them.
    origin, scales, ratio, dither = fine.origin, fine.scales, coarse.ratio, coarse.dither
    in_16_bits, in_8_bits, squared_norms, peaks = block
    width, limit = len(scales), np.float32(LIMIT)
    for i in range(BLOCK):
        squares = peak = load(scales, 0, RUN) * np.float32(0)
        for j in range(0, width, RUN):
            scaled = (load(values, i * dims + j, RUN) - load(origin, j, RUN)) * load(scales, j, RUN)
            scaled = minimum(maximum(scaled, -limit), limit)
            small = rounded(scaled * ratio + load(dither, j, RUN))
            squares, peak = squares + small * small, maximum(peak, absolute(scaled))
            unsigned = as_integers(small + np.float32(128), np.uint8)
            store(in_16_bits, i * width + j, as_integers(rounded(scaled), np.int16))
            store(in_8_bits, 2 * (i * width + j), _pairs_doubled(unsigned))
        squared_norms[i], peaks[i] = total(squares), largest(peak)


@inline
def _score_coarsely(block: _Block, coarse: _Coarse, scores: np.ndarray) -> np.ndarray:
    """Fill in the block's scores for all centres, and return the greatest of each row."""
    tiles, starts = coarse.tiles, coarse.starts
    by_row, pairs, room = block.coarse.view(np.int32), tiles.shape[1], len(starts)
    x = np.empty(by_row.size, np.int32)  # pair by pair, so that the inner loop's offsets are constants
    for i in range(0, BLOCK, 8):
        for p in range(0, by_row.shape[1], 8):
            transpose_block(by_row, i * by_row.shape[1] + p, by_row.shape[1], x, p * BLOCK + i, BLOCK)
    best = np.full((BLOCK, LANES), LOWEST_COARSE, np.int16)
    for tile in range(len(tiles)):
        for i in range(0, BLOCK, 4):
            s0 = s1 = s2 = s3 = load(starts, tile * LANES, LANES)
            for p in range(pairs):
                centres = load(tiles, (tile * pairs + p) * PAIR_LANES, PAIR_LANES)
                at = np.uint64(p * BLOCK + i)  # unsigned, so that indexing needs no check for negative values
                s0 = add_byte_products(s0, centres, x[at])
                s1 = add_byte_products(s1, centres, x[at + np.uint64(1)])
                s2 = add_byte_products(s2, centres, x[at + np.uint64(2)])
                s3 = add_byte_products(s3, centres, x[at + np.uint64(3)])
            row = i
            for sums in (s0, s1, s2, s3):
                store(scores, row * room + tile * LANES, sums)
                store(best, row * LANES, greater(load(best, row * LANES, LANES), sums))
                row += 1
    tops = np.empty(BLOCK, np.float32)
    for i in range(BLOCK):
        tops[i] = greatest(load(best, i * LANES, LANES))
    return tops


@inline
def _shortlist(block: _Block, coarse: _Coarse, scores: np.ndarray, tops: np.ndarray, entries: np.ndarray) -> int:
    """Fill and count ``entries``: a row, the first centre of a `GROUP`, and a bit for each one within the margin.

    A row too far out for 8 bits has void scores, and lists every centre.
    """
    squared_norms, peaks, ratio, lift = block.squared_norms, block.peaks, coarse.ratio, coarse.lift
    least, two = np.empty(BLOCK, np.int16), np.float32(2)
    for i in range(len(tops)):
        distance = np.sqrt(max(squared_norms[i] + two * (lift - tops[i]), np.float32(0)))
        threshold = max(tops[i] - MARGIN * (distance + MARGIN / two), np.float32(LOWEST_COARSE))
        values_fit = peaks[i] * ratio < np.float32(127)
        scores_fit = two * lift * squared_norms[i] < np.float32(32000**2)
        least[i] = np.int32(threshold) if values_fit & scores_fit else LOWEST_COARSE
    count, room = np.uint64(0), scores.shape[1]
    for i in range(len(tops)):
        threshold_of_row = least[i]
        for first in range(0, room, GROUP):
            listed = lanes_from(load(scores, i * room + first, GROUP), threshold_of_row)
            entries[count, 0], entries[count, 1], entries[count, 2] = i, first, listed
            count += np.uint64(listed != 0)  # without a branch, which would be mispredicted
    return int(count)


@inline
def _choose(block: _Block, fine: _Fine, entries: np.ndarray) -> np.ndarray:
    """Each row's best listed centre, in 16 bits."""
    x, centres, starts = block.fine, fine.centres, fine.starts
    width, zeros = centres.shape[1], np.zeros(RUN, np.int32)
    best = np.full(BLOCK, -(2**63), np.int64)  # the score in the high bits, less the centre's number
    for entry in range(len(entries)):
        row, first, listed = entries[entry, 0], entries[entry, 1], entries[entry, 2]
        while listed:
            word = first + trailing_zeros(listed)
            listed &= listed - np.uint64(1)
            sums = load(zeros, 0, PAIRS_IN_RUN)
            own, other = np.int64(row) * width, np.int64(word) * width
            for j in range(0, width, RUN):
                sums = add_pair_products(sums, load(x, own + j, RUN), load(centres, other + j, RUN))
            score = np.int64(integer_total(sums)) + starts[word]
            best[row] = max(best[row], (score << 30) - np.int64(word))
    return -best & (2**30 - 1)


@kernel
def _search(values: np.ndarray, fine: _Fine, coarse: _Coarse) -> tuple[np.ndarray, np.ndarray]:
    """The nearest centres, and each row's peak. Where that is `LIMIT`, a value was clipped and the centre is void."""
    count, dims = values.shape
    room, width = fine.centres.shape
    words, peaks = np.empty(count, np.int32), np.empty(count, np.float32)
    padded = np.zeros(BLOCK * dims + RUN, np.float32)
    block = _Block(
        np.empty((BLOCK, width), np.int16),
        np.empty((BLOCK, 2 * width), np.uint8),
        np.empty(BLOCK, np.float32),
        np.empty(BLOCK, np.float32),
    )
    scores = np.full((BLOCK, room), LOWEST_COARSE, np.int16)
    entries = np.empty((scores.size // GROUP + 1, 3), np.uint64)
    for first in range(0, count, BLOCK):
        rows = min(BLOCK, count - first)
        source = values[first : first + rows].ravel()
        for k in range(len(source)):
            padded[k] = source[k]
        _round_block(padded, dims, fine, coarse, block)
        tops = _score_coarsely(block, coarse, scores)
        listed = _shortlist(block, coarse, scores, tops[:rows], entries)
        chosen, own_peaks = _choose(block, fine, entries[:listed]), block.peaks
        for i in range(rows):
            words[first + i], peaks[first + i] = chosen[i], own_peaks[i]
    return words, peaks
