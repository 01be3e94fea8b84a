"""The skeletons of all the regions of a label picture at once.

Before pruning they are those of ``skimage.morphology.thin``. That passes over the whole picture for each class and
each layer of pixels that it removes; this visits only the pixels beside the ones just removed.

References
----------
Guo and Hall (1989). Parallel thinning with two-subiteration algorithms. Communications of the ACM 32(3).
"""

import math
from functools import cache

import cv2
import numpy as np

from matrec_dist.kernels.options import inline, kernel
from matrec_dist.learners.segmenter import VOID

#: Rows and columns to a pixel's neighbours, anticlockwise from the east. Bit ``i`` of a neighbourhood is the ``i``-th.
NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
SURROUNDED = 255  #: the neighbourhood of a pixel that has all eight
LAYERS = 64  #: of pixels that are taken off each side, so that regions up to twice as thick become lines
_SPUR = 1.5  # a branch no longer than this many radii of its junction only leads to a corner or a bump
_LONGEST_SPUR = int(_SPUR * LAYERS)
_PINHOLES = (1, 3)  # the sides of the squares that are filled
#: Pixels beyond which the picture has no effect on a skeleton.
REACH = 2 * LAYERS + _LONGEST_SPUR + 2 + sum(_PINHOLES)


def skeletons(labels: np.ndarray, *, prune: bool = True) -> np.ndarray:
    """Thin every region, by at most `LAYERS`.

    Parameters
    ----------
    labels
        ``(rows, columns)`` uint8.
    prune
        Ignore pinholes, and remove the short branches that lead to corners and bumps of an outline.

    Returns
    -------
    ndarray
        ``(rows, columns)`` uint8: which of its `NEIGHBOURS` each pixel of a skeleton is joined to; elsewhere 0.
    """
    filled = _without_pinholes(labels) if prune else labels
    padded = np.pad(filled, 1, constant_values=VOID)
    steps = np.array([row * padded.shape[1] + column for row, column in NEIGHBOURS])
    neighbourhoods = _neighbourhoods(padded).ravel()
    depths = np.zeros(padded.size, np.uint8)
    _thin(neighbourhoods, steps, _removable(), depths)
    if prune:
        neighbourhoods = _without_spurs(neighbourhoods, steps, depths)
    return neighbourhoods.reshape(padded.shape)[1:-1, 1:-1] * (filled == labels)


def _without_pinholes(labels: np.ndarray) -> np.ndarray:
    """Fill each small square that one class encloses, since a skeleton would go round it on both sides."""
    for side in _PINHOLES:
        square = np.ones((side, side), np.uint8)
        ring = np.pad(1 - square, 1, constant_values=1)
        lowest, highest = cv2.erode(labels, ring), cv2.dilate(labels, ring)
        enclosed = (lowest == highest).view(np.uint8)
        labels = cv2.copyTo(cv2.dilate(lowest * enclosed, square), cv2.dilate(enclosed, square), labels.copy())
    return labels


@cache
def _removable() -> np.ndarray:
    """For each of the two passes and each neighbourhood, whether the pixel goes: the paper's conditions G1 to G3."""
    x = [(np.arange(256) >> (bit % 8) & 1).astype(bool) for bit in range(9)]
    sides = (0, 2, 4, 6)
    crossings = sum(~x[i] & (x[i + 1] | x[i + 2]) for i in sides)
    pairs = np.minimum(sum(x[i] | x[i + 1] for i in sides), sum(x[i + 1] | x[i + 2] for i in sides))
    simple = (crossings == 1) & (pairs >= 2) & (pairs <= 3)
    first = ~((x[1] | x[2] | ~x[7]) & x[0])
    second = ~((x[5] | x[6] | ~x[3]) & x[4])
    return np.stack([simple & first, simple & second])


