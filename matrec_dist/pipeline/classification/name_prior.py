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
from matrec_dist.pipeline.protocol import NEVER_HELD_OUT, TEST
from matrec_dist.pipeline.work import Work
from matrec_dist.settings.recipe import Branch
from matrec_dist.store.archive import Arrays

NAMES_A_TASK = 5
MOST_PHOTOS = 4000  # in training; with more, the names have nothing left to add


class NamePriorFit(NamedTuple):
    """The stage's arrays, and the held-out scores with its part added."""

    arrays: Arrays
    scores: np.ndarray


def fit_name_prior(work: Work, job: Job, key: str, held_out: np.ndarray, scores: np.ndarray) -> NamePriorFit | None:
    """Nothing if the recipe's network reads no text, or if the names do not help.

    Parameters
    ----------
    key
        Stands for the job's photos, targets and vectors.
    held_out, scores
        The held-out photos, fold by fold, and the classifier's scores for them.
    """
    number = text_branch(job.description.recipe)
    train = np.flatnonzero((job.roles != TEST) | job.description.refit)
    if number is None or len(train) > MOST_PHOTOS:
        return None
    branch = job.description.recipe.branches[number]
    prompts = _prompts(work, branch, job.description.classes)
    key = digest(key, "names", prompts)

    folds = np.unique(job.roles[held_out]).tolist()
    by_fold = {digest(key, fold): partial(_validate, job, number, prompts, fold) for fold in folds}
    final = digest(key, job.description.refit, "final")
    work.records("weighing the names", "fits", by_fold | {final: partial(_learn, job, number, prompts, train)})

    gain: float = names.UNTESTED_GAIN
    if folds:
        extra = np.concatenate([work.store.get("fits", fold)[1]["scores"] for fold in by_fold])
        targets = job.index.targets[held_out]
        gain = names.best_gain(lambda gain: job.task.validation(scores + gain * extra, targets).log_loss * len(scores))
        scores = scores + gain * extra
    arrays = work.store.get("fits", final)[1]
    if not (gain and arrays["prompts"].any()):
        return None
    return NamePriorFit({name: array * np.float32(gain) for name, array in arrays.items()}, scores)


def _prompts(work: Work, branch: Branch, classes: list[str]) -> list[str]:
    """The keys of the records that hold the names' text vectors."""
    tasks = {}
    for start in range(0, len(classes), NAMES_A_TASK):
        some = classes[start : start + NAMES_A_TASK]
        tasks[digest("prompts", branch.descriptor_key, some)] = partial(_embed, branch, some)
    work.records("reading the names", "fits", tasks)
    return list(tasks)


def _embed(branch: Branch, classes: list[str]) -> Arrays:
    return {"prompts": network.phrase_vectors(branch.options, [name.replace("_", " ") for name in classes])}


def _vectors(job: Job, number: int, photos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The photos' vectors from one branch, as they are and in the space of texts."""
    everyone = np.arange(len(job.roles))
    vectors = DesignMatrix(job.index, [job.columns[number]], photos, everyone)[np.arange(len(photos))]
    return vectors, network.text_comparable(job.description.recipe.branches[number].options, vectors)


def _learn(job: Job, number: int, prompt_keys: list[str], photos: np.ndarray) -> Arrays:
    prompts = np.concatenate([job.index.store.get("fits", key)[1]["prompts"] for key in prompt_keys])
    memberships = job.task.memberships(job.description.classes, job.index.targets[photos])
    return names.learn(*_vectors(job, number, photos), memberships, prompts)


def _validate(job: Job, number: int, prompt_keys: list[str], fold: int) -> Arrays:
    state = _learn(job, number, prompt_keys, np.flatnonzero((job.roles >= NEVER_HELD_OUT) & (job.roles != fold)))
    return {"scores": names.unexplained_scores(state, *_vectors(job, number, np.flatnonzero(job.roles == fold)))}
