"""Whether an image is at the scale of the training images, from how its contrast is spread over sizes of detail."""

from collections.abc import Sequence

import cv2
import numpy as np

from matrec_dist.encoding.base import Arrays

BANDS = 5
SIDE = 512  #: the most pixels each way that a signature is taken from
#: How much each part of a signature varies between sessions, even if the training images are all of one.
_LEAST_DEVIATIONS = np.array([0.2, 0.12, 0.1, 0.1] + [0.07] * BANDS)
_QUANTISATION = 0.1  # grey levels, which keep a flat image's logarithms finite


def signature(rgb: np.ndarray) -> np.ndarray:
    """How fast contrast grows from each octave of detail to the next, and how patchy it is in each.

    Neither changes with brightness or contrast.

    Parameters
    ----------
    rgb
        ``(rows, columns, 3)`` uint8. Of a large image, the middle is used.

    Returns
    -------
    ndarray
        ``(2 * BANDS - 1,)`` logarithms of ratios.
    """
    top, left = (max(0, (side - SIDE) // 2) for side in rgb.shape[:2])
    grey = cv2.cvtColor(rgb[top : top + SIDE, left : left + SIDE], cv2.COLOR_RGB2GRAY).astype(np.float32)
    typical, patchiness = [], []
    for _ in range(BANDS):
        smooth = cv2.GaussianBlur(grey, (5, 5), 1)
        detail = np.abs(grey - smooth) + _QUANTISATION
        typical.append(2 * np.log(np.sqrt(detail).mean()))
        patchiness.append(np.log(detail.mean()) - typical[-1])
        grey = np.ascontiguousarray(smooth[::2, ::2])
    return np.concatenate([np.diff(typical), patchiness]).astype(np.float32)


def fit_signatures(signatures: np.ndarray) -> Arrays:
    """A Gaussian over the ``(n, dims)`` signatures of the training images."""
    mean = signatures.mean(axis=0)
    spread = (signatures - mean).astype(np.float64)
    covariance = spread.T @ spread / len(signatures) + np.diag(_LEAST_DEVIATIONS**2)
    return {"mean": mean, "precision": np.linalg.inv(covariance).astype(np.float32)}


def distance(state: Arrays, signatures: Sequence[np.ndarray]) -> float:
    """The median Mahalanobis distance of some signatures from the training images'."""
    offsets = np.array(signatures) - state["mean"]
    return float(np.median(np.sqrt(((offsets @ state["precision"]) * offsets).sum(axis=1))))
