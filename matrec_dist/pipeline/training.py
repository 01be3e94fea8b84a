"""The one pipeline behind search, train and sweep, for every task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from matrec_dist.data.dataset import Dataset
from matrec_dist.data.photos import Photo
from matrec_dist.data.reader import DEFAULT_READER, VERSION, Reader
from matrec_dist.data.splits import Split
from matrec_dist.execution.runner import each
from matrec_dist.files import digest
from matrec_dist.pipeline import protocol
from matrec_dist.pipeline.classification import experiment as classification
from matrec_dist.pipeline.experiment import Experiment, Fitted
from matrec_dist.pipeline.lookalikes import find_lookalikes
from matrec_dist.pipeline.outcome import Outcome, Tested
from matrec_dist.pipeline.previous import Previous
from matrec_dist.pipeline.segmentation import experiment as segmentation
from matrec_dist.pipeline.selection import best, select
from matrec_dist.pipeline.vectors import Column
from matrec_dist.pipeline.work import PhotosFailed, Work, rows_of
from matrec_dist.settings.plan import Plan
from matrec_dist.tasks.base import Examples, Result, Task

#: From a data set, one of its splits and that one's number to `Tested.training_lines`.
ListTraining = Callable[[Dataset, Split, int], bytes]


def train(
    work: Work,
    task: Task[Result],
    scanned: Callable[[], Dataset],
    plan: Plan,
    previous: Previous | None,
    list_training: ListTraining,
) -> Outcome[Result]:
    """Split the photos and, for each split, select a recipe, fit it and test it.

    A photo can still fail after its scan, by changing or by killing workers. The splits are then made again
    without it, and the store spares most of the work.

    Parameters
    ----------
    work
        The store and the workers.
    task
        What is to be learned.
    scanned
        Gives the scanned photos, for each try. They are not held, since their sorted copy is as large.
    plan
        The candidates, and how to split.
    previous
        An earlier run whose split and dictionaries are to be kept.
    list_training
        Is called early, when a large job's workers are still encoding.
    """
    failures: dict[str, str] = {}
    while True:
        try:
            examples = read_examples(work, task, scanned().without_keys(failures))
            return _train(work, task, examples, plan, previous, list_training)
        except PhotosFailed as failed:
            failures |= failed.reasons


def _train(
    work: Work,
    task: Task[Result],
    examples: Examples,
    plan: Plan,
    previous: Previous | None,
    list_training: ListTraining,
) -> Outcome[Result]:
    find_lookalikes(work, examples.dataset)
    if previous:
        splits = [previous.split(examples, plan.protocol)]
        inherited = previous.share_dictionaries(work, plan.branches)
    else:
        splits = protocol.make_splits(examples, plan.protocol)
        inherited = {}
    experiments = _prepare(work, task, examples, splits, plan, inherited)

    tests, fits = [], []
    for number, experiment in enumerate(experiments):
        selection = select(plan, experiment.judge, work.runner.progress)
        experiment.expect(selection.recipe)
        lines = list_training(experiment.examples.dataset, experiment.split, number)
        fitted = experiment.fit(selection.recipe)
        tests.append(Tested(experiment.split, experiment.test(fitted), selection, fitted.validation, lines))
        fits.append(fitted)
    return _outcome(experiments[0], fits[0], tests)


def _prepare(
    work: Work, task: Task, examples: Examples, splits: Sequence[Split], plan: Plan, inherited: Mapping[str, Column]
) -> list[Experiment]:
    """An experiment for each split. Splits whose training photos give the same range share their vectors."""
    prepare = segmentation.prepare if plan.segments else classification.prepare
    readers = [examples.dataset.fitted_reader(split.train) for split in splits]
    experiments: dict[int, Experiment] = {}
    for reader in dict.fromkeys(readers):
        numbers = [number for number, own in enumerate(readers) if own == reader]
        as_read = replace(examples, dataset=examples.dataset.read_by(reader))
        prepared = prepare(work, task, as_read, [splits[number] for number in numbers], plan, inherited)
        experiments.update(zip(numbers, prepared, strict=True))
    return [experiments[number] for number in range(len(splits))]


def first_reader(plan: Plan, previous: Previous | None) -> Reader:
    """The reader to scan with: the user's settings, over those of the model that the run continues."""
    inherited = previous.model.reader.model_copy(update={"version": VERSION}) if previous else DEFAULT_READER
    if plan.protocol.bands not in ((), inherited.bands):  # other bands have another range
        inherited = DEFAULT_READER
    return inherited.overridden(plan.protocol.bands, plan.protocol.range)


def read_examples(work: Work, task: Task, dataset: Dataset) -> Examples:
    """The photos with their targets, which workers read where the listing does not give them."""
    reader = task.target_reader()
    if reader is None:
        return task.examples(dataset, None)
    legends = {repr(photo.truth.legend.classes) for photo in dataset.photos[:1] if photo.truth}
    column = digest("targets", task.name, sorted(legends))
    [stored] = work.stored_rows("reading labels", [column], rows_of(dataset), each(partial(_as_column, reader)))
    return task.examples(dataset, work.store.read(*stored))


def _as_column(reader: Callable[[Photo], np.ndarray], photo: Photo) -> list[np.ndarray]:
    return [reader(photo)]


def _outcome(first: Experiment[Result], fitted: Fitted, tests: list[Tested[Result]]) -> Outcome[Result]:
    """The first split gives the model. It gets its training photos' fingerprints when it is saved."""
    dataset, selection = first.examples.dataset, tests[0].selection
    assert selection
    outcome = Outcome(first.task, first.examples, first.model(fitted), tests)
    outcome.reviews = fitted.reviews
    outcome.illustrations = fitted.illustrations
    outcome.point_seconds = [trial.seconds + first.extraction_seconds(trial.recipe) for trial in selection.points]
    if selection.rounds:
        outcome.feature_seconds = first.feature_seconds(best(selection.rounds[-1]).recipe)
    if first.protocol.refit:
        fitted = first.fit(selection.recipe, refit=True)
        outcome.refitted = first.model(fitted)
    dataset.notes += fitted.notes + dataset.reading_notes()
    if dataset.reader.range and not dataset.reader.range_given and dataset.surveys["own_range"].any():
        black, white = dataset.reader.range
        dataset.notes.append(
            f"pictures of more than 8 bits are read with {black:g} as black and {white:g} as white, as training "
            "photos showed; the model keeps that, and --set range=BLACK,WHITE changes it"
        )
    return outcome
