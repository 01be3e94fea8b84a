"""One split's work for a classifier: each candidate and fold is a future."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from matrec_dist.data.splits import Split
from matrec_dist.files import digest
from matrec_dist.learners import novelty
from matrec_dist.learners.base import balanced_subset
from matrec_dist.model.evidence import Answer, Evidence
from matrec_dist.model.model import Model
from matrec_dist.model.stages import Dictionaries, Novelty, Stage
from matrec_dist.model.stages.naming import NamePrior
from matrec_dist.pipeline import protocol, vectors
from matrec_dist.pipeline.classification.design_matrix import Encoded, RowIndex
from matrec_dist.pipeline.classification.jobs import Job, answers_from
from matrec_dist.pipeline.classification.name_prior import fit_name_prior, weigh_names
from matrec_dist.pipeline.classification.parts import fit_classifier
from matrec_dist.pipeline.experiment import Experiment, Fitted, Review, StoredModel, nothing_held_out
from matrec_dist.pipeline.protocol import NEVER_HELD_OUT, TEST
from matrec_dist.pipeline.selection import Trial, pooled_losses
from matrec_dist.pipeline.vectors import Column
from matrec_dist.pipeline.work import Work
from matrec_dist.settings.plan import Plan
from matrec_dist.settings.recipe import Branch, Recipe
from matrec_dist.tasks.base import Examples, PhotoTask, Task

OVERLAP_FROM = 8000  # photos that no candidate is judged on
NOVELTY_PHOTOS = 500  # that show what is usual; up to four times as many where there are many classes
# With so few photos a class, calibration takes more folds, whose classifiers are more like the final one.
FEW_PHOTOS, FINE_FOLDS = 15, 8
ENOUGH_HELD_OUT = 500
TIMED_PHOTOS = 5  # on which the costs of a search's features are measured
WEAK_SEPARATION = 0.75  # the area under the ROC curve below which novelty says little

#: A split's columns, by their branch's key and by the fold, for a dictionary that each fold fits for itself.
Columns = dict[tuple[str, int | None], Column]
#: Gives the index of all the photos, once they are encoded.
WholeIndex = Callable[[], RowIndex]
#: From the keys of the columns that are wanted to that.
EncodeRest = Callable[[tuple[str, ...]], WholeIndex]


class HeldOut(NamedTuple):
    """One candidate's scores for the held-out training photos."""

    scores: np.ndarray
    seconds: float  #: of processor time, for one fold


def prepare(
    work: Work, task: Task, examples: Examples, splits: Sequence[Split], plan: Plan, inherited: Mapping[str, Column]
) -> list["VectorExperiment"]:
    """Fit every split's dictionaries, and encode each photo once for all of them.

    ``inherited`` holds an earlier run's dictionaries, by their branch's key.
    """
    assert isinstance(task, PhotoTask)
    dataset, seed = examples.dataset, plan.protocol.seed
    roles = np.stack([protocol.assign_roles(examples, split, plan.protocol, n) for n, split in enumerate(splits)])
    planned = [_plan_columns(examples, plan, own_roles, inherited) for own_roles in roles]
    vectors.fit_dictionaries(work, dataset, [column for columns in planned for column in columns.values()], seed)
    keyed = [{name: vectors.keyed(work.store, column) for name, column in columns.items()} for columns in planned]
    fine = [_calibration_roles(examples, split, plan, roles[n], n) for n, split in enumerate(splits)]
    every_column = [column for columns in keyed for column in columns.values()]
    index, rest = _encode(work, examples, np.vstack([roles, fine]), every_column, search=plan.command == "search")
    return [
        VectorExperiment(work, task, examples, plan.protocol, split, index, rest, n, len(splits) + n, keyed[n])
        for n, split in enumerate(splits)
    ]


