"""`check`: what is wrong with a data set, before any time is spent on it."""

from collections import Counter
from typing import Any

import numpy as np

from matrec_dist import files
from matrec_dist.api.session import Where
from matrec_dist.data import duplicates
from matrec_dist.data.dataset import Dataset, sets
from matrec_dist.data.layouts import read_data_set
from matrec_dist.data.segmentation import legend_of
from matrec_dist.pipeline.protocol import given_split
from matrec_dist.pipeline.scan import scan_afresh
from matrec_dist.settings.options import validated
from matrec_dist.settings.schema import Protocol
from matrec_dist.tasks.base import LEAST_TO_TEST


def check(data: files.Location, *, group_by: str = "", **where: Any) -> dict[str, Any]:
    """Classes and counts, sizes, unusable files, duplicates, conflicting labels, and leaks across a split."""
    protocol = validated(Protocol, {"group_by": group_by})
    listing = read_data_set(data, group_by=group_by, unlabelled=True)
    with Where(**where).runner(listing.photos) as runner:
        dataset = scan_afresh(runner, listing)
    names = [photo.name for photo in dataset.photos]
    counts = Counter((photo.label, photo.split or "photos") for photo in dataset.photos)
    sides = [side for side in ("photos", "train", "val", "test") if any(key[1] == side for key in counts)]
    given = given_split(dataset, protocol) if names else None
    leaks = [names[index] for index in dataset.leaks(*given)] if given else []
    for name, count in zip(dataset.classes, np.bincount(dataset.labels), strict=True):
        if name and count < LEAST_TO_TEST:
            dataset.notes.append(f"{name} has only {count} photos, so it will be learned but not tested")
    alike = [[names[i] for i in members] for members in _alike(dataset)]
    return {
        "task": listing.task,
        "n_photos": len(dataset),
        "n_masks": sum(bool(photo.mask) for photo in dataset.photos),
        "classes": {name or "all": {side: counts[name, side] for side in sides} for name in dataset.classes},
        "pixel_classes": list(legend_of(listing).classes) if names and listing.photos[0].truth else [],
        "sizes": _sizes(dataset.surveys["shape"]),
        "skipped": [item._asdict() for item in sorted(dataset.skipped)],
        "duplicates": alike,
        "conflicts": [{"path": names[i], "reason": why} for i, why in (dataset.conflicts() if names else {}).items()],
        "leaks": leaks,
        "notes": dataset.notes,
    }


def _alike(dataset: Dataset) -> list[np.ndarray]:
    return sets(duplicates.components(len(dataset), dataset.copies, dataset.lookalikes)) if len(dataset) else []


def _sizes(shapes: np.ndarray) -> dict[str, str]:
    ordered = shapes[np.argsort(shapes.prod(axis=1), kind="stable")]
    picks = {"smallest": 0, "median": len(shapes) // 2, "largest": -1} if len(shapes) else {}
    return {name: f"{ordered[at][1]}x{ordered[at][0]}" for name, at in picks.items()}
