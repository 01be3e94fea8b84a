"""Raw pixel patches: RGB, CIELab and grey."""

from typing import Annotated

import cv2
import numpy as np
from annotated_types import Interval

from matrec_dist.features.image import Descriptors, Image, Step, mirrored
from matrec_dist.kernels.simd import kernel

Width = Annotated[int, Interval(ge=1, le=15)]


def color(image: Image, *, step: Step = 5, width: Width = 3) -> Descriptors:
    """RGB patches (Liu et al. 2010, section 3a).

    Parameters
    ----------
    image : Image
    step : int
        Pixels between descriptors; with 0, 5 or as many more as leave about 2,500 in the mask.
    width : int
        Of a patch, in pixels.

    Returns
    -------
    Descriptors
        ``(n, 3 * width**2)`` values in [0, 1].

    References
    ----------
    Liu, Sharan, Adelson and Rosenholtz (2010). Exploring features in a Bayesian framework for material recognition.
        CVPR.
    """
    return _patches(image, image.rgb, step, width)


def lab(image: Image, *, step: Step = 5, width: Width = 3) -> Descriptors:
    """CIELab patches.

    Parameters
    ----------
    image : Image
    step : int
        Pixels between descriptors; with 0, 5 or as many more as leave about 2,500 in the mask.
    width : int
        Of a patch, in pixels.

    Returns
    -------
    Descriptors
        ``(n, 3 * width**2)`` values in [0, 1].
    """
    return _patches(image, image.lab, step, width)


def stf(image: Image, *, step: Step = 2) -> Descriptors:
    """What a texton forest tests: 21-pixel CIELab patches, at a third of the resolution.

    Parameters
    ----------
    image : Image
    step : int
        Pixels between descriptors, at that resolution.

    Returns
    -------
    Descriptors
        ``(n, 147)`` values in [0, 1].

    References
    ----------
    Shotton, Johnson and Cipolla (2008). Semantic texton forests for image categorization and segmentation. CVPR.
    """
    return lab(image.scaled(1 / 3), step=step, width=7)


def patch(image: Image, *, step: Step = 3, width: Width = 5) -> Descriptors:
    """Grey patches of the standardised image, their contrast compressed.

    Parameters
    ----------
    image : Image
    step : int
        Pixels between descriptors; with 0, 5 or as many more as leave about 2,500 in the mask.
    width : int
        Of a patch, in pixels.

    Returns
    -------
    Descriptors
        ``(n, width**2)`` values.

    References
    ----------
    Varma and Zisserman (2009). A statistical approach to material classification using image patch exemplars. PAMI.
    """
    grey = cv2.cvtColor(image.rgb, cv2.COLOR_RGB2GRAY)
    raw = _patches(image, grey, step, width)
    means, spreads = cv2.meanStdDev(grey, mask=image.mask.view(np.uint8))
    mean, spread = means.item() / 255, spreads.item() / 255
    values = (raw.values - mean) / max(spread, 1 / 255)
    norms = np.linalg.norm(values, axis=1, keepdims=True) + 1e-6
    return Descriptors(values * (np.log1p(norms / 0.03) / norms), raw.positions, raw.scales)


def _patches(image: Image, pixels: np.ndarray, step: int, width: int) -> Descriptors:
    points = image.grid(step)
    padded = mirrored(pixels, width // 2)
    stride, channels = padded[0].size, padded[0, 0].size
    corners = points[:, 0] * stride + points[:, 1] * channels
    offsets = np.arange(width)[:, None] * stride + np.arange(width * channels)
    values = _copy(padded.ravel(), corners, offsets.ravel())
    return image.describe(values, points, width)


@kernel
def _copy(pixels: np.ndarray, corners: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    out = np.empty((len(corners), len(offsets)), np.float32)
    for n in range(len(corners)):
        for k in range(len(offsets)):
            out[n, k] = pixels[np.uint64(corners[n] + offsets[k])] * np.float32(1 / 255)
    return out
