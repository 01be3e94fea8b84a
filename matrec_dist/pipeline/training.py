"""The one pipeline behind search, train and sweep."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from matrec_dist.data.dataset import Dataset
from matrec_dist.data.splits import Split
from matrec_dist.learners import familiarity
from matrec_dist.learners.calibration import probabilities
from matrec_dist.pipeline import protocol, vectors
from matrec_dist.pipeline.design import Design
from matrec_dist.pipeline.experiment import Experiment
from matrec_dist.pipeline.model import Description, Model, fingerprints
from matrec_dist.pipeline.previous import Previous
from matrec_dist.pipeline.selection import Selection, select
from matrec_dist.pipeline.vectors import Column
from matrec_dist.pipeline.work import Work
from matrec_dist.settings.plan import Plan
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Place


class Tested(NamedTuple):
    split: Split
    probabilities: np.ndarray  #: of its test photos
    selection: Selection | None = None


@dataclass
class Outcome:
    dataset: Dataset
    model: Model
    tests: list[Tested]
    explanation: Arrays = field(default_factory=dict)  #: `Job.explain`, for the first split
    held_out: np.ndarray | None = None  #: the photos behind the first split's validation scores
    point_seconds: list[float] = field(default_factory=list)  #: what each point of a sweep costs alone


class _Encoded(NamedTuple):
    dataset: Dataset
    splits: list[Split]
    roles: np.ndarray
    columns: list[dict[tuple[str, int | None], Column]]  #: each split's `Experiment.columns`
    places: dict[str, list[Place]]


def train(work: Work, dataset: Dataset, plan: Plan, previous: Previous | None = None) -> Outcome:
    dataset, splits, roles, columns, places = _encode(work, dataset, plan, previous)
    design = Design.write(work, dataset.labels, roles, places)
    tests: list[Tested] = []
    for number, split in enumerate(splits):
        experiment = Experiment(work, dataset, plan.protocol, design, number, roles[number], columns[number])
        selection = select(plan, experiment.judge, work.runner.progress)
        fit = experiment.fit(selection.winner.recipe)
        scores, explanation = experiment.test(selection.winner.recipe, fit, explain=number == 0)
        tests.append(Tested(split, probabilities(scores, selection.winner.sharpness), selection))
        if number == 0:
            model = _model(experiment, selection, split, fit, explanation)
            costs = _point_seconds(experiment, selection, places)
            outcome = Outcome(dataset, model, tests, explanation, experiment.held_out, costs)
    return outcome


def _encode(work: Work, dataset: Dataset, plan: Plan, previous: Previous | None) -> _Encoded:
    """A photo can still fail here, by killing workers or by changing. The splits are then made without it."""
    seed, inherited = plan.protocol.seed, previous.share_dictionaries(work, plan.branches) if previous else {}
    while True:
        dataset = protocol.usable(dataset, plan.protocol).in_content_order()
        splits = [previous.split(dataset)] if previous else protocol.make_splits(dataset, plan.protocol)
        roles = np.stack([protocol.assign_roles(dataset, s, plan.protocol, n) for n, s in enumerate(splits)])
        columns = [_columns(dataset, plan, own) | inherited for own in roles]
        failures = vectors.fit_dictionaries(work, dataset, [c for held in columns for c in held.values()], seed)
        if not failures:
            columns = [{name: vectors.keyed(work.store, c) for name, c in held.items()} for held in columns]
            places, failures = vectors.encode(work, dataset, [c for held in columns for c in held.values()])
        if not failures:
            ordered = {column: [rows[key] for key in dataset.keys] for column, rows in places.items()}
            return _Encoded(dataset, splits, roles, columns, ordered)
        dataset = dataset.without_keys(failures)


def _columns(dataset: Dataset, plan: Plan, roles: np.ndarray) -> dict[tuple[str, int | None], Column]:
    """Folds share a dictionary, unless it learns from labels."""
    columns = {}
    for branch in plan.branches:
        for fold in [None, *(np.unique(roles[roles >= 0]).tolist() if branch.coder.uses_labels else ())]:
            train = roles != protocol.TEST
            if fold is not None:
                train = (roles >= protocol.NEVER_HELD_OUT) & (roles != fold)
            columns[branch.key, fold] = vectors.plan_column(dataset, branch, np.flatnonzero(train), plan.protocol.seed)
    return columns


def _model(experiment: Experiment, selection: Selection, split: Split, fit: str, explanation: Arrays) -> Model:
    dataset, store, refit = experiment.dataset, experiment.work.store, experiment.protocol.refit
    recipe, sharpness = selection.winner.recipe, selection.winner.sharpness
    columns = [experiment.columns[branch.key, None] for branch in recipe.branches]
    sources = [column.source for column in columns]
    description = Description(classes=dataset.classes, recipe=recipe, columns=sources, sharpness=sharpness, refit=refit)
    stages = {f"branch{index}": vectors.dictionary(store, column) for index, column in enumerate(columns)}
    stages["classifier"] = store.get("fits", experiment.fit(recipe, everything=True) if refit else fit)[1]
    folds = experiment.roles[explanation["photos"]]
    stages["familiar"] = familiarity.learn(explanation["examples"], folds, selection.winner.scores)
    stages["training"] = {"photos": fingerprints(dataset.surveys if refit else dataset.surveys[split.train])}
    return Model(description, stages)


def _point_seconds(experiment: Experiment, selection: Selection, places: dict[str, list[Place]]) -> list[float]:
    store, costs = experiment.work.store, {}
    for source, branch, _, key in experiment.columns.values() if selection.points else ():
        fitting = store.get("dictionaries", source)[0]["seconds"] if branch.coder.fitted else 0
        costs[key] = fitting + store.seconds(key, places[key])
    return [t.seconds + sum(map(costs.__getitem__, experiment.job(t.recipe).columns)) for t in selection.points]
