import numpy as np
import pytest

from matrec_dist.encoding import forest, node_tests
from matrec_dist.encoding.integrals import integrals
from matrec_dist.encoding.textons import texton_tree


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        (node_tests.VALUE, lambda a, b: a > 128),
        (node_tests.SUM, lambda a, b: a + b > 255),
        (node_tests.DIFFERENCE, lambda a, b: a > b),
        (node_tests.DISTANCE, lambda a, b: abs(a - b) > 75),
    ],
)
def test_one_split_finds_each_of_the_four_tests(kind, rule):
    values = np.random.default_rng(0).integers(0, 256, (3000, 3)).astype(np.uint8)
    y = rule(*values[:, :2].T.astype(int)).astype(int)
    tree = texton_tree(values, y, depth=1, tries=500, seed=0)
    agreement = (tree.leaves(*forest.rows_as_samples(values))[0] - 1 == y).mean()
    assert max(agreement, 1 - agreement) > 0.97
    assert tree.tests[0, 0] == kind or kind == node_tests.VALUE


def test_an_unsupervised_tree_splits_evenly():
    values = np.random.default_rng(0).integers(0, 256, (4000, 9)).astype(np.uint8)
    tree = texton_tree(values, None, depth=3, tries=1, seed=0)
    counts = np.bincount(tree.codes(3)[tree.leaves(*forest.rows_as_samples(values))[0]], minlength=8)
    assert 350 < counts.min() <= counts.max() < 650


def test_rectangles_read_their_means_though_the_integrals_wrap():
    planes = np.random.default_rng(0).integers(40, 64, (2, 45, 50)).astype(np.uint8)
    data, samples = integrals([planes[:, :5], planes])
    test, out = np.array([[node_tests.RECTANGLE, 1, -16, -30, 16, 2]], np.int16), np.empty(45 * 50, np.float32)
    node_tests.responses_to(data, samples[250:], test, 0, out)
    expected = [planes[1, max(y - 16, 0) : y + 16, max(x - 30, 0) : x + 2].mean() for y, x in np.ndindex(45, 50)]
    np.testing.assert_allclose(out, expected, rtol=1e-5)
