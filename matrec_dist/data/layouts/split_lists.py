"""Text files such as ``train.txt``, which give each side of a split its photos."""

import re
from dataclasses import replace

from matrec_dist.data.layouts import names
from matrec_dist.data.layouts.folder import Folder, PathIndex
from matrec_dist.data.layouts.listing import Listing
from matrec_dist.data.photos import Photo, Skipped
from matrec_dist.data.tables import read_text
from matrec_dist.data.walk import File

_LIST_FOLDERS = {"imagesets", "segmentation", "splits", "split", "lists", "list"}
_SPARE = "spare"  # of a list such as trainval.txt: its photos train, unless another list has them


def add_photos(listing: Listing, folder: Folder, photos: list[tuple[File, Photo]]) -> None:
    """Add photos to a listing, each on the side that its annotations, its folders or the split lists give it.

    Parameters
    ----------
    listing : Listing
        Also gets the photos that lists leave out, as skipped, and a note on those that they name twice.
    folder : Folder
    photos : list of (File, Photo)
    """
    found = [file for file, _ in photos]
    by_folder = names.sides_of([file.folders for file in found])
    sides = [photo.split or side for (_, photo), side in zip(photos, by_folder, strict=True)]
    unsplit = [file for file, side in zip(found, sides, strict=True) if not side]
    lists = _lists(folder) if unsplit else {}
    listed, twice = _listed_sides(lists, PathIndex(found)) if lists else ({}, set())
    twice &= set(unsplit)
    if twice:
        examples = ", ".join(sorted("/".join(file.parts) for file in twice)[:20])
        listing.notes.append(f"{len(twice)} photos are in two split lists, and are held out: {examples}")
    for (file, photo), given in zip(photos, sides, strict=True):
        side = given or listed.get(file, "")
        if lists and not side:
            listing.skipped.append(Skipped(photo.name, "in none of the split lists"))
        else:
            listing.photos.append(replace(photo, split=side))


def _lists(folder: Folder) -> dict[File, str]:
    """The split lists and their sides. They lie above all the photos, or in a folder made for them."""
    above_photos = {file.folders[:depth] for file in folder.pictures for depth in range(len(file.parts))}
    picture_stems = {file.stem for file in folder.pictures}
    lists = {}
    for file in folder.with_suffix(".txt"):
        home = file.folders
        while home and home[-1].lower() in _LIST_FOLDERS:
            home = home[:-1]
        if (home and home not in above_photos) or file.stem in picture_stems:
            continue
        side = names.split_folder(re.sub(r"(?i)[ _-]?(list|ids|names|split)$", "", file.stem))
        subset = [part.lower() for part in file.folders[-2:]] == ["imagesets", "segmentation"]
        if side:
            lists[file] = side
        elif subset:  # CVAT names these as its user did, and "default" otherwise
            mentioned = names.mentioned_side(file.stem)
            lists[file] = mentioned if mentioned in ("val", "test") else _SPARE
        elif names.subject(file.stem) in ("trainval", "train val"):
            lists[file] = _SPARE
    return {} if set(lists.values()) == {_SPARE} else lists


def _listed_sides(lists: dict[File, str], index: PathIndex) -> tuple[dict[File, str], set[File]]:
    sides: dict[File, str] = {}
    spare, twice = {}, set()
    for document, side in lists.items():
        for line in dict.fromkeys(read_text(document.url).splitlines()):
            for file in _named_by(line.strip(), document, index):
                if side == _SPARE:
                    spare[file] = "train"
                elif sides.setdefault(file, side) != side:
                    sides[file] = names.held_out(sides[file], side)
                    twice.add(file)
    return spare | sides, twice


def _named_by(line: str, document: File, index: PathIndex) -> list[File]:
    """A line is a photo's path, which its label picture's may follow."""
    first = re.split(r"[\s,;]", line)[0]
    found = index.find(line, any_suffix=True) or index.find(first, any_suffix=True)
    beside = [file for file in found if file.folders[: len(document.folders)] == document.folders]
    return beside or found
