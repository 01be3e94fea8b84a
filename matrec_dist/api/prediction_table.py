"""A classifier's predictions as the rows of a table."""

from collections.abc import Sequence

from matrec_dist.api.inputs import Given
from matrec_dist.api.prediction import Prediction
from matrec_dist.report.photo_table import PLACE, Cell, carried_names
from matrec_dist.tasks.base import prediction_columns


class PredictionTable:
    """The columns, which are settled before the first answer, and each prediction's row.

    Parameters
    ----------
    classes
        The model's.
    given
        The photos, which decide whether there is a ``page`` or a ``time``, and which columns are carried from a list.
    """

    def __init__(self, classes: Sequence[str], given: Given) -> None:
        self._classes = classes
        self._has_pages = any(source.stack_page for source in given.sources)
        self._has_times = any(source.time is not None for source in given.sources)
        own = [*prediction_columns(classes), "novelty"]
        if self._has_pages:
            own.append("page")
        if self._has_times:
            own.append("time")
        own += PLACE
        self._carried = carried_names(given.columns, own)
        self.columns = [*own, *self._carried.values()]

    @property
    def types(self) -> dict[str, type]:
        """Each column's. A list's own columns stay text."""
        types: dict[str, type] = dict.fromkeys(self.columns, float)
        if self._has_pages:
            types["page"] = int
        return types | dict.fromkeys(["path", "label", *self._carried.values()], str)

    def row(self, prediction: Prediction) -> dict[str, Cell]:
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
        return dict(zip(self.columns, cells, strict=True))
