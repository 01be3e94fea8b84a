import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture

from matrec_dist.encoding import Pyramid, forest
from matrec_dist.encoding.fisher import Mixture
from matrec_dist.encoding.nearest import NearestCentre
from matrec_dist.encoding.textons import bag_of_textons, texton_tree
from matrec_dist.execution.kmeans import kmeans
from matrec_dist.features.image import Descriptors
from matrec_dist.learners.stf import integrals


@given(st.integers(0, 150), st.integers(1, 140), st.integers(1, 131), st.sampled_from([1e-3, 1, 1e3]))
def test_the_nearest_centre_is_within_rounding_of_the_true_one(count, words, dims, scale):
    rng = np.random.default_rng(count)
    values, centres = (((rng.normal(size=(n, dims)) + 5) * scale).astype(np.float32) for n in (count, words + 1))
    distances, search = cdist(values, centres), NearestCentre(centres)
    chosen = distances[np.arange(count), search(values)]
    assert (chosen <= distances.min(axis=1) + 0.01 * scale).all() or words < 4
    if words >= 4:
        np.testing.assert_allclose(search.squared_distances(values), chosen**2, rtol=0.01, atol=0.01 * scale**2)


def test_ties_go_to_the_first_centre_and_outliers_do_not_overflow():
    centres = np.tile(np.eye(128, dtype=np.float32)[:3], (30, 1))
    assert NearestCentre(centres)(np.eye(128)[[2, 1, 0]] * 1e6).tolist() == [2, 1, 0]


def test_k_means_finds_planted_centres_and_repeats_itself():
    rng = np.random.default_rng(0)
    planted = rng.normal(size=(6, 8)) * 10
    values = (planted[rng.integers(6, size=5000)] + rng.normal(size=(5000, 8))).astype(np.float32)
    centres = kmeans(values, 6, seed=1)
    assert cdist(planted, centres).min(axis=1).max() < 0.3
    assert (centres == kmeans(values, 6, seed=1)).all()
    assert kmeans(values[:2], 5, seed=0).shape == (5, 8)


def test_a_pyramid_counts_each_word_in_its_cells():
    positions = np.array([[0.1, 0.1], [0.1, 0.9], [0.9, 0.9]], np.float32)
    found = Descriptors(np.array([[0], [1], [1]], np.float32), positions, np.ones(3))
    counts = Pyramid(2, 2).encoder({"centres": np.array([[0], [1]], np.float32)})(found)
    assert (2 * counts).tolist() == [1, 2, 1, 0, 0, 1, 0, 0, 0, 1]


def test_fisher_vectors_equal_scikit_images():
    values = np.random.default_rng(0).normal(size=(1500, 6)).astype(np.float32)
    fitted = GaussianMixture(5, covariance_type="diag", random_state=0).fit(values)
    expected = fisher_vector(values[:700] + 0.2, fitted, improved=True)[5:]  # without the weights' gradient
    ours = Mixture(fitted.weights_, fitted.means_, fitted.covariances_).fisher_vector(values[:700] + 0.2)
    np.testing.assert_allclose(ours[:30], expected[:30] / np.linalg.norm(expected), atol=3e-3)
    np.testing.assert_allclose(abs(ours[30:]), abs(expected[30:]) / np.linalg.norm(expected), atol=3e-3)


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        (forest.VALUE, lambda a, b: a > 128),
        (forest.SUM, lambda a, b: a + b > 255),
        (forest.DIFFERENCE, lambda a, b: a > b),
        (forest.DISTANCE, lambda a, b: abs(a - b) > 75),
    ],
)
def test_one_split_finds_each_of_the_four_tests(kind, rule):
    values = np.random.default_rng(0).integers(0, 256, (3000, 3)).astype(np.uint8)
    y = rule(*values[:, :2].T.astype(int)).astype(int)
    tree = texton_tree(values, y, depth=1, tries=500, seed=0)
    agreement = (tree.leaves(*forest.rows_as_samples(values))[0] - 1 == y).mean()
    assert max(agreement, 1 - agreement) > 0.97
    assert tree.tests[0, 0] == kind or kind == forest.VALUE


def test_an_unsupervised_tree_splits_evenly():
    values = np.random.default_rng(0).integers(0, 256, (4000, 9)).astype(np.uint8)
    tree = texton_tree(values, None, depth=3, tries=1, seed=0)
    counts = np.bincount(tree.codes(3)[tree.leaves(*forest.rows_as_samples(values))[0]], minlength=8)
    assert 350 < counts.min() <= counts.max() < 650


def test_the_intersection_of_bags_is_the_pyramid_match():
    a, b = (bag_of_textons(np.array([codes]), 2) for codes in ([0, 0, 2], [0, 1, 3]))
    assert np.minimum(a, b).sum() == 1 / 2 + 3 / 4  # one match among the leaves, three a level up


def test_rectangles_read_their_means_though_the_integrals_wrap():
    planes = np.random.default_rng(0).integers(40, 64, (2, 45, 50)).astype(np.uint8)
    data, samples = integrals([planes[:, :5], planes])
    test, out = np.array([[forest.RECTANGLE, 1, -16, -30, 16, 2]], np.int16), np.empty(45 * 50, np.float32)
    forest._respond(data, samples[250:], test, 0, out)
    expected = [planes[1, max(y - 16, 0) : y + 16, max(x - 30, 0) : x + 2].mean() for y, x in np.ndindex(45, 50)]
    np.testing.assert_allclose(out, expected, rtol=1e-5)


def test_the_vector_kernels_are_right_on_a_generic_processor(tmp_path):
    """Nothing in them needs more than the plainest instructions of whatever this machine is."""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    tests = os.path.dirname(os.path.dirname(__file__))
    command = [sys.executable, "-m", "pytest", "-q", __file__, f"{tests}/features", f"{tests}/test_formats.py"]
    command += ["-k", "within_rounding or equal or recorded", "-p", "no:cacheprovider"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
