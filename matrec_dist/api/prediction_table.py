"""A classifier's predictions as the rows of a table."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from matrec_dist import files
from matrec_dist.api.inputs import Given
from matrec_dist.api.prediction import Classifier, Policy, Prediction, usual_batch
from matrec_dist.api.resuming import Journal
from matrec_dist.api.session import Where
from matrec_dist.data.layouts.listing import columns_of
from matrec_dist.report.photo_table import PLACE, Cell, carried_names, line_of
from matrec_dist.tasks.base import prediction_columns

MOST_A_PART = 2**19  # cells, in a part of the journal


class Entry(NamedTuple):
    """What a worker sends back about one photo: its finished line, and what the user must be told."""

    line: str
    path: str | None = None  #: only with a ``problem``
    problem: str | None = None
    unreadable: bool = False


class PredictionTable:
    """The columns, which are settled before the first answer, and each prediction's row.

    Parameters
    ----------
    classes
        The model's.
    given
        The photos, which decide whether there is a ``page`` or a ``time``, and which columns are carried from a list.
    form
        ``csv``, ``geojson`` or ``parquet``.
    shown
        Applied to every text, such as to make it safe for a terminal.
    """

    def __init__(self, classes: Sequence[str], given: Given, form: str, shown: Callable[[str], str] = str) -> None:
        self.form = form
        self._classes = classes
        self._shown = shown
        paged = [source for source in given.sources if source.page]
        self._has_pages = any(source.stack_page for source in paged)
        self._has_times = any(source.time is not None for source in paged)
        own: dict[str, type] = dict.fromkeys([*prediction_columns(classes), "novelty"], float)
        own |= {"path": str, "label": str}
        if self._has_pages:
            own["page"] = int
        if self._has_times:
            own["time"] = float
        own |= dict.fromkeys(PLACE, float)
        self._carried = carried_names(columns_of(given.rows), own)
        types = own | dict.fromkeys(self._carried.values(), str)  # a list's own columns stay text
        #: Each column's type, by its name.
        self.columns = {shown(name): kind for name, kind in types.items()}

    def entry(self, prediction: Prediction) -> Entry:
        """A photo's line, and its problem if it has one."""
        line = line_of(self.form, self._row(prediction))
        if prediction.problem:
            return Entry(line, prediction.path, prediction.problem, prediction.unreadable)
        return Entry(line)

    def _row(self, prediction: Prediction) -> dict[str, Cell]:
        """A cell for each of ``columns``; None where there is no value."""
        cells: list[Cell] = [prediction.path, prediction.label, prediction.confidence]
        cells += [prediction.probabilities.get(name) for name in self._classes]
        cells.append(None if prediction.novelty is None else round(prediction.novelty, 3))
        if self._has_pages:
            cells.append(prediction.page)
        if self._has_times:
            cells.append(prediction.time)
        cells += [prediction.latitude, prediction.longitude]
        cells += [prediction.columns.get(name, "") for name in self._carried]
        cells = [self._shown(cell) if isinstance(cell, str) else cell for cell in cells]
        return dict(zip(self.columns, cells, strict=True))


@contextmanager
def resumable_entries(
    output: str, classifier: Classifier, given: Given, table: PredictionTable, policy: Policy, where: Where
) -> Iterator[Iterator[Entry]]:
    """The entries of a table, with a journal in `journal_folder` that goes if the block, which writes it, succeeds."""
    batch = usual_batch(len(given.sources))

    def asked(places: slice) -> object:
        return classifier.model.stamp, policy, table.form, list(table.columns), given.rows[places]

    def compute(places: list[int]) -> Iterator[Entry]:
        some = Given([given.sources[place] for place in places], [], [given.rows[place] for place in places])
        return classifier.finished(some, table.entry, policy, where, batch)

    journal = Journal(
        journal_folder(output),
        given.sources,
        asked,
        record=lambda entry: None if entry.problem else entry.line,
        restore=lambda place, line: Entry(line),
        most=MOST_A_PART // len(table.columns),
        batch=batch,
    )
    try:
        yield journal.results(compute, where.progress.note)
        journal.discard()
    finally:
        journal.remove_if_empty()


def journal_folder(output: str) -> str:
    """The hidden folder beside a table, which holds its journal and its draft."""
    return files.join(files.parent(output), f".{os.path.basename(output)}.resume")
