import numpy as np
import pytest

from matrec_dist.features import curvature, strips
from tests.features.pictures import disc, grey_image


@pytest.mark.parametrize("radius", [30, 90])
def test_a_discs_curvature_follows_its_radius(radius):
    turn = np.median(curvature.curvature(disc(radius)).values[:, 2]) ** 2
    assert turn == pytest.approx(16 / radius, rel=0.25)


def test_a_slice_sees_the_edge_in_its_middle_and_a_ribbon_all_along():
    across, along = (f(disc(90)).values.mean(axis=0).reshape(6, 12) for f in (strips.edge_slice, strips.edge_ribbon))
    assert across[2:4, 0].min() > 0.5 > 10 * across[[0, 5]].max()
    assert along[:, 0].min() > 0.5


def test_a_blank_image_has_no_edges():
    assert len(strips.edge_slice(grey_image(np.full((90, 90), 77)))) == 0
