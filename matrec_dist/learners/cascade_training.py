"""Fitting a cascade of pixel heads to labelled examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from matrec_dist.features.token_grid import TokenGrid
from matrec_dist.learners import decision
from matrec_dist.learners.calibration import ABSENT
from matrec_dist.learners.cascade import Cascade, Measures, PixelHead, TokenPlan, context_heads, context_planes
from matrec_dist.learners.perceptron import Perceptron, train_perceptron
from matrec_dist.learners.pixel_samples import (
    BOUNDARY_BOOST,
    Example,
    Points,
    altered_view,
    draw_evenly,
    resized_places,
)

AS_GOOD = 0.004  #: of mean IoU; a cheaper choice that loses no more than this in validation is taken
MOST_CONTEXT_CLASSES = 12  # with more, the context would cost several times what the heads do
VIEW_PIXELS, MOST_VIEWS = 16_000_000, 32  # that one head's views hold in all, and of one example
UNALTERED = 0.4  # the share of views
TOKEN_AXES = 192  # principal axes that are kept of each block's tokens
TOKEN_SCALE = 0.3  # of a token's values, beside the measures' 1
UNLABELLED_POINTS = 50_000  # from which the classes' shares are estimated
HELD_SQUARE, HELD_EVERY = 48, 5  # without validation images, one in so many squares of these pixels is held out


class Fitted(NamedTuple):
    """A cascade, and its mean IoU on the pixels that it was tuned on."""

    cascade: Cascade
    mean_iou: float


@dataclass(frozen=True)
class _Rows:
    """A head's inputs at some points."""

    measures: np.ndarray
    points: Points  #: in their examples, before these were altered
    starts: np.ndarray  #: where each example's rows start, and where the last one's end

    def tokens(self, grids: Sequence[TokenGrid]) -> np.ndarray:
        """The points' tokens, from a grid for each example, or none from no grids."""
        tokens = np.empty((len(self.measures), grids[0].values.shape[2] if grids else 0), np.float32)
        for grid, start, end in zip(grids, self.starts, self.starts[1:], strict=False):
            tokens[start:end] = grid.at(self.points.places[start:end])
        return tokens

    def scores(self, perceptron: Perceptron, grids: Sequence[TokenGrid]) -> np.ndarray:
        """The points' logits."""
        return perceptron.scores(np.hstack([self.measures, self.tokens(grids)]))


class _Tokens(NamedTuple):
    """The tokens of one plan, on their principal axes."""

    plan: TokenPlan | None
    projection: np.ndarray  #: from the network's tokens; its last row is the bias
    own: list[TokenGrid]  #: of the examples that are learned from
    judged: list[TokenGrid]


