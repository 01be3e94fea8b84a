"""Each element's state on a day, from its photos so far, and how that stands against its dates."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from matrec_dist.data.dates import DAY
from matrec_dist.retrieval.catalogue import OUTSIDE, Catalogue
from matrec_dist.retrieval.regions import Region
from matrec_dist.retrieval.schedule import Element

PLANNED, WORKING, OTHER, UNSEEN = "planned", "in progress", "other", "no recent photo"
#: Before the start, from start to finish, and after the finish.
VERDICTS = {
    PLANNED: ("ahead", "on time", "on time"),
    WORKING: ("ahead", "on time", "behind"),
    OTHER: ("not due", "unknown", "unknown"),
    UNSEEN: ("not due", "unknown", "unknown"),
}


class Sighting(NamedTuple):
    """What one photo shows of an element."""

    day: int  #: since 1970
    state: str
    photo: int  #: its row in the catalogue
    material: int
    area: float  #: the material's share of the photo, or of the element's region


class Finding(NamedTuple):
    """How an element stands on one day."""

    day: int
    state: str
    verdict: str
    evidence: Sighting | None


def sightings(catalogue: Catalogue, element: Element, least_area: float) -> list[Sighting]:
    """What each of an element's dated photos shows, in order of time.

    Parameters
    ----------
    catalogue, element
        The index, and one row of the schedule.
    least_area
        The share at which a material shows. Where both planned and unfinished work do, the larger decides.
    """
    taken = catalogue.arrays["taken"]
    dated = [photo for photo in element.photos if taken[photo]]
    dated.sort(key=lambda photo: taken[photo])
    found = []
    for photo, area in zip(dated, _areas(catalogue, dated, element.region), strict=True):
        planned = area[element.planned]
        working = area[element.in_progress].sum()
        if max(planned, working) < least_area:
            state, material = OTHER, int(area.argmax())
        elif planned > working:
            state, material = PLANNED, element.planned
        else:
            state, material = WORKING, element.in_progress[area[element.in_progress].argmax()]
        found.append(Sighting(int(taken[photo]) // DAY, state, photo, material, float(area[material])))
    return found


def _areas(catalogue: Catalogue, photos: list[int], region: Region | None) -> np.ndarray:
    """``(photos, materials)`` shares of each photo, or of its region."""
    areas = catalogue.arrays["area"][photos].astype(float)
    if region is None:
        return areas
    for row, materials in enumerate(catalogue.stored("map", photos)):
        inside = materials != OUTSIDE
        weights = region.cover(materials.shape)[inside]
        covered = np.bincount(materials[inside], weights, minlength=areas.shape[1])
        areas[row] = covered / max(covered.sum(), 1e-9)
    return areas


def timeline(seen: Sequence[Sighting], start: int, finish: int, days: Sequence[int], recent: int) -> Iterator[Finding]:
    """Judge an element on each day, by what had been seen until then.

    Once the planned material has been seen, that stands: finished work is often covered later.

    Parameters
    ----------
    seen
        Its sightings, in order of time.
    start, finish
        Its planned first and last days.
    days
        The days to judge on.
    recent
        For how many days any other sighting counts.
    """
    waiting = deque(seen)
    latest = None
    is_done = was_late = False
    for day in sorted(days):
        while waiting and waiting[0].day <= day and not is_done:
            latest = waiting.popleft()
            is_done = latest.state == PLANNED
            if latest.state == WORKING and latest.day > finish:
                was_late = True
        is_current = latest is not None and (is_done or day - latest.day <= recent)
        evidence = latest if is_current else None
        state = evidence.state if evidence else UNSEEN
        before, during, after = VERDICTS[state]
        if is_done and was_late:
            verdict = "finished late"
        elif day < start:
            verdict = before
        else:
            verdict = during if day <= finish else after
        yield Finding(day, state, verdict, evidence)
