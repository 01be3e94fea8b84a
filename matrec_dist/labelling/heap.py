"""A heap of photos as vectors, with what is known about them before anyone labels one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matrec_dist.labelling.regression import with_intercept

SAMPLE = 2000  # photos that stand for the heap
AXES = 256  # principal axes on which the model learns, so that learning costs the same for any number of labels
MAIN_AXES = 64  # those on which photos count as alike


@dataclass(frozen=True)
class Words:
    """How photos compare with words, by an image-text network."""

    photos: np.ndarray  #: ``(photos, dims)`` unit vectors
    embed: Callable[[str], np.ndarray]  #: a phrase's unit vector, which is slow only the first time


@dataclass(frozen=True)
class Answers:
    """What a trained model says about the photos."""

    classes: list[str]
    probabilities: np.ndarray  #: ``(photos, classes)``
    chosen: np.ndarray  #: ``(photos, classes)`` flags
    several: bool = False  #: whether it gives a photo several labels


@dataclass(frozen=True, eq=False)
class Heap:
    """The photos that have vectors so far, one a row.

    Attributes
    ----------
    ids
        Each row's photo, ascending. The photos are in random order, so the first rows are a fair sample.
    vectors
        ``(photos, dims)`` float32.
    """

    ids: np.ndarray
    vectors: np.ndarray
    words: Words | None = None
    answers: Answers | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def rows_of(self, ids: Sequence[int] | np.ndarray) -> np.ndarray:
        """The rows of those of ``ids`` that have vectors."""
        wanted = np.asarray(ids, np.int64)
        return np.searchsorted(self.ids, wanted[np.isin(wanted, self.ids)])

    def matches(self, phrases: Sequence[str]) -> np.ndarray:
        """``(photos, phrases)`` cosines. It needs `words`."""
        assert self.words
        return self.words.photos @ np.stack([self.words.embed(phrase) for phrase in phrases], axis=1)

    @cached_property
    def design_matrix(self) -> np.ndarray:
        """The vectors on the heap's principal axes, scaled to a mean squared length of 1, and a constant column."""
        if not len(self):
            return self.vectors
        mean = self.vectors[:SAMPLE].mean(axis=0)
        axes = _principal_axes(self.vectors[:SAMPLE] - mean)
        projected = self.vectors @ axes - mean @ axes
        scale = max(float(np.linalg.norm(projected)) / len(self) ** 0.5, 1e-6)
        return with_intercept(projected / scale)

    @cached_property
    def directions(self) -> np.ndarray:
        """Unit vectors whose dot products say how alike two photos are, beside the rest of the heap."""
        return unit(self.design_matrix[:, :-1][:, :MAIN_AXES])

    def prepare(self, phrases: Sequence[str]) -> None:
        """Do now the slow work that a first question, or one about these phrases, would otherwise wait for."""
        _ = self.directions
        if self.words:
            for phrase in phrases:
                self.words.embed(phrase)


EMPTY = Heap(np.zeros(0, np.int64), np.zeros((0, 1), np.float32))


def unit(rows: np.ndarray) -> np.ndarray:
    """The rows at unit length; or still zero."""
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)


def _principal_axes(centred: np.ndarray) -> np.ndarray:
    """The first `AXES` as columns, by subspace iteration, which costs far less than finding them all."""
    count = min(AXES, *centred.shape)
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], count), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    projected = centred @ basis
    rotation = np.linalg.eigh(projected.T @ projected).eigenvectors
    return basis @ rotation[:, ::-1]