@dataclass
class _Training:
    """The state that the heads of one cascade share while they are fitted."""

    settings: PixelHead
    classes: int
    colour: bool
    planes: int
    rng: np.random.Generator
    context: list[Perceptron]

    def measured(self, rgb: np.ndarray) -> Measures:
        measures = Measures(rgb, self.colour, self.planes if self.context else 0)
        for head in context_heads(self.context, self.colour, self.planes):
            measures.add_context(head)
        return measures

    def plain_rows(self, examples: Sequence[Example]) -> _Rows:
        """All the points of unaltered examples."""
        measures = [self.measured(example.rgb).at(example.points.places, 0) for example in examples]
        return _Rows(np.concatenate(measures), _joined([e.points for e in examples]), _starts(examples))

    def drawn_rows(self, examples: Sequence[Example], level: int) -> _Rows:
        """Points drawn for rare classes and boundaries, in fresh views, for a head on a level of the pyramid."""
        points, starts = _joined([example.points for example in examples]), _starts(examples)
        sizes = np.bincount(points.labels, points.weights)
        appeal = points.weights * sizes[points.labels] ** -0.5 * np.where(points.on_boundary, BOUNDARY_BOOST, 1)
        chosen = draw_evenly(appeal, self.settings.pixels, self.rng)
        drawn, starts = points.take(chosen), np.searchsorted(chosen, starts)
        area = sum(example.rgb.size // 3 for example in examples)
        views = int(np.clip(round(VIEW_PIXELS / area), 1, MOST_VIEWS))
        measures = None
        for example, start, end in zip(examples, starts, starts[1:], strict=False):
            for first in range(start, min(start + views, end)):
                view = example.rgb
                if self.rng.random() > UNALTERED:
                    view = altered_view(view, self.colour, self.rng)
                places = resized_places(drawn.places[first:end:views], example.rgb.shape, view.shape)
                found = self.measured(view).at(places, level)
                if measures is None:
                    measures = np.empty((len(chosen), found.shape[1]), np.float32)
                measures[first:end:views] = found
        assert measures is not None
        return _Rows(measures, drawn, starts)

    def add_context_head(self, examples: Sequence[Example]) -> None:
        rows = self.drawn_rows(examples, level=1)
        self.context.append(self.train(rows.measures, rows.tokens([]), rows.points.labels))

    def train(self, measures: np.ndarray, tokens: np.ndarray, labels: np.ndarray) -> Perceptron:
        widths, steps = self.settings.widths(self.classes), self.settings.steps_for(self.classes)
        return train_perceptron(measures, tokens, labels, widths, steps, self.rng)


def fit_cascade(
    settings: PixelHead,
    examples: Sequence[Example],
    validation: Sequence[Example],
    *,
    classes: int,
    plans: Sequence[TokenPlan] = (),
    strokes: bool = False,
    seed: int = 0,
) -> Fitted:
    """Train the heads, calibrate the last, and tune its decision for mean IoU.

    Parameters
    ----------
    examples
        To learn from.
    validation
        To calibrate, tune and choose on. If there are none, squares of the examples are held out for that, and the
        last head then learns again from everything.
    classes
        How many there are.
    plans
        The ways to read the examples' tokens, cheapest first. None, for a cascade without a network.
    strokes
        Whether the labels are too sparse to tell how common each class is. That is then estimated from the images.
    """
    colour = any(_is_coloured(example.rgb) for example in examples)
    rounds = settings.context if classes <= MOST_CONTEXT_CLASSES else 0
    planes = context_planes(classes) if rounds else 0
    training = _Training(settings, classes, colour, planes, np.random.default_rng(seed), [])
    for _ in range(rounds):
        training.add_context_head(examples)
    rows = training.drawn_rows(examples, level=0)
    judged_examples, learning = (validation, slice(None)) if validation else _held_out(examples, rows)
    judged = training.plain_rows(judged_examples)
    shares = _labelled_shares(examples, classes)
    biases = _sampling_biases(shares, rows.points.labels)

    best = None
    for tokens in _projections(examples, judged_examples, plans):
        last = training.train(rows.measures[learning], rows.tokens(tokens.own)[learning], rows.points.labels[learning])
        scored = decision.Scored(judged.scores(last, tokens.judged), judged.points.labels, judged.points.weights)
        tuning = decision.tune(scored, biases)
        if best is None or tuning.mean_iou > best[2].mean_iou + AS_GOOD:
            best = last, tokens, tuning
    assert best is not None
    last, tokens, tuning = best
    if not validation:
        last = training.train(rows.measures, rows.tokens(tokens.own), rows.points.labels)
    if strokes:
        anywhere = training.plain_rows([_evenly_sampled(example, len(examples), training.rng) for example in examples])
        tuning = decision.for_strokes(tuning, biases, anywhere.scores(last, tokens.own), shares)
    last = _folded(last, tokens.projection, tuning)
    return Fitted(Cascade(colour, training.context, last, tuning.shifts, tokens.plan), tuning.mean_iou)


def _joined(parts: Sequence[Points]) -> Points:
    return Points(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _starts(examples: Sequence[Example]) -> np.ndarray:
    return np.cumsum([0, *(len(example.points.labels) for example in examples)])


def _is_coloured(rgb: np.ndarray) -> bool:
    """Whether more than a scale bar or a caption is in colour."""
    return bool(np.mean(np.ptp(rgb[::4, ::4], axis=2) > 2) > 0.02)


def _held_out(examples: Sequence[Example], rows: _Rows) -> tuple[list[Example], np.ndarray]:
    """The examples with their held-out points alone, and which of the rows are not held out.

    If that would leave a class with nothing to learn from, the same points serve both ends.
    """

    def held(points: Points) -> np.ndarray:
        squares = (points.places // HELD_SQUARE).astype(np.int64)
        return (squares[:, 0] + 2 * squares[:, 1]) % HELD_EVERY == 1

    learning, labels = ~held(rows.points), rows.points.labels
    if learning.all() or len(np.unique(labels[learning])) < len(np.unique(labels)):
        return list(examples), np.ones(len(labels), bool)
    return [example.with_points(held(example.points)) for example in examples], learning


def _evenly_sampled(example: Example, among: int, rng: np.random.Generator) -> Example:
    """The example with points anywhere in it, whose labels mean nothing."""
    count = -(-UNLABELLED_POINTS // among)
    places = rng.integers(example.rgb.shape[:2], size=(count, 2)).astype(np.float32)
    return replace(example, points=example.points.take(np.zeros(count, np.int64))._replace(places=places))


def _labelled_shares(examples: Sequence[Example], classes: int) -> np.ndarray:
    points = _joined([example.points for example in examples])
    return np.bincount(points.labels, points.weights, classes) / points.weights.sum(dtype=np.float64)


def _sampling_biases(shares: np.ndarray, drawn_labels: np.ndarray) -> np.ndarray:
    """What turns the logits of the drawn pixels into those of all labelled ones."""
    drawn = np.bincount(drawn_labels, minlength=len(shares)) / len(drawn_labels)
    biases = np.full(len(shares), ABSENT, np.float32)
    seen = drawn > 0
    biases[seen] = np.log(shares[seen] / drawn[seen])
    return biases


def _projections(
    examples: Sequence[Example], judged: Sequence[Example], plans: Sequence[TokenPlan]
) -> Iterator[_Tokens]:
    if not plans:
        yield _Tokens(None, np.zeros((1, 0), np.float32), [], [])
    for plan in plans:
        grids = [example.tokens[plan.pitch] for example in [*examples, *judged]]
        width = grids[0].values.shape[2] // max(len(other.blocks) for other in plans)
        projection = _principal_axes(grids[: len(examples)], width, len(plan.blocks))
        for number, grid in enumerate(grids):
            values = grid.values[..., : len(projection) - 1].astype(np.float32)
            reduced = values.reshape(-1, values.shape[2]) @ projection[:-1] + projection[-1]
            grids[number] = replace(grid, values=reduced.reshape(*values.shape[:2], -1))
        yield _Tokens(plan, projection, grids[: len(examples)], grids[len(examples) :])


def _principal_axes(grids: Sequence[TokenGrid], width: int, blocks: int) -> np.ndarray:
    """``(blocks * width + 1, axes)``: a projection of the standardised tokens of the first blocks, and its bias."""
    every = sum(grid.values[..., 0].size for grid in grids) // 20_000 + 1
    some = np.concatenate([grid.values.reshape(-1, grid.values.shape[2])[::every] for grid in grids])
    some = some[:, : blocks * width].astype(np.float32)
    mean, deviation = some.mean(axis=0), some.std(axis=0) + 1e-3
    some = (some - mean) / deviation
    axes = np.linalg.eigh(some.T @ some)[1][:, -blocks * TOKEN_AXES :]
    axes = axes * (TOKEN_SCALE / deviation[:, None])
    return np.vstack([axes, -mean @ axes]).astype(np.float32)


def _folded(last: Perceptron, projection: np.ndarray, tuning: decision.Tuning) -> Perceptron:
    """The perceptron that takes the network's own tokens, and gives calibrated logits."""
    count = len(last.first) - 1 - projection.shape[1]
    by_token = projection @ last.first[count:-1]
    by_token[-1] += last.first[-1]
    third = last.third * np.float32(tuning.factor)
    third[-1] += tuning.biases
    return Perceptron(np.vstack([last.first[:count], by_token]), last.second, third)
