"""A folder for each class, perhaps in or around split folders, and perhaps with masks of the regions of interest."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from operator import attrgetter

from matrec_dist.data.layouts import names, pairing
from matrec_dist.data.layouts.folder import Folder, by_folder, spread
from matrec_dist.data.layouts.groups import BY_SUBFOLDER
from matrec_dist.data.layouts.list_labels import label_names
from matrec_dist.data.layouts.listing import SEPARATOR, Layout, Listing
from matrec_dist.data.layouts.names import MASK_FOLDERS, PHOTO_FOLDERS
from matrec_dist.data.photos import Photo, Skipped
from matrec_dist.data.walk import File

_MASK_SUFFIX = re.compile(r"[ _.-]mask$")
_MOST_CLASSES = 32
Path = tuple[str, ...]


def claim(folder: Folder) -> str | None:
    """A photo in a folder that is named for neither a side of a split nor a kind of file."""
    return next((photo.name for photo in photos(folder)), None)


def read(folder: Folder, background: str = "") -> Listing:
    """Each photo is labelled with its folder's name."""
    listing = folder.once(_classified)
    if masks_have_classes(folder):
        listing.notes.append(
            "the masks hold several values, but under class folders they are only regions of interest; "
            "if they label pixels, add a classes.csv"
        )
    if _subfolders_are_groups(listing.photos):
        listing.notes.append(BY_SUBFOLDER)
    else:
        listing.photos = [replace(photo, group="") if photo.group else photo for photo in listing.photos]
    if any(SEPARATOR in name for name in listing.classes):
        listing.task = "labels"
        listing.photos = [replace(photo, label=SEPARATOR.join(label_names(photo.label))) for photo in listing.photos]
        listing.classes = list(label_names(SEPARATOR.join(listing.classes)))
    return listing


def _subfolders_are_groups(found: list[Photo]) -> bool:
    """Whether most classes have several. One that is just begun must not let the others' specimens leak."""
    subfolders, sizes = defaultdict(set), Counter[str]()
    for (label, group), count in Counter(map(attrgetter("label", "group"), found)).items():
        subfolders[label].add(group)
        sizes[label] += count
    divided = sum(len(groups) > 1 for groups in subfolders.values())
    undivided = sum(len(groups) == 1 and sizes[label] > 2 for label, groups in subfolders.items())
    return divided > undivided


def photos(folder: Folder) -> list[Photo]:
    """The photos in folders that could be classes."""
    return folder.once(_classified).photos


def classes(folder: Folder) -> set[str]:
    """The names of the folders that could be classes."""
    return folder.once(_labels)


def _labels(folder: Folder) -> set[str]:
    return {photo.label for photo in photos(folder)}


def has_masks(folder: Folder) -> bool:
    """Whether photos in class folders have masks."""
    return any(photo.mask for photo in photos(folder))


def masks_have_classes(folder: Folder) -> bool:
    """Whether a few of the masks hold several values between them, though too few for soft edges."""
    masks = [photo.mask for photo in photos(folder) if photo.mask]
    pictures = [picture for picture in map(pairing.peek, spread(masks, 4)) if picture and not picture.lossy]
    return 2 < len({colour for picture in pictures for colour in picture.colours}) <= _MOST_CLASSES


def unlabelled(folder: Folder) -> Listing:
    """Every photo below a folder, with its mask."""
    return _listing(folder, labelled=False)


def _classified(folder: Folder) -> Listing:
    listing = _listing(folder, labelled=True)
    labels = {photo.label for photo in listing.photos}
    sides = {names.split_folder(label) for label in labels}
    # One class may be called train, among cars and buses.
    if len(sides - {""}) > 1 or all(names.split_folder(label) or label.lower() in PHOTO_FOLDERS for label in labels):
        listing.skipped += [Skipped(photo.name, "not in a class folder") for photo in listing.photos]
        listing.photos = []
    return listing


def _listing(folder: Folder, *, labelled: bool) -> Listing:
    listing = Listing(task="label" if labelled else None)
    found, masks = _set_masks_aside(folder)
    runs = [(home, list(run)) for home, run in by_folder(found)]
    depth = _split_depth([run[0].parts for _, run in runs]) if labelled else None
    sides_with_masks = {_side(key, depth) for key in masks}
    named = set()
    for home, run in runs:
        folders, split = list(home), _side(run[0].parts, depth)
        if split:
            del folders[depth or 0]
        if depth is not None and not split:
            listing.skipped += [
                Skipped(folder.name_of(file), "outside the train, val and test folders") for file in run
            ]
            continue
        if labelled and not folders:
            listing.skipped += [Skipped(folder.name_of(file), "not in a class folder") for file in run]
            continue
        label = folders[0] if labelled else ""
        group = "/".join(folders[:2]) if labelled and len(folders) > 1 else ""
        if labelled:
            named.add(label)
        for file in run:
            name = folder.name_of(file)
            own_masks = _masks_of(file, masks) if masks else []
            if len(own_masks) > 1:
                listing.skipped.append(Skipped(name, f"has two masks, {own_masks[0].url} and {own_masks[1].url}"))
            elif split in sides_with_masks and not own_masks:
                listing.skipped.append(Skipped(name, "has no mask, though other photos have"))
            else:
                mask, stamp = (own_masks[0].url, own_masks[0].stamp) if own_masks else (None, "")
                listing.photos.append(Photo(file.url, name, file.stamp + stamp, mask, label, split, group))
    listing.classes = sorted(named)
    return listing


