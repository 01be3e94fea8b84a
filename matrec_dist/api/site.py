"""`progress`: a building site's photos against its schedule."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from matrec_dist import files
from matrec_dist.api import runs
from matrec_dist.api.finding import UNCALIBRATED
from matrec_dist.data import dates
from matrec_dist.data.dates import DAY, day_text
from matrec_dist.data.tables import csv_bytes
from matrec_dist.errors import UsageError
from matrec_dist.retrieval import pages, verdicts
from matrec_dist.retrieval.catalogue import Catalogue
from matrec_dist.retrieval.schedule import Element, read_schedule

COLUMNS = ("element", "date", "state", "verdict", "evidence", "evidence_date", "material", "area")


def check_progress(
    index: files.Location,
    schedule: files.Location,
    output: files.Location,
    *,
    on: Sequence[str | date] = (),
    recent: int = 14,
    least_area: float = 0.3,
    day_first: bool | None = None,
) -> dict[str, Any]:
    """Write ``progress.csv`` and ``progress.html``; returns their ``rows``, and ``notes``.

    Every element is judged on the dates ``on``, or else on each date of any element's photos. A photo is
    recent for ``recent`` days, and shows a material that covers ``least_area`` of it or of its region.
    """
    if recent < 0 or not 0 < least_area <= 1:
        raise UsageError("--recent cannot be negative, and --least-area lies above 0 and up to 1")
    catalogue, url = Catalogue.open(index), files.absolute(output)
    elements = read_schedule(schedule, catalogue, day_first)
    seen = [verdicts.sightings(catalogue, element, least_area) for element in elements]
    notes = [note for pair in zip(elements, seen, strict=True) if (note := _gap(pair[0], len(pair[1])))]
    notes += [UNCALIBRATED] * (not catalogue.attributes["model"])
    asked = dates.read_dates((("--on", str(day)) for day in ([on] if isinstance(on, str | date) else on)), day_first)
    days = sorted({moment // DAY for moment in asked} or {sighting.day for own in seen for sighting in own})
    if not days:
        raise UsageError(f"no element has a dated photo: {notes[0]}")
    findings = [
        list(verdicts.timeline(s, e.start, e.finish, days, recent)) for e, s in zip(elements, seen, strict=True)
    ]
    rows = [_row(catalogue, e, finding) for e, own in zip(elements, findings, strict=True) for finding in own]
    runs.claim(url, ("progress.csv", "progress.html"))
    table = csv_bytes(COLUMNS, (row.values() for row in rows))
    page = pages.timeline_page(catalogue, elements, findings, notes)
    files.write({files.join(url, "progress.csv"): table, files.join(url, "progress.html"): page})
    return {"rows": rows, "notes": notes}


def _row(catalogue: Catalogue, element: Element, finding: verdicts.Finding) -> dict[str, Any]:
    proof: list[Any] = [""] * 4
    if by := finding.evidence:
        proof = [catalogue.names[by.photo], day_text(by.day * DAY), catalogue.labels[by.material], round(by.area, 3)]
    cells = [element.name, day_text(finding.day * DAY), finding.state, finding.verdict, *proof]
    return dict(zip(COLUMNS, cells, strict=True))


def _gap(element: Element, dated: int) -> str | None:
    if not element.photos and element.pattern:
        return f"{element.name}: the pattern {element.pattern} matches no photo"
    if not element.photos:
        return f"{element.name}: it has no pattern, and no photo is listed under its name"
    undated = len(element.photos) - dated
    return f"{element.name}: {undated} of its photos have no date, and are left out" if undated else None
