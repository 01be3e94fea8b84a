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

VERSION = 2  #: part of a fit's key in the store; raise it when training changes
AS_GOOD = 0.004  #: of mean IoU; a cheaper choice that loses no more than this in validation is taken
MOST_CONTEXT_CLASSES = 12  # with more, the context would cost several times what the heads do
VIEW_PIXELS, MOST_VIEWS = 16_000_000, 32  # that one head's views hold in all, and of one example
UNALTERED = 0.4  # the share of views
TOKEN_AXES = 192  # principal axes that are kept of each block's tokens
TOKEN_SCALE = 0.3  # of a token's values, beside the measures' 1
UNLABELLED_POINTS = 50_000  # from which the classes' shares are estimated
HELD_SQUARE, HELD_EVERY = 48, 5  # without validation images, one in so many squares of these pixels is held out


class FittedCascade(NamedTuple):
    """A cascade, and how good it is."""

    cascade: Cascade
    ious: np.ndarray  #: each class's, on pixels that it did not learn from; NaN where there were none


class _Tokens(NamedTuple):
    """How a head reads an example's tokens: on their principal axes."""

    plan: TokenPlan | None
    projection: np.ndarray  #: from the network's tokens; its last row is the bias

    def at(self, example: Example, places: np.ndarray) -> np.ndarray:
        if self.plan is None:
            return np.empty((len(places), 0), np.float32)
        values = example.tokens[self.plan.pitch].values[..., : len(self.projection) - 1].astype(np.float32)
        reduced = values.reshape(-1, values.shape[2]) @ self.projection[:-1] + self.projection[-1]
        return TokenGrid(reduced.reshape(*values.shape[:2], -1), self.plan.pitch).at(places)


_NO_TOKENS = _Tokens(None, np.zeros((1, 0), np.float32))


@dataclass(frozen=True)
class _Rows:
    """A head's inputs at some points."""

    examples: Sequence[Example]
    starts: np.ndarray  #: where each example's rows start, and where the last one's end
    points: Points  #: in their examples, before these were altered
    measures: np.ndarray

    def tokens(self, tokens: _Tokens) -> np.ndarray:
        found = np.empty((len(self.measures), tokens.projection.shape[1]), np.float32)
        for example, own in self._each():
            found[own] = tokens.at(example, self.points.places[own])
        return found

    def scores(self, perceptron: Perceptron, tokens: _Tokens) -> np.ndarray:
        scores = []
        for example, own in self._each():
            scores.append(
                perceptron.scores(np.hstack([self.measures[own], tokens.at(example, self.points.places[own])]))
            )
        return np.concatenate(scores)

    def _each(self) -> Iterator[tuple[Example, slice]]:
        return zip(self.examples, map(slice, self.starts[:-1], self.starts[1:]), strict=True)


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
        return _Rows(examples, _starts(examples), Points.joined([e.points for e in examples]), np.concatenate(measures))

    def drawn_rows(self, examples: Sequence[Example], level: int) -> _Rows:
        """Points drawn for rare classes and boundaries, in fresh views, for a head on a level of the pyramid."""
        points, starts = Points.joined([example.points for example in examples]), _starts(examples)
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
        return _Rows(examples, starts, drawn, measures)

    def add_context_head(self, examples: Sequence[Example]) -> None:
        self.context.append(self.train(self.drawn_rows(examples, level=1), _NO_TOKENS))

    def train(self, rows: _Rows, tokens: _Tokens) -> Perceptron:
        widths, steps = self.settings.widths(self.classes), self.settings.steps_for(self.classes)
        return train_perceptron(rows.measures, rows.tokens(tokens), rows.points.labels, widths, steps, self.rng)


def fit_cascade(
    settings: PixelHead,
    examples: Sequence[Example],
    validation: Sequence[Example],
    *,
    classes: int,
    plans: Sequence[TokenPlan] = (),
    strokes: bool = False,
    relearn: bool = True,
    seed: int = 0,
) -> FittedCascade:
    """Train the heads, calibrate the last, and tune its decision for mean IoU.

    Parameters
    ----------
    examples
        To learn from.
    validation
        To calibrate, tune and choose on. If there are none, squares of the examples are held out for that.
    classes
        How many there are.
    plans
        The ways to read the examples' tokens, cheapest first. None, for a cascade without a network.
    strokes
        Whether the labels are too sparse to tell how common each class is. That is then estimated from the images.
    relearn
        Whether the last head then learns again, from the held-out pixels too.
    """
    colour = any(_is_coloured(example.rgb) for example in examples)
    rounds = settings.context if classes <= MOST_CONTEXT_CLASSES else 0
    planes = context_planes(classes) if rounds else 0
    training = _Training(settings, classes, colour, planes, np.random.default_rng(seed), [])
    learning, judged_examples, is_held_out = (examples, validation, True) if validation else _held_out(examples)
    for _ in range(rounds):
        training.add_context_head(learning)
    last, tokens, tuning, biases = _best_last_head(training, learning, judged_examples, plans)
    if relearn and is_held_out:
        learning = [*examples, *validation]
        rows = training.drawn_rows(learning, level=0)
        last = training.train(rows, tokens)
        correction, biases = tuning.biases - biases, _sampling_biases(rows, classes)
        tuning = tuning._replace(biases=biases + correction)
    if strokes:
        anywhere = training.plain_rows([_evenly_sampled(example, len(learning), training.rng) for example in learning])
        tuning = decision.for_strokes(
            tuning, biases, anywhere.scores(last, tokens), _labelled_shares(learning, classes)
        )
    cascade = Cascade(colour, training.context, _folded(last, tokens.projection, tuning), tuning.shifts, tokens.plan)
    return FittedCascade(cascade, tuning.ious if is_held_out else np.full(classes, np.nan))


