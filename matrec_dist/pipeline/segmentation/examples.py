"""The windows, labelled points and tokens that pixel heads learn from: drawn by bags, and kept in the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from matrec_dist.data.photos import Photo, pixel_labels
from matrec_dist.execution.runner import each
from matrec_dist.features.token_grid import TokenGrid, token_grid
from matrec_dist.learners.cascade import TokenPlan
from matrec_dist.learners.pixel_samples import Example, Points, draw_points, draw_weighted, resized_places
from matrec_dist.learners.segmenter import VOID
from matrec_dist.model.stages.heads import patch_tokens, token_branch
from matrec_dist.pipeline.segmentation.resolution import Sizing
from matrec_dist.pipeline.segmentation.training_set import TrainingSet, photo_rng
from matrec_dist.pipeline.work import StoredRows
from matrec_dist.settings.recipe import Branch
from matrec_dist.store.store import Store

CELL, WINDOW = 448, 576  #: working pixels each way: points come from a cell, and a window round it is kept


class Budget(NamedTuple):
    """How much is drawn from all the photos together, which bounds the time and memory of a fit."""

    points: int
    cells: int  #: unless there are more photos, which each give one
    pixels: int  #: at the working size; further photos are left out
    tokens: int


TRAINING = Budget(points=400_000, cells=64, pixels=64_000_000, tokens=200_000)
VALIDATION = Budget(points=150_000, cells=24, pixels=16_000_000, tokens=50_000)


@dataclass(frozen=True)
class _Drawing:
    """What is drawn from each photo."""

    sizing: Sizing
    cell: float  #: in the photo's own pixels
    cells: int
    points: int
    plans: tuple[TokenPlan, ...]  #: one for each pitch
    seed: int


@dataclass(frozen=True)
class StoredExamples:
    """Where a task finds some photos' examples."""

    columns: Sequence[StoredRows]  #: the windows' sizes, their pixels, their points, and their tokens at each pitch
    pitches: Sequence[int]

    @property
    def key(self) -> str:
        """Of the drawing, though not of the photos."""
        return self.columns[0].column

    def read(self, store: Store) -> list[Example]:
        """Every window of every photo."""
        examples = []
        for sizes, pixels, points, *tokens in zip(*(store.read_each(*column) for column in self.columns), strict=True):
            for height, width, count in sizes.tolist():
                own_pixels, pixels = np.split(pixels, [height * width])
                own, points = np.split(points, [count])
                grids = {}
                for number, pitch in enumerate(self.pitches):
                    rows, columns = -(-height // pitch), -(-width // pitch)
                    values, tokens[number] = np.split(tokens[number], [rows * columns])
                    grids[pitch] = TokenGrid(values.reshape(rows, columns, -1), pitch)
                drawn = Points(own[:, :2], own[:, 2].astype(np.uint8), own[:, 3], own[:, 4] > 0)
                examples.append(Example(own_pixels.reshape(height, width, 3), drawn, grids))
        return examples


def affordable(
    training_set: TrainingSet, photos: np.ndarray, sizing: Sizing, plans: Sequence[TokenPlan], budget: Budget
) -> np.ndarray:
    """As many of the photos as the budget allows, with some of every class that they show."""
    shapes = sizing.shapes(training_set.dataset.surveys[photos])
    area = float(np.minimum(shapes, WINDOW).prod(axis=1).mean())
    pixels = min([budget.pixels, *(budget.tokens * plan.pitch**2 for plan in plans)])
    kept = training_set.bounded(photos, max(1, int(pixels / area)))
    richest = photos[training_set.areas[photos].argmax(axis=0)]
    return np.union1d(kept, richest)


def draw_examples(
    training_set: TrainingSet, photos: np.ndarray, sizing: Sizing, plans: Sequence[TokenPlan], budget: Budget
) -> StoredExamples:
    """Make sure that the store has the photos' examples.

    Validation draws the same points whatever the sizing, so that resolutions are compared on the same pixels.
    """
    shared_by = 2 ** round(np.log2(len(photos)))  # so that splits of like size share what was drawn
    cell = CELL if budget is VALIDATION else CELL / sizing.factor
    deepest = tuple({plan.pitch: plan for plan in plans}.values())
    cells, points = max(1, budget.cells // shared_by), budget.points // shared_by
    drawing = _Drawing(sizing, cell, cells, points, deepest, training_set.seed)
    branch = token_branch(training_set.recipe)
    key = training_set.key("examples", repr(drawing), branch and branch.descriptor_key)
    columns = [training_set.key(key, number) for number in range(3 + len(deepest))]
    stored = training_set.fill("sampling pixels", columns, photos, each(partial(_draw, drawing, branch)))
    return StoredExamples(stored, [plan.pitch for plan in deepest])


def _draw(drawing: _Drawing, branch: Branch | None, photo: Photo) -> list[np.ndarray]:
    """The columns that `StoredExamples` reads."""
    shape = drawing.sizing.shape_of(photo.header())
    loaded = photo.load(max(shape))
    labels = pixel_labels(photo, loaded)
    cell = round(drawing.cell * labels.shape[0] / loaded.header.shape[0])
    points = _points_in_cells(labels, max(1, cell), drawing, photo_rng(drawing.seed, labels))
    points = points._replace(places=resized_places(points.places, labels.shape, shape))
    examples = _windows(loaded.image.resized(shape).rgb, points)
    columns = [
        np.array([(*example.rgb.shape[:2], len(example.points.labels)) for example in examples]),
        np.concatenate([example.rgb.reshape(-1, 3) for example in examples]),
        np.concatenate([np.column_stack(example.points) for example in examples], dtype=np.float32),
    ]
    for pitch, stride, blocks in drawing.plans:
        assert branch is not None
        grids = [token_grid(e.rgb, partial(patch_tokens, branch, blocks=blocks), pitch, stride) for e in examples]
        columns.append(np.concatenate([g.values.reshape(-1, g.values.shape[2]) for g in grids], dtype=np.float16))
    return columns


def _points_in_cells(labels: np.ndarray, cell: int, drawing: _Drawing, rng: np.random.Generator) -> Points:
    """Points from a few cells of a large picture, those with rare classes being the likeliest."""
    if max(labels.shape) <= cell * WINDOW / CELL:
        return draw_points(labels, drawing.points, rng)
    corners = list(product(range(0, labels.shape[0], cell), range(0, labels.shape[1], cell)))
    parts = [labels[top : top + cell, left : left + cell] for top, left in corners]
    counts = np.array([np.bincount(part.ravel(), minlength=VOID)[:VOID] for part in parts])
    appeal = counts @ np.maximum(counts.sum(axis=0), 1) ** -0.5
    labelled = np.flatnonzero(appeal)
    chosen, weights = draw_weighted(appeal[labelled], drawing.cells, rng)
    drawn = []
    for number, weight in zip(labelled[chosen], weights, strict=True):
        points = draw_points(parts[number], -(-drawing.points // len(chosen)), rng)
        drawn.append(points._replace(places=points.places + corners[number], weights=points.weights * weight))
    return Points.joined(drawn)


def _windows(rgb: np.ndarray, points: Points) -> list[Example]:
    """A window round each cell of the working image that has points."""
    last_corner = np.maximum(0, np.subtract(rgb.shape[:2], WINDOW))
    cells = (np.maximum(points.places, 0) // CELL).astype(np.int64)
    corners = np.clip(cells * CELL - (WINDOW - CELL) // 2, 0, last_corner)
    numbers = corners[:, 0] * rgb.shape[1] + corners[:, 1]
    examples = []
    for number in np.unique(numbers).tolist():
        top, left = divmod(number, rgb.shape[1])
        own = points.take(numbers == number)
        window = rgb[top : top + WINDOW, left : left + WINDOW]
        examples.append(Example(window, own._replace(places=own.places - (top, left))))
    return examples
