"""Pascal VOC, as released and as CVAT and LabelMe export it: ``JPEGImages`` beside ``SegmentationClass``."""

import re
from collections import defaultdict

from matrec_dist.data import legends
from matrec_dist.data.layouts import names, paired, pairing
from matrec_dist.data.layouts.folder import Folder
from matrec_dist.data.layouts.listing import Layout, Listing
from matrec_dist.data.layouts.pairing import Pairs
from matrec_dist.data.walk import File
from matrec_dist.errors import UsageError

_LABEL_FOLDER = re.compile(r"(?i)segmentation(class|object)")


def claim(folder: Folder) -> str | None:
    """A label picture in ``SegmentationClass``."""
    labels = [file for found in _labels_by_root(folder).values() for file in found]
    if labels and not folder.once(_pairs):
        raise UsageError(
            f"{folder.name_of(labels[0])} matches no photo in a JPEGImages folder beside SegmentationClass; "
            "export the data set with its images"
        )
    return folder.name_of(labels[0]) if labels else None


def read(folder: Folder, background: str) -> Listing:
    """The classes are VOC's own twenty, unless the folder has a legend."""
    return paired.listing_of(folder, folder.once(_pairs), background, legends.voc())


def label_pictures(folder: Folder) -> set[File]:
    """The pictures in ``SegmentationClass``, and in the folders beside it such as ``SegmentationObject``."""
    of_labels = {home for home in folder.homes if any(_LABEL_FOLDER.match(name) for name in home)}
    return {file for file in folder.pictures if file.folders in of_labels} if of_labels else set()


def _labels_by_root(folder: Folder) -> dict[tuple[str, ...], list[File]]:
    roots = defaultdict(list)
    pictures = sorted(label_pictures(folder))
    for file in pictures + folder.with_suffix(".npy"):
        folders = [name.lower() for name in file.folders]
        if "segmentationclass" in folders:
            roots[file.folders[: folders.index("segmentationclass")]].append(file)
    return roots


def _pairs(folder: Folder) -> Pairs:
    pairs = Pairs()
    for root, labels in _labels_by_root(folder).items():
        depth = len(root)
        inside = [file for file in folder.pictures if len(file.folders) > depth and file.folders[:depth] == root]
        photos = [file for file in inside if file.folders[depth].lower() in {"jpegimages", *names.PHOTO_FOLDERS}]
        pictures = [label for label in labels if label.suffix != ".npy"]
        pairs.add(pairing.pair_folders(photos, pictures or labels, depth + 1, depth + 1))
    return pairs


LAYOUT = Layout("Pascal VOC", claim, read)
