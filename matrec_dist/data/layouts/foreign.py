"""Exports that matrec does not read, each with advice on what to export instead."""

import re
from contextlib import suppress
from typing import NamedTuple

from matrec_dist import files
from matrec_dist.data.layouts.folder import Folder, spread
from matrec_dist.data.walk import File
from matrec_dist.errors import UsageError

_HEAD = 2**16  # bytes of a file, in which its format shows


class Export(NamedTuple):
    """A format, and the patterns by which its files' paths and beginnings are known."""

    name: str
    path: str
    content: tuple[str, ...]
    advice: str


_TO_COCO = "export or convert it as COCO"
_EXPORTS = (
    Export(
        "Label Studio's JSON",
        r"\.json$",
        (r"^\W*\[", r'"(from_name|annotation_id|completed_by|file_upload)"|"data"\s*:\s*\{'),
        "export COCO or YOLO with images for shapes, or a CSV of path,label for whole photos",
    ),
    Export("COCO's panoptic format", r"\.json$", (r'"segments_info"',), "use the instances or stuff annotations"),
    Export("VIA's JSON", r"\.json$", (r'"_via_|"shape_attributes"',), _TO_COCO),
    Export("Supervisely's JSON", r"\.json$", (r'"objects"', r'"classTitle"'), _TO_COCO),
    Export("Datumaro's JSON", r"\.json$", (r'"categories"', r'"items"'), _TO_COCO),
    Export("Create ML's JSON", r"\.json$", (r"^\W*\[", r'"annotations"', r'"coordinates"'), _TO_COCO),
    Export("Labelbox's JSON", r"\.(nd)?json$", (r'"data_row"|"Labeled Data"',), _TO_COCO),
    Export("CVAT's XML", r"\.xml$", (r"<annotations>",), "export COCO 1.0 or Segmentation mask 1.1, with images"),
    Export("XML of boxes or outlines", r"\.xml$", (r"<annotation[ >]", r"<object>"), _TO_COCO),
    Export("one of Roboflow's lists of boxes", r"(^|/)_annotations\.(csv|txt|jsonl)$", (), _TO_COCO),
)
# These have folders of pictures, which would otherwise be taken for labels.
_PICTURE_EXPORTS = (
    Export(
        "in Cityscapes' layout",
        r"(?i)_gt(Fine|Coarse)_(labelIds|instanceIds|color)\.png$",
        (),
        "export it as COCO or Segmentation mask, or put the photos in images/ and the labelIds pictures in labels/",
    ),
    Export(
        "Label Studio's brush export, with a picture for each class",
        r"(^|/)task-\d+-annotation-\d+-by-.*\.(png|npy)$",
        (),
        "export COCO with images",
    ),
)


def refuse_pictures(folder: Folder) -> None:
    """Raise `UsageError` for an export of label pictures that cannot be paired with their photos."""
    found = spread(folder.pictures + folder.with_suffix(".npy"), 1000)
    for export in _PICTURE_EXPORTS:
        for file in found:
            moved_as_advised = "labels" in file.folders
            if re.search(export.path, "/".join(file.parts)) and not moved_as_advised:
                raise _refusal(folder, file, export)


def refuse_documents(folder: Folder, classes: set[str]) -> None:
    """Raise `UsageError` for annotations in another format.

    Parameters
    ----------
    folder : Folder
    classes : set of str
        The names of the folders that could be classes. They are believed if the annotations use one of them.
    """
    for file in folder.sample(".json", ".ndjson", ".jsonl", ".xml", ".csv", ".txt"):
        _refuse_document(folder, file, classes)


def _refuse_document(folder: Folder, file: File, classes: set[str]) -> None:
    exports = [export for export in _EXPORTS if re.search(export.path, "/".join(file.parts).lower())]
    if not exports:
        return
    head = _head(file)
    for export in exports:
        if all(re.search(pattern, head) for pattern in export.content):
            values = set(re.findall(r'(?<=[">])[^"<>]+(?=["<])', head))
            if len(classes) < 2 or classes.isdisjoint(values):
                raise _refusal(folder, file, export)


def starts_like_coco(file: File) -> bool:
    """Whether a JSON file that cannot be parsed was meant to be COCO."""
    return bool(re.search(r'"(file_name|category_id)"', _head(file)))


def _head(file: File) -> str:
    with suppress(FileNotFoundError, PermissionError), files.reader(file.url) as stream:
        return stream.read(_HEAD).decode(errors="replace")
    return ""


def _refusal(folder: Folder, file: File, export: Export) -> UsageError:
    return UsageError(f"{folder.name_of(file)} is {export.name}, which matrec does not read; {export.advice}")
