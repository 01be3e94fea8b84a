"""What a layout makes of a folder, and the interface that every layout has."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal, NamedTuple

from matrec_dist.data.annotations import Legend
from matrec_dist.data.layouts.folder import Folder
from matrec_dist.data.photos import Photo, Skipped

TaskName = Literal["label", "labels", "pixels"]
SEPARATOR = ";"  # between the names in the label of a photo that has several


@dataclass
class Listing:
    """A data set's photos, before any has been opened."""

    photos: list[Photo] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: For ``labels``, a photo's label is its names, sorted and joined with `SEPARATOR`; empty if it has none.
    #: None where the photos are unlabelled.
    task: TaskName | None = None
    classes: list[str] = field(default_factory=list)  #: all that DATA names, even if all their files are skipped
    #: A list's own cells by the names of its columns, in their order: one row for each of `photos`, or none at all.
    rows: list[dict[str, str]] = field(default_factory=list)

    @property
    def legend(self) -> Legend | None:
        """The classes of the pixels, for the task ``pixels``."""
        truth = self.photos[0].truth if self.photos else None
        return truth.legend if truth else None


def columns_of(rows: Iterable[Mapping[str, str]]) -> list[str]:
    """The names in a listing's rows, in order."""
    return list(dict.fromkeys(chain.from_iterable(rows)))


class Layout(NamedTuple):
    """One way in which people arrange labelled photos."""

    name: str  #: as a message calls it
    #: A file that shows the folder to be in this layout, or None. A near miss raises `UsageError`.
    claim: Callable[[Folder], str | None]
    #: The listing of a folder that it claims, given the class of whatever is not annotated.
    read: Callable[[Folder, str], Listing]
    labels_pixels: bool = True
