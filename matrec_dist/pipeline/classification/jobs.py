"""The tasks that fit and apply a classifier. Each reads its matrices from the store."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from matrec_dist.learners import novelty
from matrec_dist.learners.base import Block, Classifier, balanced_subset, chunks
from matrec_dist.model.description import Description
from matrec_dist.model.evidence import Answer, Evidence
from matrec_dist.model.extraction import blocks_of
from matrec_dist.model.model import apply_stages
from matrec_dist.pipeline.classification.design_matrix import DesignMatrix, RowIndex
from matrec_dist.pipeline.experiment import StoredModel
from matrec_dist.pipeline.protocol import NEVER_HELD_OUT, TEST
from matrec_dist.store.archive import Arrays
from matrec_dist.tasks.base import PhotoTask

SHOWN = 500  # training photos behind the report's training rates and principal components


@dataclass(frozen=True)
class Job:
    """A recipe on one split. Its methods run on the workers, and return arrays to be stored."""

    index: RowIndex
    split: int
    task: PhotoTask
    description: Description
    columns: tuple[str, ...]
    seed: int

    @property
    def roles(self) -> np.ndarray:
        return self.index.roles(self.split)

    def matrix(self, photos: np.ndarray, pool: np.ndarray | None = None) -> DesignMatrix:
        """The photos' vectors; see `DesignMatrix`. By default they share no pool."""
        return DesignMatrix(self.index, self.columns, photos, np.sort(photos) if pool is None else pool)

    def validate(self, fold: int) -> Arrays:
        """The ``scores`` of one fold's photos, from a classifier of the other folds."""
        pool = np.flatnonzero(self.roles >= NEVER_HELD_OUT)
        held_out = self.roles[pool] == fold
        scoring = self.task.scoring(self.description, self.learn(self.matrix(pool[~held_out], pool)))
        x = self.matrix(pool[held_out], pool)
        return {"scores": np.concatenate([scoring.scores(x[rows], self._blocks(x)) for rows in chunks(x)])}

    def fit(self, refit: bool) -> Arrays:
        """The classifier of the training photos or, with ``refit``, of all."""
        return self.learn(self.matrix(self.training_photos(refit), np.arange(len(self.roles))))

    def training_photos(self, refit: bool) -> np.ndarray:
        """Those that the final classifier learns from."""
        return np.flatnonzero((self.roles != TEST) | refit)

    def learn(self, x: DesignMatrix, learner: Classifier | None = None) -> Arrays:
        """Fit the recipe's classifier, or one that stands in for it."""
        learner = learner or self.description.recipe.learner
        return self.task.learn(learner, x, self.index.targets[x.photos], self._blocks(x), self.seed)

    def fit_novelty(self, photos: np.ndarray, scores: np.ndarray) -> Arrays:
        """The novelty stage, from some training photos and the scores of those among them that were held out."""
        embeddings = self._embeddings(self.matrix(photos))
        one_class = self.index.targets.ndim == 1
        return novelty.learn(embeddings, self.index.strata[photos], self.roles[photos], scores, use_lead=one_class)

    def test(self, model: StoredModel, start: int, stop: int) -> Arrays:
        """The answers for a run of the test photos, field by field."""
        answers = self._answers(model, self.matrix(np.flatnonzero(self.roles == TEST)[start:stop]))
        return {name: np.array(values) for name, values in zip(Answer._fields, zip(*answers, strict=True), strict=True)}

    def illustrate(self, model: StoredModel) -> Arrays:
        """Some training ``photos``, the classes ``chosen`` for them, and their first two principal components."""
        train = np.flatnonzero(self.roles != TEST)
        photos = train[balanced_subset(self.index.strata[train], SHOWN)][:SHOWN]
        x = self.matrix(photos)
        embeddings = self._embeddings(x)
        plane = novelty.principal_components(embeddings - embeddings.mean(axis=0), 2)
        plane = np.pad(plane, ((0, 0), (0, 2 - plane.shape[1])))  # a user's feature may have one value
        chosen = np.stack([answer.chosen for answer in self._answers(model, x)])
        return {"photos": photos, "chosen": chosen, "plane": plane}

    def _blocks(self, x: DesignMatrix) -> Sequence[Block]:
        return blocks_of(self.description.recipe.branches, x.shapes)

    def _embeddings(self, x: DesignMatrix) -> np.ndarray:
        return np.concatenate([novelty.embed(x[rows], self._blocks(x)) for rows in chunks(x)])

    def _answers(self, model: StoredModel, x: DesignMatrix) -> list[Answer]:
        """The model's own stages, on the vectors that its first would make."""
        stages = model.load().stages
        answers = []
        for rows in chunks(x):
            batch = [Evidence(vectors=list(vectors)) for vectors in zip(*x.vectors(rows), strict=True)]
            apply_stages(stages, batch)
            answers += [evidence.answer for evidence in batch]
        return answers


def answers_from(arrays: Arrays) -> list[Answer]:
    """The inverse of what `Job.test` stores."""
    scalars = [arrays[name].tolist() for name in ("confidence", "novelty", "unknown")]
    return list(map(Answer, arrays["probabilities"], arrays["chosen"], *scalars))
