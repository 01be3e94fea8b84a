import numpy as np

from matrec_dist.encoding.textons import bag_of_textons


def test_the_intersection_of_bags_is_the_pyramid_match():
    a, b = (bag_of_textons(np.array([codes]), 2) for codes in ([0, 0, 2], [0, 1, 3]))
    assert np.minimum(a, b).sum() == 1 / 2 + 3 / 4  # one match among the leaves, three a level up
