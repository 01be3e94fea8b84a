"""Canny edges, linked into chains."""

from typing import NamedTuple

import cv2
import numpy as np

from matrec_dist.kernels.simd import kernel

MIN_CHAIN = 40
GAIN = 4080  # the largest at which a Sobel response to values in [0, 1] leaves int16 room to spare
FAINTEST = 2 * GAIN / 255  # half a grey level across an edge; anything fainter is rounding noise


class Edges(NamedTuple):
    """An image's chains of edge pixels, and the sample of them that features describe.

    Attributes
    ----------
    chains : numpy.ndarray
        ``(m, 2)`` rows and columns of all edge pixels, chain after chain.
    places : numpy.ndarray
        ``(n, 3)``: each sampled pixel's place in ``chains``, and its chain's first and last.
    points : numpy.ndarray
        ``(n, 2)`` the sampled pixels: every other one, inside the mask.
    normals : numpy.ndarray
        ``(n,)`` direction of the gradient there, in radians.
    """

    chains: np.ndarray
    places: np.ndarray
    points: np.ndarray
    normals: np.ndarray


def strong(magnitudes: np.ndarray) -> float:
    """The 90th percentile. ``np.percentile`` gives the same, but selects two ranks at once, ten times slower.

    Parameters
    ----------
    magnitudes : numpy.ndarray

    Returns
    -------
    float
    """
    rank, fraction = divmod(0.9 * (magnitudes.size - 1), 1)
    ranked = np.partition(magnitudes, int(rank), axis=None)[int(rank) :]
    below, above = ranked[0], ranked[1:].min(initial=ranked.max())
    return float(below + fraction * (above - below))


def find_edges(plane: np.ndarray, mask: np.ndarray) -> Edges:
    """Edges above the 90th percentile of gradient magnitude, followed down to 40% of that.

    Parameters
    ----------
    plane : numpy.ndarray
        ``(height, width)`` float32 in [0, 1].
    mask : numpy.ndarray
        Booleans: where edges are sampled.

    Returns
    -------
    Edges
        Without the chains shorter than `MIN_CHAIN` pixels.

    References
    ----------
    Canny (1986). A computational approach to edge detection. PAMI.
    """
    scaled = cv2.multiply(plane, GAIN, dtype=cv2.CV_16S)
    dx = cv2.Sobel(scaled, cv2.CV_16S, 1, 0)
    dy = cv2.Sobel(scaled, cv2.CV_16S, 0, 1)
    magnitudes = cv2.magnitude(dx[::3, ::3].astype(np.float32), dy[::3, ::3].astype(np.float32))
    high = max(strong(magnitudes), FAINTEST)
    canny = cv2.Canny(dx, dy, 0.4 * high, high, L2gradient=True)
    chains, places = _link(cv2.copyMakeBorder(canny, 1, 1, 1, 1, cv2.BORDER_CONSTANT), mask)
    points = chains.take(places[:, 0], axis=0)
    at = points[:, 0] * plane.shape[1] + points[:, 1]
    return Edges(chains, places, points, np.arctan2(dy.ravel()[at], dx.ravel()[at]))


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
    chains, places = np.empty((len(seeds), 2), np.int64), np.empty((len(seeds), 3), np.int64)
    used = sampled = 0
    for seed in seeds:
        if not edge[seed]:
            continue
        edge[seed] = 0
        low = high = len(seeds)
        path[low] = seed
        for direction in (1, -1):
            at, place = np.int64(seed), len(seeds)
            moved = True
            while moved:
                moved = False
                for move in moves:
                    if edge[np.uint64(at + move)]:
                        at += move
                        place += direction
                        edge[at] = 0
                        path[place] = at
                        moved = True
                        break
            low, high = min(low, place), max(high, place)
        length = high - low + 1
        if length < MIN_CHAIN:
            continue
        for i in range(length):
            y, x = path[low + i] // width - 1, path[low + i] % width - 1
            chains[used + i, 0], chains[used + i, 1] = y, x
            if i % 2 == 0 and mask[y, x]:
                places[sampled, 0] = used + i
                places[sampled, 1], places[sampled, 2] = used, used + length - 1
                sampled += 1
        used += length
    return chains[:used], places[:sampled]
