import numpy as np

from matrec_dist.encoding import Pyramid
from matrec_dist.features.image import Descriptors


def test_a_pyramid_counts_each_word_in_its_cells():
    positions = np.array([[0.1, 0.1], [0.1, 0.9], [0.9, 0.9]], np.float32)
    found = Descriptors(np.array([[0], [1], [1]], np.float32), positions, np.ones(3))
    counts = Pyramid(2, 2).encoder({"centres": np.array([[0], [1]], np.float32)})(found)
    assert (2 * counts).tolist() == [1, 2, 1, 0, 0, 1, 0, 0, 0, 1]
