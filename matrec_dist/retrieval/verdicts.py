"""Each element's state on a day, from its photos so far, and how that stands against its dates."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from matrec_dist.data.dates import DAY
from matrec_dist.retrieval.catalogue import OUTSIDE, Catalogue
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
    day: int
    state: str
    photo: int
    material: int
    area: float


class Finding(NamedTuple):
    day: int
    state: str
    verdict: str
    evidence: Sighting | None


def sightings(catalogue: Catalogue, element: Element, least_area: float) -> list[Sighting]:
    """What each dated photo shows, in order of time. Where both show, the larger decides."""
    taken = catalogue.arrays["taken"]
    photos = sorted((photo for photo in element.photos if taken[photo]), key=taken.__getitem__)
    areas = catalogue.arrays["area"][photos].astype(float)
    for row, places in enumerate(catalogue.stored("map", photos) if element.region else ()):
        assert element.region
        inside = places != OUTSIDE
        covered = np.bincount(places[inside], element.region.cover(places.shape)[inside], areas.shape[1])
        areas[row] = covered / max(covered.sum(), 1e-9)
    found = []
    for photo, area in zip(photos, areas, strict=True):
        planned, working = area[element.planned], area[element.in_progress].sum()
        if max(planned, working) < least_area:
            state, material = OTHER, int(area.argmax())
        elif planned > working:
            state, material = PLANNED, element.planned
        else:
            state, material = WORKING, max(element.in_progress, key=area.__getitem__)
        found.append(Sighting(int(taken[photo]) // DAY, state, photo, material, float(area[material])))
    return found


def timeline(seen: Sequence[Sighting], start: int, finish: int, days: Sequence[int], recent: int) -> Iterator[Finding]:
    """Once the planned material has been seen, that stands: finished work is often covered later."""
    latest, late, read = None, False, 0
    for day in sorted(days):
        while read < len(seen) and seen[read].day <= day and not (latest and latest.state == PLANNED):
            latest, read = seen[read], read + 1
            late |= latest.state == WORKING and latest.day > finish
        state = latest.state if latest and (latest.state == PLANNED or day - latest.day <= recent) else UNSEEN
        verdict = "finished late" if state == PLANNED and late else VERDICTS[state][(day >= start) + (day > finish)]
        yield Finding(day, state, verdict, None if state == UNSEEN else latest)
