"""The files that name a segmentation data set's classes."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from PIL import ImageColor

from matrec_dist.data.annotations import Legend
from matrec_dist.data.tables import Table, clean, read_table, read_text
from matrec_dist.errors import UsageError
from matrec_dist.learners.segmenter import VOID

#: In order of preference. All but the last two are what labelling tools and well-known data sets call them.
FILES = (
    *("classes.csv", "class_dict.csv", "labelmap.txt", "class_names.txt", "classes.txt", "_classes.csv"),
    *("label_class_dict.csv", "labels_class_dict.csv", "class_dict_seg.csv", "label_colors.txt"),
    *("legend.csv", "legend.txt"),
)
MAX_CLASSES = VOID - 1
VOID_NAMES = {"void", "__ignore__", "ignore", "unlabeled", "unlabelled"}
VOC_CLASSES = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person "
    "pottedplant sheep sofa train tvmonitor"
)
# Where a legend has several names for one column, the first here is taken, and a note names the others.
_NAMES = {
    "class": "name class_name class_names label_name label classes category material phase",
    "index": "pixel_value value grey gray grey_value gray_value id class_id class_index label_id idx code label",
    "colour": "color rgb hex colour_rgb color_rgb rgb_value hex_code colour_hex color_hex",
    "r": "red",
    "g": "green",
    "b": "blue",
}
_ALIASES = {name: key for key, names in _NAMES.items() for name in names.split() if name != "label" or key == "class"}
_RGB = r"(?P<colour>\d+[ ,\t]+\d+[ ,\t]+\d+)"
_LINE_FORMS = (
    rf"(?P<name>.+?):\s*{_RGB}(:.*)?",  # CVAT's labelmap.txt
    rf"{_RGB}[ ,\t]+(?P<name>.+)",  # CamVid's label_colors.txt
    rf"(?P<name>.+?)[ ,\t]+{_RGB}",
    r"(?P<index>\d+)\s*[:=,;\t]\s*(?P<name>\D.*)",
    r"(?P<name>.*?\D)\s*[:=,;\t]\s*(?P<index>\d+)",
)


class Entry(NamedTuple):
    """One row of a legend."""

    name: str
    colour: int | None
    value: int


def from_names(names: Iterable[str]) -> Legend:
    """A legend for shapes, which need no colours or indices."""
    classes = tuple(dict.fromkeys(name for name in names if name.lower() not in VOID_NAMES))
    if len(classes) > MAX_CLASSES:
        raise UsageError(f"there are {len(classes)} classes, and segmentation takes at most {MAX_CLASSES}")
    return Legend(classes)


def number(legend: Legend, name: str) -> int:
    """A class's place in the legend; `VOID` for any other name."""
    return legend.classes.index(name) if name in legend.classes else VOID


