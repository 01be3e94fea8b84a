import numpy as np
import pytest

from matrec_dist.learners import Ridge, novelty
from matrec_dist.learners.base import Block

BLOCKS = [Block(40, "dense")]


def detector(count, seed, spread=0.3):
    """A detector of four classes, as a function of vectors; and a function that draws vectors of any of six."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(6, 40)) * 0.5 + 1

    def draw(y):
        return (centres[y] + spread * rng.normal(size=(len(y), 40))).astype(np.float32)

    def scores(train, rows):
        return Ridge().class_scores(Ridge().learn(x[train], y[train], BLOCKS, 0), rows, BLOCKS)

    y, folds = np.arange(count) % 4, np.arange(count) // 4 % 5
    x, held_out = draw(y), np.empty((count, 4))
    for fold in range(5):
        held_out[folds == fold] = scores(folds != fold, x[folds == fold])
    fitted = novelty.Detector.from_arrays(novelty.learn(novelty.embed(x, BLOCKS), y, folds, held_out))
    return fitted, lambda classes: fitted.novelty(
        novelty.embed(rows := draw(classes), BLOCKS), scores(folds >= 0, rows)
    )


@pytest.mark.parametrize(("count", "least", "most"), [(20, 0, 0.05), (400, 0.005, 0.03)])
def test_few_known_photos_are_turned_away_and_strangers_are(count, least, most):
    known, strangers = [], []
    for seed in range(10):
        _, novelty_of = detector(count, seed)
        known.append(novelty_of(np.arange(400) % 4) > 1)
        strangers.append(novelty_of(4 + np.arange(50) % 2) > 1)
    assert least <= np.mean(known) <= most
    assert np.mean(strangers) > 0.95


def test_it_knows_when_it_cannot_tell():
    assert detector(200, 0, spread=5)[0].separation < 0.6 < 0.95 < detector(200, 0)[0].separation


@pytest.mark.parametrize("shape", [(30, 7), (7, 30)])
def test_principal_components_are_those_of_the_singular_value_decomposition(shape):
    rows = np.random.default_rng(0).normal(size=shape)
    left, lengths, _ = np.linalg.svd(rows, full_matrices=False)
    assert abs(novelty.principal_components(rows, 3)) == pytest.approx(abs(left * lengths)[:, :3])
    assert novelty.principal_components(rows, 128).shape == (shape[0], 7)
