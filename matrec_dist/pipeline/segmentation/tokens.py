"""Fitting a linear classifier on the patch tokens that bags wrote to the store."""

from functools import partial

import numpy as np

from matrec_dist.data.photos import Photo, read_labelled
from matrec_dist.execution.runner import each
from matrec_dist.learners import TokenClassifier
from matrec_dist.learners.segmenter import balanced_draw, cell_labels
from matrec_dist.model.stages.segmenting import Tokens, token_grids
from matrec_dist.pipeline.experiment import Fitted
from matrec_dist.pipeline.segmentation.training_set import TrainingSet, photo_rng
from matrec_dist.pipeline.work import StoredRows
from matrec_dist.settings.recipe import Branch
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Store


def fit_tokens(training_set: TrainingSet) -> Fitted:
    """Draw labelled tokens from the photos, and learn from them in one task."""
    settings, [branch] = training_set.recipe.segmenter, training_set.recipe.branches
    assert isinstance(settings, TokenClassifier)
    photos, classes = training_set.sampled, training_set.class_count
    count = -(-settings.cells // len(photos))
    column = training_set.key("tokens", branch.descriptor_key, count)
    drawing = each(partial(_draw, branch, classes, count, training_set.seed))
    [stored] = training_set.fill("sampling tokens", [column], photos, drawing)

    key = training_set.key(column, settings.c, photos=photos)
    training_set.fits("fitting", {key: partial(_fit, training_set.work.store, stored, settings, classes)})
    return Fitted(training_set.tuned_and_smoothed(training_set.start().then(Tokens, key)))


def _draw(branch: Branch, classes: int, count: int, seed: int, photo: Photo) -> list[np.ndarray]:
    """Rows of a token and then its label."""
    image, labels = read_labelled(photo, branch.size)
    [grid] = token_grids(branch, [image])
    cells = cell_labels(labels, grid.shape[:2], classes).ravel()
    drawn = balanced_draw(cells, count, photo_rng(seed, image.rgb))
    return [np.column_stack([grid.reshape(len(cells), -1)[drawn], cells[drawn]]).astype(np.float16)]


def _fit(store: Store, stored: StoredRows, settings: TokenClassifier, classes: int) -> Arrays:
    rows = np.concatenate(store.read_each(*stored))
    return settings.learn(rows[:, :-1], rows[:, -1].astype(np.int64), classes)
