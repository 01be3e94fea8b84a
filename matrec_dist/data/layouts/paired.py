"""A label picture for each photo: in paired folders by any usual naming, or beside it as Roboflow exports masks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from matrec_dist.data import legends
from matrec_dist.data.annotations import Annotation, Legend
from matrec_dist.data.layouts import class_folders, names, pairing, split_lists
from matrec_dist.data.layouts.folder import Folder, by_folder, spread
from matrec_dist.data.layouts.listing import Layout, Listing
from matrec_dist.data.layouts.pairing import Pairs
from matrec_dist.data.legend_fitting import fit_legend
from matrec_dist.data.photos import Photo, Skipped
from matrec_dist.data.walk import File
from matrec_dist.errors import UsageError


def claim(folder: Folder) -> str | None:
    """A label picture. Masks under class folders are regions of interest instead, unless a legend explains them."""
    homes = folder.homes | {file.folders for file in folder.with_suffix(".npy")}
    is_voc = any(name.lower() == "segmentationclass" for home in homes for name in home)
    if is_voc or _has_regions_of_interest(folder):
        return None
    pairs = folder.once(_pairs)
    return folder.name_of(pairs.matched[0]) if pairs else None


def read(folder: Folder, background: str) -> Listing:
    """The photos that have a label picture."""
    return listing_of(folder, folder.once(_pairs), background)


def explained_labels(folder: Folder) -> set[File]:
    """The label pictures, if the folder has a legend for them."""
    with suppress(UsageError):
        if _legend_files(folder) and claim(folder):
            pairs = folder.once(_pairs)
            return {*pairs.matched, *pairs.spare_labels}
    return set()


def _has_regions_of_interest(folder: Folder) -> bool:
    if not class_folders.has_masks(folder):
        return False
    photos, classes = class_folders.photos(folder), class_folders.classes(folder)
    if _legend_files(folder):
        return _legend_lists_the_folders(folder) and not class_folders.masks_have_classes(folder)
    if len(classes) > 1 or len({photo.group for photo in photos}) > 1:
        return not all(names.split_folder(photo.group.partition("/")[2]) for photo in photos)
    # One folder is a class in image/wood/, and only a wrapper in download/images/.
    return all(file.folders and not names.subject(file.folders[0]) for file in folder.pictures)


def _legend_lists_the_folders(folder: Folder) -> bool:
    """Whether a file such as ``classes.txt`` may be there only to name the class folders."""
    classes = {name.casefold() for name in class_folders.classes(folder)}
    for file in _legend_files(folder)[:1] if len(classes) > 1 else ():
        with suppress(UsageError):
            return classes <= {name.casefold() for name in legends.read_legend(file.url)[0].classes}
    return False


def _legend_files(folder: Folder) -> list[File]:
    found = [file for file in folder.documents if file.name.lower() in legends.FILES]
    return sorted(found, key=lambda file: (len(file.parts), legends.FILES.index(file.name.lower())))


def _pairs(folder: Folder) -> Pairs:
    found = sorted(folder.pictures + folder.with_suffix(".npy"))
    search = _Search(folder, has_legend=bool(_legend_files(folder)) and not _legend_lists_the_folders(folder))
    search.visit(found, 0)
    if not search.pairs and search.near_miss:
        raise UsageError(search.near_miss)
    return search.pairs


class _Search:
    """Goes down the folders, and pairs each one that is named for labels with the one beside it that fits."""

    def __init__(self, folder: Folder, *, has_legend: bool) -> None:
        self.folder, self.has_legend = folder, has_legend
        self.could_be_classes = len(class_folders.classes(folder)) > 1
        self.pairs, self.near_miss = Pairs(), ""

    def visit(self, found: Sequence[File], depth: int) -> None:
        here: list[File] = []
        below: dict[str, list[File]] = defaultdict(list)
        for folders, run in by_folder(found):
            (here if len(folders) == depth else below[folders[depth]]).extend(run)
        used: set[str] = set()
        for name in filter(names.names_labels, below):
            if not any(names.could_hold_photos_of(name, other) for other in filter(names.names_labels, below)):
                used |= self._pair_folder(name, here, below, depth)
        if not used and len(below) == 2:
            used = self._pair_unnamed(below, depth)
        if here and "" not in used:
            self._pair_neighbours(here)
        for name, inside in below.items():
            if name not in used:
                self.visit(inside, depth + 1)

    def _pair_folder(self, name: str, here: list[File], below: dict[str, list[File]], depth: int) -> set[str]:
        """The folders that were paired; the empty name stands for the one that holds them."""
        others = {other: inside for other, inside in below.items() if names.could_hold_photos_of(other, name)}
        others |= {"": here} if here else {}
        side = names.mentioned_side(name)
        namesakes = [other for other in others if other and names.subject(other) == names.subject(name)]
        namesakes.sort(key=lambda other: other.lower() not in {*names.PHOTO_FOLDERS, "jpegimages"})
        rest = [other for other in others if other not in namesakes and names.mentioned_side(other) in (side, "")]
        for candidates in (namesakes, rest):
            tried = {other: self._try(others[other], below[name], other, depth) for other in candidates}
            best = max(tried, key=lambda other: len(tried[other].matched), default=None)
            if best is not None and tried[best] and self._is_believed(tried[best], name, best):
                self.pairs.add(tried[best])
                return {name, best}
        # One folder of labels for all the sides: masks/ beside train/ and test/.
        sides = [other for other in others if names.split_folder(other)] if not side else []
        together = pairing.pair_folders(_photos(f for other in sides for f in others[other]), below[name], depth, depth)
        if together:
            self.pairs.add(together)
            return {name, *sides}
        suspects = [other for other in namesakes + rest if other in namesakes or names.names_photos(other)]
        if suspects and _photos(others[suspects[0]]) and not self.near_miss:
            label, photo = below[name][0], _photos(others[suspects[0]])[0]
            if names.names_photos(suspects[0]) or pairing.is_flat(label):
                self.near_miss = (
                    f"{self.folder.name_of(label)} matches no photo, such as {self.folder.name_of(photo)}; a label "
                    "picture has its photo's name and subfolder, and any suffix that is the same for all"
                )
        return set()

    def _try(self, photos: list[File], labels: list[File], name: str, depth: int) -> Pairs:
        return pairing.pair_folders(_photos(photos), labels, depth + 1 if name else depth, depth + 1)

    def _is_believed(self, pairs: Pairs, labels: str, photos: str) -> bool:
        """Classes may be called ``mask`` and ``face``, and both number their photos from 1."""
        namesakes = bool(names.subject(labels)) and names.subject(labels) == names.subject(photos)
        return self.has_legend or namesakes or names.names_photos(photos) or pairing.look_like_labels(pairs)

    def _pair_unnamed(self, below: dict[str, list[File]], depth: int) -> set[str]:
        """Two folders with the same files' names, where one holds flat pictures and the other does not."""
        if len(set(map(names.mentioned_side, below))) > 1:
            return set()
        for photos, labels in (below.values(), reversed(below.values())):
            if labels[0].suffix not in pairing.LOSSLESS or not _photos(photos):
                continue
            try:
                pairs = pairing.pair_folders(_photos(photos), labels, depth + 1, depth + 1)
            except UsageError:
                continue
            if not pairs or pairs.spare_labels or not pairing.look_like_labels(pairs):
                continue
            if not any(map(pairing.is_flat, spread(_photos(photos), 3))):
                if self.has_legend or names.names_photos(photos[0].folders[depth]):
                    self.pairs.add(pairs)
                    return set(below)
                self.near_miss = (
                    f"{self.folder.name_of(labels[0])} looks like the label picture of a photo in "
                    f"{photos[0].folders[depth]}; call its folder labels or, if the folders are classes, "
                    "list the photos in a CSV of path,label"
                )
        return set()

    def _pair_neighbours(self, here: list[File]) -> None:
        try:
            pairs = pairing.pair_neighbours(here, named_only=self.could_be_classes and not self.has_legend)
        except UsageError as error:
            self.near_miss = "" if self.could_be_classes else str(error)
            return
        if not pairs or (self.could_be_classes and not self.has_legend and 2 * len(pairs.matched) < len(pairs.labels)):
            return
        first = pairs.matched[0]
        named = names.names_labels(first.stem) and first.suffix in pairing.LOSSLESS
        if (named and (self.has_legend or not self.could_be_classes)) or pairing.look_like_labels(pairs):
            self.pairs.add(pairs)


