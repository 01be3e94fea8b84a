"""The tasks that fit and apply a classifier. Each reads its matrices from the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from matrec_dist.learners.base import Block, balanced_subset, chunks
from matrec_dist.learners.calibration import ABSENT
from matrec_dist.learners.familiarity import embedded
from matrec_dist.pipeline.design import Design, Matrix
from matrec_dist.pipeline.protocol import NEVER_HELD_OUT, TEST
from matrec_dist.settings.recipe import Branch, Recipe
from matrec_dist.store.archive import Arrays

SHOWN = 500  # training photos behind the report's training rates and principal components


def blocks_of(branches: Sequence[Branch], shapes: Sequence[Sequence[int]]) -> list[Block]:
    return [
        Block(prod(shape), branch.coder.kind, branch.weight, shape[-1])
        for branch, shape in zip(branches, shapes, strict=True)
    ]


@dataclass(frozen=True)
class Job:
    """A recipe on one split of a design."""

    design: Design
    split: int
    recipe: Recipe
    columns: tuple[str, ...]
    seed: int

    def _matrix(self, photos: np.ndarray, pool: np.ndarray | None = None) -> Matrix:
        everyone = np.arange(len(self.design.labels))
        return Matrix(self.design, self.columns, photos, everyone if pool is None else pool)

    def _learn(self, x: Matrix) -> Arrays:
        present, y = np.unique(self.design.labels[x.photos], return_inverse=True)
        state = self.recipe.learner.learn(x, y, blocks_of(self.recipe.branches, x.shapes), self.seed)
        return state | {"present": present}

    def _scores(self, state: Arrays, x: Matrix) -> np.ndarray:
        blocks, count = blocks_of(self.recipe.branches, x.shapes), self.design.labels.max() + 1
        return np.concatenate([all_scores(self.recipe, state, x[run], blocks, count) for run in chunks(x)])

    def validate(self, fold: int) -> Arrays:
        roles = self.design.roles(self.split)
        pool = np.flatnonzero(roles >= NEVER_HELD_OUT)
        state = self._learn(self._matrix(pool[roles[pool] != fold], pool))
        return {"scores": self._scores(state, self._matrix(pool[roles[pool] == fold], pool))}

    def fit(self, everything: bool) -> Arrays:
        roles = self.design.roles(self.split)
        return self._learn(self._matrix(np.flatnonzero((roles != TEST) | everything)))

    def test(self, fit: str, start: int, stop: int) -> Arrays:
        photos = np.flatnonzero(self.design.roles(self.split) == TEST)[start:stop]
        return {"scores": self._scores(self.design.store.get("fits", fit)[1], self._matrix(photos, photos))}

    def explain(self, fit: str) -> Arrays:
        """Some training photos' own scores and `embedded` vectors, and their first two principal components."""
        train = np.flatnonzero(self.design.roles(self.split) != TEST)
        photos = train[balanced_subset(self.design.labels[train], SHOWN)]
        x = self._matrix(photos, photos)
        examples = np.concatenate([embedded(x[run], blocks_of(self.recipe.branches, x.shapes)) for run in chunks(x)])
        centred = examples - examples.mean(axis=0)
        variances, axes = np.linalg.eigh(centred @ centred.T)
        scores = self._scores(self.design.store.get("fits", fit)[1], x)
        plane = axes[:, :-3:-1] * np.sqrt(abs(variances[:-3:-1]))
        return {"photos": photos, "scores": scores, "examples": examples, "plane": plane}


def all_scores(recipe: Recipe, state: Arrays, x: np.ndarray, blocks: Sequence[Block], count: int) -> np.ndarray:
    """Scores for all ``count`` classes, though training may have lacked some."""
    known = recipe.learner.class_scores(state, x, blocks)
    scores = np.full((len(x), count), ABSENT, np.float32)
    scores[:, state["present"]] = known - known.max(axis=1, keepdims=True)
    return scores
