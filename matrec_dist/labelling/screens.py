"""Which photos fill each of the page's views."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matrec_dist.labelling import selection
from matrec_dist.labelling.assessment import Assessment
from matrec_dist.labelling.heap import Heap
from matrec_dist.labelling.history import Entry
from matrec_dist.labelling.labels import UNLABELLED
from matrec_dist.labelling.selection import Reason

SCREENFUL = 24
TEST_EVERY, MOST_TESTS = 5, 200

#: Photos' ids in the order in which to show them, each with why, where there is a reason.
Chosen = dict[int, str]


def kept_for_test(count: int) -> np.ndarray:
    """The ids that are not suggested while others are left. Ids are in random order, so these are a random draw."""
    return np.arange(TEST_EVERY - 1, count, TEST_EVERY)[:MOST_TESTS]


@dataclass
class Screens:
    """The views of one moment.

    Attributes
    ----------
    heap, assessment
        Their rows are the photos ``heap.ids``.
    entries
        By id, for the photos that may be shown.
    hidden
        Ids not to show: passed over, or unreadable.
    """

    heap: Heap
    assessment: Assessment
    entries: Sequence[Entry]
    hidden: Collection[int] = ()

    @cached_property
    def _open(self) -> np.ndarray:
        """By id: whether the photo still needs a label, and may be shown."""
        flags = np.array([entry == UNLABELLED for entry in self.entries], bool)
        flags[list(self.hidden)] = False
        return flags

    @property
    def left(self) -> int:
        """How many photos still need a label."""
        return int(self._open.sum())

    @cached_property
    def open_rows(self) -> np.ndarray:
        """The heap's rows that still need a label."""
        return self.heap.rows_of(np.flatnonzero(self._open))

    @cached_property
    def _suggestible(self) -> np.ndarray:
        ids = np.flatnonzero(self._open)
        others = np.setdiff1d(ids, kept_for_test(len(self.entries)))
        return others if len(others) else ids

    def next(self) -> Chosen:
        """What would teach most, with alike photos side by side. Before there are vectors, any photos."""
        rows = self.heap.rows_of(self._suggestible)
        if not len(rows):
            return dict.fromkeys(self._suggestible[:SCREENFUL].tolist(), "")
        reasons = selection.choose(self.heap, self.assessment, rows, SCREENFUL)
        arranged = selection.arrange(self.heap, self.assessment, np.array(list(reasons)))
        return {int(self.heap.ids[row]): reasons[row] for row in arranged}

    def disputed(self, inherited: Collection[int]) -> Chosen:
        """A trained model's mistakes among the ``inherited`` labels, and then the likely wrong labels."""
        unchecked = [id for id, entry in enumerate(self.entries) if entry.labels and not entry.mark]
        rows = self.heap.rows_of(np.setdiff1d(unchecked, list(self.hidden)).astype(np.int64))
        rows = np.intersect1d(rows, self.assessment.labelled)  # the very latest labels are not judged yet
        old_rows = rows[np.isin(self.heap.ids[rows], list(inherited))]
        mistakes = self.heap.ids[selection.mistakes(self.assessment, old_rows)]
        chosen: Chosen = dict.fromkeys(mistakes.tolist(), Reason.MISTAKE)
        for id in self.heap.ids[selection.likely_wrong(self.assessment, rows)].tolist():
            chosen.setdefault(id, Reason.LIKELY_WRONG)
        return chosen

    def test(self) -> Chosen:
        """The next photos of the random draw."""
        ids = kept_for_test(len(self.entries))
        return dict.fromkeys(ids[self._open[ids]][:SCREENFUL].tolist(), "")

    def likely(self, name: str) -> Chosen:
        """The photos for which a class is suggested, the surest first."""
        rows = self.heap.rows_of(self._suggestible)
        if name not in self.assessment.classes:
            return {}
        rows = rows[self.assessment.suggested[rows, self.assessment.classes.index(name)]]
        return self._best(rows, self.assessment.margins)

    def similar(self, id: int) -> Chosen:
        """The unlabelled photos that are most like this one."""
        rows = self.heap.rows_of(np.array([id]))
        return self._best(self.open_rows, self.heap.directions @ self.heap.directions[rows[0]]) if len(rows) else {}

    def matching(self, scores: np.ndarray) -> Chosen:
        """The unlabelled photos with the highest ``scores``, of which there is one for each row."""
        return self._best(self.open_rows, scores)

    def _best(self, rows: np.ndarray, scores: np.ndarray) -> Chosen:
        best = rows[np.argsort(-scores[rows], kind="stable")[:SCREENFUL]]
        return dict.fromkeys(self.heap.ids[best].tolist(), "")