def _photos(found: Iterable[File]) -> list[File]:
    return [file for file in found if file.suffix != ".npy"]


def listing_of(folder: Folder, pairs: Pairs, background: str, default: Legend | None = None) -> Listing:
    """The listing of photos with label pictures.

    Parameters
    ----------
    folder : Folder
    pairs : Pairs
    background : str
        The class of values that the legend does not list.
    default : Legend, optional
        For a folder with no legend of its own.
    """
    listing, single = Listing(task="pixels"), {}
    for photo, labels in pairs.labels.items():
        if len(labels) == 1:
            single[photo] = labels[0]
        elif labels:
            both = " and ".join(folder.name_of(label) for label in labels[:2])
            listing.skipped.append(Skipped(folder.name_of(photo), f"has two label pictures, {both}; keep one"))
        else:
            listing.skipped.append(Skipped(folder.name_of(photo), "has no label picture"))
    if not single:
        return listing
    given = _given_legend(folder, listing.notes) or default
    legend, notes = fit_legend(given, [label.url for label in single.values()], background)
    listing.notes += notes
    if pairs.spare_labels:
        example = folder.name_of(pairs.spare_labels[0])
        listing.notes.append(f"{len(pairs.spare_labels)} label pictures match no photo, such as {example}")
    accounted = {*pairs.labels, *pairs.matched, *pairs.spare_labels}
    others = [file for file in folder.pictures if file not in accounted]
    if others:
        listing.notes.append(f"{len(others)} other pictures are not used, such as {folder.name_of(others[0])}")
    photos = [
        (file, Photo(file.url, folder.name_of(file), file.stamp + label.stamp, truth=Annotation(legend, label.url)))
        for file, label in single.items()
    ]
    split_lists.add_photos(listing, folder, photos)
    return listing


def _given_legend(folder: Folder, notes: list[str]) -> Legend | None:
    """The highest legend. Its namesakes in other folders, as Roboflow writes one for each side, must agree."""
    found = _legend_files(folder)
    if not found:
        return None
    legend, remarks = legends.read_legend(found[0].url)
    notes += remarks
    for other in found[1:]:
        is_peer = other.name == found[0].name and len(other.parts) == len(found[0].parts)
        if is_peer and legends.read_legend(other.url)[0] != legend:
            first, second = folder.name_of(found[0]), folder.name_of(other)
            raise UsageError(f"the legends {first} and {second} differ; keep one, above all the photos")
    return legend


LAYOUT = Layout("label pictures", claim, read)
