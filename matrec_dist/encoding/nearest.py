"""Nearest centre by Euclidean distance, in 16-bit integers."""

import math

import numpy as np

from matrec_dist.kernels.simd import WIDE, add_pair_products, greatest, inline, keep_greater, kernel, load, store

LANES = 32 if WIDE else 8  # centres in a tile; with eight descriptors, the tile stays in registers
PAIR_LANES = 2 * LANES
BLOCK = 64  # descriptors that meet each tile of centres while it is in cache
LOWEST = -(2**31)
LIMIT = 32767  # a descriptor with a value that reaches this, once scaled, does not fit 16 bits


class NearestCentre:
    """Finds each descriptor's nearest centre.

    Values are rounded to about one part in 8,000 of the centres' radius, so near-ties can fall either
    way. The arithmetic is exact after that, and ties go to the first centre. A descriptor that lies too
    far out for 16 bits, as some do when there are few centres, is searched in floating point.

    Parameters
    ----------
    centres : numpy.ndarray
        ``(count, dims)``.
    """

    def __init__(self, centres: np.ndarray) -> None:
        count, dims = centres.shape
        self.centres = np.ascontiguousarray(centres, np.float32)
        self.origin = centres.mean(axis=0, dtype=np.float32)
        shifted = centres - self.origin
        radius = float(np.sqrt(np.einsum("ij,ij->i", shifted, shifted).max()))
        # No dot product with an int16 descriptor may overflow int32.
        self.scale = np.float32(min(8192, 60000 / np.sqrt(dims)) / max(radius, 1e-6))
        rounded = np.zeros((LANES * math.ceil(count / LANES), dims + dims % 2), np.int16)
        rounded[:count, :dims] = np.rint(shifted * self.scale)
        self.starts = np.full(len(rounded), LOWEST, np.int32)
        squared_norms = np.einsum("ij,ij->i", rounded, rounded, dtype=np.int32)
        self.starts[:count] = -(squared_norms[:count] // 2)
        tiles = rounded.reshape(-1, LANES, rounded.shape[1] // 2, 2)
        self.tiles = np.ascontiguousarray(tiles.transpose(0, 2, 1, 3))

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
        values = self._checked(values)
        words, _, outliers = _search(values, self.origin, self.scale, self.tiles, self.starts)
        if len(outliers):
            words[outliers], _ = _search_exactly(values[outliers], self.centres)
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
        values = self._checked(values)
        _, scores, outliers = _search(values, self.origin, self.scale, self.tiles, self.starts)
        shifted = values - self.origin
        distances = np.einsum("ij,ij->i", shifted, shifted) - scores * (2 / self.scale**2)
        if len(outliers):
            _, distances[outliers] = _search_exactly(values[outliers], self.centres)
        return distances

    def _checked(self, values: np.ndarray) -> np.ndarray:
        if values.shape[1] != len(self.origin):
            raise ValueError(f"descriptors have {values.shape[1]} values; centres have {len(self.origin)}")
        return np.ascontiguousarray(values, np.float32)


@kernel
def _search_exactly(values: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest centres and the squared distances to them, in float64."""
    words, distances = np.zeros(len(values), np.int32), np.full(len(values), np.inf)
    for i in range(len(values)):
        for word in range(len(centres)):
            distance = 0.0
            for j in range(values.shape[1]):
                difference = np.float64(values[i, j]) - np.float64(centres[word, j])
                distance += difference * difference
            if distance < distances[i]:
                words[i], distances[i] = word, distance
    return words, distances


@inline
def _any_clipped(rounded: np.ndarray) -> bool:
    """Without an early exit, so that the loop is vectorised."""
    least = most = np.int16(0)
    for k in range(len(rounded)):
        least, most = min(least, rounded[k]), max(most, rounded[k])
    return bool(least == -LIMIT or most == LIMIT)


@kernel
def _search(
    values: np.ndarray, origin: np.ndarray, scale: np.float32, tiles: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The argmax and max of ``x . c - |c|^2 / 2``, and the rows for which they are void, since ``x`` was clipped."""
    count, dims = values.shape
    pairs = tiles.shape[1]
    words, scores = np.empty(count, np.int32), np.empty(count, np.int32)
    rounded = np.zeros((BLOCK, 2 * pairs), np.int16)
    flat = rounded.ravel()
    x = rounded.view(np.int32)  # two values at a time
    indices = np.arange(len(starts)).astype(np.int32)
    best, tags = np.empty((BLOCK, LANES), np.int32), np.zeros((BLOCK, LANES), np.int32)
    limit = np.float32(LIMIT)
    outliers, outlier_count = np.empty(count, np.int64), 0
    for first in range(0, count, BLOCK):
        rows = min(BLOCK, count - first)
        for i in range(rows):
            source, target = values[first + i], rounded[i]
            for j in range(dims):
                scaled = (source[j] - origin[j]) * scale
                target[j] = np.int32(np.rint(min(max(scaled, -limit), limit)))
        if _any_clipped(flat):
            for i in range(rows):
                outliers[outlier_count] = first + i
                outlier_count += _any_clipped(rounded[i])
        best[:] = LOWEST
        for tile in range(len(tiles)):
            tile_tags = load(indices, tile * LANES, LANES)
            for i in range(0, rows, 8):
                s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = load(starts, tile * LANES, LANES)
                u = np.uint64(i)  # unsigned, so that indexing needs no check for negative values
                for p in range(pairs):
                    centres = load(tiles, (tile * pairs + p) * PAIR_LANES, PAIR_LANES)
                    s0 = add_pair_products(s0, centres, x[u, p])
                    s1 = add_pair_products(s1, centres, x[u + np.uint64(1), p])
                    s2 = add_pair_products(s2, centres, x[u + np.uint64(2), p])
                    s3 = add_pair_products(s3, centres, x[u + np.uint64(3), p])
                    s4 = add_pair_products(s4, centres, x[u + np.uint64(4), p])
                    s5 = add_pair_products(s5, centres, x[u + np.uint64(5), p])
                    s6 = add_pair_products(s6, centres, x[u + np.uint64(6), p])
                    s7 = add_pair_products(s7, centres, x[u + np.uint64(7), p])
                at = i * LANES
                for sums in (s0, s1, s2, s3, s4, s5, s6, s7):
                    top, tag = keep_greater(load(best, at, LANES), load(tags, at, LANES), sums, tile_tags)
                    store(best, at, top)
                    store(tags, at, tag)
                    at += LANES
        for i in range(rows):
            top, tag = load(best, i * LANES, LANES), load(tags, i * LANES, LANES)
            scores[first + i], words[first + i] = greatest(top, tag)
    return words, scores, outliers[:outlier_count]
