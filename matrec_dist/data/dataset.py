"""A surveyed data set, in an order that depends only on what the photos hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from matrec_dist.data import duplicates
from matrec_dist.data.photos import Photo, Skipped


@dataclass
class Dataset:
    photos: list[Photo]
    surveys: np.ndarray  #: a `SURVEY` record for each photo
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    known_classes: list[str] | None = None  #: a model's, where the photos may lack some

    def __len__(self) -> int:
        return len(self.photos)

    @cached_property
    def keys(self) -> list[str]:
        return self.surveys["key"].astype(str).tolist()

    @cached_property
    def classes(self) -> list[str]:
        return self.known_classes or sorted({photo.label for photo in self.photos})

    @cached_property
    def labels(self) -> np.ndarray:
        """Each photo's place in `classes`."""
        places = {name: place for place, name in enumerate(self.classes)}
        return np.array([places[photo.label] for photo in self.photos], np.int64)

    @cached_property
    def sides(self) -> np.ndarray:
        return np.array([photo.split for photo in self.photos])

    def take(self, indices: Sequence[int] | np.ndarray) -> "Dataset":
        indices = np.asarray(indices, np.int64)
        photos = [self.photos[index] for index in indices]
        return Dataset(photos, self.surveys[indices], list(self.skipped), list(self.notes), self.known_classes)

    def in_content_order(self) -> "Dataset":
        """Renaming, moving or losslessly converting the files then changes no result."""
        return self.take(np.lexsort((self.surveys["key"], self.labels, self.surveys["pixels"])))

    def without(self, reasons: dict[int, str]) -> "Dataset":
        if not reasons:
            return self
        rest = self.take([index for index in range(len(self)) if index not in reasons])
        rest.skipped += [Skipped(self.photos[index].name, reason) for index, reason in reasons.items()]
        return rest

    def without_keys(self, reasons: dict[str, str]) -> "Dataset":
        return self.without({index: reasons[key] for index, key in enumerate(self.keys) if key in reasons})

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
        return np.concatenate([duplicates.identical_pairs(self.surveys), duplicates.equal_pairs(self.surveys["file"])])

    @cached_property
    def lookalikes(self) -> np.ndarray:
        return duplicates.lookalike_pairs(self.surveys)

    @cached_property
    def groups(self) -> np.ndarray:
        """The sets that must stay on one side of a split: copies, lookalikes and the user's groups."""
        named = np.array([photo.group for photo in self.photos])
        firm = [self.copies, duplicates.equal_pairs(named, named != "")]
        groups = duplicates.components(len(self), *firm, self.lookalikes)
        firm_groups = duplicates.components(len(self), *firm)
        swallowed = []
        for label, name in enumerate(self.classes):
            members = self.labels == label
            largest, largest_firm = (np.bincount(ids[members]).max() for ids in (groups, firm_groups))
            if largest > max(0.8 * members.sum(), largest_firm):
                swallowed.append(label)
                self.notes.append(
                    f"nearly all photos of {name} look like one picture or one burst, so its lookalikes "
                    "could not be kept on one side of a split, and its accuracy may be flattering"
                )
        kept = self.lookalikes[~np.isin(self.labels[self.lookalikes], swallowed).any(axis=1)]
        return duplicates.components(len(self), *firm, kept)

    def leaks(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """The test photos that have a copy, a lookalike or a member of their group among the training ones."""
        return test[np.isin(self.groups[test], self.groups[train])]


def sets(ids: np.ndarray) -> list[np.ndarray]:
    """The members of each set that has more than one."""
    shared = np.flatnonzero(np.bincount(ids)[ids] > 1) if len(ids) else ids
    order = shared[np.argsort(ids[shared], kind="stable")]
    return np.split(order, np.flatnonzero(np.diff(ids[order])) + 1) if len(order) else []
