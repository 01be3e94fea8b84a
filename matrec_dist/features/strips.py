"""Reflectance cues: histograms of gradients in strips laid across and along edges."""

import numpy as np

from matrec_dist.features.image import Descriptors, Image
from matrec_dist.kernels.simd import bin_shares, kernel, load, store, total

CELLS, BINS = 6, 12
LENGTH, WIDTH = 18, 3
ACROSS, ALONG = 0.0, np.pi / 2
_STEPS = np.repeat(np.arange(LENGTH, dtype=np.float32) - (LENGTH - 1) / 2, WIDTH)
_SIDES = np.tile(np.arange(WIDTH, dtype=np.float32) - (WIDTH - 1) / 2, LENGTH)
_BIN_NUMBERS = np.arange(3 * BINS, dtype=np.float32) % BINS
_BINS_PER_RADIAN = np.float32(BINS / (2 * np.pi))


def edge_slice(image: Image) -> Descriptors:
    """Histograms of gradient orientation across each edge.

    Gloss and translucency show as intensity changes along an edge's normal (Liu et al. 2010, section 3d).

    Parameters
    ----------
    image : Image

    Returns
    -------
    Descriptors
        ``(n_edge_points, 72)`` values; none for an image without edges.

    References
    ----------
    Liu, Sharan, Adelson and Rosenholtz (2010). Exploring features in a Bayesian framework for material recognition.
        CVPR.
    Dalal and Triggs (2005). Histograms of oriented gradients for human detection. CVPR.
    """
    return _strip_histograms(image, ACROSS)


def edge_ribbon(image: Image) -> Descriptors:
    """The same histograms as `edge_slice`, along each edge.

    Parameters
    ----------
    image : Image

    Returns
    -------
    Descriptors
        ``(n_edge_points, 72)`` values; none for an image without edges.

    References
    ----------
    Liu, Sharan, Adelson and Rosenholtz (2010). Exploring features in a Bayesian framework for material recognition.
        CVPR.
    Dalal and Triggs (2005). Histograms of oriented gradients for human detection. CVPR.
    """
    return _strip_histograms(image, ALONG)


def strip_ends(image: Image, turn: float) -> tuple[np.ndarray, np.ndarray]:
    """Find the edge points whose strips end inside the mask.

    Parameters
    ----------
    image : Image
    turn : float
        Radians from an edge's normal to its strip: `ACROSS` or `ALONG`.

    Returns
    -------
    inside : numpy.ndarray
        Indices into ``image.edges.points``.
    directions : numpy.ndarray
        ``(n, 2)`` unit vectors along their strips, as rows and columns.
    """
    angle = image.edges.normals + np.float32(turn)
    directions = np.stack([np.sin(angle), np.cos(angle)], axis=1)
    inside = np.flatnonzero(_inside(image.mask, image.edges.points, directions))
    return inside, directions.take(inside, axis=0)  # ten times quicker than indexing rows of two


def _strip_histograms(image: Image, turn: float) -> Descriptors:
    inside, directions = strip_ends(image, turn)
    points = image.edges.points.take(inside, axis=0)
    values = _histograms(*image.gradients, points, directions, image.edges.normals[inside])
    return image.describe(values, points, LENGTH)


@kernel
def _inside(mask: np.ndarray, points: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Also keeps a margin of two pixels from the border, which `_histograms` relies on."""
    inside = np.ones(len(points), np.bool_)
    for i in range(len(points)):
        for reach in (-LENGTH / 2, LENGTH / 2):
            y = int(points[i, 0] + reach * directions[i, 0] + 0.5)
            x = int(points[i, 1] + reach * directions[i, 1] + 0.5)
            if not (2 <= y < mask.shape[0] - 2 and 2 <= x < mask.shape[1] - 2 and mask[y, x]):
                inside[i] = False
    return inside


@kernel
def _histograms(
    magnitude: np.ndarray, angle: np.ndarray, points: np.ndarray, directions: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """Orientations are relative to the edge's normal, and shared between the two nearest bins.

    As in HOG, each cell is normalised by itself; those far fainter than their strip stay short.
    """
    width, count = np.uint32(magnitude.shape[1]), LENGTH * WIDTH
    magnitudes, angles = magnitude.ravel(), angle.ravel()
    out = np.empty((len(points), CELLS * BINS), np.float32)
    pixels, norms = np.empty(count, np.uint32), np.empty(CELLS, np.float32)
    for i in range(len(points)):
        y, x = np.float32(points[i, 0] + 0.5), np.float32(points[i, 1] + 0.5)
        dy, dx = directions[i, 0], directions[i, 1]
        for k in range(count):
            row = y + _STEPS[k] * dy + _SIDES[k] * dx
            column = x + _STEPS[k] * dx - _SIDES[k] * dy
            pixels[k] = np.uint32(np.int32(row)) * width + np.uint32(np.int32(column))
        turn = normals[i] * _BINS_PER_RADIAN + np.float32(BINS)
        centres = load(_BIN_NUMBERS, int(turn), BINS) + (turn - np.floor(turn))
        for cell in range(CELLS):
            votes = centres * np.float32(0)
            for k in range(cell * count // CELLS, (cell + 1) * count // CELLS):
                shares = bin_shares(centres - angles[pixels[k]] * _BINS_PER_RADIAN, BINS)
                votes = votes + shares * magnitudes[pixels[k]]
            store(out, (i * CELLS + cell) * BINS, votes)
            norms[cell] = total(votes * votes)
        floor = np.float32(0.1) * np.sqrt(total(load(norms, 0, CELLS))) + np.float32(1e-6)
        for cell in range(CELLS):
            at = (i * CELLS + cell) * BINS
            store(out, at, load(out, at, BINS) * (1 / (np.sqrt(norms[cell]) + floor)))
    return out
