"""A surveyed data set, in an order that depends only on what the photos hold."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from matrec_dist.data import brightness, duplicates
from matrec_dist.data.photos import Photo, Scanned, Skipped
from matrec_dist.data.reader import DEFAULT_READER, Reader
from matrec_dist.files import digest

_PHOTO_DIGITS = 16  # of a key, which say which photo it is under any range


@dataclass
class Dataset:
    """Photos that open, each with its survey; and what was left out or is worth saying."""

    photos: list[Photo]
    surveys: np.ndarray  #: a `SURVEY` record for each photo
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    known_classes: list[str] | None = None  #: a model's, where the photos may lack some
    records: np.ndarray | None = None  #: for each photo, the URL of the stored file that holds its survey
    _has: dict[str, bool] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.photos)

    @property
    def reader(self) -> Reader:
        """The one that all the photos are read by."""
        return self.photos[0].reader if self.photos else DEFAULT_READER

    def has(self, name: str) -> bool:
        """Whether any photo has a ``page``, a ``mask``, a ``group`` or another such attribute."""
        if name not in self._has:
            self._has[name] = any(map(attrgetter(name), self.photos))
        return self._has[name]

    @cached_property
    def keys(self) -> list[str]:
        """What each photo's results are stored under: its content, and the range if it has more than 8 bits."""
        return texts(self.keys_of(np.arange(len(self))))

    def keys_of(self, indices: np.ndarray) -> np.ndarray:
        """The `keys` of some photos, as an array of bytes."""
        keys, reader = self.surveys["key"][indices], self.reader
        for place in np.flatnonzero(self.surveys["deep"][indices]).tolist() if reader.range else ():
            key = keys[place].decode()
            keys[place] = key[:_PHOTO_DIGITS] + digest(key, reader.range, reader.range_given)[_PHOTO_DIGITS:]
        return keys

    def as_scanned(self, indices: np.ndarray) -> list[Photo]:
        """Some photos that check, whenever they are decoded, that they have not changed since their scan."""
        photos = [self.photos[index] for index in indices.tolist()]
        if self.records is None:
            return photos
        digests = zip(*(texts(self.surveys[name][indices]) for name in ("file", "mask", "labels")), strict=True)
        scans = map(Scanned, digests, self.records[indices])
        return [replace(photo, scanned=scanned) for photo, scanned in zip(photos, scans, strict=True)]

    def fitted_reader(self, train: np.ndarray) -> Reader:
        """The reader, with the range of those photos unless it has one already."""
        extents = self.surveys["extent"][train]
        fitted = brightness.common_range(extents[~np.isnan(extents[:, 0])])
        return self.reader.model_copy(update={"range": self.reader.range or fitted})

    def read_by(self, reader: Reader) -> "Dataset":
        """The same photos and notes under a reader that differs in its range alone."""
        if reader == self.reader:
            return self
        other = copy(self)
        other.photos = [photo.read_by(reader) for photo in self.photos]
        vars(other).pop("keys", None)
        return other

    def reading_notes(self) -> list[str]:
        """The choices that reading these photos takes, for want of a setting."""
        known, unstated = self.reader.range, self.surveys["extent"][self.surveys["own_range"]]
        notes = self.reader.notes(
            own_range=len(unstated) > 0 and known is None,
            spare_bands=bool(self.surveys["spare_bands"].any()),
            out_of_range=known is not None and brightness.is_far_outside(known, unstated),
        )
        return list(notes)

    @cached_property
    def classes(self) -> list[str]:
        """The names of the labels."""
        return self.known_classes or sorted({photo.label for photo in self.photos})

    @cached_property
    def labels(self) -> np.ndarray:
        """Each photo's place in `classes`."""
        places = {name: place for place, name in enumerate(self.classes)}
        return np.array([places[photo.label] for photo in self.photos], np.int64)

    @cached_property
    def sides(self) -> np.ndarray:
        """Each photo's side of the given split."""
        return np.array([photo.split for photo in self.photos])

    def take(self, indices: Sequence[int] | np.ndarray) -> "Dataset":
        """Some of the photos, in that order."""
        indices = np.asarray(indices, np.int64)
        photos = [self.photos[index] for index in indices.tolist()]
        records = None if self.records is None else self.records[indices]
        surveys = self.surveys.take(indices)
        return Dataset(photos, surveys, list(self.skipped), list(self.notes), self.known_classes, records)

    def in_content_order(self, without: dict[int, str]) -> "Dataset":
        """`without` some photos, and sorted so that renaming, moving or losslessly converting files changes nothing."""
        order, tied = duplicates.by_beginning(self.surveys["pixels"])
        alike = np.sort(order[tied])
        order[tied] = alike[np.lexsort((self.surveys["key"][alike], self.labels[alike], self.surveys["pixels"][alike]))]
        return self._rest(order, without)

    def without(self, reasons: dict[int, str]) -> "Dataset":
        """The other photos, with these named among the skipped."""
        return self._rest(np.arange(len(self)), reasons) if reasons else self

    def _rest(self, order: np.ndarray, reasons: dict[int, str]) -> "Dataset":
        kept = order[~np.isin(order, list(reasons))]
        rest = self.take(kept)
        for index, reason in reasons.items():
            rest.skipped.append(Skipped(self.photos[index].name, self.photos[index].problem(reason)))
        if "labels" in vars(self) and not self.known_classes:  # a million shuffled photos are slow to go through
            present, rest.labels = np.unique(self.labels[kept], return_inverse=True)
            rest.classes = [self.classes[label] for label in present.tolist()]
        return rest

    def without_keys(self, reasons: dict[str, str]) -> "Dataset":
        """`without`, for photos that are given by their keys."""
        if not reasons:
            return self
        by_photo = {key[:_PHOTO_DIGITS]: reason for key, reason in reasons.items()}
        photos = (key[:_PHOTO_DIGITS] for key in self.keys)
        return self.without({index: by_photo[photo] for index, photo in enumerate(photos) if photo in by_photo})

    def conflicts(self) -> dict[int, str]:
        """Identical photos under different labels. Those given for testing stay, since they teach nothing."""
        reasons = {}
        for members in sets(duplicates.components(len(self), duplicates.identical_pairs(self.surveys))):
            by_label = {self.photos[index].label: self.photos[index] for index in members[::-1]}
            for index in members.tolist():
                photo = self.photos[index]
                twin = next((other for label, other in by_label.items() if label != photo.label), None)
                if twin and photo.split != "test":
                    reasons[index] = (
                        f"identical to {twin.name}, which is labelled {twin.label}; "
                        "if it shows both, list it once in a CSV, with its labels joined by ;"
                    )
        return reasons

    @cached_property
    def copies(self) -> np.ndarray:
        """Pairs of photos that are the same picture, whatever their masks."""
        return np.concatenate(
            [duplicates.identical_pairs(self.surveys), duplicates.equal_digests(self.surveys["file"])]
        )

    @cached_property
    def lookalikes(self) -> np.ndarray:
        """Pairs of photos that are edited copies, or frames of one burst."""
        return duplicates.lookalike_pairs(self.surveys)

    @cached_property
    def _firm_pairs(self) -> np.ndarray:
        """Exact copies, members of one of the user's groups, and pages of one stack."""
        names = [[photo.group for photo in self.photos]] if self.has("group") else []
        names += [[photo.url if photo.page else "" for photo in self.photos]] if self.has("page") else []
        by_name = [duplicates.equal_pairs(numbers, numbers > 0) for numbers in map(_numbered, names)]
        return np.concatenate([self.copies, *by_name])

    @cached_property
    def relatives(self) -> np.ndarray:
        """Each photo's set of copies, lookalikes and members of its stack or group."""
        return duplicates.components(len(self), self._firm_pairs, self.lookalikes)

    @cached_property
    def groups(self) -> np.ndarray:
        """The sets that stay on one side of a split: copies, lookalikes, stacks and the user's groups.

        Lookalikes that would swallow a class are let go, with a note, since the class could not be split at all.
        """
        groups, firm_groups = self.relatives, duplicates.components(len(self), self._firm_pairs)
        largest, largest_firm = (_largest_sets(self.labels, ids) for ids in (groups, firm_groups))
        swallowed = np.flatnonzero(largest > np.maximum(0.8 * np.bincount(self.labels), largest_firm))
        if not len(swallowed):
            return groups
        for label in swallowed.tolist():
            self.notes.append(
                f"nearly all photos of {self.classes[label]} look like one picture or one burst, so its lookalikes "
                "could not be kept on one side of a split, and its accuracy may be flattering"
            )
        kept = self.lookalikes[~np.isin(self.labels[self.lookalikes], swallowed).any(axis=1)]
        return duplicates.components(len(self), self._firm_pairs, kept)

    def leaks(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """The test photos that have a copy, a lookalike or a member of their group among the training ones."""
        return test[np.isin(self.relatives[test], self.relatives[train])]


def _numbered(names: list[str]) -> np.ndarray:
    """Equal names get equal numbers, and the empty one 0."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(["", *names]))}
    return np.fromiter(map(numbers.__getitem__, names), np.int64, len(names))


def _largest_sets(labels: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """For each class, the most of its photos that are in one set."""
    pairs, counts = np.unique(labels * len(ids) + ids, return_counts=True)
    largest = np.zeros(labels.max(initial=-1) + 1, np.int64)
    np.maximum.at(largest, pairs // len(ids), counts)
    return largest


def texts(digests: np.ndarray) -> list[str]:
    """An array of digests, as text."""
    return list(map(bytes.decode, digests.tolist()))


def sets(ids: np.ndarray) -> list[np.ndarray]:
    """The members of each set that has more than one."""
    shared = np.flatnonzero(np.bincount(ids)[ids] > 1) if len(ids) else ids
    order = shared[np.argsort(ids[shared], kind="stable")]
    return np.split(order, np.flatnonzero(np.diff(ids[order])) + 1) if len(order) else []