def voc_colour(index: int) -> int:
    """Pascal VOC's palette deals an index's bits out to red, green and blue, from their top bits down."""
    return sum((index >> bit & 1) << (23 - bit // 3 - 8 * (bit % 3)) for bit in range(8))


def voc(names: Sequence[str] = tuple(VOC_CLASSES.split()), url: str = "the legend") -> Legend:
    """Classes that count from 0, and that Pascal VOC's palette colours."""
    legend = _legend(url, [Entry(name, voc_colour(index), index) for index, name in enumerate(names)], True)
    return replace(legend, by_colour=(*legend.by_colour, (voc_colour(VOID), VOID)), colours_given=False)


def read_legend(url: str) -> tuple[Legend, list[str]]:
    """Read a legend file.

    Parameters
    ----------
    url : str
        A CSV with a header, or a text file with a line for each class.

    Returns
    -------
    legend : Legend
    notes : list of str
        Names any column that was not used.
    """
    legend, notes = _from_csv(url) if url.lower().endswith(".csv") else (_from_lines(url), [])
    return replace(legend, source=os.path.basename(url)), notes


def _legend(url: str, entries: Sequence[Entry], indices_given: bool) -> Legend:
    try:
        legend = from_names(entry.name for entry in entries)
    except UsageError as error:
        raise UsageError(f"{url}: {error}") from None
    if not legend.classes:
        raise UsageError(f"{url} names no classes")
    by_colour: dict[int, int] = {}
    by_index: dict[int, int] = {}
    for name, colour, value in entries:
        label = number(legend, name)
        if colour is not None and by_colour.setdefault(colour, label) != label:
            raise UsageError(f"{url} gives the colour #{colour:06x} to two classes")
        if by_index.setdefault(value, label) != label:
            raise UsageError(f"{url} gives the index {value} to two classes")
    return Legend(legend.classes, tuple(by_colour.items()), tuple(by_index.items()), indices_given, bool(by_colour))


def _from_lines(url: str) -> Legend:
    lines = [clean(line) for line in read_text(url).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#") and line != "__ignore__"]
    if max(map(len, lines), default=0) > 200:
        raise UsageError(f"{url} has a line of over 200 characters; give each class a line of its own")
    # A space alone sets an index apart only if they count from 0 or 1, since "304 steel" is a name.
    counted = bool(lines) and lines[0].startswith(("0 ", "1 "))
    for form in (*_LINE_FORMS, r"(?P<index>\d+) +(?P<name>.+)") if counted else _LINE_FORMS:
        matches = [re.fullmatch(form, line) for line in lines]
        rows = [match.groupdict() for match in matches if match]
        if rows and len(rows) == len(lines):
            entries = [_entry(f"{url}, class {row['name']}", row, place) for place, row in enumerate(rows)]
            return _legend(url, entries, "index" in rows[0])
    if url.lower().endswith(("labelmap.txt", "label_colors.txt")):
        raise UsageError(f"{url}: each line must be name:r,g,b")
    return voc(lines, url)


def _from_csv(url: str) -> tuple[Legend, list[str]]:
    table = read_table(url, ["class"], _ALIASES)
    if table is None:
        raise UsageError(f"{url} needs a header row with the column class, and index or r,g,b")
    keys = _understood_keys(table)
    if 0 < len(set("rgb") & set(keys)) < 3:
        raise UsageError(f"{url} needs all three of the columns r, g and b")
    others = [place for place, key in enumerate(keys) if key not in _NAMES and any(table.column(place))]
    unused = ", ".join(table.header[place] or f"number {place + 1}" for place in others)
    if not {"index", "colour", "r"} & set(keys) and any(_holds(table.column(place), r"[\d#(\[].*") for place in others):
        raise UsageError(f"{url}: cannot tell what the column {unused} holds; call it index or colour, or remove it")
    entries = []
    for place, (line, cells) in enumerate(table.rows):
        row = dict(zip(keys, cells, strict=True))
        if not clean(row["class"]):
            raise UsageError(f"{url}, row {line}: the class is blank; call it void to leave its pixels out")
        entries.append(_entry(f"{url}, row {line}", row | {"name": row["class"]}, place))
    notes = [f"{url}: the column {unused} is not used"] if others else []
    return _legend(url, entries, "index" in keys), notes


def _understood_keys(table: Table) -> list[str]:
    """Beside a column of names, one of numbers called ``class`` or ``label`` holds the indices."""
    keys = list(table.keys)
    named = [place for place, key in enumerate(keys) if _ALIASES.get(key, key) == "class"]
    numeric = [place for place in named if _holds(table.column(place), r"\d+")]
    worded = [place for place in named if place not in numeric]
    if numeric and worded and "index" not in keys:
        if keys.index("class") in numeric:
            keys[keys.index("class")], keys[worded[0]] = "", "class"
        keys[numeric[0]] = "index"
    return keys


def _holds(cells: list[str], pattern: str) -> bool:
    return all(re.fullmatch(pattern, cell) for cell in cells)


def _entry(where: str, row: dict[str, str], place: int) -> Entry:
    try:
        colour = None
        if row.get("colour"):
            colour = _colour(row["colour"])
        elif "r" in row:
            colour = _rgb(row[channel] for channel in "rgb")
        return Entry(clean(row["name"]), colour, _whole(row["index"]) if "index" in row else place)
    except ValueError:
        raise UsageError(f"{where}: index is a whole number; so are r, g and b, to 255; colour is #rrggbb") from None


def _colour(text: str) -> int:
    """``#c80000``, ``c80000``, ``200,0,0``, ``(200 0 0)`` or a name of CSS."""
    for spelling in (text, f"#{text}" if len(text) == 6 else ""):
        with suppress(ValueError):
            return int.from_bytes(bytes(ImageColor.getrgb(spelling)[:3]))
    return _rgb(re.split(r"[\s,;]+", text.strip("()[] ")))


def _rgb(parts: Iterable[str]) -> int:
    red, green, blue = bytes(_whole(part) for part in parts)
    return red << 16 | green << 8 | blue


def _whole(text: str) -> int:
    """Spreadsheets may write 128 as 128.0 or 128,00."""
    value = float(text.replace(",", "."))
    if not value.is_integer() or abs(value) >= 2**31:
        raise ValueError(text)
    return int(value)
