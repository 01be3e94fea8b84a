import numpy as np
import pytest
from scipy import ndimage

from matrec_dist.features import sift
from matrec_dist.features.image import Image
from tests.features.pictures import grey_image
from tests.helpers import texture


@pytest.mark.parametrize(("step", "cell", "root"), [(5, 4, False), (3, 6, True), (16, 2, False)])
def test_sift_equals_plain_numpy(step, cell, root):
    image = Image(texture("blobs", 0, (61, 75)))
    magnitude, angle = image.gradients
    distance = abs((angle[..., None] * 4 / np.pi - np.arange(8) + 4) % 8 - 4)
    planes, window = magnitude[..., None] * (1 - distance).clip(0), cell - abs(np.arange(1 - cell, cell))
    for axis in (0, 1):
        planes = ndimage.convolve1d(planes, window, axis, mode="constant")
    points, offsets = image.grid(step, 3 * cell // 2), np.arange(4) * cell - 3 * cell // 2
    cells = np.stack([planes[np.ix_(y + offsets, x + offsets)] * sift.CELL_WEIGHTS[..., None] for y, x in points])
    values = cells.reshape(-1, 128)
    values = np.minimum(values / np.linalg.norm(values, axis=1, keepdims=True), 0.2)
    values = np.sqrt(values / values.sum(axis=1, keepdims=True)) if root else values
    expected = values / np.linalg.norm(values, axis=1, keepdims=True)
    np.testing.assert_allclose(sift.sift(image, step=step, cell=cell, root=root).values, expected, atol=1e-3)


def test_sift_of_a_ramp_fills_one_orientation():
    values = sift.sift(grey_image(np.tile(np.arange(64) * 3, (64, 1)).T)).values.reshape(-1, 8)
    assert values[:, 2].sum() > 0.99 * values.sum()
