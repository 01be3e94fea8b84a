"""Outline shape."""

import numpy as np

from matrec_dist.features.image import Descriptors, Image
from matrec_dist.kernels.simd import kernel

SCALES = (2, 8, 16)


def curvature(image: Image) -> Descriptors:
    """How far each edge turns over 2, 8 and 16 pixels either side (Liu et al. 2010, section 3c).

    Near a chain's end, the span is what the chain has left.

    Parameters
    ----------
    image : Image

    Returns
    -------
    Descriptors
        ``(n_edge_points, 3)`` square roots of angles in radians, since most turns are slight.

    References
    ----------
    Liu, Sharan, Adelson and Rosenholtz (2010). Exploring features in a Bayesian framework for material recognition.
        CVPR.
    """
    edges = image.edges
    cross, dot = _turns(edges.chains, edges.places)
    return image.describe(np.sqrt(np.arctan2(cross, dot)), edges.points, 2 * SCALES[-1])


@kernel
def _turns(chains: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The cross and dot products of the chords before and after each edge point, at each scale."""
    out = np.empty((2, len(places), len(SCALES)), np.float32)
    for i in range(len(places)):
        first, last = places[i, 1], places[i, 2]
        for j in range(len(SCALES)):
            span = min(SCALES[j], (last - first) // 2)
            at = min(max(places[i, 0], first + span), last - span)
            ay, ax = chains[at, 0] - chains[at - span, 0], chains[at, 1] - chains[at - span, 1]
            by, bx = chains[at + span, 0] - chains[at, 0], chains[at + span, 1] - chains[at, 1]
            out[0, i, j] = abs(ax * by - ay * bx)
            out[1, i, j] = ax * bx + ay * by
    return out
