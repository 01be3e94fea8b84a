"""Choosing a recipe: greedily, from a grid, or the only one. How candidates are judged is passed in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from matrec_dist.progress import Progress
from matrec_dist.settings.plan import Plan
from matrec_dist.settings.recipe import Branch, Recipe


class Trial(NamedTuple):
    """How a recipe did on held-out training photos."""

    recipe: Recipe
    merit: float  #: by the run's criterion; higher is better
    accuracy: float  #: the task's validation figure
    log_loss: float
    seconds: float  #: of processor time, for one fit
    losses: np.ndarray = np.zeros(0)  #: from `pooled_losses`; all trials of a split have the same photos


class Gain(NamedTuple):
    """By how much one trial's log loss is below another's."""

    mean: float
    standard_error: float


Judge = Callable[[Sequence[Recipe]], list[Trial]]


@dataclass
class Selection:
    """The chosen recipe, and the trials that led to it."""

    recipe: Recipe
    rounds: list[list[Trial]] = field(default_factory=list)  #: of a search
    points: list[Trial] = field(default_factory=list)  #: of a sweep
    choices: list[Trial] = field(default_factory=list)  #: of the winner's classifier settings


def best(trials: Sequence[Trial]) -> Trial:
    """The trial of the highest merit. Ties go to the earlier candidate."""
    return max(trials, key=lambda trial: trial.merit)


def pooled_losses(losses: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """One loss for each cluster of photos, since a burst or a specimen's photos are right or wrong together.

    Each is its photos' sum over the mean size of a cluster. ``clusters`` numbers them from 0, and NaN counts as 0.
    """
    sums = np.bincount(clusters, np.nan_to_num(losses))
    return sums * len(sums) / len(losses)


def paired_gain(leader: Trial, challenger: Trial) -> Gain | None:
    """Compare the two on the same photos, so that what is hard for both is no part of the noise.

    There is no gain to give for a task without a log loss, or for a single cluster.
    """
    if len(leader.losses) < 2:
        return None
    gains = leader.losses - challenger.losses
    return Gain(float(gains.mean()), float(gains.std(ddof=1) / np.sqrt(len(gains))))


def helps(leader: Trial, challenger: Trial, least_gain: float) -> bool:
    """Whether the challenger has more merit and, if that is asked, gains ``least_gain`` standard errors too."""
    gain = paired_gain(leader, challenger)
    if least_gain and gain and gain.mean <= least_gain * gain.standard_error:
        return False
    return challenger.merit > leader.merit


def greedy_search(
    pool: Sequence[Branch],
    score: Callable[[list[list[Branch]]], list[Trial]],
    progress: Progress,
    least_gain: float = 0.0,
    free_features: int = 1,
) -> tuple[Trial, list[list[Trial]]]:
    """Add the feature that helps most, until none `helps`. The paper's rule has no ``least_gain``.

    That is asked only of the features after the first ``free_features``.

    Returns
    -------
    leader, rounds
        The winning trial, and every round's trials.

    References
    ----------
    Liu, Sharan, Adelson and Rosenholtz, "Exploring features in a Bayesian framework for material recognition",
    CVPR 2010, figure 9.
    """
    chosen: list[Branch] = []
    leader = None
    rounds = []
    while len(chosen) < len(pool):
        trials = score([[*chosen, branch] for branch in pool if branch not in chosen])
        rounds.append(trials)
        challenger = best(trials)
        asked = least_gain if len(chosen) >= free_features else 0
        if leader and not helps(leader, challenger, asked):
            break
        leader = challenger
        chosen = leader.recipe.branches
        progress.best(leader.recipe.features, leader.accuracy)
    assert leader
    return leader, rounds


def select(plan: Plan, judge: Judge, progress: Progress) -> Selection:
    """The plan's best recipe. A plan with one candidate needs no judging."""
    if plan.command == "sweep":
        trials = iter(judge([recipe for point in plan.points for recipe in point.recipes]))
        points = [best([next(trials) for _ in point.recipes]) for point in plan.points]
        return Selection(best(points).recipe, points=points)

    recipes = plan.points[0].recipes
    rounds: list[list[Trial]] = []
    if plan.command == "search":
        first = recipes[0]  # the classifier's settings are chosen for the winning set only

        def score(candidates: list[list[Branch]]) -> list[Trial]:
            return judge([first.with_branches(branches) for branches in candidates])

        protocol = plan.protocol
        leader, rounds = greedy_search(first.branches, score, progress, protocol.least_gain, protocol.free_features)
        recipes = [recipe.with_branches(leader.recipe.branches) for recipe in recipes]
    if len(recipes) == 1:
        return Selection(recipes[0], rounds=rounds)
    choices = judge(recipes)
    return Selection(best(choices).recipe, rounds=rounds, choices=choices)
