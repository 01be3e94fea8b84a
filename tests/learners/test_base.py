import numpy as np

from matrec_dist.learners.base import balanced_subset


def test_a_bounded_subset_keeps_small_classes_whole():
    assert balanced_subset(np.array([0, 0, 0, 0, 0, 1, 0, 1]), 5).tolist() == [0, 1, 2, 5, 7]
