import numpy as np

from matrec_dist.features import patches
from matrec_dist.features.image import Image
from tests.helpers import texture


def test_patches_are_the_pixels_inside_the_mask():
    mask = np.zeros((96, 128), bool)
    mask[20:60, 30:90] = True
    image = Image(texture("grain", 0), mask)
    points = image.grid(5)
    assert mask[tuple(points.T)].all()
    assert len(points) == 8 * 12
    expected = [image.rgb[y - 1 : y + 2, x - 1 : x + 2].ravel() / 255 for y, x in points]
    np.testing.assert_allclose(patches.color(image).values, expected, atol=1e-6)
