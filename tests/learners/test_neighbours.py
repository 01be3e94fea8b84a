import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from matrec_dist.learners import NearestNeighbours
from matrec_dist.learners.base import Block


@pytest.mark.parametrize("k", [1, 5])
def test_nearest_neighbours_equal_scikit_learns(k):
    rng, y, blocks = np.random.default_rng(0), np.arange(80) % 2, [Block(4, "dense")]
    x, test, model = rng.normal(size=(80, 4)), rng.normal(size=(50, 4)), NearestNeighbours(k)
    ours = model.class_scores(model.learn(x, y, blocks, 0), test, blocks).argmax(axis=1)
    assert (ours == KNeighborsClassifier(k).fit(x, y).predict(test)).all()
