"""Altered views of a labelled image, from which forests learn their invariances."""

import cv2
import numpy as np

from matrec_dist.features.image import Image


def altered(image: Image, labels: np.ndarray, view: int, rng: np.random.Generator) -> tuple[Image, np.ndarray]:
    """View 0 is the image itself. Others are scaled, rotated, sheared and relit, and odd ones flipped."""
    if not view:
        return image, labels
    size = labels.shape[::-1]
    centre = (np.array(size) - 1) / 2
    linear = cv2.getRotationMatrix2D((0, 0), rng.uniform(-7, 7), np.exp(rng.uniform(-0.25, 0.25)))[:, :2]
    linear = linear @ [[(-1) ** view * np.exp(rng.uniform(-0.1, 0.1)), rng.uniform(-0.1, 0.1)], [0, 1]]
    matrix = np.column_stack([linear, centre - linear @ centre + rng.uniform(-4, 4, 2)])
    rgb, labels = (
        cv2.warpAffine(plane, matrix, size, flags=method, borderMode=cv2.BORDER_REFLECT)
        for plane, method in ((image.rgb, cv2.INTER_CUBIC), (labels, cv2.INTER_NEAREST))
    )
    gains = np.exp(rng.uniform(-0.2, 0.2) + rng.uniform(-0.03, 0.03, 3))
    curves = (np.arange(256)[:, None] * gains + rng.uniform(-12, 12)).clip(0, 255).astype(np.uint8)
    return Image(cv2.LUT(rgb, curves[None])), labels