class _Trial(NamedTuple):
    """A last head, and what validation made of it."""

    last: Perceptron
    tokens: _Tokens
    tuning: decision.Tuning
    biases: np.ndarray  #: that undo its sampling


def _best_last_head(
    training: _Training, examples: Sequence[Example], validation: Sequence[Example], plans: Sequence[TokenPlan]
) -> _Trial:
    """Train one for each plan, and take the cheapest that is as good as the best."""
    rows, judged = training.drawn_rows(examples, level=0), training.plain_rows(validation)
    biases, trials = _sampling_biases(rows, training.classes), []
    for tokens in _projections(examples, plans) if plans else [_NO_TOKENS]:
        last = training.train(rows, tokens)
        scored = decision.Scored(judged.scores(last, tokens), judged.points.labels, judged.points.weights)
        trials.append(_Trial(last, tokens, decision.tune(scored, biases), biases))
    merits = np.array([np.nanmean(trial.tuning.ious) for trial in trials])
    return trials[np.flatnonzero(merits >= merits.max() - AS_GOOD)[0]]


def _starts(examples: Sequence[Example]) -> np.ndarray:
    return np.cumsum([0, *(len(example.points.labels) for example in examples)])


def _is_coloured(rgb: np.ndarray) -> bool:
    """Whether more than a scale bar or a caption is in colour."""
    return bool(np.mean(np.ptp(rgb[::4, ::4], axis=2) > 2) > 0.02)


def _held_out(examples: Sequence[Example]) -> tuple[Sequence[Example], Sequence[Example], bool]:
    """The examples with the points to learn from, and with those of held-out squares; and whether there are any.

    A class that those squares hold most of is not held out. Where nothing is, all the points serve both ends.
    """
    points, starts = Points.joined([example.points for example in examples]), _starts(examples)
    squares = (points.places // HELD_SQUARE).astype(np.int64)
    held = (squares[:, 0] + 2 * squares[:, 1]) % HELD_EVERY == 1
    held &= (2 * np.bincount(points.labels, held) <= np.bincount(points.labels))[points.labels]
    if not held.any():
        return examples, examples, False
    pairs = list(zip(examples, np.split(held, starts[1:-1]), strict=True))
    return [e.with_points(~own) for e, own in pairs], [e.with_points(own) for e, own in pairs if own.any()], True


def _evenly_sampled(example: Example, among: int, rng: np.random.Generator) -> Example:
    """The example with points anywhere in it, whose labels mean nothing."""
    count = -(-UNLABELLED_POINTS // among)
    places = rng.integers(example.rgb.shape[:2], size=(count, 2)).astype(np.float32)
    return replace(example, points=Points(places, np.zeros(count, np.uint8), np.ones(count), np.zeros(count, bool)))


def _labelled_shares(examples: Sequence[Example], classes: int) -> np.ndarray:
    points = Points.joined([example.points for example in examples])
    return np.bincount(points.labels, points.weights, classes) / points.weights.sum(dtype=np.float64)


def _sampling_biases(rows: _Rows, classes: int) -> np.ndarray:
    """What turns the logits of the drawn pixels into those of all labelled ones."""
    shares = _labelled_shares(rows.examples, classes)
    drawn = np.bincount(rows.points.labels, minlength=classes) / len(rows.measures)
    biases = np.full(classes, ABSENT, np.float32)
    seen = drawn > 0
    biases[seen] = np.log(shares[seen] / drawn[seen])
    return biases


def _projections(examples: Sequence[Example], plans: Sequence[TokenPlan]) -> Iterator[_Tokens]:
    """The examples hold the tokens of each pitch's deepest plan, whose first blocks are the other plans'."""
    for plan in plans:
        grids = [example.tokens[plan.pitch] for example in examples]
        width = grids[0].values.shape[2] // max(len(other.blocks) for other in plans if other.pitch == plan.pitch)
        yield _Tokens(plan, _principal_axes(grids, width, len(plan.blocks)))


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
