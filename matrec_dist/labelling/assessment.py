"""What a quick model that has learnt the labels so far makes of every photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matrec_dist.labelling.heap import Heap
from matrec_dist.labelling.regression import Ridge
from matrec_dist.learners.calibration import softmax
from matrec_dist.model.stages.naming import TEXT_TEMPERATURE


@dataclass(frozen=True)
class Assessment:
    """Each array has a row for each of the heap's photos, and those with columns have one for each class."""

    classes: list[str]
    given: np.ndarray  #: the labels that it learnt from, as flags
    scores: np.ndarray  #: near 1 for a photo's class and near 0 for the others; held out for a labelled photo
    answered: np.ndarray  #: flags: what a trained model says, where it knows the given and the answered classes
    several: bool  #: whether a photo may have several labels
    informed: bool  #: whether there is anything to suggest from

    @cached_property
    def labelled(self) -> np.ndarray:
        """The rows that it learnt from."""
        return np.flatnonzero(self.given.any(axis=1))

    @cached_property
    def suggested(self) -> np.ndarray:
        """Flags: each photo's likely labels."""
        if not self.informed:
            return np.zeros_like(self.given)
        if not len(self.labelled) and self.answered.any():
            return self.answered
        best = np.arange(len(self.classes)) == self.scores.argmax(axis=1)[:, None]
        return best | (self.scores > 0.5) if self.several else best

    @cached_property
    def margins(self) -> np.ndarray:
        """How far each photo is from another suggestion: about 1 for a clear case, and 0 for a toss-up."""
        if not self.informed:
            return np.zeros(len(self.scores))
        if self.several:
            return 2 * np.abs(self.scores - 0.5).min(axis=1)
        ranked = np.sort(self.scores, axis=1)
        return ranked[:, -1] - ranked[:, -2]

    def labels_for(self, row: int, *, by_model: bool = False) -> tuple[str, ...]:
        """A photo's suggested labels; or, ``by_model``, the trained model's."""
        flags = self.answered if by_model else self.suggested
        return tuple(self.classes[place] for place in np.flatnonzero(flags[row]))


def assess(heap: Heap, labels: Sequence[Sequence[str]], classes: Sequence[str]) -> Assessment:
    """Learn from the labels, starting from a trained model's answers or else from the classes' names.

    Ridge regression learns what that start leaves unexplained. The start's weight is the one with the least
    leave-one-out error, so names that mean nothing soon count for nothing.

    Parameters
    ----------
    labels
        For each of the heap's rows, its labels; none if it is not to be learnt from.
    classes
        They include all those labels.
    """
    given = _flags(labels, classes)
    labelled = np.flatnonzero(given.any(axis=1))
    targets = given[labelled].astype(np.float32)
    prior = _prior(heap, classes)

    ridge = Ridge(heap.design_matrix[labelled])
    own_errors, prior_errors = ridge.held_out_errors(targets), ridge.held_out_errors(prior[labelled])
    trust = float(np.clip((np.vdot(own_errors, prior_errors) + 1) / (np.vdot(prior_errors, prior_errors) + 1), 0, 1))
    scores = trust * prior + heap.design_matrix @ ridge.weights(targets - trust * prior[labelled])
    # A trained model may have learnt these very labels by heart, so it has no say in whether they are right.
    scores[labelled] = targets - own_errors + (0 if heap.answers else trust * prior_errors)

    several = bool((targets.sum(axis=1) > 1).any() or (heap.answers and heap.answers.several))
    informed = len(classes) > 1 and bool(prior.any() or targets.any(axis=0).sum() > 1)
    return Assessment(list(classes), given, scores, _answered(heap, classes, given), several, informed)


def _flags(labels: Sequence[Sequence[str]], classes: Sequence[str]) -> np.ndarray:
    places = {name: place for place, name in enumerate(classes)}
    flags = np.zeros((len(labels), len(classes)), bool)
    for row, names in enumerate(labels):
        for name in names:
            flags[row, places[name]] = True
    return flags


def _prior(heap: Heap, classes: Sequence[str]) -> np.ndarray:
    """``(photos, classes)`` probabilities before any label; zeros where nothing is known."""
    if heap.answers:
        return heap.answers.probabilities @ _flags_where_known(heap.answers.classes, classes).astype(np.float32)
    if heap.words and len(classes) > 1:
        return softmax(heap.matches(classes), TEXT_TEMPERATURE).astype(np.float32)
    return np.zeros((len(heap), len(classes)), np.float32)


def _answered(heap: Heap, classes: Sequence[str], given: np.ndarray) -> np.ndarray:
    """A model cannot be mistaken about a class that has been added, renamed or merged since its training."""
    if not heap.answers:
        return np.zeros_like(given)
    shared = _flags_where_known(heap.answers.classes, classes)
    gone, new = ~shared.any(axis=1), ~shared.any(axis=0)
    answered = heap.answers.chosen @ shared
    answered[heap.answers.chosen[:, gone].any(axis=1) | given[:, new].any(axis=1)] = False
    return answered


def _flags_where_known(names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """``(names, classes)``: where a name is that class's."""
    return _flags([[name] if name in classes else [] for name in names], classes)
