"""``report.html`` for a model of whole photos, with one label each or several."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from matrec_dist import metrics
from matrec_dist.aliases import Json
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.model.evidence import Answer
from matrec_dist.pipeline.outcome import Outcome
from matrec_dist.report import charts, pages
from matrec_dist.report.charts import Chart, Series
from matrec_dist.report.selection import selection_view
from matrec_dist.tasks.base import PhotoTask
from matrec_dist.tasks.label import OneLabel

MOST_THUMBNAILS = 320
MOST_DISPUTES = 12
GALLERIES = ("Training", "True positives", "False positives", "False negatives")

#: From photos' places in the data set to their data URLs, or why they have none.
Thumbnails = Callable[[list[int]], Sequence[str | UnreadablePhoto]]


class Card(NamedTuple):
    """A photo in a gallery."""

    photo: int
    caption: str = ""


def page(outcome: Outcome[Answer], results: Json, thumbnails: Thumbnails) -> bytes:
    """The report, with the pictures that ``thumbnails`` draws on the workers."""
    task, examples = outcome.task, outcome.examples
    targets, answers = outcome.pooled()
    galleries = _galleries(outcome, results)
    disputes = (outcome.reviews or [])[:MOST_DISPUTES]
    shown = {card.photo for columns in galleries.values() for cards in columns for card in cards}
    photos = sorted(shown | {review.photo for review in disputes})
    pictures = zip(photos, thumbnails(photos), strict=True)
    matrix = None
    if answers and isinstance(task, OneLabel):
        matrix = charts.confusion(task.confusion(examples.classes, targets, answers), examples.classes)
    coverage = _coverage(outcome)
    return pages.render(
        "classification.html",
        results=results,
        selection=selection_view(outcome, results),
        matrix=matrix,
        coverage=coverage,
        coverage_chart=_coverage_chart(coverage) if coverage else None,
        training_rates=_training_rates(outcome),
        plane=_plane(outcome),
        disputes=disputes,
        dispute_count=len(outcome.reviews or []),
        galleries=galleries,
        gallery_titles=GALLERIES,
        pictures={index: url for index, url in pictures if isinstance(url, str)},
        photos=examples.dataset.photos,
    )


def _memberships(outcome: Outcome[Answer], photos: np.ndarray) -> np.ndarray:
    assert isinstance(outcome.task, PhotoTask)
    return outcome.task.memberships(outcome.examples.classes, outcome.examples.targets[photos])


def _coverage(outcome: Outcome[Answer]) -> list[metrics.Coverage]:
    marks = [mark for tested in outcome.tests for mark in outcome.marks(tested)]
    return metrics.coverage(np.array([mark.confidence for mark in marks]), np.array([mark.right for mark in marks]))


def _coverage_chart(coverage: Sequence[metrics.Coverage]) -> Chart:
    curve = Series(
        "",
        [100 * point.answered for point in coverage],
        [100 * point.accuracy for point in coverage],
        [f"confidence of {point.least_confidence:.2f} or more" for point in coverage],
    )
    return charts.chart([curve], "photos answered (%)", "their accuracy (%)")


def _training_rates(outcome: Outcome[Answer]) -> np.ndarray | None:
    if not outcome.illustrations:
        return None
    truth = _memberships(outcome, outcome.illustrations["photos"])
    return metrics.ratio((truth & outcome.illustrations["chosen"]).sum(axis=0), truth.sum(axis=0))


def _plane(outcome: Outcome[Answer]) -> Chart | None:
    if not outcome.illustrations:
        return None
    photos, plane = outcome.illustrations["photos"], outcome.illustrations["plane"]
    series = []
    for name, members in zip(outcome.examples.classes, _memberships(outcome, photos).T, strict=True):
        titles = [outcome.examples.dataset.photos[index].name for index in photos[members]]
        series.append(Series(name, plane[members, 0].tolist(), plane[members, 1].tolist(), titles))
    return charts.chart(series, "first component", "second component", lines=False)


def _galleries(outcome: Outcome[Answer], results: Json) -> dict[str, list[list[Card]]]:
    """For each class, the first split's surest cases. With very many classes, only for the hardest."""
    classes, first = outcome.examples.classes, outcome.tests[0]
    train, test = first.split
    marks = outcome.marks(first)
    truth, training_truth = _memberships(outcome, test), _memberships(outcome, train)
    chosen = np.array([answer.chosen for answer in first.results], bool).reshape(truth.shape)
    probabilities = np.array([answer.probabilities for answer in first.results]).reshape(truth.shape)

    recalls = np.array(results["recall"], float)
    hardest = np.argsort(recalls, kind="stable")[: MOST_THUMBNAILS // len(GALLERIES)]
    count = 2 if len(hardest) <= 40 else 1
    galleries = {}
    for label in sorted(hardest):
        order = np.argsort(-probabilities[:, label], kind="stable")
        is_it, called_it = truth[order, label], chosen[order, label]
        hits, false, missed = order[is_it & called_it], order[~is_it & called_it], order[is_it & ~called_it][::-1]
        galleries[classes[label]] = [
            [Card(int(index)) for index in train[training_truth[:, label]][:count]],
            [Card(int(test[row]), f"{probabilities[row, label]:.0%} sure") for row in hits[:count]],
            [Card(int(test[row]), f"is {marks[row].truth or 'none'}") for row in false[:count]],
            [Card(int(test[row]), f"called {marks[row].label or 'none'}") for row in missed[:count]],
        ]
    return galleries