def _encode(
    work: Work, examples: Examples, roles: np.ndarray, columns: Sequence[Column], *, search: bool
) -> tuple[RowIndex, EncodeRest]:
    """An index of the photos that candidates are judged on, and the way to one of all.

    In a ``search``, the rest wait until the features are chosen, and get only those. Otherwise, in a large data set,
    they are encoded while candidates are judged, which alone would keep only a few workers busy.
    """
    dataset, strata = examples.dataset, _one_class_each(examples)
    is_judged = (roles >= NEVER_HELD_OUT).any(axis=0)
    judged, rest = np.flatnonzero(is_judged), np.flatnonzero(~is_judged)

    def index_of(*encoded: Encoded) -> RowIndex:
        return RowIndex.write(work, examples.targets, strata, roles, encoded)

    def start_rest(wanted: Sequence[Column]) -> WholeIndex:
        finish = vectors.start_encoding(work, dataset, wanted, rest)
        return cache(lambda: index_of(Encoded(rest, finish().complete()), first))

    if not len(judged) or len(rest) < (1 if search else OVERLAP_FROM):
        whole = index_of(Encoded(np.arange(len(dataset)), vectors.encode(work, dataset, columns).complete()))
        return whole, lambda keys: lambda: whole
    finish_judged = vectors.start_encoding(work, dataset, columns, judged)
    begun = None if search else start_rest(columns)
    first = Encoded(judged, finish_judged().complete())
    by_key = {column.key: column for column in columns}
    return index_of(first), cache(lambda keys: begun or start_rest([by_key[key] for key in keys]))


def _calibration_roles(examples: Examples, split: Split, plan: Plan, roles: np.ndarray, number: int) -> np.ndarray:
    """The split's roles or, for a few photos, finer folds. A dictionary that learns from labels has no such folds.

    In place of a single hold-out, only as many of those folds are held out as give `ENOUGH_HELD_OUT` photos.
    """
    many = len(split.train) > FEW_PHOTOS * len(examples.classes)
    fine_enough = many or plan.protocol.validation_folds >= FINE_FOLDS
    if fine_enough or any(branch.coder.uses_labels for branch in plan.branches):
        return roles
    finer = plan.protocol.model_copy(update={"validation_folds": FINE_FOLDS})
    fine = protocol.assign_roles(examples, split, finer, number)
    if plan.protocol.validation_folds == 1:
        last_fold = np.searchsorted(np.bincount(fine[fine >= 0]).cumsum(), ENOUGH_HELD_OUT)
        fine[fine > last_fold] = NEVER_HELD_OUT
    return fine


def _one_class_each(examples: Examples) -> np.ndarray:
    """Each photo's class or, of several labels, its rarest; those with none come after the last."""
    if examples.strata.ndim == 1:
        return examples.strata
    rarity = examples.strata / examples.strata.sum(axis=0)
    return np.where(rarity.any(axis=1), rarity.argmax(axis=1), len(examples.classes))


def _plan_columns(examples: Examples, plan: Plan, roles: np.ndarray, inherited: Mapping[str, Column]) -> Columns:
    """Folds share a dictionary, unless it learns from labels."""

    def planned(branch: Branch, train: np.ndarray) -> Column:
        return vectors.plan_column(examples.dataset, branch, np.flatnonzero(train), plan.protocol.seed)

    columns: Columns = {}
    for branch in plan.branches:
        columns[branch.key, None] = inherited.get(branch.key) or planned(branch, roles != TEST)
        if branch.coder.uses_labels:
            for fold in np.unique(roles[roles >= 0]).tolist():
                columns[branch.key, fold] = planned(branch, (roles >= NEVER_HELD_OUT) & (roles != fold))
    return columns


