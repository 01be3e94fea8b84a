"""What each cell of a coarse grid looks like, for the segmentation forest."""

import cv2
import numpy as np

from matrec_dist.features.image import Image, resize
from matrec_dist.kernels.simd import kernel

IMAGE_PLANES = 3 + 8 + 2 + 2  # colour, gradient orientations, contrast and roughness, position


def image_planes(image: Image, grid: tuple[int, int]) -> np.ndarray:
    """Each cell's colour, gradient orientations, contrast, roughness and position.

    Parameters
    ----------
    image : Image
    grid : tuple of int
        Rows and columns.

    Returns
    -------
    numpy.ndarray
        ``(rows, columns, IMAGE_PLANES)`` values from 0 to about 1.
    """
    colour = (resize(image.lab, grid) - np.array([0, 78, 68], np.float32)) / np.array([255, 110, 130], np.float32)
    energy = _orientations(*image.gradients, *grid) * np.float32(grid[0] * grid[1] / image.mask.size)
    strength = energy.sum(axis=2, keepdims=True)
    fine = resize(abs(cv2.Laplacian(image.grey, cv2.CV_32F)), grid)[..., None]
    position = (np.indices(grid, np.float32).transpose(1, 2, 0) + 0.5) / np.array(grid, np.float32)
    position[..., 1] = abs(2 * position[..., 1] - 1)
    orientations = np.sqrt(energy / (strength + 0.003))
    contrast = 2.2 * np.sqrt(strength)
    roughness = fine / (6 * strength + 0.01)
    return np.dstack([colour, orientations, contrast, roughness, position])


@kernel
def _orientations(magnitude: np.ndarray, angle: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Each cell's gradient, summed in 8 orientations without sign."""
    height, width = magnitude.shape
    out = np.zeros((rows, columns, 8), np.float32)
    cells = (np.arange(width) * columns // width).astype(np.uint32)
    for y in range(height):
        row = out[y * rows // height]
        for x in range(width):
            row[cells[x], np.uint32(angle[y, x] * np.float32(8 / np.pi) + np.float32(0.5)) & 7] += magnitude[y, x]
    return out