def _key(file: File) -> Path:
    return (*(part.casefold() for part in file.folders), file.stem.casefold())


def _masks_of(file: File, masks: dict[Path, list[File]]) -> list[File]:
    key = _key(file)
    found = masks.get(key) or masks.get((*key[:-1], file.name.casefold()), [])
    # 1.jpg and 1.png may each have a mask of their own name.
    return [mask for mask in found if mask.name == file.name] or found


def _set_masks_aside(folder: Folder) -> tuple[list[File], dict[Path, list[File]]]:
    """Photos and masks, with the folders that only say which is which taken out of their paths."""
    found, folders = folder.pictures, _Roles(folder.homes)
    nothing_to_rename = all(home == kept for home, kept in folders.kept.items())
    if nothing_to_rename and not folders.of_masks and "mask" not in "/".join([file.name for file in found]).casefold():
        return sorted(found), {}
    renamed = [(file._replace(parts=(*folders.kept[file.folders], file.name)), file.folders) for file in found]
    keys = {_key(file) for file, home in renamed if home not in folders.of_masks}
    masks: dict[Path, list[File]] = defaultdict(list)
    plain, suffixed = list[File](), list[File]()
    for file, home in renamed:
        key = _key(file)
        bare = (*key[:-1], _MASK_SUFFIX.sub("", key[-1]))
        if home in folders.of_masks:
            masks[key if key in keys else bare].append(file)
        elif bare == key:
            plain.append(file)
        elif bare in keys:
            masks[bare].append(file)
        else:
            suffixed.append(file)
    # Where masks lie beside their photos, one whose photo is gone is still not a photo.
    return (plain if masks else sorted(plain + suffixed)), masks


class _Roles:
    """Which of the folders that hold pictures hold masks, and each one's path without such names as ``images``."""

    def __init__(self, homes: set[Path]) -> None:
        self._homes = homes
        self._children: dict[Path, set[str]] = defaultdict(set)
        for home in homes:
            for depth, name in enumerate(home):
                self._children[home[:depth]].add(name)
        self._roles: dict[Path, str] = {}
        for above, beside in list(self._children.items()):
            roles = dict.fromkeys(names.sibling_splits(beside), "side") | self._kinds_below(above)
            self._roles |= {(*above, name): role for name, role in roles.items()}
        self.kept = {home: self._plain_path(home) for home in homes}
        masks = {path for path, role in self._roles.items() if role == "mask"}
        self.of_masks = {home for home in homes if any(home[: depth + 1] in masks for depth in range(len(home)))}

    def _plain_path(self, home: Path) -> Path:
        kept: list[str] = []
        for depth, name in enumerate(home):
            path = home[: depth + 1]
            if path in self._roles:
                name = names.mentioned_side(name)
            side = names.split_folder(name)
            # Archives often unpack as train/train/<class>.
            doubled = side and kept and side == names.split_folder(kept[-1]) and self._children.get(path)
            if name and not doubled:
                kept.append(name)
        return tuple(kept)

    def _kinds_below(self, above: Path) -> dict[str, str]:
        beside = self._children[above]
        photo_folders = [name for name in beside if _is_named(name, PHOTO_FOLDERS)]
        roles: dict[str, str] = {}
        for name in (name for name in beside if _is_named(name, MASK_FOLDERS)):
            inside = self._children.get((*above, name), set())
            partners = [other for other in photo_folders if names.subject(other) == names.subject(name)]
            if name.lower() in MASK_FOLDERS:
                among_photos = beside == {name} and above in self._homes
                mirrors_the_classes = bool(inside) and inside <= beside - {name}
                is_masks = bool(partners) or among_photos or mirrors_the_classes
            else:  # fmd_masks/<class> beside fmd_images/<class>
                is_masks = bool(partners and inside)
            if is_masks:
                roles |= {name: "mask", **dict.fromkeys(partners, "photo")}
        if len(beside) == 1 and min(beside).lower() in PHOTO_FOLDERS:
            roles[min(beside)] = "photo"
        return roles


def _is_named(name: str, kind: set[str]) -> bool:
    return not kind.isdisjoint(names.words(name)) and (kind is MASK_FOLDERS or not names.names_labels(name))


def _split_depth(paths: list[Path]) -> int | None:
    """Whether train/ and its siblings lie above the classes (0), inside each (1), or nowhere."""
    nested = {parts[:2] for parts in paths if len(parts) > 2}
    outer_sides = {names.split_folder(outer) for outer, _ in nested}
    if "train" in outer_sides or (outer_sides and "" not in outer_sides):
        return 0
    inner_sides = {names.split_folder(inner) for _, inner in nested}
    return 1 if "train" in inner_sides and "" not in inner_sides else None


def _side(parts: Path, depth: int | None) -> str:
    return names.split_folder(parts[depth]) if depth is not None and len(parts) > depth + 1 else ""


LAYOUT = Layout("class folders", claim, read, labels_pixels=False)
