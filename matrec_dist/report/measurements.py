"""The report's comparison of predicted with true fractions, counts and sizes of regions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matrec_dist.report import charts
from matrec_dist.report.charts import Chart, Series
from matrec_dist.tasks.pixels import PIXELS, PREDICTED_REGIONS, TRUE_REGIONS, rows_about

MOST_CHARTS = 6  # of sizes, for the classes that have the most regions
MOST_PHOTOS = 300  # in the plot of fractions
MOST_TICKS = 8


class Row(NamedTuple):
    """One class, over all the test photos."""

    name: str
    true_fraction: float
    predicted_fraction: float
    error: float  #: the mean over photos of the fractions' absolute difference
    true_count: int
    predicted_count: int


class Measurements(NamedTuple):
    """What the page shows."""

    rows: list[Row]
    counted: int  #: photos whose regions were counted
    fractions: Chart
    sizes: list[Chart]


def measurements(classes: Sequence[str], tallies: Sequence[np.ndarray]) -> Measurements | None:
    """From each test photo's tally; nothing if there are none."""
    if not tallies:
        return None
    true_areas, predicted_areas = (_areas(tallies, side, len(classes)) for side in (0, 1))
    labelled = true_areas.sum(axis=1, keepdims=True)
    true_shares, predicted_shares = true_areas / labelled, predicted_areas / labelled
    errors = np.abs(true_shares - predicted_shares).mean(axis=0)
    true_sizes, predicted_sizes = (_sizes(tallies, kind, len(classes)) for kind in (TRUE_REGIONS, PREDICTED_REGIONS))

    rows, points = [], []
    for label, name in enumerate(classes):
        fractions = (float(areas[:, label].sum() / labelled.sum()) for areas in (true_areas, predicted_areas))
        counts = (int(sizes[label].sum()) for sizes in (true_sizes, predicted_sizes))
        rows.append(Row._make([name, *fractions, float(errors[label]), *counts]))
        points.append(_points(name, true_shares[:MOST_PHOTOS, label], predicted_shares[:MOST_PHOTOS, label]))
    plot = charts.chart(points, "true fraction of a photo, %", "predicted fraction, %", lines=False)

    commonest = sorted(range(len(classes)), key=lambda label: -rows[label].true_count)[:MOST_CHARTS]
    shown = [label for label in commonest if rows[label].true_count]
    distributions = [_distribution(classes[label], true_sizes[label], predicted_sizes[label]) for label in shown]
    counted = sum(len(rows_about(tally, TRUE_REGIONS)) > 0 for tally in tallies)
    return Measurements(rows, counted, plot, distributions)


def _areas(tallies: Sequence[np.ndarray], side: int, classes: int) -> np.ndarray:
    """``(photos, classes)`` pixels, by their true class (side 0) or by their predicted one."""
    pixels = [rows_about(tally, PIXELS) for tally in tallies]
    return np.array([np.bincount(rows[:, side], rows[:, 2], classes) for rows in pixels])


def _sizes(tallies: Sequence[np.ndarray], kind: int, classes: int) -> np.ndarray:
    """``(classes, sizes)`` counts of regions."""
    rows = rows_about(np.concatenate(tallies), kind)
    counts = np.zeros((classes, 64), np.int64)
    np.add.at(counts, (rows[:, 0], rows[:, 1]), rows[:, 2])
    return counts


def _points(name: str, true: np.ndarray, predicted: np.ndarray) -> Series:
    shown = (true > 0) | (predicted > 0)
    xs, ys = (100 * true[shown]).tolist(), (100 * predicted[shown]).tolist()
    return Series(name, xs, ys, [f"{name}: {y:.1f}% for {x:.1f}%" for x, y in zip(xs, ys, strict=True)])


def _distribution(name: str, true: np.ndarray, predicted: np.ndarray) -> Chart:
    """Each size holds twice the area of the one before, and is named by the diameter in its middle."""
    met = np.flatnonzero(true + predicted)
    sizes = range(met[0], met[-1] + 1)
    diameters = [math.sqrt(4 / math.pi * 2 ** (size + 0.5)) for size in sizes]
    texts = [f"{diameter:.1f}" if diameter < 10 else f"{diameter:.0f}" for diameter in diameters]
    step = math.ceil(len(sizes) / MOST_TICKS)
    ticks = [text if place % step == 0 else "" for place, text in enumerate(texts)]
    series = []
    for title, counts in (("true", true[sizes].tolist()), ("predicted", predicted[sizes].tolist())):
        titles = [f"{count} {title}, about {text} pixels across" for count, text in zip(counts, texts, strict=True)]
        series.append(Series(title, range(len(sizes)), counts, titles))
    return charts.chart(series, f"{name}: diameter in pixels", "regions", names=ticks)
