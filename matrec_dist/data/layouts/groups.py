"""The groups of photos that must stay on one side of a split."""

import os
import re
from dataclasses import replace

from matrec_dist import files
from matrec_dist.data.layouts.listing import Listing
from matrec_dist.data.photos import Photo
from matrec_dist.data.tables import clean
from matrec_dist.errors import UsageError

BY_SUBFOLDER = "the classes have subfolders, so each stays on one side of a split; --group-by none turns that off"
_ROBOFLOW = ".rf."  # Roboflow calls each augmentation of a photo <name>.rf.<hash>.jpg


def regroup(listing: Listing, group_by: str) -> None:
    """Set the photos' groups.

    Parameters
    ----------
    listing : Listing
    group_by : str
        A pattern whose match in a photo's path is its group; ``none``; or empty, to keep the layout's groups.
    """
    if not group_by:
        listing.photos = [
            _with_its_augmentations(photo) if _ROBOFLOW in photo.url else photo for photo in listing.photos
        ]
        return
    listing.notes = [note for note in listing.notes if note != BY_SUBFOLDER]
    if group_by == "none":
        listing.photos = [replace(photo, group="") for photo in listing.photos]
        return
    pattern = re.compile(clean(group_by))
    root = os.path.commonpath([files.parent(photo.name).lstrip("/") or "." for photo in listing.photos])
    for index, photo in enumerate(listing.photos):
        path = clean(photo.name)
        match = pattern.search(path.lstrip("/").removeprefix(f"{root}/")) or pattern.search(path)
        if not (match and match.group()):
            raise UsageError(f"--group-by {group_by!r} matches nothing in {photo.name}")
        listing.photos[index] = replace(photo, group=match.group())


def _with_its_augmentations(photo: Photo) -> Photo:
    original, mark, _ = os.path.basename(photo.url).rpartition(_ROBOFLOW)
    return replace(photo, group=clean(original) + mark) if mark and not photo.group else photo
