"""Finding each photo's label picture: in a folder beside the photos', or among the photos."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from matrec_dist.data import label_pictures
from matrec_dist.data.label_pictures import LabelPicture
from matrec_dist.data.layouts import names
from matrec_dist.data.layouts.folder import spread
from matrec_dist.data.photos import read_bytes
from matrec_dist.data.walk import File
from matrec_dist.errors import UnreadablePhoto, UsageError

FLAT = 0.8  # in a label picture, at least this share of the pixels equal their neighbours
LOSSLESS = (".npy", ".png", ".tif", ".tiff", ".bmp", ".gif", ".pgm")  # the likeliest for labels first


@dataclass
class Pairs:
    """Photos with their label pictures, and the files of either kind that have no partner."""

    labels: dict[File, list[File]] = field(default_factory=dict)  #: by photo; one each, if all is well
    spare_labels: list[File] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(self.labels.values())

    def add(self, other: "Pairs") -> None:
        """Take in the pairs of other folders."""
        for photo, labels in other.labels.items():
            self.labels[photo] = self.labels.get(photo, []) + labels
        self.spare_labels += other.spare_labels

    @property
    def matched(self) -> list[File]:
        """The label pictures that have a photo."""
        return [label for labels in self.labels.values() for label in labels]


def pair_folders(photos: Sequence[File], labels: Sequence[File], photo_depth: int, label_depth: int) -> Pairs:
    """Pair the files of two folders by their paths below them.

    Parameters
    ----------
    photos, labels : sequence of File
    photo_depth, label_depth : int
        How many folders lead to each of the two.
    """
    photo_groups, label_groups = _by_subfolder(photos, photo_depth), _by_subfolder(labels, label_depth)
    one_is_flat = len(photo_groups) == 1 or len(label_groups) == 1
    if one_is_flat and photo_groups.keys().isdisjoint(label_groups) and len({f.stem for f in photos}) == len(photos):
        return _pair_names(photos, labels)
    pairs = Pairs()
    for key in {**photo_groups, **label_groups}:
        pairs.add(_pair_names(photo_groups.get(key, []), label_groups.get(key, [])))
    return pairs


def _by_subfolder(found: Iterable[File], depth: int) -> dict[tuple[str, ...], list[File]]:
    groups = defaultdict(list)
    for file in found:
        above = names.subjects(file.folders[:depth])
        groups[tuple(name for name in names.subjects(file.folders[depth:]) if name not in above)].append(file)
    return groups


def _pair_names(photos: Sequence[File], labels: Sequence[File]) -> Pairs:
    """By the same name, then by a constant suffix, then by what is left without words that all names have."""
    if len(photos) == len(labels) == 1 and not names.subject(labels[0].stem):  # alloy.tif and labels.png
        return Pairs({photos[0]: [labels[0]]})
    pairs = Pairs({photo: [] for photo in photos})
    by_stem = defaultdict(list)
    for photo in photos:
        for name in {photo.stem.casefold(), photo.name.casefold()}:
            by_stem[name].append(photo)
    waiting = list(labels)
    for suffix in ("", *_suffixes(by_stem.keys(), labels)[:1]):
        endings = {label: label.stem.casefold() for label in waiting}
        keys = {label: stem.removesuffix(suffix) for label, stem in endings.items() if stem.endswith(suffix)}
        waiting = _assign(pairs, waiting, {label: by_stem.get(key, []) for label, key in keys.items()})
    if waiting:
        by_core = defaultdict(list)
        for photo, core in _cores(photos).items():
            by_core[core].append(photo)
        cores = _cores(labels)
        partners = {label: by_core[cores[label]] for label in waiting if len(by_core.get(cores[label], [])) == 1}
        waiting = _assign(pairs, waiting, partners)
    pairs.spare_labels = waiting
    for photo, own in pairs.labels.items():  # 1.jpg and 1.png may each have a label picture of their own name
        pairs.labels[photo] = [label for label in own if label.name == photo.name] or own
    return pairs


def _assign(pairs: Pairs, labels: list[File], partners: dict[File, list[File]]) -> list[File]:
    """Give labels to those of their partners that had none, and return the labels that are left."""
    taken = {photo for photo, own in pairs.labels.items() if own}
    left = []
    for label in labels:
        free = [photo for photo in partners.get(label, []) if photo not in taken]
        for photo in free:
            pairs.labels[photo].append(label)
        if not free:
            left.append(label)
    return left


def _suffixes(stems: Iterable[str], labels: Iterable[File], *, refuse_ties: bool = True) -> list[str]:
    """What the labels' names add to the photos', the commonest first. A suffix never continues a number."""
    known, counts = set(stems), Counter[str]()
    for label in labels:
        stem = label.stem.casefold()
        cuts = [cut for cut in range(1, len(stem)) if stem[:cut] in known and not stem[cut - 1 : cut + 1].isdigit()]
        if refuse_ties and stem in known:
            continue
        counts.update(stem[cut:] for cut in cuts[-1:])
    ranked = counts.most_common()
    if refuse_ties and len(ranked) > 1 and ranked[0][1] == ranked[1][1] > len(known) / 4:
        first, second = ranked[0][0], ranked[1][0]
        example = next(label for label in labels if label.stem.casefold().endswith(first))
        twin = example.stem.casefold().removesuffix(first) + second
        if any(label.stem.casefold() == twin for label in labels):
            raise UsageError(
                f"{example.url} is one of several label pictures for its photo, ending in {first} and {second}; "
                "keep one for each photo, with all its classes"
            )
    return [suffix for suffix, _ in ranked]


def _cores(found: Sequence[File]) -> dict[File, tuple[str, ...]]:
    """``image_01_sat`` and ``mask_1`` both have the core ``1``, if all the photos end in ``sat``."""
    words = {file: names.subject(file.stem).split() for file in found}
    ending = 0
    for count, alike in enumerate(zip(*map(reversed, words.values()), strict=False), 1):
        if len(alike) < 2 or len(set(alike)) > 1:
            break
        if not alike[0].isdigit():  # a number that all share is still part of the name, unless a shared word leads it
            ending = count
    return {file: tuple(word.lstrip("0") for word in own[: len(own) - ending]) for file, own in words.items()}


def pair_neighbours(found: Sequence[File], *, named_only: bool) -> Pairs:
    """Pair the files of one folder, such as ``1.jpg`` and ``1_mask.png``.

    Parameters
    ----------
    found : sequence of File
    named_only : bool
        Whether a label picture's name must say that it is one. Otherwise any constant suffix will do, or
        just another format.
    """
    may_be_named = names.may_name_labels("/".join([file.name for file in found]))
    named = {file for file in found if names.names_labels(file.stem)} if may_be_named else set()
    candidates = [named] if named and len(named) < len(found) else []
    if not named_only:
        for suffix in _suffixes((file.stem.casefold() for file in found), found, refuse_ties=False)[:1]:
            candidates.append({file for file in found if file.stem.casefold().endswith(suffix)})
        formats = {file.suffix for file in found}
        for suffix in [suffix for suffix in LOSSLESS if suffix in formats and len(formats) > 1][:1]:
            candidates.append({file for file in found if file.suffix == suffix})
    for labels in candidates:
        photos = [file for file in found if file not in labels and file.suffix != ".npy"]
        pairs = _pair_names(photos, [file for file in found if file in labels])
        if len(pairs.matched) > len(pairs.spare_labels):
            return pairs
    return Pairs()


def look_like_labels(pairs: Pairs) -> bool:
    """Whether a few of the supposed label pictures are made of flat areas."""
    return all(map(is_flat, spread(pairs.matched, 3)))


def peek(url: str) -> LabelPicture | None:
    """A picture read as labels, without the greys of smoothed edges; None if it cannot be read."""
    try:
        picture = label_pictures.read(read_bytes(url))
    except UnreadablePhoto:
        return None
    return picture.thresholded() if picture.is_smoothed else picture


def is_flat(file: File) -> bool:
    """Whether most of a picture's pixels equal their left neighbours."""
    picture = peek(file.url)
    if picture is None or picture.pixels.shape[1] < 2:
        return False
    return bool(np.mean(picture.pixels[:, 1:] == picture.pixels[:, :-1]) >= FLAT)
