"""How unlike the training photos a photo is, so that something never learned can be called unknown.

Two measures are joined: how little its best class leads by, and its Mahalanobis distance to the nearest class.
The distance is between directions from the training photos' centre, since most of a vector's length is shared.

References
----------
Lee, Lee, Lee and Shin, "A simple unified framework for detecting out-of-distribution samples", NeurIPS 2018.
Vaze, Han, Vedaldi and Zisserman, "Open-set recognition: a good closed-set classifier is all you need?", ICLR 2022.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache

import numpy as np

from matrec_dist import metrics
from matrec_dist.encoding.base import Arrays
from matrec_dist.learners.base import Block, columns, proportions
from matrec_dist.learners.calibration import ABSENT

WIDTH = 1024  # of an embedding, at most
AXES = 128  # principal axes of the spread within classes; along all others it counts as even
SHRINKAGE = 1.0  # added to every axis's variance, in mean variances
DISTANCE_WEIGHT = 0.75
TURNED_AWAY = 0.02  # of known photos
LEAST_HELD_OUT = 8  # photos, to set a threshold from


def embed(design_matrix: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
    """Rows of at most `WIDTH` values and unit length, whose distances follow those of the branches' vectors.

    Wider rows are reduced by a count sketch (Charikar, Chen and Farach-Colton 2002): their columns add up in
    groups, under random signs.
    """
    parts = []
    for part, block in columns(design_matrix, blocks):
        if block.kind == "descriptors":
            part = np.nan_to_num(part).reshape(len(part), -1, block.dims).mean(axis=1)
        if block.kind == "counts":
            part = np.sqrt(proportions(part))
        parts.append(part * block.weight**0.5)
    rows = np.hstack(parts)
    if rows.shape[1] > WIDTH:
        rows = np.pad(rows * _signs(rows.shape[1]), ((0, 0), (0, -rows.shape[1] % WIDTH)))
        rows = rows.reshape(len(rows), -1, WIDTH).sum(axis=1)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


@lru_cache(maxsize=4)
def _signs(count: int) -> np.ndarray:
    """From the legacy generator, whose stream NumPy promises never to change."""
    return (2 * np.random.RandomState(0).randint(2, size=count) - 1).astype(np.float32)


def leads(scores: np.ndarray) -> np.ndarray:
    """How far each row's best score lies above its mean one."""
    return scores.max(axis=1) - scores.mean(axis=1, where=scores > ABSENT / 2)


def _directions(embeddings: np.ndarray, centre: np.ndarray) -> np.ndarray:
    offsets = embeddings - centre
    return offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-12)


def principal_components(rows: np.ndarray, count: int) -> np.ndarray:
    """The rows' coordinates along up to ``count`` principal axes, through the smaller of two Gram matrices."""
    if len(rows) > rows.shape[1]:
        _, axes = np.linalg.eigh(rows.T @ rows)
        return rows @ axes[:, ::-1][:, :count]
    energies, vectors = np.linalg.eigh(rows @ rows.T)
    return (vectors * np.sqrt(energies.clip(0)))[:, ::-1][:, :count]


def _fit_gaussians(embeddings: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's mean, and the axes along which a difference from it counts for less."""
    classes, y = np.unique(labels, return_inverse=True)
    means = np.stack([embeddings[y == label].mean(axis=0) for label in range(len(classes))])
    residuals = embeddings - means[y]
    components = principal_components(residuals.T, AXES).T  # each axis, times the square root of its energy
    energies = (components**2).sum(axis=1, keepdims=True)
    floor = SHRINKAGE * float((residuals**2).sum()) / min(residuals.shape) + 1e-9
    # By Woodbury's identity, the inverse covariance is a multiple of the identity less axes.T @ axes.
    return means, components / np.sqrt(energies + floor)


def _distances(embeddings: np.ndarray, means: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """``(photos, classes)`` Mahalanobis distances, up to a factor."""

    def squared(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return (rows**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1) - 2 * rows @ centres.T

    return np.sqrt((squared(embeddings, means) - squared(embeddings @ axes.T, means @ axes.T)).clip(0))


@dataclass
class Detector:
    """What is usual for a known photo."""

    centre: np.ndarray  #: ``(width,)``
    means: np.ndarray  #: ``(classes, width)``
    axes: np.ndarray  #: ``(axes, width)``
    weights: np.ndarray  #: of the lead and the distance
    offset: np.ndarray
    #: The area under the ROC curve with which distance told each class from the others. At 0.5 it tells nothing.
    separation: np.ndarray

    @staticmethod
    def from_arrays(arrays: Arrays) -> "Detector":
        return Detector(*(arrays[field.name].astype(np.float32) for field in fields(Detector)))

    def novelty(self, embeddings: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """0 for a typical known photo, and above 1 for a stranger."""
        nearest = _distances(_directions(embeddings, self.centre), self.means, self.axes).min(axis=1)
        return np.column_stack([leads(scores), nearest]) @ self.weights + self.offset


def learn(
    embeddings: np.ndarray, labels: np.ndarray, folds: np.ndarray, scores: np.ndarray, *, use_lead: bool = True
) -> Arrays:
    """The arrays of a `Detector` that turns away about `TURNED_AWAY` of known photos.

    Parameters
    ----------
    embeddings, labels
        Training photos, from `embed`, and their classes.
    folds
        The fold in which each was held out; negative if in none.
    scores
        The held-out scores of those that were, in their order.
    use_lead
        False where a known photo may rightly have no leading class.
    """
    held_out = folds >= 0
    nearest, nearest_other = np.zeros((2, len(labels)))
    for fold in np.unique(folds[held_out]):
        own = folds == fold
        directions = _directions(embeddings, embeddings[~own].mean(axis=0))
        distances = _distances(directions[own], *_fit_gaussians(directions[~own], labels[~own]))
        nearest[own] = distances.min(axis=1)
        distances[labels[own, None] == np.unique(labels[~own])] = np.inf
        nearest_other[own] = distances.min(axis=1)

    measures = np.column_stack([leads(scores), nearest[held_out]])
    spreads = np.maximum(measures.std(axis=0), 0.02 * np.median(measures, axis=0) + 1e-6)
    weights = np.array([-1.0 if use_lead else 0.0, DISTANCE_WEIGHT]) / spreads
    joined = measures @ weights
    typical = np.median(joined)
    unit = max(_upper_limit(joined) - typical, 1e-6)

    centre = embeddings.mean(axis=0)
    means, axes = _fit_gaussians(_directions(embeddings, centre), labels)
    separation = metrics.roc_area(nearest_other[held_out], nearest[held_out])
    detector = Detector(centre, means, axes.astype(np.float16), weights / unit, -typical / unit, np.array(separation))
    return {field.name: np.asarray(getattr(detector, field.name)) for field in fields(Detector)}


def _upper_limit(values: np.ndarray) -> float:
    """The value that a new one exceeds with probability `TURNED_AWAY`, from an exponential fit to the tail."""
    ranked = np.sort(values)[::-1]
    tail = int(np.clip(len(values) // 10, min(8, len(values) // 2), 50))
    mean_excess = (ranked[:tail] - ranked[tail]).mean()
    odds = (tail + 1) / (len(values) + 1) / TURNED_AWAY
    return float(ranked[tail] + mean_excess * tail * (odds ** (1 / tail) - 1))
