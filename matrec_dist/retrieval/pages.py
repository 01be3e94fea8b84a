"""The gallery of a search, and the timeline of a schedule check."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np

from matrec_dist.data.dates import DAY, day_text
from matrec_dist.data.photos import Photo
from matrec_dist.data.reader import Reader
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.report.pages import data_url, dimmed, render
from matrec_dist.retrieval.catalogue import Catalogue
from matrec_dist.retrieval.matches import Match, table_rows
from matrec_dist.retrieval.regions import Region
from matrec_dist.retrieval.schedule import Element
from matrec_dist.retrieval.verdicts import Finding

MOST_PICTURES = 300
HIGHLIGHT = (255, 200, 0)
COLOURS = {
    "ahead": "#2563c9",
    "on time": "#2f9e5b",
    "finished late": "#e09b1a",
    "behind": "#d23b3b",
    "unknown": "#8b94a3",
    "not due": "#dde2ea",
}


@dataclass
class Lane:
    """One element's row of the timeline. Spans are CSS."""

    name: str
    plan: str
    planned_span: str
    runs: list[tuple[str, str, Finding]]  #: for each stretch of one verdict: its span, its first day, and the finding
    last: Finding
    proof: str | None = None
    path: str | None = None
    picture: str | None = None


def highlighted(catalogue: Catalogue, photo: int, material: int, region: Region | None = None) -> str | None:
    """A photo with a material outlined and the rest dimmed, as a data URL; nothing if the photo has since gone."""
    reader = Reader(**catalogue.attributes.get("reader", {}))
    try:
        rgb = Photo(catalogue.urls[photo], "", page=catalogue.page(photo), reader=reader).read(320).rgb
    except UnreadablePhoto:
        return None
    [materials] = catalogue.stored("map", [photo])
    height, width = rgb.shape[:2]
    shown = (materials == material).view(np.uint8)
    shown = cv2.resize(shown, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    if region:
        within = np.zeros_like(shown)
        within[region.window(shown.shape)] = 1
        shown &= within
    picture = dimmed(rgb, shown)
    outlines, _ = cv2.findContours(shown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(picture, outlines, -1, HIGHLIGHT, 2)
    return data_url(picture)


def gallery_page(catalogue: Catalogue, asked: str, matches: Sequence[Match]) -> bytes:
    """The first `MOST_PICTURES` photos that a search for ``asked`` found."""
    cards = []
    shown = matches[:MOST_PICTURES]
    for match, row in zip(shown, table_rows(catalogue, shown), strict=True):
        picture = highlighted(catalogue, match.photo, match.material)
        cards.append({**row, "material": catalogue.labels[match.material], "picture": picture})
    return render("gallery.html", asked=asked, cards=cards, found=len(matches), catalogue=catalogue)


def timeline_page(
    catalogue: Catalogue, elements: Sequence[Element], findings: Sequence[Sequence[Finding]], notes: list[str]
) -> bytes:
    """Draw each verdict from its date until the next that was judged.

    Parameters
    ----------
    catalogue, elements
        The index and the schedule.
    findings
        For each element, a finding for each of the same days.
    notes
        Shown above the timeline.
    """
    days = [finding.day for finding in findings[0]]
    first = min(days[0], *(element.start for element in elements))
    last = max(days[-1], *(element.finish for element in elements))
    lanes: list[Lane] = []
    for element, own in zip(elements, findings, strict=True):
        lane = _lane(catalogue, element, own, range(first, last + 1))
        evidence = lane.last.evidence
        if evidence and len(lanes) < MOST_PICTURES:
            lane.picture = highlighted(catalogue, evidence.photo, evidence.material, element.region)
        lanes.append(lane)
    return render(
        "progress.html",
        lanes=lanes,
        notes=notes,
        colours=COLOURS,
        as_of=day_text(days[-1] * DAY),
        counts=Counter(lane.last.verdict for lane in lanes),
        ends=[day_text(day * DAY) for day in (first, (first + last + 1) // 2, last)],
    )


def _lane(catalogue: Catalogue, element: Element, findings: Sequence[Finding], axis: range) -> Lane:
    def span(start: int, stop: int) -> str:
        left = 100 * (start - axis.start) / len(axis)
        width = 100 * (stop - start) / len(axis)
        return f"left:{left:.2f}%;width:{width:.2f}%"

    stretches = groupby(findings, lambda finding: (finding.state, finding.verdict))
    changes = [next(stretch) for _, stretch in stretches]
    stops = [finding.day for finding in changes[1:]] + [findings[-1].day + 1]
    runs = []
    for finding, stop in zip(changes, stops, strict=True):
        runs.append((span(finding.day, stop), day_text(finding.day * DAY), finding))
    period = f"{day_text(element.start * DAY)} to {day_text(element.finish * DAY)}"
    plan = f"{catalogue.labels[element.planned]}, {period}"
    lane = Lane(element.name, plan, span(element.start, element.finish + 1), runs, findings[-1])
    evidence = lane.last.evidence
    if evidence:
        lane.proof = f"{evidence.area:.0%} {catalogue.labels[evidence.material]} on {day_text(evidence.day * DAY)}"
        lane.path = catalogue.names[evidence.photo]
    return lane
