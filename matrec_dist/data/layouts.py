"""What a folder or a list says about its photos: their classes, masks, splits and groups."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache

from matrec_dist import files
from matrec_dist.data.photos import Photo, Skipped
from matrec_dist.data.tables import clean, read_csv
from matrec_dist.data.walk import File, walk
from matrec_dist.errors import UsageError

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
PHOTO_FOLDERS = {"image", "images", "img", "imgs", "photo", "photos"}
MASK_FOLDERS = {"mask", "masks"}
LIST_SUFFIXES = (".csv", ".tsv")
_MASK_SUFFIX = re.compile(r"[ _.-]mask$")


@dataclass
class Listing:
    photos: list[Photo] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cells: dict[str, dict[str, str]] = field(default_factory=dict)  #: a list's row for each photo's URL


def labelled_photos(data: files.Location, group_by: str = "") -> Listing:
    """Read a classification data set. ``group_by`` is a pattern, ``none``, or empty for the default."""
    url = existing(data)
    if files.is_folder(url):
        listing = _from_folder(url, os.fspath(data), labelled=True)
        names = {photo.label.lower() for photo in listing.photos}
        if (names & PHOTO_FOLDERS and names & {"labels", "annotations"}) or "jpegimages" in names:
            raise UsageError(f"{data} labels pixels, not whole photos; it needs --preset stf or deep-segment")
    elif url.lower().endswith(LIST_SUFFIXES):
        listing = _from_list(url, os.fspath(data), ("path", "label"))
    else:
        raise UsageError(f"{data} is neither a folder of class folders nor a CSV of path,label")
    if not listing.photos:
        why = f" ({listing.skipped[0].path}: {listing.skipped[0].reason})" if listing.skipped else ""
        raise UsageError(f"no labelled photos in {data}{why}; put each class's photos in a folder of its own")
    regroup(listing, group_by)
    spellings = defaultdict(set)
    for photo in listing.photos:
        spellings[photo.label.casefold()].add(photo.label)
    for names in spellings.values():
        if len(names) > 1:
            listing.notes.append(f"{' and '.join(sorted(names))} differ only in case, and are separate classes")
    return listing


def any_photos(paths: Iterable[files.Location]) -> Listing:
    """Photos to predict: files, lists, and everything below folders, with the masks that those hold."""
    whole = Listing()
    stamps = cache(_stamps)
    for path in paths:
        url, name = existing(path), os.fspath(path)
        if files.is_folder(url):
            part = _from_folder(url, name, labelled=False)
        elif url.lower().endswith(LIST_SUFFIXES):
            part = _from_list(url, name, ("path",))
        else:
            entry = stamps(files.parent(url)).get(clean(os.path.basename(url)))
            part = Listing([Photo(url, name, entry.stamp if entry else "")])
        if not part.photos and not part.skipped:
            raise UsageError(f"no photos in {name}")
        whole.photos += part.photos
        whole.skipped += part.skipped
        whole.cells |= part.cells
    return whole


def existing(path: files.Location) -> str:
    url = files.absolute(path)
    if not files.exists(url):
        raise UsageError(f"{path} does not exist")
    return url


def _from_folder(url: str, shown: str, *, labelled: bool) -> Listing:
    listing = Listing()
    found, masks = _set_masks_aside(list(walk(url)))
    depth = _split_depth([file.parts for file in found]) if labelled else None
    with_masks = {_side(key, depth) for key in masks}
    for file in found:
        name, folders = files.join(shown, os.path.relpath(file.url, url)), list(file.parts[:-1])
        split = _side(file.parts, depth)
        candidates = masks.get(_key(file)) or masks.get((*_key(file)[:-1], file.parts[-1].casefold()), [])
        if len(candidates) > 1:  # 1.jpg and 1.png may each have a mask of their own name
            candidates = [mask for mask in candidates if mask.parts[-1] == file.parts[-1]] or candidates
        if split:
            del folders[depth or 0]
        if depth is not None and not split:
            listing.skipped.append(Skipped(name, "outside the train, val and test folders"))
        elif labelled and not folders:
            listing.skipped.append(Skipped(name, "not in a class folder"))
        elif len(candidates) > 1:
            listing.skipped.append(Skipped(name, f"has two masks, {candidates[0].url} and {candidates[1].url}"))
        elif split in with_masks and not candidates:
            listing.skipped.append(Skipped(name, "has no mask, though other photos have"))
        else:
            mask, stamp = (candidates[0].url, candidates[0].stamp) if candidates else (None, "")
            label, group = folders[0] if labelled else "", "/".join(folders[:2]) if len(folders) > 1 else ""
            listing.photos.append(Photo(file.url, name, file.stamp + stamp, mask, label, split, group))
    subfolders = defaultdict(set)
    for photo in listing.photos:
        subfolders[photo.label].add(photo.group)
    if labelled and all(len(groups) > 1 for groups in subfolders.values()):
        listing.notes.append(_BY_SUBFOLDER)
    else:
        listing.photos = [replace(photo, group="") for photo in listing.photos]
    return listing


_BY_SUBFOLDER = "every class has subfolders, so each stays on one side of a split; --group-by none turns that off"


def _key(file: File) -> tuple[str, ...]:
    return (*(part.casefold() for part in file.parts[:-1]), file.stem.casefold())


def _set_masks_aside(found: list[File]) -> tuple[list[File], dict[tuple[str, ...], list[File]]]:
    """Photos and masks, with the folders that only say which is which taken out of their paths."""
    children = defaultdict(set)
    for file in found:
        for depth, part in enumerate(file.parts[:-1]):
            children[file.parts[:depth]].add(part.lower())
    holds_photos = {file.parts[:-1] for file in found}

    def role(above: tuple[str, ...], name: str) -> str:
        beside = children[above]
        if name in MASK_FOLDERS and (beside & PHOTO_FOLDERS or (beside == {name} and above in holds_photos)):
            return "mask"
        if name in PHOTO_FOLDERS and (beside & MASK_FOLDERS or beside == {name}):
            return "photo"
        return ""

    photos, masks = [], defaultdict(list)
    for file in found:
        roles = [role(file.parts[:depth], part.lower()) for depth, part in enumerate(file.parts[:-1])]
        kept = [part for part, kind in zip(file.parts, [*roles, ""], strict=True) if not kind]
        photos.append((file._replace(parts=tuple(kept)), "mask" in roles))
    keys = {_key(file) for file, is_mask in photos if not is_mask}
    plain, suffixed = list[File](), list[File]()
    for file, is_mask in photos:
        key = _key(file)
        bare = (*key[:-1], _MASK_SUFFIX.sub("", key[-1]))
        if is_mask or (bare != key and bare in keys):
            masks[key if is_mask and key in keys else bare].append(file)
        else:
            (plain if bare == key else suffixed).append(file)
    # Where masks lie beside their photos, one whose photo is gone is still not a photo.
    return (plain if masks else sorted(plain + suffixed)), masks


def _split_depth(paths: list[tuple[str, ...]]) -> int | None:
    """Whether train/ and its siblings lie above the classes (0), inside each (1), or nowhere."""
    tops = {SPLITS.get(parts[0].lower()) for parts in paths if len(parts) > 2}
    if "train" in tops or (tops and None not in tops):
        return 0
    inner = {SPLITS.get(parts[1].lower()) for parts in paths if len(parts) > 2}
    return 1 if "train" in inner and None not in inner else None


def _side(parts: tuple[str, ...], depth: int | None) -> str:
    return SPLITS.get(parts[depth].lower(), "") if depth is not None and len(parts) > depth + 1 else ""


def _stamps(folder: str) -> dict[str, files.Entry]:
    for form in (folder, unicodedata.normalize("NFC", folder), unicodedata.normalize("NFD", folder)):
        if entries := files.entries(form):
            return {clean(entry.name): entry for entry in entries}
    return {}


def _from_list(url: str, shown: str, required: tuple[str, ...]) -> Listing:
    listing, stamps = Listing(), cache(_stamps)

    def beside(base: str, cell: str) -> str:
        if files.is_remote(cell) or os.path.isabs(cell):
            return cell
        protocol, separator, path = files.parent(base).rpartition("://")
        return protocol + separator + posixpath.normpath(posixpath.join(path, cell))

    def locate(cell: str) -> files.Entry:
        target = beside(url, cell)
        absent = files.Entry("", target, False, "")
        return stamps(files.parent(target)).get(clean(os.path.basename(target)), absent)

    for number, row in read_csv(url, required):
        path, mask_path = row["path"].replace("\\", "/"), row.get("mask", "").replace("\\", "/")
        split = row.get("split", "").lower() if "label" in required else ""
        if split and split not in SPLITS:
            raise UsageError(f"{shown}, row {number}: split is {row['split']!r}; use train, val or test")
        if not path:
            raise UsageError(f"{shown}, row {number}: the path is blank")
        name, label = beside(shown, path), clean(row.get("label", ""))
        if "label" in required and not label:
            listing.skipped.append(Skipped(name, f"has no label in row {number} of {shown}"))
            continue
        file, mask = locate(path), locate(mask_path) if mask_path else None
        stamp, group = file.stamp + (mask.stamp if mask else ""), clean(row.get("group", ""))
        listing.photos.append(
            Photo(file.url, name, stamp, mask.url if mask else None, label, SPLITS.get(split, ""), group)
        )
        if "label" not in required:
            listing.cells[file.url] = row
    unsplit = [photo.name for photo in listing.photos if not photo.split]
    if 0 < len(unsplit) < len(listing.photos):
        raise UsageError(f"{shown} gives some photos a split but not {unsplit[0]}; fill or drop the column")
    bare = [photo.name for photo in listing.photos if not photo.mask]
    if 0 < len(bare) < len(listing.photos):
        listing.notes.append(f"{len(bare)} photos have no mask and are used whole: {', '.join(bare[:20])}")
    return listing


def regroup(listing: Listing, group_by: str) -> None:
    if not group_by:
        return
    listing.notes = [note for note in listing.notes if note != _BY_SUBFOLDER]
    root = os.path.commonpath([files.parent(photo.name).lstrip("/") or "." for photo in listing.photos])
    for index, photo in enumerate(listing.photos):
        path = clean(photo.name).lstrip("/").removeprefix(f"{root}/")
        match = re.search(clean(group_by), path) or re.search(clean(group_by), clean(photo.name))
        if group_by != "none" and not (match and match.group()):
            raise UsageError(f"--group-by {group_by!r} matches nothing in {photo.name}")
        listing.photos[index] = replace(photo, group=match.group() if match and group_by != "none" else "")
