"""Choosing the photos that a person should look at next. Arrays in, rows of the heap out."""

from enum import StrEnum

import numpy as np

from matrec_dist.labelling import representatives
from matrec_dist.labelling.assessment import Assessment
from matrec_dist.labelling.heap import SAMPLE, Heap
from matrec_dist.learners import novelty

FIRST_LABELS = 24  # until there are as many, photos are chosen by their looks alone
UNSURE_SHARE = 1 / 2  # of each batch after that
SHORTLIST = 3  # least sure photos, for each place in a batch
UNSURE_MARGIN = 0.15
STRANGERS_SHARE = 1 / 8  # of a batch, at most
STRANGERS_FROM = 200  # labelled photos that say what is usual, and open ones that are compared with them
WRONG_SHARE = 1 / 4  # of a list, at most, while there are photos left to label
WRONG_MARGIN = 0.25  # by which another class must lead a given label
WRONG_WITNESSES = 3  # labels that a class needs before one of them can be doubted


class Reason(StrEnum):
    """Why a photo is listed."""

    REPRESENTATIVE = "representative"
    UNSURE = "unsure"
    LIKELY_WRONG = "likely wrong"
    STRANGER = "stranger"
    MISTAKE = "mistake"


def choose(heap: Heap, assessment: Assessment, rows: np.ndarray, count: int) -> dict[int, Reason]:
    """The unlabelled photos whose labels would teach most.

    Parameters
    ----------
    rows
        Those to choose among, ascending.
    count
        How many to choose, at most.

    Returns
    -------
    dict
        Each chosen row's reason: the representatives first, then the least sure, then the strangers.
    """
    labelled = assessment.labelled
    if not len(rows):
        return {}
    if len(labelled) < FIRST_LABELS or assessment.given.any(axis=0).sum() < 2:
        return dict.fromkeys(_centres(heap, labelled, rows, count), Reason.REPRESENTATIVE)
    odd = strangers(heap, assessment, rows, int(np.ceil(count * STRANGERS_SHARE)))
    rows, count = np.setdiff1d(rows, odd), count - len(odd)
    doubtful = _least_sure(heap, assessment, rows, int(count * UNSURE_SHARE))
    rows, count = np.setdiff1d(rows, doubtful), count - len(doubtful)
    typical = _instructive(heap, assessment, odd + doubtful, rows, count)
    return (
        dict.fromkeys(typical, Reason.REPRESENTATIVE)
        | dict.fromkeys(doubtful, Reason.UNSURE)
        | dict.fromkeys(odd, Reason.STRANGER)
    )


def choose_with_doubts(heap: Heap, assessment: Assessment, rows: np.ndarray, count: int) -> dict[int, Reason]:
    """`choose`, with the likely wrong labels between the least sure and the strangers."""
    room = max(int(count * WRONG_SHARE), count - len(rows))
    wrong = likely_wrong(assessment, assessment.labelled)[:room].tolist()
    chosen = choose(heap, assessment, rows, count - len(wrong)) | dict.fromkeys(wrong, Reason.LIKELY_WRONG)
    return dict(sorted(chosen.items(), key=lambda item: list(Reason).index(item[1])))


def _centres(heap: Heap, labelled: np.ndarray, rows: np.ndarray, count: int) -> list[int]:
    candidates, others = rows[: max(SAMPLE, count)], heap.directions[:SAMPLE]
    weights = np.ones(len(others), np.float32)
    places = representatives.covering(heap.directions[candidates], others, heap.directions[labelled], weights, count)
    return candidates[places].tolist()


def _least_sure(heap: Heap, assessment: Assessment, rows: np.ndarray, count: int) -> list[int]:
    """Of the photos with the smallest margins, those that differ from each other and stand for other unsure ones."""
    ranked = rows[np.argsort(assessment.margins[rows], kind="stable")]
    candidates, others = ranked[: int(SHORTLIST * count / UNSURE_SHARE)], ranked[:SAMPLE]
    weights = np.exp(-assessment.margins[others] / UNSURE_MARGIN)
    labelled = heap.directions[assessment.labelled[:SAMPLE]]
    places = representatives.covering(heap.directions[candidates], heap.directions[others], labelled, weights, count)
    return candidates[places].tolist()


def _instructive(heap: Heap, assessment: Assessment, chosen: list[int], rows: np.ndarray, count: int) -> list[int]:
    candidates = rows[: max(SAMPLE, count)]
    taken = np.union1d(assessment.labelled[:SAMPLE], chosen).astype(np.int64)
    sample = np.union1d(taken, candidates)
    guesses = representatives.guess_labels(
        heap.directions[sample], assessment.scores[sample], assessment.given[sample], several=assessment.several
    )
    places = representatives.instructive(
        heap.design_matrix[sample], guesses, np.searchsorted(sample, taken), np.searchsorted(sample, candidates), count
    )
    return candidates[places].tolist()


def unsure(assessment: Assessment, rows: np.ndarray) -> np.ndarray:
    """Those of the rows whose suggestion could as well be another."""
    return rows[assessment.margins[rows] < UNSURE_MARGIN]


def strangers(heap: Heap, assessment: Assessment, rows: np.ndarray, count: int) -> list[int]:
    """Up to ``count`` photos that a model would turn away as unlike any labelled one, and unlike each other."""
    known = assessment.labelled[:STRANGERS_FROM]
    classes, folds = assessment.given[known].argmax(axis=1), np.arange(len(known)) % 4
    arrays = novelty.learn(heap.vectors[known], classes, folds, assessment.scores[known])
    suspects = rows[np.argsort(novelty.leads(assessment.scores[rows]), kind="stable")[:STRANGERS_FROM]]
    scores = novelty.Detector.from_arrays(arrays).novelty(heap.vectors[suspects], assessment.scores[suspects])
    found = suspects[scores > 1]
    looks, weights = heap.directions[found], np.ones(len(found))
    return found[representatives.covering(looks, looks, heap.directions[known], weights, count)].tolist()


def likely_wrong(assessment: Assessment, rows: np.ndarray) -> np.ndarray:
    """Those of the labelled rows for which all the other labels speak for another class, the clearest case first."""
    given, scores = assessment.given[rows], assessment.scores[rows]
    if assessment.several:
        doubts = 2 * np.where(given, 0.5 - scores, scores - 0.5).max(axis=1, initial=-1)
    else:
        doubts = scores.max(axis=1, where=~given, initial=-1) - scores.min(axis=1, where=given, initial=2)
    rare = assessment.given.sum(axis=0) < WRONG_WITNESSES
    disputed = (doubts > WRONG_MARGIN) & (assessment.suggested[rows] != given).any(axis=1) & ~given[:, rare].any(axis=1)
    return rows[disputed][np.argsort(-doubts[disputed], kind="stable")]


def mistakes(assessment: Assessment, rows: np.ndarray) -> np.ndarray:
    """Those of the labelled rows that a trained model answers otherwise; first where the other labels agree with it."""
    given, answered = assessment.given[rows], assessment.answered[rows]
    wrong = answered.any(axis=1) & (answered != given).any(axis=1)
    support = (assessment.scores[rows] * (answered.astype(np.float32) - given)).sum(axis=1)
    return rows[wrong][np.argsort(-support[wrong], kind="stable")]


def arrange(heap: Heap, assessment: Assessment, rows: np.ndarray) -> list[int]:
    """The same rows, by suggested class and with alike photos side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(rows) > 2:
        rows = rows[leaves_list(linkage(heap.directions[rows], "average", optimal_ordering=True))]
    return sorted(rows.tolist(), key=lambda row: np.flatnonzero(assessment.suggested[row]).tolist())
