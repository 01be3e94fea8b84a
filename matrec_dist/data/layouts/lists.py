"""A CSV list of photos: given as DATA, or as a folder's ``labels.csv``, or Roboflow's ``_classes.csv``."""

import os
from collections.abc import Iterator
from dataclasses import replace

from matrec_dist import files
from matrec_dist.data.layouts import class_folders, names
from matrec_dist.data.layouts.folder import Folder
from matrec_dist.data.layouts.list_labels import read_labels
from matrec_dist.data.layouts.listing import SEPARATOR, Layout, Listing
from matrec_dist.data.layouts.locating import Finder, below
from matrec_dist.data.photos import Photo, Skipped
from matrec_dist.data.tables import Table, clean, read_table
from matrec_dist.data.walk import File
from matrec_dist.errors import UsageError

SUFFIXES = (".csv", ".tsv")


def claim(folder: Folder) -> str | None:
    """A list with labels, unless class folders say the same of its photos."""
    listings = folder.once(_folder_lists)
    listed = [photo for listing in listings.values() for photo in listing.photos]
    if not listings:
        return None
    by_folder = {photo.url: photo.label for photo in class_folders.photos(folder)}
    if len(set(by_folder.values())) > 1 and all(by_folder.get(photo.url) == photo.label for photo in listed):
        return None
    return folder.name_of(next(iter(listings)))


def read(folder: Folder, background: str = "") -> Listing:
    """The photos of the folder's lists, each on the side that its list's folder names."""
    listings, whole = folder.once(_folder_lists), Listing()
    sides = names.sides_of([file.folders for file in listings])
    for listing, side in zip(listings.values(), sides, strict=True):
        whole.photos += [replace(photo, split=photo.split or side) for photo in listing.photos]
        whole.skipped += listing.skipped
        whole.notes += listing.notes
        whole.rows += listing.rows
        whole.classes = sorted({*whole.classes, *listing.classes})
    whole.task = "labels" if any(listing.task == "labels" for listing in listings.values()) else "label"
    if len(class_folders.classes(folder)) > 1:
        whole.notes.append(f"the labels are those of {folder.name_of(next(iter(listings)))}, not the folders' names")
    return whole


def _folder_lists(folder: Folder) -> dict[File, Listing]:
    found = [file for file in folder.documents if file.name.lower() == "_classes.csv"]
    found = found or [file for file in folder.documents if [part.lower() for part in file.parts] == ["labels.csv"]]
    listings = {}
    for file in found:
        if table := read_table(file.url, ["path"]):
            listings[file] = _from_table(table, file.url, folder.name_of(file), labelled=True)
    return {file: listing for file, listing in listings.items() if listing.task}


def read_list(url: str, shown: str, *, labelled: bool) -> Listing:
    """Read a CSV file with a ``path`` column.

    Parameters
    ----------
    url : str
    shown : str
        Its path as the user knows it.
    labelled : bool
        Whether to read its labels and its split, and to skip the photos that have no label.

    Returns
    -------
    Listing
        Its task is None if the list has no labels, or if they were not asked for.
    """
    table = read_table(url, ["path"])
    if table is None:
        raise UsageError(f"{url} needs a header row with the columns {'path, label' if labelled else 'path'}")
    if not table.rows:
        raise UsageError(f"no photos in {shown}")
    return _from_table(table, url, shown, labelled=labelled)


