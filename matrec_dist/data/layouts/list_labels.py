"""The labels in a list: one column of names, or a column of ticks for each class."""

from collections.abc import Mapping

from matrec_dist.data.layouts.listing import SEPARATOR
from matrec_dist.data.legends import VOID_NAMES
from matrec_dist.data.tables import Table, clean
from matrec_dist.errors import UsageError

_WORDS = {"false": 0.0, "true": 1.0}
_MARKS = _WORDS | dict.fromkeys(("x", "yes", "y", "✓", "✔"), 1.0) | dict.fromkeys(("no", "n", "-"), 0.0)
_NOT_CLASSES = {"", "path", "mask", "split", "group", "id", "index", "fold", "page", "time"}
Names = tuple[str, ...]


def read_labels(table: Table, shown: str, notes: list[str]) -> list[Names | None] | None:
    """Each row's classes.

    Parameters
    ----------
    table : Table
    shown : str
        The file's path, for messages.
    notes : list of str
        Gets a note on the columns that are not taken for classes.

    Returns
    -------
    list or None
        For each row its sorted names, or None if it is unlabelled. None if the list has no labels at all.
    """
    if table.keys.count("label") > 1:
        raise UsageError(f"{shown} has two columns called label; join a photo's labels with {SEPARATOR}")
    if "label" not in table.keys:
        if "labels_file" in table.keys:  # a segmenter's shares.csv
            return None
        # Beside columns of 0 and 1, one of yes and no is a remark, such as whether a row has been checked.
        return _one_hot(table, _WORDS, shown, notes) or _one_hot(table, _MARKS, shown, notes)
    cells = [clean(cell) for cell in table.column(table.keys.index("label"))]
    if any(cell.startswith('[{"') for cell in cells):
        raise UsageError(f"{shown} holds shapes, as Label Studio's CSV does; export them as COCO instead")
    return [label_names(cell) if cell else None for cell in cells]


def label_names(cell: str) -> Names:
    """The sorted names that a cell, or a folder's name, joins."""
    return tuple(sorted({name.strip() for name in cell.split(SEPARATOR)} - {""}))


def _one_hot(table: Table, words: Mapping[str, float], shown: str, notes: list[str]) -> list[Names | None] | None:
    others = [place for place, key in enumerate(table.keys) if key not in _NOT_CLASSES]
    places = [place for place in others if _holds_ticks(table, place, words, shown)]
    if not places:
        return None
    unused = [table.header[place] for place in others if place not in places]
    if unused:
        notes.append(
            f"{shown}: not taken for classes, since they are not ticked like the rest: {', '.join(unused[:20])}"
        )
    classes = {place: clean(table.header[place]) for place in places}
    for name in classes.values():
        if SEPARATOR in name:
            raise UsageError(f"{shown}: the class {name} has a {SEPARATOR}, which separates labels; rename it")
    # People who type the ones often leave the zeros out.
    zeros_typed = any(_number(cell, words) == 0 for place in places for cell in table.column(place))
    labels: list[Names | None] = []
    for _, cells in table.rows:
        ticked = {name for place, name in classes.items() if _number(cells[place], words) == 1}
        known = all(cells[place] for place in places) if zeros_typed else bool(ticked)
        unlabelled = not known or any(name.lower() in VOID_NAMES for name in ticked)  # as Roboflow marks them
        labels.append(None if unlabelled else tuple(sorted(ticked)))
    return labels


def _number(cell: str, words: Mapping[str, float]) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return words.get(cell.lower())


def _holds_ticks(table: Table, place: int, words: Mapping[str, float], shown: str) -> bool:
    """Whether a column is all 0 and 1. One that mostly is has a slip in it."""
    filled = [(number, cells[place]) for number, cells in table.rows if cells[place]]
    strays = [(number, cell) for number, cell in filled if _number(cell, words) not in (0, 1)]
    if strays and len(strays) < len(filled) / 2:
        number, cell = strays[0]
        raise UsageError(
            f"{shown}, row {number}: {table.header[place]} is {cell!r}, in a column of ticks; "
            "mend the cell, or remove the column"
        )
    return bool(filled) and not strays
