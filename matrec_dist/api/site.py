"""`progress`: a building site's photos against its schedule."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from matrec_dist import files, outputs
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
    """Check a building site's photos against its schedule, and write ``progress.csv`` and ``progress.html``.

    Parameters
    ----------
    index
        The index of the site's photos.
    schedule
        A CSV or xlsx file.
    output
        The folder to write to.
    on
        The days to judge every element on; by default, each day of any element's photos.
    recent
        For how many days a photo counts.
    least_area
        The share of a photo, or of its region, at which a material shows.
    day_first
        How to read a date such as 03/04/2026.

    Returns
    -------
    dict
        ``rows``, one for each element and day with the columns of ``progress.csv``, and ``notes``.
    """
    if recent < 0 or not 0 < least_area <= 1:
        raise UsageError("--recent cannot be negative, and --least-area lies above 0 and up to 1")
    catalogue = Catalogue.open(index)
    elements = read_schedule(schedule, catalogue, day_first)
    seen = [verdicts.sightings(catalogue, element, least_area) for element in elements]
    notes = list(filter(None, map(_gap, elements, seen)))
    if not catalogue.calibrated:
        notes.append(UNCALIBRATED)
    days = _asked_days(on, day_first) or sorted({sighting.day for own in seen for sighting in own})
    if not days:
        raise UsageError(f"no element has a dated photo: {notes[0]}")
    findings = []
    rows = []
    for element, own in zip(elements, seen, strict=True):
        timeline = list(verdicts.timeline(own, element.start, element.finish, days, recent))
        findings.append(timeline)
        rows += [_row(catalogue, element, finding) for finding in timeline]
    with outputs.folder(output, ["progress.csv", "progress.html"], inputs=[schedule]) as folder:
        table = csv_bytes(COLUMNS, (row.values() for row in rows))
        page = pages.timeline_page(catalogue, elements, findings, notes)
        folder.write({"progress.csv": table, "progress.html": page})
    return {"rows": rows, "notes": notes}


def _asked_days(on: Sequence[str | date], day_first: bool | None) -> list[int]:
    asked = [on] if isinstance(on, str | date) else on
    moments = dates.read_dates([("--on", str(day)) for day in asked], day_first)
    return sorted({moment // DAY for moment in moments})


def _row(catalogue: Catalogue, element: Element, finding: verdicts.Finding) -> dict[str, str | float]:
    row: dict[str, str | float] = dict.fromkeys(COLUMNS, "")
    row.update(element=element.name, date=day_text(finding.day * DAY), state=finding.state, verdict=finding.verdict)
    evidence = finding.evidence
    if evidence:
        row["evidence"] = catalogue.names[evidence.photo]
        row["evidence_date"] = day_text(evidence.day * DAY)
        row["material"] = catalogue.labels[evidence.material]
        row["area"] = round(evidence.area, 3)
    return row


def _gap(element: Element, seen: Sequence[verdicts.Sighting]) -> str | None:
    """A note on the photos that an element lacks."""
    if not element.photos and element.pattern:
        return f"{element.name}: the pattern {element.pattern} matches no photo"
    if not element.photos:
        return f"{element.name}: it has no pattern, and no photo is listed under its name"
    undated = len(element.photos) - len(seen)
    return f"{element.name}: {undated} of its photos have no date, and are left out" if undated else None
