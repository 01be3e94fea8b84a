import cv2
import numpy as np
import pytest

from matrec_dist.features.bilateral import bilateral


def test_the_bilateral_grid_is_near_the_exact_filter_and_keeps_a_step():
    plane = (np.random.default_rng(0).normal(0.3, 0.02, (80, 80)) + 0.4 * (np.arange(80) >= 40)).astype(np.float32)
    base = bilateral(plane, spatial_sigma=5, range_sigma=0.08)
    assert abs(base - cv2.bilateralFilter(plane, 31, 0.08, 5)).mean() < 0.002
    assert (base[:, 40] - base[:, 39]).mean() == pytest.approx(0.4, abs=0.02)
