import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from matrec_dist.features import FEATURES, luminance, tiny
from matrec_dist.features.image import Image
from tests.features.pictures import grey_image
from tests.helpers import texture

WIDTHS = {"color": 27, "jet": 64, "sift": 128, "micro-jet": 64, "micro-sift": 128, "curvature": 3, "edge-slice": 72}


WIDTHS |= {"edge-ribbon": 72, "lab": 27, "patch": 25, "stf": 147, "tiny": 256, "luminance": 45, "filter-bank": 89}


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


def test_tiny_images_ignore_brightness_and_luminance_sees_highlights():
    plane = texture("blobs", 0)[..., 0] // 3
    np.testing.assert_allclose(
        tiny.tiny(grey_image(plane)).values, tiny.tiny(grey_image(2 * plane + 9)).values, atol=1e-5
    )
    glossy = plane.copy()
    glossy[::10, ::10] = 255
    skew = [luminance.luminance(grey_image(pixels)).values[0, 2] for pixels in (plane, glossy)]
    assert abs(skew[0]) < 0.5 < 2 < skew[1]
