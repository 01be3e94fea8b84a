"""Fitting a classifier on a large training set: its parts side by side, and then their mean."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from matrec_dist.files import digest
from matrec_dist.learners.base import balanced_subset
from matrec_dist.pipeline.classification.design_matrix import RowIndex
from matrec_dist.pipeline.classification.jobs import Job
from matrec_dist.pipeline.work import Work
from matrec_dist.store.archive import Arrays
from matrec_dist.store.store import Store

PART_PHOTOS = 16_000  # at the least; far more than an SVM solves exactly, so every part is linear
LEAST_A_CLASS = 200  # in each part, or all that the class has
PILOT_PHOTOS = 4000


def part_count(strata: np.ndarray) -> int:
    """How many parts these training photos make. It never depends on the number of workers."""
    least = max(PART_PHOTOS, LEAST_A_CLASS * len(np.unique(strata)))
    return max(1, len(strata) // least)


def part_of(strata: np.ndarray, number: int, parts: int) -> np.ndarray:
    """The places of one part's photos, ascending.

    It takes a run of each class, so its rows lie together in the store. A small class's runs overlap, and wrap
    round, so that all its photos count alike.
    """
    by_class = np.split(np.argsort(strata, kind="stable"), np.cumsum(np.bincount(strata))[:-1])
    chosen = []
    for members in by_class:
        start = number * len(members) // parts
        share = (number + 1) * len(members) // parts - start
        length = max(share, min(len(members), LEAST_A_CLASS))
        chosen.append(np.roll(members, -start)[:length])
    return np.sort(np.concatenate(chosen))


def fit_classifier(
    work: Work, job: Job, whole_index: Callable[[], RowIndex], key: str, refit: bool
) -> Callable[[], Arrays]:
    """The task that gives the job's classifier. For a large training set, this first has the parts fitted.

    Parameters
    ----------
    work, job
        Where to run, and what.
    whole_index
        Waits for the photos that the job's own index lacks.
    key
        Of the classifier's record.
    refit
        Whether the test photos train too.
    """
    learner = job.description.recipe.learner
    parts = part_count(job.index.strata[job.training_photos(refit)]) if learner.learns_in_parts else 1
    work.lease.claim([key])
    if parts == 1 or work.store.has("fits", key):
        return partial(replace(job, index=whole_index()).fit, refit)
    pilot = digest(key, "pilot") if learner.needs_pilot else None
    if pilot:
        sample = _pilot_photos(job, refit)
        if not job.index.places(job.columns[0]).present[sample].all():  # as a rule, candidates were judged on these
            job = replace(job, index=whole_index())
        work.records("fitting a sample", "fits", {pilot: partial(_fit_pilot, job, sample)})
    job = replace(job, index=whole_index())
    tasks = {digest(key, n, parts): partial(_fit_part, job, refit, pilot, n, parts) for n in range(parts)}
    work.records("fitting parts", "fits", tasks)
    return partial(_mean, work.store, list(tasks))


def _pilot_photos(job: Job, refit: bool) -> np.ndarray:
    photos = job.training_photos(refit)
    return photos[balanced_subset(job.index.strata[photos], PILOT_PHOTOS)]


def _fit_pilot(job: Job, photos: np.ndarray) -> Arrays:
    return job.learn(job.matrix(photos))


def _fit_part(job: Job, refit: bool, pilot: str | None, number: int, parts: int) -> Arrays:
    photos = job.training_photos(refit)
    own = photos[part_of(job.index.strata[photos], number, parts)]
    learned = job.index.store.get("fits", pilot)[1] if pilot else {}
    return job.learn(job.matrix(own), job.description.recipe.learner.for_part(parts, learned))


def _mean(store: Store, keys: list[str]) -> Arrays:
    state = store.get("fits", keys[0])[1]
    for key in keys[1:]:
        part = store.get("fits", key)[1]
        state["weights"] += part["weights"]
        state["bias"] += part["bias"]
    return state | {"weights": state["weights"] / len(keys), "bias": state["bias"] / len(keys)}
