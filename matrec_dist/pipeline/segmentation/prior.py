"""Fitting the forests' image-level prior, and tuning how far to trust it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from matrec_dist.data.photos import Photo, read_labelled
from matrec_dist.execution.runner import each
from matrec_dist.learners import image_prior
from matrec_dist.learners.segmenter import cell_counts
from matrec_dist.model.model import Model, apply_stages
from matrec_dist.model.stages import Dictionaries, ImagePrior
from matrec_dist.model.stages.segmenting import prior_blocks
from matrec_dist.pipeline import vectors
from matrec_dist.pipeline.experiment import StoredModel
from matrec_dist.pipeline.segmentation.training_set import TrainingSet
from matrec_dist.pipeline.work import StoredRows, Values
from matrec_dist.settings.recipe import Branch
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Store


def is_worthwhile(training_set: TrainingSet, photos: np.ndarray) -> bool:
    """Not where photos show one class each: they would teach the prior that no photo holds two."""
    class_counts = np.count_nonzero(training_set.areas[photos], axis=1)
    return bool((class_counts > 1).mean() > 0.1)


def add_prior(
    training_set: TrainingSet, model: StoredModel, photos: np.ndarray, bags: StoredRows
) -> tuple[StoredModel, str]:
    """Fit the recipe's dictionaries, and the prior on their vectors and the photos' ``bags`` of textons.

    Returns
    -------
    model, final_prior
        The model with a prior that saw no validation photo, which can be tuned on them; and the key of one that
        learned from those too, to take its place afterwards.
    """
    work, dataset, seed = training_set.work, training_set.dataset, training_set.seed
    branches = training_set.recipe.branches
    columns = [
        training_set.inherited.get(branch.key) or vectors.plan_column(dataset, branch, training_set.sampled, seed)
        for branch in branches
    ]
    vectors.fit_dictionaries(work, dataset, columns, seed)
    columns = [vectors.keyed(work.store, column) for column in columns]
    places = vectors.encode(work, dataset.take(photos), columns).complete()
    stored = [bags]
    for column in columns:
        stored.append(StoredRows(column.key, places[column.key]))

    present = training_set.areas[photos] > 0
    weights = [branch.weight for branch in branches]
    tasks = {}
    for name, among in (("train", training_set.sampled), ("all", photos)):
        rows = np.flatnonzero(np.isin(photos, training_set.bounded(among, image_prior.MOST_IMAGES)))
        inputs = [StoredRows(part.column, [part.places[row] for row in rows.tolist()]) for part in stored]
        key = training_set.key(name, [part.column for part in stored], weights, photos=photos[rows])
        tasks[key] = partial(_fit, work.store, inputs, branches, present[rows], seed)
    work.records("fitting the prior", "fits", tasks)

    description = model.description.model_copy(update={"columns": [column.source for column in columns]})
    dictionaries = Dictionaries.joined([vectors.dictionary(work.store, column) for column in columns])
    model = training_set.add(replace(model, description=description), Dictionaries, dictionaries)
    held_out_prior, final_prior = tasks
    return model.then(ImagePrior, held_out_prior), final_prior


def _fit(
    store: Store, stored: Sequence[StoredRows], branches: Sequence[Branch], present: np.ndarray, seed: int
) -> Arrays:
    parts = [store.read(*part) for part in stored]
    blocks = prior_blocks(branches, [part[0] for part in parts])
    state = image_prior.learn(np.concatenate(parts, axis=1, dtype=np.float32), present, blocks, seed)
    halved = {name: state[name].astype(np.float16) for name in ("weights", "support")}
    return state | halved | {"exempt": present.mean(axis=0) > 0.9}


def tune(training_set: TrainingSet, model: StoredModel) -> Arrays:
    """The prior's exponent and the classes' gains that do best on the validation photos."""
    stored = training_set.apply("validating", model, _validation_cells, training_set.held_out, width=3)
    areas = training_set.areas[training_set.train].sum(axis=0)
    key = training_set.key(model.key, areas.tolist(), photos=training_set.held_out)
    [tuning] = training_set.fits("tuning", {key: partial(_tune, training_set.work.store, stored, areas)})
    return tuning


def _validation_cells(model: Model, photos: list[Photo]) -> Sequence[Values]:
    """For each photo: its cells' probabilities, their true pixels by class, and the prior."""

    def cells(photo: Photo) -> list[np.ndarray]:
        image, labels = read_labelled(photo, model.recipe.size)
        evidence = model.evidence_of(image)
        apply_stages(model.stages, [evidence])
        rows, columns, classes = evidence.probabilities.shape
        truth = cell_counts(labels, (rows, columns), classes).astype(np.int32)
        return [evidence.probabilities, truth, evidence.prior * np.ones(classes, np.float32)]

    return each(cells)(photos)


def _tune(store: Store, stored: Sequence[StoredRows], areas: np.ndarray) -> Arrays:
    probabilities, truths, priors = (store.read_each(*part) for part in stored)
    softening, gains = image_prior.tune(probabilities, truths, np.stack(priors), areas)
    return {"softening": np.array(softening, np.float32), "gains": gains}
