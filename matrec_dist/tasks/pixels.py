"""A class for each pixel."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from matrec_dist import metrics
from matrec_dist.aliases import Json
from matrec_dist.data import label_notes
from matrec_dist.data.annotations import Legend
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.photos import Photo, labels_alone
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.learners.segmenter import VOID
from matrec_dist.measuring.regions import size_counts
from matrec_dist.model.model import Model
from matrec_dist.tasks import base
from matrec_dist.tasks.base import Examples, Mark, Task, Validation

LEAST_A_STRATUM = 5  # photos whose largest class is rarer than this share one stratum
LEAST_TO_COUNT = 0.5  # of a photo's pixels, that must be labelled for its regions to be counted
#: What a row of a tally counts: pixels, by true and predicted class; or regions, by class and size.
PIXELS, TRUE_REGIONS, PREDICTED_REGIONS = range(3)


class Pixels(Task[np.ndarray]):
    """A target is each class's share of the photo.

    A test photo's result is its `tally`.
    """

    name = "pixels"
    headline = "mean_iou"
    validation_figure = "mean IoU"

    def target_reader(self) -> Callable[[Photo], np.ndarray]:
        return class_areas

    def examples(self, dataset: Dataset, read: np.ndarray | None) -> Examples:
        assert read is not None
        if not len(dataset) or np.count_nonzero(read.sum(axis=0)) < 2:
            raise base.too_few_classes(dataset, "pixels of two classes or more", f"{len(dataset)} photos were read")
        legend = _legend(dataset.photos[0])
        areas = dict(zip(dataset.keys, read, strict=True))

        # Splits are stratified by each photo's largest class.
        largest = read.argmax(axis=1)
        names = np.where(np.bincount(largest)[largest] >= LEAST_A_STRATUM, np.array(legend.classes)[largest], "")
        named = zip(dataset.photos, names.tolist(), strict=True)
        photos = [replace(photo, label=photo.label or name) for photo, name in named]
        dataset = replace(dataset, photos=photos, notes=list(dataset.notes))
        dataset.notes += label_notes.turned_photos(dataset) + label_notes.empty_classes(
            legend.classes, read.sum(axis=0)
        )

        blank = np.flatnonzero(~read.any(axis=1)).tolist()
        dataset = dataset.in_content_order(without=dict.fromkeys(blank, "none of its pixels is labelled"))
        colours = {label: colour for colour, label in reversed(legend.by_colour)}
        return Examples(
            dataset,
            list(legend.classes),
            targets=np.array([areas[key] for key in dataset.keys]),
            strata=dataset.labels,
            testable=np.full(len(dataset), len(dataset) > 1),
            colours=[colours.get(label, -1) for label in range(len(legend.classes))],
        )

    def examples_for(self, dataset: Dataset, classes: list[str]) -> Examples:
        names = _legend(dataset.photos[0]).classes if len(dataset) else ()
        strangers = [name for name in names if name not in classes]
        dataset.notes += label_notes.turned_photos(dataset)
        if strangers:
            dataset.notes.append(f"the model does not know {', '.join(strangers)}; those pixels are left out")
        return Examples(dataset, classes, np.zeros((len(dataset), 0)), dataset.labels, np.ones(len(dataset), bool))

    def background(self, examples: Examples) -> int | None:
        """A class that is in nearly every photo: the first, with a quarter of the labels; or any with half."""
        areas = examples.targets
        shares = np.where((areas > 0).mean(axis=0) >= 0.9, areas.sum(axis=0) / areas.sum(), 0)
        if shares[0] >= 0.25:
            return 0
        return int(shares.argmax()) if shares.max() >= 0.5 else None

    def test(self, model: Model, photos: Sequence[Photo]) -> list[np.ndarray | UnreadablePhoto]:
        return [_tally_or_problem(model, photo) for photo in photos]

    def confusion(self, classes: list[str], results: Sequence[np.ndarray]) -> np.ndarray:
        """Pixels by true class, in rows, and by predicted class."""
        rows = rows_about(np.concatenate(results), PIXELS)
        matrix = np.zeros((len(classes), len(classes)), np.int64)
        np.add.at(matrix, (rows[:, 0], rows[:, 1]), rows[:, 2])
        return matrix

    def validation(self, classes: list[str], results: Sequence[np.ndarray]) -> Validation:
        """How good the results on held-out photos are."""
        return Validation(float(np.nanmean(metrics.overlaps(self.confusion(classes, results)))), float("nan"))

    def figures(self, classes: list[str], targets: np.ndarray, results: Sequence[np.ndarray]) -> dict[str, float]:
        matrix = self.confusion(classes, results)
        return metrics.accuracies(matrix) | {"mean_iou": float(np.nanmean(metrics.overlaps(matrix)))}

    def pooled_figures(self, classes: list[str], targets: np.ndarray, results: Sequence[np.ndarray]) -> Json:
        matrix = self.confusion(classes, results)
        return {
            "recall": base.finite(metrics.recalls(matrix)),
            "precision": base.finite(metrics.precisions(matrix)),
            "iou": base.finite(metrics.overlaps(matrix)),
        }

    def mark(self, classes: list[str], target: np.ndarray, result: np.ndarray) -> Mark:
        """The photo's largest true and predicted classes, with the predicted shares for its probabilities."""
        matrix = self.confusion(classes, [result])
        total = int(matrix.sum())
        shares = matrix.sum(axis=0) / total
        truth = classes[matrix.sum(axis=1).argmax()]
        return Mark(truth, classes[shares.argmax()], float(shares.max()), shares, int(matrix.trace()), total)