@cache
def step_lengths(width: float, height: float) -> np.ndarray:
    """For each neighbourhood, the length of skeleton that its pixel stands for.

    Along a line that is half the chord between the two neighbours, which hardly depends on the line's direction.
    At an end or a junction it is half the way to each neighbour.

    Parameters
    ----------
    width, height
        Of a pixel.
    """
    lengths = np.zeros(256)
    for neighbourhood in range(256):
        joined = [offset for bit, offset in enumerate(NEIGHBOURS) if neighbourhood >> bit & 1]
        points = [(row * height, column * width) for row, column in joined]
        if len(points) == 2:
            lengths[neighbourhood] = math.dist(*points) / 2
        else:
            lengths[neighbourhood] = sum(math.hypot(*point) for point in points) / 2
    return lengths


@kernel
def _neighbourhoods(padded: np.ndarray) -> np.ndarray:
    found = np.zeros(padded.shape, np.uint8)
    for y in range(1, padded.shape[0] - 1):
        above, row, below, out = padded[y - 1], padded[y], padded[y + 1], found[y]
        for x in range(padded.shape[1] - 2):
            own = row[x + 1]
            upper = (above[x + 2] == own) << 1 | (above[x + 1] == own) << 2 | (above[x] == own) << 3
            lower = (below[x] == own) << 5 | (below[x + 1] == own) << 6 | (below[x + 2] == own) << 7
            beside = (row[x + 2] == own) | (row[x] == own) << 4
            out[x + 1] = 0 if own == VOID else upper | lower | beside
    return found


@kernel
def _thin(neighbourhoods: np.ndarray, steps: np.ndarray, removable: np.ndarray, depths: np.ndarray) -> None:
    """The arrays are flat. A pixel waits in the queue until both kinds of pass have seen its neighbourhood."""
    passes_left = np.zeros(len(neighbourhoods), np.uint8)
    queue = np.empty(len(neighbourhoods) + 1, np.uint32)
    doomed = np.empty(len(neighbourhoods) + 1, np.uint32)
    waiting = np.uint64(0)
    for pixel in range(len(neighbourhoods)):
        if neighbourhoods[pixel] != SURROUNDED and neighbourhoods[pixel] != 0:
            queue[waiting] = pixel
            passes_left[pixel] = 2
            waiting += np.uint64(1)
    for turn in range(2 * LAYERS):
        kept = removed = np.uint64(0)
        for pixel in queue[:waiting]:
            goes = removable[turn % 2, neighbourhoods[pixel]]
            doomed[removed] = queue[kept] = pixel
            removed += np.uint64(goes)
            passes_left[pixel] = 0 if goes else passes_left[pixel] - 1
            kept += np.uint64(passes_left[pixel] > 0)
            depths[pixel] = turn // 2
        for pixel in doomed[:removed]:
            neighbourhoods[pixel] = 0
        for pixel in doomed[:removed]:
            for bit in range(8):
                neighbour = np.uint32(pixel + steps[bit])
                link = neighbourhoods[neighbour] & _opposite(bit)
                neighbourhoods[neighbour] ^= link
                queue[kept] = neighbour
                kept += np.uint64((link != 0) & (passes_left[neighbour] == 0))
                passes_left[neighbour] = max(passes_left[neighbour], 2 * (link != 0))
        waiting = kept


@kernel
def _without_spurs(neighbourhoods: np.ndarray, steps: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Walk in from each end. A branch goes if it meets a junction hardly farther in than the outline is."""
    pruned = neighbourhoods.copy()
    walked = np.empty(_LONGEST_SPUR, np.int64)
    for end in range(len(neighbourhoods)):
        pixel, onward, back, length = end, np.int64(neighbourhoods[end]), 0, 0
        while _is_one_way(onward) and length < _LONGEST_SPUR:
            bit = 0
            while onward >> bit != 1:
                bit += 1
            walked[length] = pixel
            pixel, back, length = pixel + steps[bit], _opposite(bit), length + 1
            onward = neighbourhoods[pixel] ^ back
        is_junction = onward != 0 and not _is_one_way(onward)
        if length and is_junction and length <= _SPUR * (depths[pixel] + 1):
            pruned[walked[:length]] = 0
            pruned[pixel] ^= back
    return pruned


@inline
def _opposite(bit: int) -> int:
    return 1 << (bit + 4) % 8


@inline
def _is_one_way(links: int) -> bool:
    return links != 0 and links & (links - 1) == 0
