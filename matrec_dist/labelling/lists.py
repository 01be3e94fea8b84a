"""Photos and their labels as rows of CSV lists, and the labels that a heap already comes with."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from matrec_dist import files
from matrec_dist.data.layouts import SEPARATOR, Listing, any_photos, existing, lists, read_data_set
from matrec_dist.data.photos import Photo, Skipped
from matrec_dist.data.stacks import with_pages
from matrec_dist.data.tables import clean, read_table
from matrec_dist.errors import UsageError

LABELS = "labels.csv"
#: Columns of the tables in which matrec gives its own guesses, which are nobody's labels.
GUESS_COLUMNS = {"confidence", "reason", "score"}


class Row(NamedTuple):
    """One row of ``labels.csv``."""

    photo: Photo  #: with its label
    cells: dict[str, str]  #: by column: matrec's own in lower case, and the user's as typed


def labels_of(photo: Photo) -> tuple[str, ...]:
    """The names in its label."""
    names = map(clean, photo.label.split(SEPARATOR))
    return tuple(dict.fromkeys(name for name in names if name))


def identity(photo: Photo) -> tuple[str, int]:
    """What tells one photo from another, however a list spells its path."""
    return clean(photo.url), photo.page


def cells_of(photo: Photo, folder: str) -> dict[str, str]:
    """The cells by which a list in ``folder`` names the photo, so that `train` reads it just as it was read here."""
    cells = {"path": path_from(folder, photo.url)}
    if photo.page:
        cells["page"] = str(photo.page)
    if photo.mask:
        cells["mask"] = path_from(folder, photo.mask)
    if photo.group:
        cells["group"] = photo.group
    return cells


def path_from(folder: str, url: str) -> str:
    """Relative, so that photos and labels can move together; unless the two have only the root in common."""
    if files.is_remote(url) or files.is_remote(folder) or url.split(os.sep)[:2] != folder.split(os.sep)[:2]:
        return url
    return os.path.relpath(url, folder).replace(os.sep, "/")


def read_rows(url: str) -> list[Row]:
    """Every row of a list with a ``label`` column, labelled or not."""
    table = read_table(url, ["path", "label"])
    if table is None:
        raise UsageError(f"{url} needs a header row with the columns path, label")
    if not table.rows:
        return []
    listing = lists.read_list(url, url, labelled=False)
    own = {"path", "label", "page", "mask", "group"}
    columns = {name: key for name, key in zip(table.header, table.keys, strict=True) if key in own}
    rows = []
    for photo, typed in zip(listing.photos, listing.rows, strict=True):
        cells = {columns.get(name, name): cell for name, cell in typed.items()}
        rows.append(Row(replace(photo, label=cells["label"]), cells))
    require_one_label_each([row.photo for row in rows], url)
    return rows


def require_one_label_each(photos: Iterable[Photo], shown: str) -> None:
    """Refuse a list that has one photo in two rows with different labels."""
    seen: dict[tuple[str, int], Photo] = {}
    for photo in filter(labels_of, photos):
        first = seen.setdefault(identity(photo), photo)
        if set(labels_of(first)) != set(labels_of(photo)):
            raise UsageError(
                f"{shown} labels {photo.name} both {first.label} and {photo.label}; "
                f"keep one row, with {first.label}{SEPARATOR}{photo.label} if both are right"
            )


def labelled_in(data: files.Location) -> list[Photo]:
    """The labelled photos of a list, a labelling folder or class folders. A list may have none yet."""
    url = existing(data)
    if not files.is_folder(url):
        table = read_table(url, ["path", "label"])
        if table and not table.rows:
            return []
        listing = lists.read_list(url, os.fspath(data), labelled=True)
        if listing.task is None:
            raise UsageError(f"{data} needs a header row with the columns path, label")
    elif files.exists(files.join(url, LABELS)):
        return labelled_in(files.join(os.fspath(data), LABELS))
    else:
        listing = read_data_set(data, pixels=False)
    require_one_label_each(listing.photos, os.fspath(data))
    return with_pages(listing.photos)


def read_heap(paths: Iterable[files.Location], model_classes: Collection[str] = ()) -> Listing:
    """The photos that the paths stand for, each once, with the labels that people have given them.

    A list's labels count, unless it is a table of matrec's guesses. Folders' names count only if they are a
    model's classes, since a heap's folders are as often days or sites.
    """
    heap, found = Listing(), dict[tuple[str, int], Photo]()
    for path in paths:
        labelled = _given_labels(path, model_classes)
        try:
            listing = any_photos([path])
        except UsageError:
            if not labelled:  # a labelling folder holds no photos itself
                raise
            listing = Listing()
        heap.skipped += listing.skipped
        for photo in labelled:
            found[identity(photo)] = replace(photo, split="")
        for photo in with_pages(listing.photos):
            found.setdefault(identity(photo), replace(photo, label=""))
    for photo in found.values():
        if _fits_a_list(photo.url):
            heap.photos.append(photo)
        else:
            heap.skipped.append(
                Skipped(photo.name, "a list cannot hold its name, with a backslash or bytes that are not UTF-8")
            )
    return heap


def _given_labels(path: files.Location, model_classes: Collection[str]) -> list[Photo]:
    url = existing(path)
    listed = files.join(url, LABELS) if files.is_folder(url) else url
    if listed.lower().endswith(lists.SUFFIXES) and files.exists(listed):
        table = read_table(listed, ["path", "label"])
        return labelled_in(path) if table and GUESS_COLUMNS.isdisjoint(table.keys) else []
    if model_classes and files.is_folder(url):
        with suppress(UsageError):  # it holds no data set, only photos
            photos = labelled_in(path)
            if any(name in model_classes for photo in photos for name in labels_of(photo)):
                return photos
    return []


def _fits_a_list(url: str) -> bool:
    return "\\" not in url.replace(os.sep, "/") and url.encode(errors="replace").decode() == url
