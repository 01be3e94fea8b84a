"""Nearest centre by Euclidean distance, in 16-bit integers."""

import numpy as np

from matrec_dist.kernels.simd import WIDE, add_pair_products, greatest, keep_greater, kernel, load, store

LANES = 32 if WIDE else 8  # centres in a tile; with eight descriptors, the tile stays in registers
PAIR_LANES = 2 * LANES
BLOCK = 64  # descriptors that meet each tile of centres while it is in cache
LOWEST = -(2**31)


class NearestCentre:
    """Finds each descriptor's nearest centre.

    Values are rounded to about one part in 8,000 of the centres' radius, so near-ties can fall either
    way. The arithmetic is exact after that, and ties go to the first centre.
    """

    def __init__(self, centres: np.ndarray) -> None:
        count, dims = centres.shape
        self.origin = centres.mean(axis=0, dtype=np.float32)
        shifted = centres - self.origin
        radius = float(np.sqrt(np.einsum("ij,ij->i", shifted, shifted).max()))
        # No dot product with an int16 descriptor may overflow int32.
        self.scale = np.float32(min(8192, 60000 / np.sqrt(dims)) / max(radius, 1e-6))
        rounded = np.zeros((-(-count // LANES) * LANES, dims + dims % 2), np.int16)
        rounded[:count, :dims] = np.rint(shifted * self.scale)
        self.starts = np.full(len(rounded), LOWEST, np.int32)
        self.starts[:count] = -(np.einsum("ij,ij->i", rounded, rounded, dtype=np.int32)[:count] // 2)
        tiles = rounded.reshape(-1, LANES, rounded.shape[1] // 2, 2)
        self.tiles = np.ascontiguousarray(tiles.transpose(0, 2, 1, 3))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The index of the centre nearest to each row."""
        return self._search(values)[0]

    def squared_distances(self, values: np.ndarray) -> np.ndarray:
        """Each row's squared distance to its nearest centre."""
        shifted = values - self.origin
        return np.einsum("ij,ij->i", shifted, shifted) - self._search(values)[1] * (2 / self.scale**2)

    def _search(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if values.shape[1] != len(self.origin):
            raise ValueError(f"descriptors have {values.shape[1]} values; centres have {len(self.origin)}")
        values = np.ascontiguousarray(values, np.float32)
        return _search(values, self.origin, self.scale, self.tiles, self.starts)


@kernel
def _search(
    values: np.ndarray, origin: np.ndarray, scale: np.float32, tiles: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The argmax and max of ``x . c - |c|^2 / 2``."""
    count, dims = values.shape
    pairs = tiles.shape[1]
    words, scores = np.empty(count, np.int32), np.empty(count, np.int32)
    rounded = np.zeros((BLOCK, 2 * pairs), np.int16)
    x = rounded.view(np.int32)
    indices = np.arange(len(starts)).astype(np.int32)
    best, tags = np.empty((BLOCK, LANES), np.int32), np.zeros((BLOCK, LANES), np.int32)
    limit = np.float32(32767)
    for first in range(0, count, BLOCK):
        rows = min(BLOCK, count - first)
        for i in range(rows):
            source, target = values[first + i], rounded[i]
            for j in range(dims):
                target[j] = np.int32(np.rint(min(max((source[j] - origin[j]) * scale, -limit), limit)))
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
    return words, scores
