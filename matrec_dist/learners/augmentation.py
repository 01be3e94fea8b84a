"""Altered views of a labelled image, from which forests learn their invariances."""

import cv2
import numpy as np

from matrec_dist.features.image import Image


def altered(image: Image, labels: np.ndarray, view: int, rng: np.random.Generator) -> tuple[Image, np.ndarray]:
    """Scale, rotate, shear and relight an image at random, and move its labels with it.

    Parameters
    ----------
    image : Image
    labels : numpy.ndarray
        ``(height, width)`` uint8.
    view : int
        View 0 is the image itself, and odd views are also flipped.
    rng : numpy.random.Generator

    Returns
    -------
    image : Image
    labels : numpy.ndarray

    References
    ----------
    Shotton, Johnson and Cipolla (2008). Semantic texton forests for image categorization and segmentation. CVPR.
    """
    if not view:
        return image, labels
    size = labels.shape[::-1]
    centre = (np.array(size) - 1) / 2
    degrees = rng.uniform(-7, 7)
    scale = np.exp(rng.uniform(-0.25, 0.25))
    stretch = (-1) ** view * np.exp(rng.uniform(-0.1, 0.1))
    shear = rng.uniform(-0.1, 0.1)
    linear = cv2.getRotationMatrix2D((0, 0), degrees, scale)[:, :2] @ [[stretch, shear], [0, 1]]
    shift = centre - linear @ centre + rng.uniform(-4, 4, 2)
    matrix = np.column_stack([linear, shift])
    rgb = cv2.warpAffine(image.rgb, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    labels = cv2.warpAffine(labels, matrix, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)

    gains = np.exp(rng.uniform(-0.2, 0.2) + rng.uniform(-0.03, 0.03, 3))
    curves = np.arange(256)[:, None] * gains + rng.uniform(-12, 12)
    table = curves.clip(0, 255).astype(np.uint8)
    return Image(cv2.LUT(rgb, table[None])), labels
