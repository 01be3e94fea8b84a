"""Choosing a recipe: greedily, from a grid, or the only one. How candidates are scored is passed in."""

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
    accuracy: float  #: the mean over classes
    log_loss: float
    sharpness: float
    scores: np.ndarray
    seconds: float


Judge = Callable[[Sequence[Recipe]], list[Trial]]


@dataclass
class Selection:
    winner: Trial
    rounds: list[list[Trial]] = field(default_factory=list)  #: of a search
    points: list[Trial] = field(default_factory=list)  #: of a sweep
    choices: list[Trial] = field(default_factory=list)  #: of the winner's classifier settings


def best(trials: Sequence[Trial]) -> Trial:
    """Ties go to the earlier candidate."""
    return max(trials, key=lambda trial: trial.merit)


def best_of_each(judge: Judge, candidates: Sequence[Sequence[Recipe]]) -> list[Trial]:
    trials = iter(judge([recipe for choices in candidates for recipe in choices]))
    return [best([next(trials) for _ in choices]) for choices in candidates]


def greedy_search(
    pool: Sequence[Branch], score: Callable[[list[list[Branch]]], list[Trial]], progress: Progress
) -> tuple[Trial, list[list[Trial]]]:
    """Liu et al. 2010, figure 9: add the feature that helps most, until none helps."""
    chosen: list[Branch] = []
    leader, rounds = None, []
    while remaining := [branch for branch in pool if branch not in chosen]:
        rounds.append(score([[*chosen, branch] for branch in remaining]))
        challenger = best(rounds[-1])
        if leader and challenger.merit <= leader.merit:
            break
        leader, chosen = challenger, challenger.recipe.branches
        progress.best(leader.recipe.features, leader.accuracy)
    assert leader
    return leader, rounds


def select(plan: Plan, judge: Judge, progress: Progress) -> Selection:
    recipes = plan.points[0].recipes
    if plan.command == "sweep":
        points = best_of_each(judge, [point.recipes for point in plan.points])
        return Selection(best(points), points=points)
    rounds: list[list[Trial]] = []
    if plan.command == "search":
        first = recipes[0]  # the classifier's settings are chosen for the winning set only
        leader, rounds = greedy_search(first.branches, lambda sets: judge([_on(s, first) for s in sets]), progress)
        recipes = [_on(leader.recipe.branches, recipe) for recipe in recipes]
    choices = judge(recipes)
    return Selection(best(choices), rounds=rounds, choices=choices)


def _on(branches: list[Branch], recipe: Recipe) -> Recipe:
    return recipe.model_copy(update={"branches": branches})