@dataclass
class VectorExperiment(Experiment[Answer]):
    """The photos' vectors are in the store, so no task opens a photo again."""

    task: PhotoTask
    index: RowIndex  #: of the photos that candidates are judged on, at the least
    encode_rest: EncodeRest
    number: int  #: of its roles in the index
    calibration_number: int  #: of those by which the winner is calibrated
    columns: Columns

    @cached_property
    def roles(self) -> np.ndarray:
        return self.index.roles(self.number)

    @cached_property
    def folds(self) -> list[int]:
        return np.unique(self.roles[self.roles >= 0]).tolist()

    @cached_property
    def held_out(self) -> np.ndarray:
        """The photos that `HeldOut` has scores for, fold by fold."""
        photos = np.flatnonzero(self.roles >= 0)
        return photos[np.argsort(self.roles[photos], kind="stable")]

    def judge(self, recipes: Sequence[Recipe]) -> list[Trial]:
        if not self.folds:
            raise nothing_held_out()
        targets = self.examples.targets[self.held_out]
        trials = []
        for recipe, (scores, seconds) in zip(recipes, self._held_out_scores(recipes), strict=True):
            scores, _ = weigh_names(self.work, self._job(recipe), self._photos_key, self.held_out, scores)
            validation = self.task.validation(scores, targets)
            losses = pooled_losses(validation.losses, self._clusters)
            trials.append(self.trial(recipe, validation._replace(losses=losses), seconds))
        return trials

    def expect(self, recipe: Recipe) -> None:
        self.encode_rest(self._job(recipe).columns)

    def fit(self, recipe: Recipe, *, refit: bool = False) -> Fitted:
        return replace(self, number=self.calibration_number)._fit(recipe, refit)

    def _fit(self, recipe: Recipe, refit: bool) -> Fitted:
        targets = self.examples.targets[self.held_out]
        job = self._job(recipe, refit=refit)
        whole_index = self.encode_rest(job.columns)
        [(scores, _)] = self._held_out_scores([recipe])

        key = self._key(job, "fit", refit)
        fitting = {key: fit_classifier(self.work, job, whole_index, key, refit)}
        job = replace(job, index=whole_index())
        model = StoredModel(self.work.store, job.description).then(self.task.scoring, key)
        scores, gain = weigh_names(self.work, job, self._photos_key, self.held_out, scores)
        name_prior = fit_name_prior(self.work, job, self._photos_key, gain)
        if name_prior:
            model = model.then(NamePrior, self.work.share(name_prior))
        deciding = self.task.deciding(job.description, self.task.calibrate(scores, targets))
        model = model.then(self.task.deciding, self.work.share(deciding.arrays))
        if len(self.held_out) >= novelty.LEAST_HELD_OUT:
            photos, own_scores = self._novelty_photos(scores)
            key = self._key(job, "novelty", Novelty.version, digest(own_scores.tobytes()))
            fitting[key] = partial(job.fit_novelty, photos, own_scores)
            model = model.then(Novelty, key)
        self.work.records("fitting", "fits", fitting)

        validation = self.task.validation(scores, targets) if self.folds else None
        return Fitted(model, validation, self._reviews(deciding, scores), notes=self._notes(model))

    def test(self, fitted: Fitted) -> list[Answer]:
        model = fitted.model
        job = self._job(model.description.recipe)
        job = replace(job, index=self.encode_rest(job.columns)())
        count = len(self.split.test)
        step = max(256, -(-count // 256))
        parts = {
            self._key(job, model.key, start, step): partial(job.test, model, start, start + step)
            for start in range(0, count, step)
        }
        # The report's pictures are of the first split, and are made while its test runs.
        extra = {self._key(job, model.key, "illustrate"): partial(job.illustrate, model)} if self.number == 0 else {}
        self.work.records("testing", "scores", extra | parts)
        for key in extra:
            fitted.illustrations = self.work.store.get("scores", key)[1]
        return [answer for key in parts for answer in answers_from(self.work.store.get("scores", key)[1])]

    def model(self, fitted: Fitted) -> Model:
        later = fitted.model.load()
        dictionaries = [vectors.dictionary(self.work.store, column) for column in self._columns(later.recipe)]
        first = Dictionaries(later.description, Dictionaries.joined(dictionaries))
        return Model(later.description, [first, *later.stages])

    def extraction_seconds(self, recipe: Recipe) -> float:
        return sum(self._column_seconds[column.key] for column in self._columns(recipe))

    def feature_seconds(self, recipe: Recipe) -> list[float]:
        photos = self.split.train[balanced_subset(self.index.strata[self.split.train], TIMED_PHOTOS)][:TIMED_PHOTOS]
        return vectors.seconds_a_photo(self.work, self.examples.dataset, self._columns(recipe), photos)

    @cached_property
    def _clusters(self) -> np.ndarray:
        """A number for each held-out photo, which those of one group, class and fold share."""
        kinds = np.stack([own[self.held_out] for own in (self.examples.dataset.groups, self.index.strata, self.roles)])
        return np.unique(kinds, axis=1, return_inverse=True)[1].ravel()

    @cached_property
    def _column_seconds(self) -> dict[str, float]:
        store, seconds = self.work.store, {}
        whole_index = self.encode_rest(tuple(column.key for column in self.columns.values()))()
        for column in self.columns.values():
            seconds[column.key] = store.seconds(column.key, whole_index.places(column.key))
            if column.branch.coder.fitted:
                seconds[column.key] += store.get("dictionaries", column.source)[0]["seconds"]
        return seconds

    def _columns(self, recipe: Recipe, fold: int | None = None) -> list[Column]:
        return [self.columns[branch.key, fold if branch.coder.uses_labels else None] for branch in recipe.branches]

    def _job(self, recipe: Recipe, fold: int | None = None, refit: bool = False) -> Job:
        columns = self._columns(recipe, fold)
        description = self.describe(recipe, refit, [column.source for column in columns])
        keys = tuple(column.key for column in columns)
        return Job(self.index, self.number, self.task, description, keys, self.protocol.seed)

    @cached_property
    def _photos_key(self) -> str:
        arrays = self.examples.dataset.surveys["key"], self.examples.targets, self.roles
        return digest(*(array.tobytes() for array in arrays), self.protocol.seed)

    def _key(self, job: Job, *task: object) -> str:
        recipe = job.description.recipe
        classifier = [recipe.classifier, recipe.learner.version, recipe.options]
        weights = [branch.weight for branch in recipe.branches]
        return digest(self._photos_key, job.columns, weights, classifier, task)

    def _held_out_scores(self, recipes: Sequence[Recipe]) -> list[HeldOut]:
        if not self.folds:
            return [HeldOut(np.zeros((0, len(self.examples.classes)), np.float32), 0.0) for _ in recipes]
        keys = [[self._key(self._job(recipe, fold), fold) for fold in self.folds] for recipe in recipes]
        tasks = {}
        for recipe, own_keys in reversed(list(zip(recipes, keys, strict=True))):  # the slowest are listed last
            for fold, key in zip(self.folds, own_keys, strict=True):
                tasks[key] = partial(self._job(recipe, fold).validate, fold)
        self.work.records("scoring candidates", "scores", tasks)
        found = []
        for own_keys in keys:
            records = [self.work.store.get("scores", key) for key in own_keys]
            scores = np.concatenate([arrays["scores"] for _, arrays in records])
            found.append(HeldOut(scores, float(np.mean([attributes["seconds"] for attributes, _ in records]))))
        return found

    def _novelty_photos(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Held-out photos and then those that never are, with the former's scores."""
        most = int(np.clip(10 * len(self.examples.classes), NOVELTY_PHOTOS, 4 * NOVELTY_PHOTOS))
        by_photo = np.argsort(self.held_out)  # which mixes the folds
        some = by_photo[balanced_subset(self.index.strata[self.held_out[by_photo]], most)]
        others = np.flatnonzero(self.roles == NEVER_HELD_OUT)
        if len(others):
            others = others[balanced_subset(self.index.strata[others], most)]
        return np.concatenate([self.held_out[some], others]), scores[some]

    def _reviews(self, deciding: Stage, scores: np.ndarray) -> list[Review]:
        batch = [Evidence(scores=row) for row in scores]
        if batch:
            deciding.apply(batch)
        reviews = []
        for photo, evidence in zip(self.held_out.tolist(), batch, strict=True):
            dispute = self.task.dispute(self.examples.classes, self.examples.targets[photo], evidence.answer)
            if dispute:
                reviews.append(Review(photo, dispute))
        return sorted(reviews, key=lambda review: -review.dispute.confidence)

    def _notes(self, model: StoredModel) -> list[str]:
        if not self.folds:
            return ["no photo could be held out, so the probabilities are uncalibrated and no stranger is turned away"]
        if Novelty.name not in model.keys:
            return ["there are too few photos to learn what is usual, so no stranger is turned away"]
        if self.work.store.get("fits", model.keys[Novelty.name])[1]["separation"] < WEAK_SEPARATION:
            return ["this model's scores cannot tell strangers well: most photos of other things will get a label"]
        return []
