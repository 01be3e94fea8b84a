"""What the layouts of shapes share: checking a file's values, and making a listing of its drawings."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from matrec_dist.aliases import Json
from matrec_dist.data import legends
from matrec_dist.data.annotations import Annotation
from matrec_dist.data.layouts import split_lists
from matrec_dist.data.layouts.folder import Folder
from matrec_dist.data.layouts.listing import Listing
from matrec_dist.data.legend_fitting import BACKGROUND
from matrec_dist.data.photos import Photo, Skipped
from matrec_dist.data.shapes import MAX_POINTS, Shape
from matrec_dist.data.tables import clean
from matrec_dist.data.walk import File
from matrec_dist.errors import UsageError

NamedShape = tuple[str, Shape]  # the shape's label is filled in once all the classes are known


@dataclass
class Drawing:
    """The shapes on one photo."""

    photo: File
    document: File  #: the file that holds the shapes
    shapes: list[NamedShape]
    size: tuple[int, int] | None = None
    split: str = ""


@contextmanager
def skipping_damage(listing: Listing, where: str, kind: str) -> Iterator[None]:
    """Skip and name a file, or one photo's part of it, whose values are not what its format holds."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        listing.skipped.append(Skipped(where, f"not {kind} that can be read: {reason[:200]}"))


def as_object(value: object) -> Json:
    """What `Folder.json` gave, if that is a JSON object; it raises the error that it gave instead."""
    if isinstance(value, UsageError):
        raise value
    return value if isinstance(value, dict) else {}


def class_name(label: object) -> str:
    """A label in one Unicode form."""
    if not isinstance(label, str | int | float) or not clean(str(label)):
        raise ValueError("a label is blank, or is not text")
    return clean(str(label))


def image_size(height: float | str | None, width: float | str | None) -> tuple[int, int] | None:
    """The rows and columns that a file states, if it does."""
    return (int(height), int(width)) if height and width else None


def coordinates(points: Sequence[object]) -> tuple[float, ...]:
    """x and y by turns, from a list of numbers or of pairs."""
    values = np.asarray(points[: 2 * MAX_POINTS + 1], float).ravel()
    if values.size > 2 * MAX_POINTS:
        raise ValueError(f"a shape has more than {MAX_POINTS} points; simplify it, or export label pictures")
    numbers = tuple(values.tolist())
    if not numbers or len(numbers) % 2 or not math.isfinite(sum(numbers)):
        raise ValueError("a shape's points are not pairs of numbers")
    return numbers


def finish(
    listing: Listing, folder: Folder, drawings: Sequence[Drawing], background: str, declared: Sequence[str] = ()
) -> Listing:
    """Add the drawings' photos to a listing.

    Parameters
    ----------
    listing : Listing
    folder : Folder
    drawings : sequence of Drawing
    background : str
        The class of whatever no shape covers. Without it that is unlabelled, unless only one class is drawn.
    declared : sequence of str
        The classes, where the format lists them. Otherwise they are those that are drawn.
    """
    classes = list(declared) or sorted({name for drawing in drawings for name, _ in drawing.shapes})
    if not background and len(legends.from_names(classes).classes) == 1 and BACKGROUND not in classes:
        background = BACKGROUND
        listing.notes.append(f"only one class is drawn, so the rest is {BACKGROUND}; --set background=NAME renames it")
    legend = legends.from_names([background, *classes] if background else classes)
    numbers = {name: legends.number(legend, name) for name in (*classes, background)}
    photos = []
    for drawing in drawings:
        file = drawing.photo
        shapes = tuple(shape._replace(label=numbers[name]) for name, shape in drawing.shapes)
        truth = Annotation(legend, None, shapes, drawing.size, numbers[background], folder.name_of(drawing.document))
        stamp = file.stamp + drawing.document.stamp
        photo = Photo(file.url, folder.name_of(file), stamp, split=drawing.split, truth=truth)
        photos.append((file, photo))
    split_lists.add_photos(listing, folder, photos)
    annotated = {(drawing.photo.folders, drawing.photo.stem) for drawing in drawings}
    bare = [file for file in folder.pictures if (file.folders, file.stem) not in annotated]
    if bare:
        example = folder.name_of(bare[0])
        listing.notes.append(f"{len(bare)} photos have no annotations, and are not used, such as {example}")
    listing.task = "pixels"
    return listing


def note_boxes(listing: Listing, count: int) -> None:
    """Say how many objects had only a box."""
    if count:
        listing.notes.append(f"{count} objects have a box but no outline, and are drawn as their boxes")
