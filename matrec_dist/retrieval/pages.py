"""The gallery of a search, and the timeline of a schedule check."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import cv2
import numpy as np

from matrec_dist.data.dates import DAY, day_text
from matrec_dist.data.photos import Photo
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.report.pages import data_url, dimmed, render
from matrec_dist.retrieval.catalogue import Catalogue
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


def highlighted(catalogue: Catalogue, photo: int, material: int, region: Region | None = None) -> str | None:
    """The photo with the material outlined and the rest dimmed; nothing if the photo has since gone."""
    try:
        rgb = Photo(catalogue.urls[photo], "").read(320).rgb
    except UnreadablePhoto:
        return None
    [places] = catalogue.stored("map", [photo])
    there = cv2.resize((places == material).view(np.uint8), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    if region:
        within = np.zeros_like(there)
        within[region.window(there.shape)] = 1
        there &= within
    picture = dimmed(rgb, there)
    cv2.drawContours(picture, cv2.findContours(there, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, HIGHLIGHT, 2)
    return data_url(picture)


def gallery_page(
    catalogue: Catalogue, asked: str, rows: list[dict[str, Any]], photos: Sequence[int], materials: Sequence[int]
) -> bytes:
    names, shown = catalogue.labels, list(zip(rows, photos, materials, strict=True))[:MOST_PICTURES]
    cards = [row | {"material": names[m], "picture": highlighted(catalogue, photo, m)} for row, photo, m in shown]
    return render("gallery.html", asked=asked, cards=cards, found=len(rows), catalogue=catalogue)


def timeline_page(
    catalogue: Catalogue, elements: Sequence[Element], findings: Sequence[Sequence[Finding]], notes: list[str]
) -> bytes:
    """Each verdict is drawn from its date until the next that was judged."""
    days, names = [finding.day for finding in findings[0]], catalogue.labels
    first, stop = min(days[0], *(e.start for e in elements)), max(days[-1], *(e.finish for e in elements)) + 1
    following = dict(zip(days, [*days[1:], days[-1] + 1], strict=True))

    def span(start: int, end: int) -> str:
        return f"left:{100 * (start - first) / (stop - first):.2f}%;width:{100 * (end - start) / (stop - first):.2f}%"

    lanes = []
    for number, (element, own) in enumerate(zip(elements, findings, strict=True)):
        runs = [list(run) for _, run in groupby(own, lambda finding: (finding.state, finding.verdict))]
        period = " to ".join(day_text(day * DAY) for day in (element.start, element.finish))
        lane: dict[str, Any] = {
            "name": element.name,
            "plan": f"{names[element.planned]}, {period}",
            "planned_span": span(element.start, element.finish + 1),
            "runs": [(span(run[0].day, following[run[-1].day]), day_text(run[0].day * DAY), run[0]) for run in runs],
            "last": own[-1],
        } | dict.fromkeys(("proof", "path", "picture"))
        if proof := own[-1].evidence:
            lane["proof"] = f"{proof.area:.0%} {names[proof.material]} on {day_text(proof.day * DAY)}"
            lane["path"] = catalogue.names[proof.photo]
            if number < MOST_PICTURES:
                lane["picture"] = highlighted(catalogue, proof.photo, proof.material, element.region)
        lanes.append(lane)
    return render(
        "progress.html",
        lanes=lanes,
        notes=notes,
        colours=COLOURS,
        as_of=day_text(days[-1] * DAY),
        counts=Counter(own[-1].verdict for own in findings),
        ends=[day_text(day * DAY) for day in (first, (first + stop) // 2, stop - 1)],
    )
