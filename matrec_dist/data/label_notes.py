"""What may be amiss with a set's pixel labels, though each file can be read."""

from collections.abc import Sequence

import numpy as np

from matrec_dist.data import label_pictures
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.photos import read_bytes

_UPRIGHT = 1  # EXIF's number for a photo that is shown as it is stored
_MOST_OPENED = 20


def turned_photos(dataset: Dataset) -> list[str]:
    """A note, if label pictures may lie on the stored pixels of photos that EXIF turns.

    Sizes show that fault for a quarter turn of an oblong photo, which is then skipped; for any other, nothing does.
    """
    orientations, shapes = dataset.surveys["orientation"], dataset.surveys["shape"]
    keeps_its_size = (orientations <= 4) | (shapes[:, 0] == shapes[:, 1])
    turned = [dataset.photos[index] for index in np.flatnonzero((orientations > _UPRIGHT) & keeps_its_size)]
    urls = {photo.name: photo.truth.url for photo in turned if photo.truth and photo.truth.url}
    for name in list(urls)[:_MOST_OPENED]:
        if label_pictures.read(read_bytes(urls[name])).orientation == _UPRIGHT:
            return [
                f"{len(urls)} photos, such as {name}, are turned by their EXIF orientation, and their label pictures "
                "have none, so the labels are laid on the upright photos; if they were drawn on the stored pixels, "
                "remove the photos' orientation tags"
            ]
    return []


def empty_classes(classes: Sequence[str], shares: np.ndarray) -> list[str]:
    """A note, if a legend names classes that no pixel has."""
    empty = [name for name, share in zip(classes, shares, strict=True) if not share]
    return [f"no pixel is labelled {', '.join(empty)}"] if empty else []
