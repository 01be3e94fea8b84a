"""``report.html`` for a classifier."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from matrec_dist import metrics
from matrec_dist.data.photos import Photo
from matrec_dist.pipeline.selection import Selection, best
from matrec_dist.pipeline.training import Outcome
from matrec_dist.report import pages
from matrec_dist.report.charts import Series, chart
from matrec_dist.report.results import disputes, pooled

MOST_THUMBNAILS = 320
GALLERIES = ("Training", "True positives", "False positives", "False negatives")


def page(outcome: Outcome, results: dict[str, Any], thumbnails: Callable[[list[Photo]], list[Any]]) -> bytes:
    dataset, classes = outcome.dataset, outcome.model.classes
    truth, chances = pooled(outcome)
    predicted = chances.argmax(axis=1)
    matrix = metrics.confusion(truth, predicted, len(classes))
    galleries = _galleries(outcome, matrix)
    shown = sorted({index for columns in galleries.values() for column in columns for index, _ in column})
    pictures = dict(zip(shown, thumbnails([dataset.photos[index] for index in shown]), strict=True))
    least, answered, right = zip(*metrics.coverage(chances.max(axis=1), predicted == truth), strict=True)
    titles = [f"confidence of {value:.2f} or more" for value in least]
    curve = Series("", [100 * share for share in answered], [100 * share for share in right], titles)
    selection = outcome.tests[0].selection
    return pages.render(
        "classification.html",
        results=results,
        matrix=confusion_context(matrix, classes),
        rounds=_rounds(selection) if selection else [],
        choices=_choices(selection) if selection else [],
        sweep_charts=_sweep_charts(results.get("sweep", [])),
        coverage=chart([curve], "photos answered (%)", "their accuracy (%)"),
        coverage_rows=list(zip(least, answered, right, strict=True))[::2],
        disputes=disputes(outcome),
        galleries=galleries,
        gallery_titles=GALLERIES,
        pictures={index: url for index, url in pictures.items() if isinstance(url, str)},
        photos=dataset.photos,
        **_training(outcome),
    )


def confusion_context(matrix: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """Each row as shares, and the commonest mistakes, which stand in where there are too many classes."""
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    mistakes = shares * (1 - np.eye(len(matrix)))
    worst = zip(*np.unravel_index(np.argsort(-mistakes, axis=None, kind="stable")[:30], matrix.shape), strict=True)
    return {
        "classes": classes,
        "counts": matrix,
        "shares": shares,
        "worst": [(classes[a], classes[b], shares[a, b]) for a, b in worst if mistakes[a, b]],
    }


def _training(outcome: Outcome) -> dict[str, Any]:
    if not outcome.explanation:
        return {"training_rates": None, "plane": None}
    photos, scores, plane = (outcome.explanation[name] for name in ("photos", "scores", "plane"))
    dataset, labels = outcome.dataset, outcome.dataset.labels[photos]
    series = [
        Series(name, plane[own, 0].tolist(), plane[own, 1].tolist(), [dataset.photos[i].name for i in photos[own]])
        for name, own in zip(dataset.classes, labels == np.arange(len(dataset.classes))[:, None], strict=True)
    ]
    return {
        "training_rates": metrics.recalls(metrics.confusion(labels, scores.argmax(axis=1), len(series))),
        "plane": chart(series, "first component", "second component", lines=False),
    }


def _rounds(selection: Selection) -> list[dict[str, Any]]:
    kept = len(selection.winner.recipe.branches)
    return [
        {
            "trials": {trial.recipe.features[-1]: trial for trial in trials},
            "leader": best(trials).recipe.features[-1],
            "kept": number < kept,
        }
        for number, trials in enumerate(selection.rounds)
    ]


def _choices(selection: Selection) -> list[tuple[str, float, float, bool]]:
    trials, chosen = selection.choices, selection.winner.recipe.options
    varied = [key for key in chosen if any(trial.recipe.options[key] != chosen[key] for trial in trials)]
    return [
        (", ".join(f"{key} = {t.recipe.options[key]}" for key in varied), t.accuracy, t.log_loss, t is selection.winner)
        for t in trials
        if varied
    ]


def _sweep_charts(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Accuracy and time against each setting, with a line for each combination of the others."""
    settings, charts = list(rows[0])[:-3] if rows else [], []
    for setting in settings:
        names, lines = list(dict.fromkeys(str(row[setting]) for row in rows)), defaultdict(list)
        for row in rows:
            lines[", ".join(f"{other} = {row[other]}" for other in settings if other != setting)].append(row)
        for key, title, gain in (("validation_accuracy", "validation accuracy (%)", 100), ("seconds", "seconds", 1)):
            series = [
                Series(name, [names.index(str(row[setting])) for row in held], [gain * row[key] for row in held])
                for name, held in lines.items()
            ]
            charts.append(chart(series, setting, title, names=names))
    return charts


def _galleries(outcome: Outcome, matrix: np.ndarray) -> dict[str, list[list[tuple[int, str]]]]:
    """The first split's surest cases. With very many classes, those of the hardest."""
    (train, test), chances, _ = outcome.tests[0]
    classes, labels = outcome.model.classes, outcome.dataset.labels
    order = np.argsort(-chances.max(axis=1), kind="stable")
    test, predicted, confidence = test[order], chances.argmax(axis=1)[order], chances.max(axis=1)[order]
    hardest = np.argsort(metrics.recalls(matrix), kind="stable")[: MOST_THUMBNAILS // len(GALLERIES)]
    each, galleries = 2 if len(hardest) <= 40 else 1, {}
    for label in sorted(hardest):
        actual, said = labels[test] == label, predicted == label
        hits, false, missed = (np.flatnonzero(m)[:each] for m in (actual & said, ~actual & said, actual & ~said))
        galleries[classes[label]] = [
            [(int(index), "") for index in train[labels[train] == label][:each]],
            [(int(test[i]), f"{confidence[i]:.0%} sure") for i in hits],
            [(int(test[i]), f"is {classes[labels[test[i]]]}") for i in false],
            [(int(test[i]), f"called {classes[predicted[i]]}") for i in missed],
        ]
    return galleries
