import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import label, regionprops
from skimage.morphology import thin

from matrec_dist.measuring.regions import Regions, centroids, regions, sizes
from matrec_dist.measuring.skeletons import skeletons


def blotches(seed, shape, sigma):
    """Three classes and void."""
    fields = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(*shape, 4)), (0, 0), sigma)
    return np.array([0, 1, 2, 255], np.uint8)[fields.argmax(axis=2)]


def table(labels, spacing=(1, 1), side=2048):
    """Sorted rows of class, x, y, area, diameter, length and width."""
    found = Regions(*map(np.concatenate, zip(*regions(labels, spacing, side), strict=True)))
    rows = np.column_stack([found.labels, *centroids(found), *sizes(found, spacing)])
    return rows[np.lexsort(rows.round(6).T[::-1])]


@pytest.mark.parametrize("sigma", [0.3, 1.5, 6])
def test_skeletons_are_those_of_scikit_image(sigma):
    labels = blotches(1, (70, 90), sigma)
    expected = sum(thin(labels == kind).astype(np.uint8) * (kind + 1) for kind in range(3))
    alone = np.bincount(label(expected).ravel())[label(expected)] == 1
    assert np.array_equal(skeletons(labels, prune=False) > 0, (expected > 0) & ~alone)


def test_places_and_areas_are_those_of_regionprops():
    labels = blotches(2, (80, 110), 1.5)
    found = regionprops(label(labels, background=255), labels)
    expected = [[r.intensity_max, *r.centroid[::-1], r.area, r.equivalent_diameter_area] for r in found]
    assert table(labels)[:, :5] == pytest.approx(np.array(sorted(expected)))


@given(st.integers(0, 99), st.integers(1, 60), st.integers(1, 60), st.sampled_from([0.3, 2, 8]), st.integers(7, 40))
def test_tiles_change_nothing(seed, height, width, sigma, side):
    labels = blotches(seed, (height, width), sigma)
    np.testing.assert_allclose(table(labels, side=side), table(labels), atol=1e-8)


def test_tiles_change_nothing_for_regions_thicker_than_their_margins():
    labels = cv2.resize(blotches(3, (30, 40), 4), (1000, 750), interpolation=cv2.INTER_NEAREST)
    np.testing.assert_allclose(table(labels, side=300), table(labels), rtol=1e-7)


def drawn(inside):
    y, x = np.mgrid[-300:300, -300:300] + 0.25
    return np.where(inside(x, y), 0, 255).astype(np.uint8)


@pytest.mark.parametrize(("length", "width"), [(200, 2), (200, 9), (120, 30), (500, 120), (500, 150)])
@pytest.mark.parametrize("degrees", [0, 15, 30, 45])
def test_a_bar_has_its_length_and_width_at_any_angle(length, width, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    [row] = table(drawn(lambda x, y: (abs(x * cos + y * sin) < length / 2) & (abs(y * cos - x * sin) < width / 2)))
    assert row[5] == pytest.approx(length, rel=0.07)
    assert row[6] == pytest.approx(width, rel=0.08)


@pytest.mark.parametrize("diameter", [8, 40, 300])
def test_a_disc_is_as_long_as_it_is_wide(diameter):
    [row] = table(drawn(lambda x, y: np.hypot(x, y) < diameter / 2))
    assert row[4:] == pytest.approx([diameter] * 3, rel=0.06)


def test_a_curved_crack_is_measured_along_its_course():
    [row] = table(drawn(lambda x, y: (abs(np.hypot(x, y) - 100) < 2) & (y > 0)))
    assert row[5:] == pytest.approx([np.pi * 100, 4], rel=0.03)


def pitted(labels, seed, share):
    """With holes of one to nine pixels in that share of its places, some of which notch the outline."""
    rng = np.random.default_rng(seed)
    for row, column in np.argwhere(rng.random(labels.shape) < share):
        labels[row : row + rng.integers(1, 4), column : column + rng.integers(1, 4)] = 1
    return labels


def largest_of_class_0(labels):
    return max((row for row in table(labels) if row[0] == 0), key=lambda row: row[3])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("inside", "length", "share"),
    [
        (lambda x, y: (abs(x) < 150) & (abs(y) < 25), 300, 0.01),
        (lambda x, y: np.hypot(x, y) < 30, 60, 0.01),
        (lambda x, y: (np.hypot(x, y) < 30) & (np.hypot(x, y) > 5), 60, 0),
        (lambda x, y: (abs(np.hypot(x, y) - 100) < 6) & (y > 0), np.pi * 100, 0.004),
    ],
)
def test_pinholes_and_a_ragged_outline_add_no_length(inside, length, share, seed):
    assert largest_of_class_0(pitted(drawn(inside), seed, share))[5] == pytest.approx(length, rel=0.1)


def test_a_branched_crack_includes_its_branch():
    [row] = table(drawn(lambda x, y: ((abs(x) < 100) & (abs(y) < 2)) | ((abs(x) < 2) & (abs(y - 40) < 40))))
    assert row[5:] == pytest.approx([280, 4], rel=0.03)


def test_pixels_need_not_be_square():
    [row] = table(drawn(lambda x, y: (abs(x) < 2) & (abs(y) < 100)), spacing=(0.5, 2))
    assert row[[3, 5, 6]] == pytest.approx([800, 400, 2], rel=0.02)
