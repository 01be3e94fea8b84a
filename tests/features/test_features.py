import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.filters import gabor_kernel

from matrec_dist.features import FEATURES, curvature, jet, luminance, patches, sift, strips, tiny
from matrec_dist.features.bilateral import bilateral
from matrec_dist.features.image import Image
from tests.helpers import texture

WIDTHS = {"color": 27, "jet": 64, "sift": 128, "micro-jet": 64, "micro-sift": 128, "curvature": 3, "edge-slice": 72}
WIDTHS |= {"edge-ribbon": 72, "lab": 27, "patch": 25, "stf": 147, "tiny": 256, "luminance": 45}


def grey_image(plane):
    return Image(np.repeat(plane.astype(np.uint8)[..., None], 3, axis=2))


def disc(radius, side=220):
    plane = cv2.circle(np.full((side, side), 40, np.uint8), (side // 2, side // 2), radius, 220, -1, cv2.LINE_AA)
    return grey_image(plane)


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([0, 1, 256]), st.floats(0, 1), st.integers(0, 99))
def test_any_image_gives_finite_descriptors_of_the_declared_width(height, width, levels, share, seed):
    rng = np.random.default_rng(seed)
    mask = rng.random((height, width)) < share
    mask[rng.integers(height), rng.integers(width)] = True
    image = Image((rng.integers(0, levels + 1, (height, width, 3)) * 255 // max(1, levels)).astype(np.uint8), mask)
    assert set(WIDTHS) == {name for name, feature in FEATURES.items() if not feature.pin}
    for name, dims in WIDTHS.items():
        found = FEATURES[name].extract(image)
        assert found.values.shape == (len(found.positions), dims) == (len(found.scales), dims)
        assert found.values.dtype == np.float32
        assert np.isfinite(found.values).all()
        assert ((found.positions > 0) & (found.positions < 1)).all()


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


def test_jets_equal_scikit_images_gabor_filters():
    image, responses = Image(texture("grain", 1, (50, 57))), []
    rows, columns = image.grid(5).T
    for sigma, radius in zip(jet.SIGMAS, jet.RADII, strict=True):
        bank = []
        for turn in [None, *range(8)]:
            frequency = 0 if turn is None else 1 / (jet.WAVELENGTH * sigma)
            kernel = gabor_kernel(frequency, (turn or 0) * np.pi / 8, sigma_x=sigma, sigma_y=sigma, n_stds=30)
            y, x = np.array(kernel.shape) // 2
            bank.append(kernel[y - radius : y + radius + 1, x - radius : x + radius + 1])
        gauss = bank[0].real / bank[0].real.sum()
        for kernel in [*np.real(bank[1:]), *np.imag(bank[1:])]:
            kernel = kernel - gauss * kernel.sum()
            responses.append(ndimage.correlate(image.grey, kernel / abs(kernel).sum(), mode="mirror")[rows, columns])
    values = np.stack(responses, axis=1)
    norms = np.linalg.norm(values, axis=1, keepdims=True)
    np.testing.assert_allclose(jet.jet(image).values, values * np.log1p(norms / jet.WEBER) / norms, atol=2e-4)


def test_the_bilateral_grid_is_near_the_exact_filter_and_keeps_a_step():
    plane = (np.random.default_rng(0).normal(0.3, 0.02, (80, 80)) + 0.4 * (np.arange(80) >= 40)).astype(np.float32)
    base = bilateral(plane, spatial_sigma=5, range_sigma=0.08)
    assert abs(base - cv2.bilateralFilter(plane, 31, 0.08, 5)).mean() < 0.002
    assert (base[:, 40] - base[:, 39]).mean() == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize("radius", [30, 90])
def test_a_discs_curvature_follows_its_radius(radius):
    turn = np.median(curvature.curvature(disc(radius)).values[:, 2]) ** 2
    assert turn == pytest.approx(16 / radius, rel=0.25)


def test_a_slice_sees_the_edge_in_its_middle_and_a_ribbon_all_along():
    across, along = (f(disc(90)).values.mean(axis=0).reshape(6, 12) for f in (strips.edge_slice, strips.edge_ribbon))
    assert across[2:4, 0].min() > 0.5 > 10 * across[[0, 5]].max()
    assert along[:, 0].min() > 0.5


def test_patches_are_the_pixels_inside_the_mask():
    mask = np.zeros((96, 128), bool)
    mask[20:60, 30:90] = True
    image = Image(texture("grain", 0), mask)
    points = image.grid(5)
    assert mask[tuple(points.T)].all()
    assert len(points) == 8 * 12
    expected = [image.rgb[y - 1 : y + 2, x - 1 : x + 2].ravel() / 255 for y, x in points]
    np.testing.assert_allclose(patches.color(image).values, expected, atol=1e-6)


def test_a_blank_image_has_no_edges():
    assert len(strips.edge_slice(grey_image(np.full((90, 90), 77)))) == 0


def test_tiny_images_ignore_brightness_and_luminance_sees_highlights():
    plane = texture("blobs", 0)[..., 0] // 3
    np.testing.assert_allclose(
        tiny.tiny(grey_image(plane)).values, tiny.tiny(grey_image(2 * plane + 9)).values, atol=1e-5
    )
    glossy = plane.copy()
    glossy[::10, ::10] = 255
    skew = [luminance.luminance(grey_image(pixels)).values[0, 2] for pixels in (plane, glossy)]
    assert abs(skew[0]) < 0.5 < 2 < skew[1]