def _from_table(table: Table, url: str, shown: str, *, labelled: bool) -> Listing:
    listing, finder = Listing(), Finder()
    table = _one_row_a_photo(table) if labelled else table
    labels = read_labels(table, shown, listing.notes) if labelled else None
    base, shown_base = _base(table, url, shown, finder, listing.notes)
    columns = _column_names(table)
    for place, (number, row) in enumerate(table.records()):
        if not row["path"]:
            raise UsageError(f"{shown}, row {number}: the path is blank")
        split = row.get("split", "").lower() if labelled else ""
        if split and split not in names.SPLITS:
            raise UsageError(f"{shown}, row {number}: split is {row['split']!r}; use train, val or test")
        name = below(shown_base, row["path"])
        label = labels[place] if labels else ()
        if label is None:
            listing.skipped.append(Skipped(name, f"has no label in row {number} of {shown}"))
            continue
        file = finder.locate(below(base, row["path"]))
        photo = Photo(file.url, name, file.stamp, None, SEPARATOR.join(label), names.SPLITS.get(split, ""))
        if row.get("page", "").isdecimal() and row["path"].lower().endswith((".tif", ".tiff")):
            photo = replace(photo, page=int(row["page"]))  # one page of a stack; without it, the row is about all
        if row.get("mask"):
            mask = finder.locate(below(base, row["mask"]))
            photo = replace(photo, mask=mask.url, stamp=file.stamp + mask.stamp)
        listing.photos.append(replace(photo, group=clean(row["group"])) if row.get("group") else photo)
        cells = table.rows[place][1]
        listing.rows.append({column: cells[at] for column, at in columns.items()})
    if labels is not None:
        listing.task = "label" if all(label is None or len(label) == 1 for label in labels) else "labels"
        listing.classes = sorted({name for label in labels for name in label or ()})
    unsplit = [photo.name for photo in listing.photos if not photo.split]
    if 0 < len(unsplit) < len(listing.photos):
        raise UsageError(f"{shown} gives some photos a split but not {unsplit[0]}; fill or drop the column")
    bare = [photo.name for photo in listing.photos if not photo.mask]
    if 0 < len(bare) < len(listing.photos):
        listing.notes.append(f"{len(bare)} photos have no mask and are used whole: {', '.join(bare[:20])}")
    return listing


def _column_names(table: Table) -> dict[str, int]:
    """The place of each column that has a name or a cell. A missing or repeated name gets the column's number."""
    places: dict[str, int] = {}
    for place, name in enumerate(table.header):
        if name and name not in places:
            places[name] = place
        elif any(table.column(place)):
            places[f"{name or 'column'}_{place + 1}"] = place
    return places


def _one_row_a_photo(table: Table) -> Table:
    """In a run's own tables, ``split`` numbers the repetition, and ``side`` is what lists call the split."""
    if "split" not in table.keys or {"side", "truth"}.isdisjoint(table.keys):
        return table
    if not all(cell.isdigit() for cell in table.column(table.keys.index("split"))):
        return table
    renamed = {"split": "repetition", "side": "split"}
    if {"side", "truth"} <= set(table.keys):  # splits.csv predicts a label only for test photos
        renamed |= {"label": "predicted", "truth": "label"}
    keys = [renamed.get(key, key) for key in table.keys]
    identity = [place for place, key in enumerate(keys) if key in ("path", "page", "mask")]
    firsts: dict[tuple[str, ...], tuple[int, list[str]]] = {}
    for number, cells in table.rows:
        # Every photo of a run has its labels, so a blank cell means that it has none.
        filled = [cell or SEPARATOR if key == "label" else cell for key, cell in zip(keys, cells, strict=False)]
        firsts.setdefault(tuple(cells[place] for place in identity), (number, filled))
    return Table(table.header, keys, list(firsts.values()))


def _base(table: Table, url: str, shown: str, finder: Finder, notes: list[str]) -> tuple[str, str]:
    """The folder that the paths start from, as a URL and as the user knows it: the first that has any of them."""
    own = files.parent(url), files.parent(shown)
    paths = [path for path in table.column(table.keys.index("path")) if path and below("/", path) != path]
    for base in (own, *_other_bases(*own, os.path.basename(url))) if paths else ():
        if any(finder.locate(below(base[0], path)).name for path in paths):
            if base != own:
                notes.append(f"the paths in {shown} start from {base[1] or 'the working folder'}")
            return base
    return own


def _other_bases(url: str, shown: str, list_name: str) -> Iterator[tuple[str, str]]:
    """matrec writes paths as they were typed, in the working folder or above the file; Kaggle's lists give names."""
    yield os.getcwd(), ""
    stem = names.subject(os.path.splitext(list_name)[0])
    for entry in files.entries(url):
        if entry.is_folder and names.subject(entry.name) in (stem, "") and not names.names_labels(entry.name):
            yield entry.url, below(shown, entry.name)
    while not files.is_remote(url) and files.parent(url) != url:
        url, shown = files.parent(url), below(shown, "..")
        yield url, shown


LAYOUT = Layout("a list of photos", claim, read, labels_pixels=False)
