"""The files that name a segmentation data set's classes."""

import re
from collections.abc import Iterable, Sequence

from PIL import ImageColor

from matrec_dist import files
from matrec_dist.data.annotations import Legend
from matrec_dist.data.tables import clean, read_csv, read_text
from matrec_dist.errors import UsageError
from matrec_dist.learners.segmenter import VOID

FILES = ("classes.csv", "class_dict.csv", "labelmap.txt", "class_names.txt", "classes.txt")
VOID_NAMES = {"void", "__ignore__", "ignore", "unlabeled", "unlabelled"}
VOC_CLASSES = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person "
    "pottedplant sheep sofa train tvmonitor"
)
Entry = tuple[str, int | None, int | None]  # a name, its colour and its index


def from_names(names: Iterable[str]) -> Legend:
    classes = tuple(dict.fromkeys(name for name in names if name.lower() not in VOID_NAMES))
    if len(classes) > VOID - 1:
        raise UsageError(f"there are {len(classes)} classes, and segmentation takes at most {VOID - 1}")
    return Legend(classes)


def number(legend: Legend, name: str) -> int:
    return legend.classes.index(name) if name in legend.classes else VOID


def _legend(url: str, entries: Sequence[Entry], indices_given: bool) -> Legend:
    names, tables = from_names(name for name, _, _ in entries), []
    for what, column in (("colour #{:06x}", 1), ("index {}", 2)):
        table: dict[int, int] = {}
        for entry in entries:
            key, label = entry[column], number(names, entry[0])
            if isinstance(key, int) and table.setdefault(key, label) != label:
                raise UsageError(f"{url} gives the {what.format(key)} to two classes")
        tables.append(tuple(table.items()))
    return Legend(names.classes, tables[0], tables[1], indices_given)


def voc_colour(index: int) -> int:
    """Pascal VOC's palette deals an index's bits out to red, green and blue, from their top bits down."""
    return sum((index >> bit & 1) << (23 - bit // 3 - 8 * (bit % 3)) for bit in range(8))


def voc(names: Sequence[str] = tuple(VOC_CLASSES.split())) -> Legend:
    entries = [(name, voc_colour(index), index) for index, name in enumerate(names)]
    return _legend("", [*entries, ("void", voc_colour(VOID), VOID)], True)


def read_legend(folder: str) -> Legend | None:
    held = {entry.name.lower(): entry.url for entry in files.entries(folder)}
    url = next((held[name] for name in FILES if name in held), None)
    if url is None:
        return None
    if url.lower().endswith(".csv"):
        return _from_csv(url)
    lines = [clean(line) for line in read_text(url).splitlines() if line.strip() and not line.startswith("#")]
    if not url.lower().endswith("labelmap.txt"):
        return voc([line for line in lines if line != "__ignore__"])
    matches = [re.match(r"(.+?):(\d+),(\d+),(\d+)", line) for line in lines]
    if not all(matches):
        raise UsageError(f"{url}: each line must be name:r,g,b")
    return _legend(url, [(m[1], _rgb(m.groups()[1:]), i) for i, m in enumerate(matches) if m], False)


def _whole(text: str) -> int:
    """Spreadsheets may write 128 as 128.0 or 128,00."""
    if not (value := float(text.replace(",", "."))).is_integer():
        raise ValueError(text)
    return int(value)


def _rgb(parts: Iterable[str]) -> int:
    return int.from_bytes(bytes(map(_whole, parts)))


def _from_csv(url: str) -> Legend:
    aliases = {"name": "class", "label": "class", "class_name": "class", "id": "index", "color": "colour"}
    aliases |= {"red": "r", "green": "g", "blue": "b"}
    entries: list[Entry] = []
    for place, (line, row) in enumerate(read_csv(url, ["class"], aliases)):
        try:
            colour = _rgb(row[part] for part in "rgb") if row.keys() >= set("rgb") else None
            colour = int.from_bytes(ImageColor.getrgb(row["colour"])[:3]) if row.get("colour") else colour
            entries.append((clean(row["class"]), colour, _whole(row["index"]) if "index" in row else place))
        except ValueError:
            raise UsageError(
                f"{url}, row {line}: r, g, b and index are whole numbers to 255; colour is #rrggbb"
            ) from None
        if not row["class"]:
            raise UsageError(f"{url}, row {line}: the class is blank; call it void to leave its pixels out")
    if not entries:
        raise UsageError(f"{url} names no classes")
    return _legend(url, entries, "index" in row)