def _legend(photo: Photo) -> Legend:
    assert photo.truth
    return photo.truth.legend


def class_areas(photo: Photo) -> np.ndarray:
    """The share of all the photo's pixels that each class of its legend has."""
    labels = labels_alone(photo, 128)
    counts = np.bincount(labels.ravel(), minlength=VOID)[: len(_legend(photo).classes)]
    return (counts / labels.size).astype(np.float32)


def true_labels(photo: Photo, classes: list[str], size: int) -> np.ndarray:
    """Each pixel's place in ``classes``, by its name in the photo's legend; `VOID` if it has none there."""
    numbers = np.full(VOID + 1, VOID, np.uint8)
    for label, name in enumerate(_legend(photo).classes):
        if name in classes:
            numbers[label] = classes.index(name)
    return numbers[labels_alone(photo, size)]


def _tally_or_problem(model: Model, photo: Photo) -> np.ndarray | UnreadablePhoto:
    [evidence] = model.examine([photo])
    if evidence.problem:
        return evidence.problem
    try:
        truth = true_labels(photo, model.classes, model.recipe.size)
    except UnreadablePhoto as error:
        return error.with_traceback(None)
    found = tally(truth, evidence.labels_at(truth.shape))
    return found if len(found) else UnreadablePhoto("none of its pixels has a class that the model knows")


def tally(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Compare two uint8 label pictures, where the first is labelled.

    Returns
    -------
    ndarray
        Rows of `PIXELS`, a true class, a predicted one and a count; and of `TRUE_REGIONS` or `PREDICTED_REGIONS`
        before each row of their `size_counts`.
    """
    pairs = truth.astype(np.uint16) << 8 | predicted
    counts = np.bincount(pairs.ravel())[: VOID << 8]
    met = np.flatnonzero(counts)
    parts = {PIXELS: np.stack([met >> 8, met & 255, counts[met]], axis=1)}
    if counts.sum() >= LEAST_TO_COUNT * truth.size:
        parts[TRUE_REGIONS] = size_counts(truth)
        parts[PREDICTED_REGIONS] = size_counts(np.where(truth == VOID, truth, predicted))
    return np.concatenate([np.insert(rows, 0, kind, axis=1) for kind, rows in parts.items()])


def rows_about(tallies: np.ndarray, kind: int) -> np.ndarray:
    """The last three columns of the rows of one kind."""
    return tallies[tallies[:, 0] == kind, 1:]
