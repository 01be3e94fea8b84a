"""The part of a report that shows how the recipe was chosen."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from matrec_dist.aliases import Json
from matrec_dist.pipeline.outcome import Outcome
from matrec_dist.pipeline.selection import Gain, Selection, Trial, best, paired_gain
from matrec_dist.report.charts import Chart, Series, chart

_SWEEP_FIGURES = ("validation_accuracy", "seconds", "best")


class Round(NamedTuple):
    """One round of a search."""

    trials: dict[str, Trial]  #: by the feature that each adds
    leader: str
    kept: bool
    gain: Gain | None  #: of the leader, over the round before


class Choice(NamedTuple):
    """One combination of the classifier's settings."""

    settings: str
    trial: Trial
    chosen: bool


@dataclass
class SelectionView:
    """What ``selection.html`` draws."""

    figure: str  #: what the candidates were measured by
    rounds: list[Round] = field(default_factory=list)
    #: For each round, the milliseconds a photo that its leader adds, and those of all its features.
    costs: list[tuple[float, float]] = field(default_factory=list)
    cost_chart: Chart | None = None
    choices: list[Choice] = field(default_factory=list)
    varied: list[str] = field(default_factory=list)  #: a sweep's settings
    charts: list[Chart] = field(default_factory=list)


def selection_view(outcome: Outcome, results: Json) -> SelectionView:
    """The first split's search or choice of settings, and the sweep."""
    view = SelectionView(outcome.task.validation_figure)
    selection = outcome.tests[0].selection
    if selection:
        view.rounds = _rounds(selection)
        view.choices = _choices(selection)
    if outcome.feature_seconds:
        added = [1000 * seconds for seconds in outcome.feature_seconds]
        view.costs = list(zip(added, accumulate(added), strict=True))
        view.cost_chart = _cost_chart(view)
    if "sweep" in results:
        view.varied = [name for name in results["sweep"][0] if name not in _SWEEP_FIGURES]
        view.charts = [chart for name in view.varied for chart in _sweep_charts(results["sweep"], name, view)]
    return view


def _rounds(selection: Selection) -> list[Round]:
    leaders = [best(trials) for trials in selection.rounds]
    rounds = []
    for number, trials in enumerate(selection.rounds):
        by_feature = {trial.recipe.features[-1]: trial for trial in trials}
        kept = number < len(selection.recipe.branches)
        gain = paired_gain(leaders[number - 1], leaders[number]) if number else None
        rounds.append(Round(by_feature, leaders[number].recipe.features[-1], kept, gain))
    return rounds


def _cost_chart(view: SelectionView) -> Chart:
    """The validation figure against the time to predict, along the search's path."""
    times = [total for _, total in view.costs]
    figures = [100 * step.trials[step.leader].accuracy for step in view.rounds]
    titles = [f"+ {step.leader}" for step in view.rounds]
    kept = sum(step.kept for step in view.rounds)
    series = [Series("kept", times[:kept], figures[:kept], titles[:kept])]
    if kept < len(view.rounds):
        series.append(Series("declined", times[kept:], figures[kept:], titles[kept:]))
    return chart(series, "time to predict (ms a photo)", f"validation {view.figure} (%)")


def _choices(selection: Selection) -> list[Choice]:
    chosen = selection.recipe.options
    varied = [key for key in chosen if any(trial.recipe.options[key] != chosen[key] for trial in selection.choices)]
    choices = []
    for trial in selection.choices:
        settings = ", ".join(f"{key} = {trial.recipe.options[key]}" for key in varied)
        choices.append(Choice(settings, trial, trial.recipe is selection.recipe))
    return choices


def _sweep_charts(points: Sequence[Json], setting: str, view: SelectionView) -> list[Chart]:
    """The validation figure and the time against one setting, with a line for each combination of the others."""
    values = list(dict.fromkeys(str(point[setting]) for point in points))
    lines = defaultdict(list)
    for point in points:
        others = ", ".join(f"{other} = {point[other]}" for other in view.varied if other != setting)
        lines[others].append(point)
    charts = []
    for key, title, factor in (
        ("validation_accuracy", f"validation {view.figure} (%)", 100),
        ("seconds", "seconds", 1),
    ):
        series = []
        for name, members in lines.items():
            places = [values.index(str(point[setting])) for point in members]
            series.append(Series(name, places, [factor * point[key] for point in members]))
        charts.append(chart(series, setting, title, names=values))
    return charts
