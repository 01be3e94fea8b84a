"""One split's work for a segmenter: each candidate is fitted stage by stage, over all the workers."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from matrec_dist.data import splits
from matrec_dist.data.photos import Photo
from matrec_dist.data.splits import Split
from matrec_dist.errors import MatrecError, UnreadablePhoto
from matrec_dist.model.model import Model
from matrec_dist.model.stages import Resolution
from matrec_dist.pipeline.experiment import Experiment, Fitted, nothing_held_out
from matrec_dist.pipeline.segmentation.forests import fit_forests
from matrec_dist.pipeline.segmentation.heads import fit_heads
from matrec_dist.pipeline.segmentation.resolution import Sizing, with_resolution
from matrec_dist.pipeline.segmentation.tokens import fit_tokens
from matrec_dist.pipeline.segmentation.training_set import TrainingSet
from matrec_dist.pipeline.selection import Trial
from matrec_dist.pipeline.vectors import Column
from matrec_dist.pipeline.work import Values, Work
from matrec_dist.settings.plan import Plan
from matrec_dist.settings.recipe import Recipe
from matrec_dist.tasks.base import Examples, Task
from matrec_dist.tasks.pixels import Pixels

TUNE_FROM, TUNING_SHARE = 40, 0.15  # with fewer training photos and no validation list, nothing is tuned
JUDGING_SHARE = 0.25

#: For each segmenter, the function that fits its stages.
FITTERS: dict[str, Callable[[TrainingSet], Fitted]] = {"forests": fit_forests, "heads": fit_heads, "tokens": fit_tokens}


def prepare(
    work: Work, task: Task, examples: Examples, made: Sequence[Split], plan: Plan, inherited: Mapping[str, Column]
) -> list["PixelExperiment"]:
    """An experiment for each split. ``inherited`` holds an earlier run's dictionaries, by their branch's key."""
    assert isinstance(task, Pixels)
    return [PixelExperiment(work, task, examples, plan.protocol, split, inherited) for split in made]


@dataclass
class PixelExperiment(Experiment[np.ndarray]):
    """Tasks draw pixels from the photos, and apply each model to the photos that it is judged on."""

    task: Pixels
    inherited: Mapping[str, Column]

    def judge(self, recipes: Sequence[Recipe]) -> list[Trial]:
        """No stage of a candidate learns from the photos that judge it, though it may be tuned on them."""
        trials = []
        for recipe in recipes:
            began = time.perf_counter()
            training_set = self._training_set(recipe, self.split.train, judged=True)
            if not len(training_set.validation):
                raise nothing_held_out()
            fitted = FITTERS[recipe.classifier](training_set)
            model = fitted.judged_model or fitted.model
            [stored] = training_set.apply("validating", model, _tallies, training_set.held_out)
            validation = self.task.validation(self.examples.classes, self.work.store.read_each(*stored))
            trials.append(self.trial(recipe, validation, time.perf_counter() - began))
        return trials

    def fit(self, recipe: Recipe, *, refit: bool = False) -> Fitted:
        photos = np.arange(len(self.examples.dataset)) if refit else self.split.train
        training_set = self._training_set(recipe, photos, refit=refit)
        fitted = FITTERS[recipe.classifier](training_set)
        if Resolution.name not in fitted.model.keys:
            fitted.model = with_resolution(training_set, fitted.model, Sizing(recipe.size))
        shown = training_set.areas[training_set.train].any(axis=0)
        unseen = [name for name, seen in zip(self.examples.classes, shown, strict=True) if not seen]
        if unseen:
            fitted.notes.append(f"no training photo shows {', '.join(unseen)}")
        return fitted

    def test(self, fitted: Fitted) -> list[np.ndarray]:
        training_set = self._training_set(fitted.model.description.recipe, self.split.train)
        [stored] = training_set.apply("testing", fitted.model, _tallies, self.split.test)
        return self.work.store.read_each(*stored)

    def _training_set(
        self, recipe: Recipe, photos: np.ndarray, *, refit: bool = False, judged: bool = False
    ) -> TrainingSet:
        dataset, areas, seed = self.examples.dataset, self.examples.targets, self.protocol.seed
        held_out = (dataset.sides[photos] == "val") & self.protocol.given_split
        if not held_out.any() and (judged or len(photos) >= TUNE_FROM):
            share = TUNING_SHARE if len(photos) >= TUNE_FROM else JUDGING_SHARE
            held_out[splits.hold_out(dataset.labels[photos], dataset.groups[photos], share, [seed]).test] = True
        if held_out.all():
            held_out[:] = False
        train, validation = photos[~held_out], photos[held_out]
        if np.count_nonzero(areas[train].sum(axis=0)) < 2:
            raise MatrecError("the training photos show fewer than two classes; add photos")
        description = self.describe(recipe, refit)
        return TrainingSet(self.work, dataset, areas, description, seed, train, validation, self.inherited, judged)


def _tallies(model: Model, photos: list[Photo]) -> list[Values]:
    return [result if isinstance(result, UnreadablePhoto) else [result] for result in Pixels().test(model, photos)]
