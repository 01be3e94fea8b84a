from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from matrec_dist.features.token_grid import TokenGrid
from matrec_dist.learners import cascade_training, decision
from matrec_dist.learners.cascade import Cascade, Measures, PixelHead, TokenPlan, context_heads, input_counts, softmax
from matrec_dist.learners.cascade_training import fit_cascade
from matrec_dist.learners.perceptron import Perceptron
from matrec_dist.learners.pixel_samples import Example, draw_points
from matrec_dist.learners.segmenter import VOID
from tests.helpers import particles, texture

QUICK = PixelHead(pixels=8000, steps=400)


@pytest.fixture(autouse=True)
def few_views_on_one_thread(monkeypatch):
    monkeypatch.setattr(cascade_training, "MOST_VIEWS", 4)
    with threadpool_limits(1):
        yield


def example(rgb, labels):
    return Example(rgb, draw_points(labels, 4000, np.random.default_rng(0)))


def labelled(cascade, rgb, network=None):
    rows, columns = range(rgb.shape[0]), range(rgb.shape[1])
    return cascade.label(rgb, rows, columns, network and cascade.token_sums(rgb, rows, columns, network))


def iou(found, truth, label):
    return np.sum((found == label) & (truth == label)) / np.sum((found == label) | (truth == label))


def random_perceptron(inputs, rng):
    return Perceptron(*(rng.normal(0, 0.3, shape).astype(np.float32) for shape in [(inputs + 1, 8), (9, 4), (5, 3)]))


@settings(max_examples=15)
@given(st.integers(1, 100), st.integers(1, 100), st.booleans())
def test_the_kernels_score_each_pixel_as_the_perceptron_does(height, width, colour):
    rng = np.random.default_rng(0)
    rgb = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
    context = [random_perceptron(sum(input_counts(colour, 0)[1:]), rng)]
    last = random_perceptron(sum(input_counts(colour, 3)), rng)
    measures = Measures(rgb, colour, 3)
    measures.add_context(*context_heads(context, colour, 3))
    expected = softmax(last.scores(measures.at(np.argwhere(np.ones((height, width))), 0))).reshape(height, width, 3)
    found = labelled(Cascade(colour, context, last, np.array([0, 0, 1]), None), rgb)
    np.testing.assert_allclose(found.probabilities, expected, atol=1e-4)
    assert np.array_equal(found.labels, (found.probabilities * [1, 1, np.e]).argmax(axis=2))


def test_small_rare_particles_are_found_with_honest_probabilities_in_any_tile():
    examples = [example(*particles(seed)) for seed in range(4)]
    cascade = fit_cascade(QUICK, examples[:3], examples[3:], classes=4).cascade
    rgb, truth = particles(9, (500, 600))
    whole = labelled(cascade, rgb)
    assert np.mean(truth == 2) < 0.03
    assert iou(whole.labels, truth, 1) > 0.9
    assert iou(whole.labels, truth, 2) > 0.7
    assert whole.probabilities[..., 2].mean() == pytest.approx(np.mean(truth == 2), rel=0.25)
    assert whole.probabilities[..., 3].max() == 0  # no example shows it
    assert iou(labelled(cascade, rgb + 30).labels, truth, 1) > 0.85
    margin = cascade.margin
    tile = cascade.label(
        rgb[160 - margin : 320 + margin, 256 - margin :], range(margin, margin + 160), range(margin, 400)
    )
    assert np.mean(tile.labels == whole.labels[160:320, 256 : 656 - margin]) > 0.999


def test_equal_strokes_do_not_make_a_rare_class_common(monkeypatch):
    monkeypatch.undo()  # one small image needs all its altered views
    rgb, truth = particles(0, (200, 200))
    strokes, rng = np.full_like(truth, VOID), np.random.default_rng(0)
    for label in range(3):
        strokes.flat[rng.choice(np.flatnonzero(truth == label), 150)] = label
    cascade = fit_cascade(QUICK, [example(rgb, strokes)], [], classes=3, strokes=True).cascade
    assert iou(labelled(cascade, rgb).labels, truth, 2) > 0.6


def test_the_tokens_that_tell_the_classes_are_chosen_and_reach_the_pixels():
    def with_tokens(seed):
        """Only the second block's tokens tell the classes."""
        cells = np.random.default_rng(seed).integers(2, size=(6, 8), dtype=np.uint8)
        rgb, truth = texture("grain", seed), cv2.resize(cells, (128, 96), interpolation=cv2.INTER_NEAREST)
        tokens = np.zeros((6, 8, 12), np.float32)
        tokens[..., 4:] = 5 + cells[..., None]
        return replace(example(rgb, truth), tokens={16: TokenGrid(tokens, 16)}), truth

    *examples, (unseen, truth) = map(with_tokens, range(4))
    plans = [TokenPlan(16, 16, blocks) for blocks in [(1,), (1, 2), (1, 2, 3)]]
    examples = [pair[0] for pair in examples]
    cascade = fit_cascade(replace(QUICK, context=0), examples[:2], examples[2:], classes=2, plans=plans).cascade
    assert cascade.plan.blocks != (1,)
    tokens = unseen.tokens[16].values
    found = labelled(cascade, unseen.rgb, lambda pixels, rows, columns, blocks: tokens[..., : 4 * len(blocks)])
    assert np.mean(found.labels == truth) > 0.85  # interpolation rounds the squares' corners


def test_drawn_points_favour_the_rare_class_and_their_weights_undo_that():
    _, labels = particles(0, (300, 300))
    labels[:100] = VOID
    points = draw_points(labels, 3000, np.random.default_rng(0))
    sizes = np.bincount(labels.ravel())[:3]
    assert np.mean(points.labels == 2) > 4 * sizes[2] / sizes.sum()
    np.testing.assert_allclose(np.bincount(points.labels, points.weights), sizes, rtol=0.15)
    assert np.array_equal(labels[*points.places.astype(int).T], points.labels)


def test_calibration_recovers_known_logits_and_a_faint_class_is_favoured():
    rng = np.random.default_rng(0)
    logits = np.column_stack([np.zeros(40_000), rng.normal(-3, 1.5, 40_000)]).astype(np.float32)
    labels = (rng.random(40_000) < softmax(logits)[:, 1]).astype(np.uint8)
    tuning = decision.tune(decision.Scored(2 * logits + [0, 1], labels, np.ones(40_000)), np.zeros(2, np.float32))
    assert tuning.factor == pytest.approx(0.5, abs=0.05)
    assert np.diff(tuning.biases)[0] == pytest.approx(-0.5, abs=0.15)
    assert tuning.shifts[1] >= 0.5
