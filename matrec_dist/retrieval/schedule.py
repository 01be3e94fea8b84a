"""Reading a building schedule, and matching its elements to an index's photos."""

import fnmatch
import io
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from matrec_dist import files
from matrec_dist.data import dates
from matrec_dist.data.layouts import existing
from matrec_dist.data.tables import clean, read_csv, under_header
from matrec_dist.errors import UsageError
from matrec_dist.retrieval.catalogue import Catalogue
from matrec_dist.retrieval.regions import Region

REQUIRED = ("element", "planned", "start", "finish")
ALIASES = {
    **dict.fromkeys(("material", "planned_material", "as_planned"), "planned"),
    **dict.fromkeys(("progress", "under_progress", "progress_materials", "in_progress_materials"), "in_progress"),
    **dict.fromkeys(("pattern", "photo", "photo_pattern"), "photos"),
    **dict.fromkeys(("finish_date", "end", "end_date"), "finish"),
    "start_date": "start",
}


@dataclass
class Element:
    """One row of a schedule, with the photos that show it."""

    name: str
    planned: int  #: a material's number in the index
    in_progress: list[int]
    start: int  #: days since 1970; both ends count
    finish: int
    region: Region | None
    pattern: str
    photos: list[int]  #: rows of the catalogue


def _cell(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    return "" if value is None else str(value)


def _rows(url: str) -> Iterable[tuple[int, dict[str, str]]]:
    if not url.lower().endswith((".xlsx", ".xlsm")):
        return read_csv(url, REQUIRED, ALIASES)
    import openpyxl

    content = io.BytesIO(files.read(url))
    try:
        book = openpyxl.load_workbook(content, read_only=True, data_only=True)
    except Exception as error:
        raise UsageError(f"{url} is not a workbook that can be read ({error})") from None
    for sheet in book.worksheets:
        lines = ([_cell(value) for value in row] for row in sheet.iter_rows(values_only=True))
        rows = under_header(url, lines, REQUIRED, ALIASES)
        if rows:
            return rows
    raise UsageError(f"{url} needs a sheet with the columns {', '.join(REQUIRED)}")


def read_schedule(schedule: files.Location, catalogue: Catalogue, day_first: bool | None) -> list[Element]:
    """Read a schedule, and find each element's photos.

    Parameters
    ----------
    schedule
        A CSV or xlsx file.
    catalogue
        The index, which knows the materials and the photos.
    day_first
        How to read a date such as 03/04/2026, if the file does not settle it.
    """
    rows = {f"{schedule}, row {number}": row for number, row in _rows(existing(schedule))}
    _require_cells(str(schedule), rows)
    cells = [(where, row[end]) for where, row in rows.items() for end in ("start", "finish")]
    days = [seconds // dates.DAY for seconds in dates.read_dates(cells, day_first)]
    paths = [clean(url).casefold() for url in catalogue.urls]
    listed = defaultdict(list)
    for photo, name in enumerate(catalogue.texts("elements")):
        listed[name.casefold()].append(photo)
    elements = []
    for (where, row), start, finish in zip(rows.items(), days[::2], days[1::2], strict=True):
        planned, in_progress = _materials(where, row, catalogue)
        if finish < start:
            raise UsageError(f"{where}: it finishes before it starts")
        region = Region.parse(row["region"], where) if row.get("region") else None
        name = clean(row["element"])
        pattern = clean(row.get("photos", ""))
        photos = _matching(pattern, paths) if pattern else listed[name.casefold()]
        elements.append(Element(name, planned, in_progress, start, finish, region, pattern, photos))
    return elements


def _require_cells(schedule: str, rows: dict[str, dict[str, str]]) -> None:
    if not rows:
        raise UsageError(f"{schedule} has no elements")
    for where, row in rows.items():
        for column in REQUIRED:
            if not row[column]:
                raise UsageError(f"{where}: {column} is blank")
    columns = next(iter(rows.values()))
    misnamed = [column for column in columns if "progress" in column or column == "wip"]
    if misnamed and "in_progress" not in columns:
        raise UsageError(f"{schedule}: call the column {misnamed[0]} in_progress")


def _materials(where: str, row: dict[str, str], catalogue: Catalogue) -> tuple[int, list[int]]:
    """The planned material, and those that mean work in progress."""
    planned = catalogue.number(clean(row["planned"]), f" in {where}:")
    names = map(clean, re.split("[,;+|\n]", row.get("in_progress", "")))
    in_progress = [catalogue.number(name, f" in {where}:") for name in names if name]
    if planned in in_progress:
        raise UsageError(f"{where}: the planned material cannot also mean work in progress")
    return planned, in_progress


def _matching(patterns: str, paths: list[str]) -> list[int]:
    """Wildcards match the end of a path, or a folder on it, in any letter case. Semicolons part several."""
    found = set()
    for typed in patterns.casefold().replace("\\", "/").split(";"):
        if not typed.strip():
            continue
        pattern = re.sub(r"^(\.*/)+|/+$", "", typed.strip()).replace("**/", "*")
        literal = max(re.split(r"[*?]", pattern), key=len)  # far quicker to look for than the pattern
        pattern = pattern.replace("[", "[[]")  # a bracket is part of a name
        whole = re.compile(fnmatch.translate(f"*/{pattern}") + "|" + fnmatch.translate(f"*/{pattern}/*"))
        found |= {photo for photo, path in enumerate(paths) if literal in path and whole.match(path)}
    return sorted(found)
