"""`check`: what is wrong with a data set, before any time is spent on it."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from matrec_dist import files
from matrec_dist.aliases import Json, Setting
from matrec_dist.api.session import Where
from matrec_dist.data import duplicates, label_notes
from matrec_dist.data.dataset import Dataset, sets
from matrec_dist.data.layouts import SEPARATOR, Listing, read_data_set
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.execution.runner import Runner, batch_size, each
from matrec_dist.pipeline.protocol import given_split
from matrec_dist.pipeline.scan import scan_afresh
from matrec_dist.settings.options import validated
from matrec_dist.settings.schema import Protocol
from matrec_dist.tasks.base import LEAST_TO_TEST
from matrec_dist.tasks.pixels import class_areas

ALL = "all"  # the one row of counts where whole photos have no classes


def check(data: files.Location, *, settings: Mapping[str, Setting] | None = None, **options: Setting) -> Json:
    """Look a data set over, as `train` would read it.

    Parameters
    ----------
    data
        A data set in any layout, or photos without labels.
    settings
        Settings by name, as an alternative to keywords.
    **options
        The settings ``group_by``, ``background`` and ``given_split``; and ``workers``, ``scheduler``, ``cluster``
        and ``progress``.

    Returns
    -------
    dict
        What ``matrec check --format json`` prints: the ``task`` (None without labels), ``n_photos``, ``n_masks``,
        the counts of the ``classes`` on each side, the ``pixel_classes`` and their ``pixel_shares``, ``sizes``, the
        ``skipped`` files, ``duplicates``, ``conflicts``, ``leaks`` and ``notes``.
    """
    where = Where.taken_from(options)
    protocol = validated(Protocol, {**(settings or {}), **options})
    listing = read_data_set(data, group_by=protocol.group_by, background=protocol.background, unlabelled=True)
    shares: dict[str, float] = {}
    with where.runner(listing.photos) as runner:
        dataset = scan_afresh(runner, listing)
        if listing.task == "pixels" and len(dataset):
            dataset, shares = _pixel_shares(runner, dataset, listing.classes)
    names = [photo.name for photo in dataset.photos]
    given = given_split(dataset, protocol) if names else None
    leaks = [names[index] for index in dataset.leaks(*given)] if given else []
    conflicts = dataset.conflicts() if names else {}
    counts = _counts(dataset, listing)
    if listing.task in ("label", "labels"):
        dataset.notes += _notes_on_small_classes(counts)
    return {
        "task": listing.task,
        "n_photos": len(dataset),
        "n_masks": sum(bool(photo.mask) for photo in dataset.photos),
        "classes": counts,
        "pixel_classes": list(shares),
        "pixel_shares": shares,
        "sizes": _sizes(dataset.surveys["shape"]),
        "skipped": [item._asdict() for item in sorted(dataset.skipped)],
        "duplicates": [[names[index] for index in members] for members in _alike(dataset)],
        "conflicts": [{"path": names[index], "reason": reason} for index, reason in conflicts.items()],
        "leaks": leaks,
        "notes": dataset.notes,
    }


def _pixel_shares(runner: Runner, dataset: Dataset, classes: list[str]) -> tuple[Dataset, dict[str, float]]:
    """The photos whose labels can be read, and each class's fraction of all their pixels."""
    read = list(runner.map_batches("reading labels", each(class_areas), dataset.photos, batch_size(len(dataset))))
    failures = {index: str(result) for index, result in enumerate(read) if isinstance(result, UnreadablePhoto)}
    dataset = dataset.without(failures)
    if not len(dataset):
        return dataset, {}
    areas = np.array([result for result in read if isinstance(result, np.ndarray)], float)
    shares = np.average(areas, axis=0, weights=dataset.surveys["shape"].prod(axis=1, dtype=float))
    dataset.notes += label_notes.turned_photos(dataset) + label_notes.empty_classes(classes, shares)
    return dataset, {name: float(f"{share:.6g}") for name, share in zip(classes, shares, strict=True)}


def _counts(dataset: Dataset, listing: Listing) -> dict[str, dict[str, int]]:
    """Each class's photos on each side, even for a class that has none left."""
    by_class = listing.task in ("label", "labels")
    counts: Counter[tuple[str, str]] = Counter()
    for photo in dataset.photos:
        names = photo.label.split(SEPARATOR) if listing.task == "labels" else [photo.label or ALL]
        counts.update((name, photo.split or "photos") for name in names)
    used = {side for _, side in counts}
    sides = [side for side in ("photos", "train", "val", "test") if side in used]
    classes = listing.classes if by_class else [ALL]
    return {name: {side: counts[name, side] for side in sides} for name in classes} if sides else {}


def _notes_on_small_classes(counts: dict[str, dict[str, int]]) -> list[str]:
    notes = []
    for name, by_side in counts.items():
        count = sum(by_side.values())
        if not count:
            notes.append(f"{name} has no photo that can be used")
        elif count < LEAST_TO_TEST:
            notes.append(f"{name} has only {count} photos, so it will be learned but not tested")
    return notes


def _alike(dataset: Dataset) -> list[np.ndarray]:
    return sets(duplicates.components(len(dataset), dataset.copies, dataset.lookalikes)) if len(dataset) else []


def _sizes(shapes: np.ndarray) -> dict[str, str]:
    ordered = shapes[np.argsort(shapes.prod(axis=1), kind="stable")]
    picks = {"smallest": 0, "median": len(shapes) // 2, "largest": -1} if len(shapes) else {}
    return {name: f"{ordered[at][1]}x{ordered[at][0]}" for name, at in picks.items()}
