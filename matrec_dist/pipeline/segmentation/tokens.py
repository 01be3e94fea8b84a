"""Training a linear classifier on the patch tokens that bags wrote to the store."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from matrec_dist.data.photos import Photo, read_labelled
from matrec_dist.execution.runner import each, on_opened
from matrec_dist.learners import TokenClassifier
from matrec_dist.learners.segmenter import balanced_draw, cell_labels
from matrec_dist.pipeline.segmentation.lessons import Lessons, photo_rng
from matrec_dist.pipeline.segmentation.model import token_grids
from matrec_dist.settings.recipe import Branch
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Place, Store


def _draw(branch: Branch, classes: int, count: int, seed: int, photos: list[Photo]) -> list[Any]:
    """Rows of a token and then its label."""

    def rows(opened: list[Any]) -> list[Any]:
        found = []
        for (image, labels), grid in zip(opened, token_grids(branch, [image for image, _ in opened]), strict=True):
            own = cell_labels(labels, grid.shape[:2], classes).ravel()
            some = balanced_draw(own, count, photo_rng(seed, image.rgb))
            found.append([np.column_stack([grid.reshape(len(own), -1)[some], own[some]]).astype(np.float16)])
        return found

    return on_opened(each(partial(read_labelled, size=branch.size))(photos), rows)


def _fit(store: Store, column: str, places: Sequence[Place], settings: TokenClassifier, classes: int) -> Arrays:
    rows = np.concatenate(store.read_each(column, places))
    return settings.learn(rows[:, :-1], rows[:, -1].astype(np.int64), classes)


def train_tokens(lessons: Lessons, settings: TokenClassifier) -> dict[str, Arrays]:
    branch, classes = lessons.recipe.branches[0], lessons.areas.shape[1]
    count = -(-settings.cells // len(lessons.teachers))
    column = lessons.key("tokens", branch.descriptor_key, count)
    task = partial(_draw, branch, classes, count, lessons.seed)
    [places] = lessons.fill("sampling tokens", [column], lessons.teachers, task)
    fit = partial(_fit, lessons.work.store, column, places, settings, classes)
    return {"tokens": lessons.fits("fitting", {lessons.key(column, settings.c, photos=lessons.teachers): fit})[0]}
