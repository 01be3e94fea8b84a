"""One split's work: judge candidates as futures, fit the winner, and test it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import numpy as np

from matrec_dist.data.dataset import Dataset
from matrec_dist.files import digest
from matrec_dist.learners.calibration import calibrate
from matrec_dist.metrics import mean_class_accuracy
from matrec_dist.pipeline.design import Design
from matrec_dist.pipeline.fitting import Job
from matrec_dist.pipeline.protocol import TEST
from matrec_dist.pipeline.selection import Trial
from matrec_dist.pipeline.vectors import Column
from matrec_dist.pipeline.work import Work
from matrec_dist.settings.recipe import Recipe
from matrec_dist.settings.schema import Protocol
from matrec_dist.store.archive import Arrays


@dataclass
class Experiment:
    work: Work
    dataset: Dataset
    protocol: Protocol
    design: Design
    number: int
    roles: np.ndarray
    columns: Mapping[tuple[str, int | None], Column]  #: by a branch's key, and the fold if it has its own

    @cached_property
    def folds(self) -> list[int]:
        return np.unique(self.roles[self.roles >= 0]).tolist()

    @cached_property
    def held_out(self) -> np.ndarray:
        """The photos that a `Trial` has scores for."""
        return np.concatenate([np.flatnonzero(self.roles == fold) for fold in self.folds])

    @cached_property
    def _photos_key(self) -> str:
        arrays = self.dataset.surveys["key"], self.dataset.labels, self.roles
        return digest(*(array.tobytes() for array in arrays), self.protocol.seed)

    def job(self, recipe: Recipe, fold: int | None = None) -> Job:
        columns = tuple(self.columns[b.key, fold if b.coder.uses_labels else None].key for b in recipe.branches)
        return Job(self.design, self.number, recipe, columns, self.protocol.seed)

    def _key(self, job: Job, *task: object) -> str:
        recipe = job.recipe
        classifier = [recipe.classifier, recipe.learner.version, recipe.options]
        return digest(self._photos_key, job.columns, [b.weight for b in recipe.branches], classifier, task)

    def judge(self, recipes: Sequence[Recipe]) -> list[Trial]:
        """Every candidate's every fold is a future of its own."""
        labels, trials, keys, tasks = self.dataset.labels[self.held_out], [], [], {}
        for recipe, fold in product(recipes, self.folds):
            keys.append(self._key(job := self.job(recipe, fold), fold))
            tasks[keys[-1]] = partial(job.validate, fold)
        self.work.records("scoring candidates", "scores", dict(reversed(tasks.items())))  # the slowest are last
        stored = (self.work.store.get("scores", key) for key in keys)
        for recipe in recipes:
            records = [next(stored) for _ in self.folds]
            scores = np.concatenate([arrays["scores"] for _, arrays in records])
            accuracy = mean_class_accuracy(labels, scores.argmax(axis=1))
            sharpness, loss = calibrate(scores, labels)
            merit = accuracy if self.protocol.criterion == "accuracy" else -loss
            seconds = sum(attributes["seconds"] for attributes, _ in records) / len(records)
            trials.append(Trial(recipe, merit, accuracy, loss, sharpness, scores, seconds))
        return trials

    def fit(self, recipe: Recipe, *, everything: bool = False) -> str:
        """Learn from the training photos, or from all; returns the record's key."""
        job = self.job(recipe)
        key = self._key(job, "fit", everything)
        self.work.records("fitting", "fits", {key: partial(job.fit, everything)})
        return key

    def test(self, recipe: Recipe, fit: str, *, explain: bool) -> tuple[np.ndarray, Arrays]:
        """The test photos' scores and, if asked, `Job.explain`."""
        job, count = self.job(recipe), int((self.roles == TEST).sum())
        step = max(256, -(-count // 32))
        parts = {digest(fit, at): partial(job.test, fit, at, at + step) for at in range(0, count, step)}
        extra = {digest(fit, "explain"): partial(job.explain, fit)} if explain else {}
        self.work.records("testing", "scores", extra | parts)
        scores = np.concatenate([self.work.store.get("scores", key)[1]["scores"] for key in parts])
        return scores, self.work.store.get("scores", *extra)[1] if explain else {}
