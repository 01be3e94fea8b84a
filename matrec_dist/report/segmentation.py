"""``report.html`` for a segmenter."""

from typing import NamedTuple

import cv2
import numpy as np

from matrec_dist.aliases import Json
from matrec_dist.data.photos import USUAL_SIZE, Photo
from matrec_dist.features.image import resize
from matrec_dist.model.model import Model
from matrec_dist.model.stages import ImagePrior, Textons, Tuning
from matrec_dist.pipeline.outcome import Outcome
from matrec_dist.report import charts, pages
from matrec_dist.report.measurements import measurements
from matrec_dist.report.pictures import palette
from matrec_dist.report.selection import selection_view
from matrec_dist.tasks.pixels import PIXELS, Pixels, rows_about, true_labels

SHOWN = 6  # best photos, and as many worst
WIDTH = 240  # of each picture


class Example(NamedTuple):
    """A test photo, with its pixel accuracy and the data URLs of itself, its truth and its prediction."""

    name: str
    accuracy: float
    pictures: list[str]


def forest_results(model: Model) -> Json:
    """What ``results.json`` says of a segmenter's forests."""
    tuning = model.stage(Tuning)
    if model.stage(ImagePrior) and tuning:
        return {"features": ["stf", *model.recipe.features], "prior_exponent": float(tuning.softening)}
    if model.stage(Textons):
        return {"features": ["stf"], "prior_exponent": None}
    return {"prior_exponent": None}


def page(outcome: Outcome[np.ndarray], results: Json) -> bytes:
    """The report, with the first split's best and worst test photos."""
    classes = outcome.examples.classes
    tallies = outcome.pooled()[1]
    return pages.render(
        "segmentation.html",
        results=results,
        selection=selection_view(outcome, results),
        matrix=charts.confusion(Pixels().confusion(classes, tallies), classes) if tallies else None,
        measured=measurements(classes, tallies),
        colours=["#" + bytes(colour).hex() for colour in palette(outcome.model)],
        galleries=_galleries(outcome),
        leaves=_leaves(outcome),
    )


def _galleries(outcome: Outcome[np.ndarray]) -> dict[str, list[Example]]:
    first = outcome.tests[0]
    accuracies = [mark.right / mark.total for mark in outcome.marks(first)]
    ranked = sorted(range(len(accuracies)), key=lambda row: -accuracies[row])
    mixed = [row for row in ranked if len(set(rows_about(first.results[row], PIXELS)[:, 0])) > 1]
    best = (mixed if len(mixed) >= 2 * SHOWN else ranked)[: min(SHOWN, -(-len(ranked) // 2))]
    worst = [row for row in reversed(ranked) if row not in best][:SHOWN]

    def example(row: int) -> Example:
        photo = outcome.examples.dataset.photos[first.split.test[row]]
        return Example(photo.name, accuracies[row], _triptych(outcome.model, photo))

    return {"Best photos": list(map(example, best)), "Worst photos": list(map(example, worst))}


def _triptych(model: Model, photo: Photo) -> list[str]:
    image = photo.read_by(model.reader).read(USUAL_SIZE)
    height, width = image.shape
    truth = true_labels(photo, model.classes, USUAL_SIZE)
    truth = cv2.resize(truth, (width, height), interpolation=cv2.INTER_NEAREST_EXACT).astype(np.uint8)
    predicted = model.examine([photo])[0].labels_at(image.shape)
    small = resize(image.rgb, (max(1, height * WIDTH // width), WIDTH))
    return [pages.data_url(small), *(pages.data_url(palette(model)[labels], "png") for labels in (truth, predicted))]


def _leaves(outcome: Outcome[np.ndarray]) -> list[tuple[str, str]]:
    """The texton forest's commonest leaves: each one's likeliest class and mean patch."""
    if "patches" not in outcome.illustrations:
        return []
    labels, patches = outcome.illustrations["names"], outcome.illustrations["patches"]
    leaves = []
    for leaf in np.argsort(labels, kind="stable"):
        rgb = cv2.cvtColor(patches[leaf], cv2.COLOR_Lab2RGB)
        leaves.append((outcome.examples.classes[labels[leaf]], pages.data_url(rgb, "png")))
    return leaves
