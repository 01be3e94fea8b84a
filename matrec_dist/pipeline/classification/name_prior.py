"""Fitting the stage that starts from the class names, with as much weight as held-out photos give them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from matrec_dist.features import network
from matrec_dist.files import digest
from matrec_dist.learners import names
from matrec_dist.model.stages.naming import text_branch
from matrec_dist.pipeline.classification.design_matrix import DesignMatrix
from matrec_dist.pipeline.classification.jobs import Job
from matrec_dist.pipeline.protocol import NEVER_HELD_OUT
from matrec_dist.pipeline.work import Work
from matrec_dist.settings.recipe import Branch
from matrec_dist.store.archive import Arrays

NAMES_A_TASK = 5
MOST_PHOTOS = 4000  # in training; with more, the names have nothing left to add


class NamePriorFit(NamedTuple):
    """What the names are worth to one recipe."""

    scores: np.ndarray  #: of the held-out photos, with the names' part added
    gain: float = 0  #: the factor on that part; 0 if the recipe's network reads no text, or the names do not help


def weigh_names(work: Work, job: Job, photos_key: str, held_out: np.ndarray, scores: np.ndarray) -> NamePriorFit:
    """Find the names' gain. Recipes that share the network share the work.

    Parameters
    ----------
    photos_key
        Stands for the job's photos, targets and roles.
    held_out, scores
        The held-out photos, fold by fold, and the classifier's scores for them.
    """
    number = text_branch(job.description.recipe)
    if number is None or len(job.training_photos(job.description.refit)) > MOST_PHOTOS:
        return NamePriorFit(scores)
    if not len(held_out):
        return NamePriorFit(scores, names.UNTESTED_GAIN)
    prompts = _prompts(work, job, number)
    key = digest(photos_key, job.columns[number], "names", prompts)
    folds = np.unique(job.roles[held_out]).tolist()
    by_fold = {digest(key, fold): partial(_validate, job, number, prompts, fold) for fold in folds}
    work.records("weighing the names", "fits", by_fold)
    extra = np.concatenate([work.store.get("fits", fold)[1]["scores"] for fold in by_fold])
    targets = job.index.targets[held_out]
    gain = names.best_gain(lambda gain: job.task.validation(scores + gain * extra, targets).log_loss * len(scores))
    return NamePriorFit(scores + gain * extra, gain)


def fit_name_prior(work: Work, job: Job, photos_key: str, gain: float) -> Arrays | None:
    """The stage's arrays for a gain from `weigh_names`; nothing if it would add nothing."""
    number = text_branch(job.description.recipe)
    if number is None or not gain:
        return None
    prompts, refit = _prompts(work, job, number), job.description.refit
    key = digest(photos_key, job.columns[number], "names", prompts, refit)
    train = job.training_photos(refit)
    work.records("weighing the names", "fits", {key: partial(_learn, job, number, prompts, train, train)})
    arrays = work.store.get("fits", key)[1]
    if not arrays["prompts"].any():
        return None
    return {name: array * np.float32(gain) for name, array in arrays.items()}


def _prompts(work: Work, job: Job, number: int) -> list[str]:
    """The keys of the records that hold the names' text vectors."""
    branch, classes = job.description.recipe.branches[number], job.description.classes
    tasks = {}
    for start in range(0, len(classes), NAMES_A_TASK):
        some = classes[start : start + NAMES_A_TASK]
        tasks[digest("prompts", branch.descriptor_key, some)] = partial(_embed, branch, some)
    work.records("reading the names", "fits", tasks)
    return list(tasks)


def _embed(branch: Branch, classes: list[str]) -> Arrays:
    return {"prompts": network.phrase_vectors(branch.options, [name.replace("_", " ") for name in classes])}


def _vectors(job: Job, number: int, photos: np.ndarray, pool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The photos' vectors from one branch, as they are and in the space of texts."""
    vectors = DesignMatrix(job.index, [job.columns[number]], photos, pool)[np.arange(len(photos))]
    return vectors, network.text_comparable(job.description.recipe.branches[number].options, vectors)


def _learn(job: Job, number: int, prompt_keys: list[str], photos: np.ndarray, pool: np.ndarray) -> Arrays:
    prompts = np.concatenate([job.index.store.get("fits", key)[1]["prompts"] for key in prompt_keys])
    memberships = job.task.memberships(job.description.classes, job.index.targets[photos])
    return names.learn(*_vectors(job, number, photos, pool), memberships, prompts)


def _validate(job: Job, number: int, prompt_keys: list[str], fold: int) -> Arrays:
    pool = np.flatnonzero(job.roles >= NEVER_HELD_OUT)
    held_out = job.roles[pool] == fold
    state = _learn(job, number, prompt_keys, pool[~held_out], pool)
    return {"scores": names.unexplained_scores(state, *_vectors(job, number, pool[held_out], pool))}
