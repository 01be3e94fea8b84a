"""Canny edges, linked into chains."""

from typing import NamedTuple

import cv2
import numpy as np

from matrec_dist.kernels.simd import kernel

MIN_CHAIN = 40
GAIN = 4080  # the largest at which a Sobel response to values in [0, 1] leaves int16 room to spare
FAINTEST = 2 * GAIN / 255  # half a grey level across an edge; anything fainter is rounding noise


class Edges(NamedTuple):
    chains: np.ndarray  #: ``(m, 2)`` rows and columns of all edge pixels, chain after chain
    places: np.ndarray  #: ``(n, 3)`` for each sampled pixel: its place in ``chains``, its chain's first and last
    points: np.ndarray  #: ``(n, 2)`` the sampled pixels: every other one, inside the mask
    normals: np.ndarray  #: ``(n,)`` direction of the gradient there, in radians


def strong(magnitudes: np.ndarray) -> float:
    """The 90th percentile. ``np.percentile`` gives the same, but selects two ranks at once, ten times slower."""
    rank, beyond = divmod(0.9 * (magnitudes.size - 1), 1)
    ranked = np.partition(magnitudes, int(rank), axis=None)[int(rank) :]
    return float(ranked[0] + beyond * (ranked[1:].min(initial=ranked.max()) - ranked[0]))


def find_edges(plane: np.ndarray, mask: np.ndarray) -> Edges:
    """Edges above the 90th percentile of gradient magnitude, followed down to 40% of that."""
    whole = cv2.multiply(plane, GAIN, dtype=cv2.CV_16S)
    dx, dy = (cv2.Sobel(whole, cv2.CV_16S, x, 1 - x) for x in (1, 0))
    high = max(strong(cv2.magnitude(*(part[::3, ::3].astype(np.float32) for part in (dx, dy)))), FAINTEST)
    chains, index = _link(np.pad(cv2.Canny(dx, dy, 0.4 * high, high, L2gradient=True), 1), mask)
    points = chains[index[:, 0]]
    at = points[:, 0] * plane.shape[1] + points[:, 1]
    return Edges(chains, index, points, np.arctan2(dy.ravel()[at], dx.ravel()[at]))


@kernel
def _link(padded: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Walk both ways from each edge pixel not yet used, erasing ``padded`` on the way."""
    width = padded.shape[1]
    edge = padded.ravel()
    seeds, count = np.empty(len(edge), np.int32), np.uint64(0)
    for pixel in range(len(edge)):  # without a branch, which would be mispredicted at every edge
        seeds[count] = pixel
        count += np.uint64(edge[pixel] != 0)
    seeds = seeds[:count]
    moves = (1, width, -1, -width, width + 1, width - 1, -width - 1, -width + 1)
    path = np.empty(2 * len(seeds) + 1, np.int64)
    chains, index = np.empty((len(seeds), 2), np.int64), np.empty((len(seeds), 3), np.int64)
    used = sampled = 0
    for seed in seeds:
        if not edge[seed]:
            continue
        edge[seed] = 0
        low = high = len(seeds)
        path[low] = seed
        for direction in (1, -1):
            at, place, moved = np.int64(seed), len(seeds), True
            while moved:
                moved = False
                for move in moves:
                    if edge[np.uint64(at + move)]:
                        at, place, moved = at + move, place + direction, True
                        edge[at], path[place] = 0, at
                        break
            low, high = min(low, place), max(high, place)
        length = high - low + 1
        if length < MIN_CHAIN:
            continue
        for i in range(length):
            y, x = path[low + i] // width - 1, path[low + i] % width - 1
            chains[used + i, 0], chains[used + i, 1] = y, x
            if i % 2 == 0 and mask[y, x]:
                index[sampled, 0], index[sampled, 1], index[sampled, 2] = used + i, used, used + length - 1
                sampled += 1
        used += length
    return chains[:used], index[:sampled]
