"""The grid on which dense features are taken."""

import numpy as np
import pytest

from matrec_dist.features.image import Image


@pytest.mark.parametrize(
    ("side", "masked", "step"), [(64, 64, 5), (250, 250, 5), (500, 500, 10), (500, 350, 7), (500, 40, 5)]
)
def test_a_step_of_zero_follows_the_area_that_counts(side, masked, step):
    mask = np.zeros((side, side), bool)
    mask[:masked, :masked] = True
    image = Image(np.zeros((side, side, 3), np.uint8), mask)
    assert np.array_equal(image.grid(0), image.grid(step))
