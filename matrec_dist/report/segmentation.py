"""A segmenter's figures, pictures and ``report.html``."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from matrec_dist import metrics
from matrec_dist.data.photos import Photo, read_labelled
from matrec_dist.data.tables import csv_bytes
from matrec_dist.features.image import resize
from matrec_dist.learners.segmenter import VOID, likeliest
from matrec_dist.pipeline.segmentation.model import SegmentationModel
from matrec_dist.pipeline.segmentation.training import SegmentationOutcome
from matrec_dist.report import pages, results
from matrec_dist.report.classification import confusion_context

SHOWN = 6  # best photos, and as many worst
LEAST_IN_LEGEND = 0.005


def palette(model: SegmentationModel) -> np.ndarray:
    """``(256, 3)``: the data set's own colours where it gave them. Void takes one that no class has."""
    colours = np.zeros((256, 3), np.uint8)
    for label, given in enumerate(model.description.colours):
        colours[label] = pages.rgb(label) if given < 0 else list(given.to_bytes(3))
    colours[VOID] = (224, 224, 192) if 0 in model.description.colours else 0
    return colours


def label_picture(labels: np.ndarray, colours: np.ndarray) -> Pillow.Image:
    picture = Pillow.fromarray(labels)
    picture.putpalette(colours.tobytes())
    return picture


def overlay(rgb: np.ndarray, labels: np.ndarray, shares: dict[str, float], colours: np.ndarray) -> Pillow.Image:
    """The photo tinted by class, at its own size, with a legend in its corner."""
    tint = np.asarray(label_picture(labels, colours).convert("RGB"))
    picture = Pillow.fromarray(cv2.addWeighted(rgb, 0.5, tint, 0.5, 0))
    pen, size = ImageDraw.Draw(picture), max(10, min(picture.size) // 36)
    listed = sorted(enumerate(shares.items()), key=lambda item: -item[1][1])[:12]
    for place, (label, (name, share)) in enumerate(item for item in listed if item[1][1] >= LEAST_IN_LEGEND):
        top, line, text = place * (size * 3 // 2), size * 3 // 2, f"{' '.join(name.split())} {share:.0%}"
        pen.rectangle((0, top, line + size // 2 + pen.textlength(text, font_size=size), top + line), "white")
        pen.rectangle((size // 4, top + size // 4, size * 5 // 4, top + size * 5 // 4), tuple(colours[label].tolist()))
        pen.text((line, top + size // 8), text, "black", font_size=size)
    return picture


def _matrix(tallies: Sequence[np.ndarray], count: int) -> np.ndarray:
    rows, matrix = np.concatenate(tallies), np.zeros((count, count), np.int64)
    np.add.at(matrix, (rows[:, 0], rows[:, 1]), rows[:, 2])
    return matrix


def _pooled(outcome: SegmentationOutcome) -> np.ndarray:
    return _matrix([tally for test in outcome.tests for tally in test.tallies], len(outcome.model.classes))


def _accuracy(tally: np.ndarray) -> float:
    return float(tally[tally[:, 0] == tally[:, 1], 2].sum() / max(1, tally[:, 2].sum()))


def summarise(outcome: SegmentationOutcome) -> dict[str, Any]:
    splits = []
    for split, tallies in outcome.tests:
        matrix = _matrix(tallies, len(outcome.model.classes))
        figures = metrics.accuracies(matrix) | {"mean_iou": float(np.nanmean(metrics.overlaps(matrix)))}
        splits.append(figures | results.split_sizes(outcome.dataset, split, outcome.model))
    matrix, tuning = _pooled(outcome), outcome.model.stages["tuning"]
    summary = results.overall(outcome.dataset, outcome.model, splits, matrix)
    if "textons" in outcome.model.stages:
        summary["features"] = ["stf", *(output.branch.name for output in outcome.model.outputs)]
    return summary | {
        "mean_iou": float(np.mean([split["mean_iou"] for split in splits])),
        "iou": results.finite(metrics.overlaps(matrix)),
        "prior_exponent": float(tuning["softening"]) if "prior" in outcome.model.stages else None,
    }


def tables(outcome: SegmentationOutcome) -> dict[str, bytes]:
    """For a test photo, ``label`` and ``truth`` are its largest classes, and ``p_<class>`` the predicted shares."""
    classes, rows = outcome.model.classes, []
    for number, (split, tallies) in enumerate(outcome.tests):
        for index, tally in zip(split.test, tallies, strict=True):
            truth, said = (
                np.bincount(tally[:, side], tally[:, 2], len(classes)) / tally[:, 2].sum() for side in (0, 1)
            )
            name, largest = outcome.dataset.photos[index].name, classes[said.argmax()]
            rows.append([name, largest, said.max(), *said, classes[truth.argmax()], number, _accuracy(tally)])
    header = [*results.prediction_columns(classes), "truth", "split", "pixel_accuracy"]
    return {"predictions.csv": csv_bytes(header, sorted(rows, key=lambda row: (row[-2], row[0])))}


def _triptych(model: SegmentationModel, photo: Photo) -> list[str]:
    image, truth = read_labelled(photo, model.size)
    assert photo.truth
    numbers = np.full(256, VOID, np.uint8)
    for label, name in enumerate(photo.truth.legend.classes):
        numbers[label] = model.classes.index(name) if name in model.classes else VOID
    maps = numbers[truth], likeliest(model.probabilities([image])[0], image.shape)
    small = resize(image.rgb, (max(1, image.shape[0] * 240 // image.shape[1]), 240))
    return [pages.data_url(small), *(pages.data_url(palette(model)[labels], "png") for labels in maps)]


def page(outcome: SegmentationOutcome, summary: dict[str, Any]) -> bytes:
    model, (split, tallies) = outcome.model, outcome.tests[0]
    ranked = sorted(zip(map(_accuracy, tallies), split.test.tolist(), strict=True), reverse=True)
    mixed = [pair for pair in ranked if len(set(tallies[np.searchsorted(split.test, pair[1])][:, 0])) > 1]
    best = (mixed if len(mixed) >= 2 * SHOWN else ranked)[: min(SHOWN, -(-len(ranked) // 2))]
    worst = [pair for pair in ranked[::-1] if pair not in best][:SHOWN]
    photos, leaves = outcome.dataset.photos, outcome.leaves
    return pages.render(
        "segmentation.html",
        results=summary,
        matrix=confusion_context(_pooled(outcome), model.classes),
        colours=["#" + bytes(colour).hex() for colour in palette(model)],
        galleries={
            title: [(photos[index].name, score, _triptych(model, photos[index])) for score, index in chosen]
            for title, chosen in (("Best photos", best), ("Worst photos", worst))
        },
        leaves=[
            (model.classes[label], pages.data_url(cv2.cvtColor(patch, cv2.COLOR_Lab2RGB), "png"))
            for label, patch in sorted(
                zip(leaves.get("names", []), leaves.get("patches", []), strict=True), key=lambda p: p[0]
            )
        ],
    )
