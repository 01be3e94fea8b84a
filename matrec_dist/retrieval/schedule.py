"""Reading a building schedule, and matching its elements to an index's photos."""

import fnmatch
import io
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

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
    name: str
    planned: int  #: a material's number in the index
    in_progress: list[int]
    start: int  #: days since 1970; both ends count
    finish: int
    region: Region | None
    pattern: str
    photos: list[int]


def _cell(value: Any) -> str:
    return "" if value is None else value.isoformat() if isinstance(value, date) else str(value)


def _rows(url: str) -> Iterable[tuple[int, dict[str, str]]]:
    if not url.lower().endswith((".xlsx", ".xlsm")):
        return read_csv(url, REQUIRED, ALIASES)
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(files.read(url)), read_only=True, data_only=True)
    except Exception as error:
        raise UsageError(f"{url} is not a workbook that can be read ({error})") from None
    for sheet in book.worksheets:
        lines = ([_cell(value) for value in row] for row in sheet.iter_rows(values_only=True))
        if rows := under_header(url, lines, REQUIRED, ALIASES):
            return rows
    raise UsageError(f"{url} needs a sheet with the columns {', '.join(REQUIRED)}")


def read_schedule(schedule: files.Location, catalogue: Catalogue, day_first: bool | None) -> list[Element]:
    rows = [(f"{schedule}, row {number}", row) for number, row in _rows(existing(schedule))]
    if not rows:
        raise UsageError(f"{schedule} has no elements")
    for where, row in rows:
        if blank := [name for name in REQUIRED if not row[name]]:
            raise UsageError(f"{where}: {blank[0]} is blank")
    if "in_progress" not in row and (stray := [name for name in row if "progress" in name or name == "wip"]):
        raise UsageError(f"{schedule}: call the column {stray[0]} in_progress")
    days = dates.read_dates(((where, row[end]) for where, row in rows for end in ("start", "finish")), day_first)
    paths, listed = [clean(url).casefold() for url in catalogue.urls], defaultdict(list)
    for photo, name in enumerate(catalogue.texts("elements")):
        listed[name.casefold()].append(photo)
    elements = []
    for (where, row), start, finish in zip(rows, days[::2], days[1::2], strict=True):
        name, pattern = clean(row["element"]), clean(row.get("photos", ""))
        planned, *working = (
            catalogue.number(clean(material), f" in {where}:")
            for material in [row["planned"], *re.split("[,;+|\n]", row.get("in_progress", ""))]
            if material.strip()
        )
        if finish < start:
            raise UsageError(f"{where}: it finishes before it starts")
        if planned in working:
            raise UsageError(f"{where}: the planned material cannot also mean work in progress")
        region = Region.parse(row["region"], where) if row.get("region") else None
        photos = _matching(pattern, paths) if pattern else listed[name.casefold()]
        elements.append(
            Element(name, planned, working, start // dates.DAY, finish // dates.DAY, region, pattern, photos)
        )
    return elements


def _matching(patterns: str, paths: list[str]) -> list[int]:
    """Wildcards match the end of a path, or a folder on it, in any letter case. Semicolons part several."""
    found = set()
    for pattern in filter(None, (part.strip() for part in patterns.casefold().replace("\\", "/").split(";"))):
        bare = re.sub(r"^(\.*/)+|/+$", "", pattern).replace("**/", "*").replace("[", "[[]")
        matches = re.compile("|".join(fnmatch.translate(form) for form in (f"*/{bare}", f"*/{bare}/*"))).match
        literal = max(re.split(r"[*?]|\[\[]", bare), key=len)
        found |= {photo for photo, path in enumerate(paths) if literal in path and matches(path)}
    return sorted(found)
