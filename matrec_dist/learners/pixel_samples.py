"""The pixels that a head learns from: drawn for rare classes and for boundaries, and seen in altered views."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from matrec_dist.features.token_grid import TokenGrid
from matrec_dist.learners.segmenter import VOID

BOUNDARY_BOOST = 4  #: how much likelier a pixel is to be drawn within two pixels of another class
MONTAGE_SHARE, JOIN_STEP = 0.5, 0.3  #: of the views, whose quarters differ in brightness by up to this logarithm
SPECK_EVERY = 100_000  #: pixels of an altered view


class Points(NamedTuple):
    """Labelled pixels."""

    places: np.ndarray  #: ``(n, 2)`` float32 rows and columns, fractional in a resized image
    labels: np.ndarray  #: ``(n,)`` uint8
    weights: np.ndarray  #: ``(n,)`` how many labelled pixels each stands for
    on_boundary: np.ndarray  #: ``(n,)`` booleans

    @staticmethod
    def joined(parts: Sequence["Points"]) -> "Points":
        """One after another."""
        return Points(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def take(self, chosen: np.ndarray) -> "Points":
        """Those of some indices, or of a boolean mask."""
        return Points(*(column[chosen] for column in self))


@dataclass(frozen=True)
class Example:
    """An image or a window of one, at the resolution to learn at, with labelled points in it."""

    rgb: np.ndarray
    points: Points
    tokens: dict[int, TokenGrid] = field(default_factory=dict)  #: by their pitch

    def with_points(self, chosen: np.ndarray) -> "Example":
        """The same image with some of its points."""
        return replace(self, points=self.points.take(chosen))


def draw_points(labels: np.ndarray, count: int, rng: np.random.Generator) -> Points:
    """About ``count`` of the labelled pixels, or all if there are fewer.

    A class's share follows the root of its size, and boundaries are favoured. The weights undo both.

    Parameters
    ----------
    labels
        ``(rows, columns)`` uint8, with `VOID` where there is none.
    """
    square = np.ones((5, 5), np.uint8)
    highest = cv2.dilate(labels + np.uint8(1), square) - np.uint8(1)  # void wraps round to the lowest
    labelled = np.flatnonzero(labels != VOID)
    own = labels.ravel()[labelled]
    on_boundary = (highest != cv2.erode(labels, square)).ravel()[labelled]
    appeal = np.bincount(own)[own] ** -0.5 * np.where(on_boundary, BOUNDARY_BOOST, 1)
    chosen, weights = draw_weighted(appeal, count, rng)
    places = np.column_stack(np.divmod(labelled[chosen], labels.shape[1])).astype(np.float32)
    return Points(places, own[chosen], weights, on_boundary[chosen])


def draw_weighted(appeal: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Up to ``count`` distinct items, each as likely as it is appealing, and how many items each stands for."""
    if len(appeal) <= count:
        return np.arange(len(appeal)), np.ones(len(appeal), np.float32)
    chosen = np.unique(draw_evenly(appeal, count, rng))
    probabilities = np.minimum(1, appeal[chosen] * (count / appeal.sum()))
    return chosen, (1 / probabilities).astype(np.float32)


def draw_evenly(appeal: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """``count`` ascending indices by systematic sampling. An appealing item may come several times."""
    edges = np.cumsum(appeal, dtype=np.float64)
    marks = (np.arange(count) + rng.random()) * (edges[-1] / count)
    return np.minimum(np.searchsorted(edges, marks, side="right"), len(appeal) - 1)


def resized_places(places: np.ndarray, old: tuple[int, ...], new: tuple[int, ...]) -> np.ndarray:
    """Where points lie once their image has gone from one shape to another."""
    return ((places + 0.5) * np.divide(new[:2], old[:2]) - 0.5).astype(np.float32)


def altered_view(rgb: np.ndarray, colour: bool, rng: np.random.Generator) -> np.ndarray:
    """The image as another session at the microscope, or another camera, might have given it.

    It is resized a little, and may be blurred or noisy. Its shading, contrast, brightness and tint all change, and
    specks of dirt fall on it. Its brightness may jump, as at the joins of a montage.
    Turning or flipping it would change nothing that the filter bank measures.
    """
    stretch = np.exp(rng.uniform(-0.2, 0.2) + rng.uniform(-0.06, 0.06, 2))
    height, width = np.maximum(1, np.rint(rgb.shape[:2] * stretch)).astype(int).tolist()
    source = rgb if colour else cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    resized = cv2.resize(source, (width, height), interpolation=cv2.INTER_CUBIC)
    if rng.random() < 0.5:
        resized = cv2.GaussianBlur(resized, (0, 0), rng.uniform(0.3, 1))
    pixels = resized.reshape(height, width, -1).astype(np.float32)
    some = pixels[::3, ::3]
    mean, deviation = float(some.mean()), float(some.std())
    shading = cv2.resize(rng.standard_normal((4, 4), np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    added = shading * np.float32(rng.uniform(0, 0.3) * deviation)
    if rng.random() < 0.5:
        grain = float(np.abs(np.diff(pixels[:, ::3], axis=0)).mean()) if height > 1 else 0
        added += rng.standard_normal((height, width), np.float32) * np.float32(rng.random() * grain)
    pixels += added[..., None]
    if rng.random() < MONTAGE_SHARE:
        row, column = rng.integers(height), rng.integers(width)
        for rows, columns in product((slice(row), slice(row, None)), (slice(column), slice(column, None))):
            pixels[rows, columns] *= np.float32(np.exp(rng.uniform(-JOIN_STEP, JOIN_STEP)))
    contrast = np.exp(rng.uniform(-0.5, 0.5))
    gains = np.exp(rng.uniform(-0.4, 0.4) + rng.uniform(-0.18, 0.18, 3) * colour)[: pixels.shape[2]]
    relit = cv2.transform(pixels, np.column_stack([np.diag(gains * contrast), gains * mean * (1 - contrast)]))
    view = cv2.convertScaleAbs(np.maximum(relit, 0))
    for _ in range(rng.poisson(height * width / SPECK_EVERY)):
        centre, radii = rng.integers((width, height)).tolist(), rng.integers(3, (20, 10)).tolist()
        cv2.ellipse(view, centre, radii, rng.uniform(0, 180), 0, 360, [int(rng.integers(256))] * 3, cv2.FILLED)
    return view if colour else cv2.cvtColor(view, cv2.COLOR_GRAY2RGB)
