"""Pixel labels: a class's number for each pixel, from a label picture or from shapes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from matrec_dist.data import label_pictures
from matrec_dist.data.label_pictures import CLEAR, UNLABELLED_VALUES, LabelPicture
from matrec_dist.data.shapes import Shape, from_shapes
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.learners.segmenter import VOID

__all__ = ["Annotation", "Legend", "Shape", "from_picture", "from_shapes"]


@dataclass(frozen=True)
class Legend:
    """A data set's classes, and what the values in its label pictures mean."""

    classes: tuple[str, ...]
    by_colour: tuple[tuple[int, int], ...] = ()  #: 0xRRGGBB and its class's number, or `VOID`
    by_index: tuple[tuple[int, int], ...] = ()  #: a stored value and its class's number, or `VOID`
    indices_given: bool = False  #: the indices are stated, rather than just the order of rows
    colours_given: bool = False  #: the colours are stated, rather than just Pascal VOC's
    greys_are_colours: bool = False  #: in a grey picture, 128 is the colour #808080 and no index
    two_tone: bool = False  #: the pictures are black and white, so any grey comes of smoothing or JPEG
    rest: int | None = None  #: the class of values that are not listed; without one they are errors
    source: str = "classes.csv"  #: its file's name, for messages


@dataclass(frozen=True)
class Annotation:
    """A label picture at ``url``, or shapes; with neither, the photo or its mask is all ``fill``."""

    legend: Legend
    url: str | None = None
    shapes: tuple[Shape, ...] | None = None
    shape: tuple[int, int] | None = None  #: the size that the shapes were drawn at
    fill: int = VOID
    source: str = ""  #: the file that holds the shapes, for messages


class _Reading(NamedTuple):
    """One way to understand a picture: what to look up for each of its values, and in which table."""

    keys: list[int]
    table: dict[int, int]
    form: str  #: how a message shows a key

    @property
    def strays(self) -> list[int]:
        return [place for place, key in enumerate(self.keys) if key not in self.table]


def from_picture(content: bytes, legend: Legend, page: int = 0) -> np.ndarray:
    """The classes of a label picture's pixels.

    Parameters
    ----------
    content : bytes
        An image file or a NumPy ``.npy`` file.
    legend : Legend
        What its values mean.
    page : int
        The page of a TIFF stack, from 1; 0 for a single picture.

    Returns
    -------
    numpy.ndarray
        uint8 ``(rows, columns)`` places in ``legend.classes``, and `VOID` where there is no label.
    """
    picture = label_pictures.read(content, page)
    if legend.two_tone:
        picture = picture.thresholded()
    reading = min(_readings(picture, legend), key=lambda reading: len(reading.strays))
    if reading.strays and legend.rest is None:
        stray = picture.paint(np.isin(np.arange(len(reading.keys)), reading.strays))
        y, x = np.unravel_index(stray.argmax(), stray.shape)
        key = reading.keys[np.searchsorted(picture.values, picture.pixels[y, x])]
        raise UnreadablePhoto(
            f"the {reading.form.format(key)} at x={x}, y={y} is not in the legend ({stray.sum()} pixels are not); "
            f"add it to {legend.source}, give the rest a class with --set background=NAME, "
            "or save the labels without smoothing"
        )
    return picture.paint(np.array([reading.table.get(key, legend.rest) for key in reading.keys], np.uint8))


def _readings(picture: LabelPicture, legend: Legend) -> list[_Reading]:
    """The ways in which the picture may be meant, the likeliest first."""
    indices = dict.fromkeys((CLEAR, *UNLABELLED_VALUES), VOID) | dict(legend.by_index)
    by_colour = _Reading(picture.colours, {CLEAR: VOID, **dict(legend.by_colour)}, "colour #{:06x}")
    by_index = _Reading(picture.values.tolist(), indices, "index {}")
    by_grey = [_Reading(picture.greys, indices, "index {}")] if picture.greys else []
    if picture.is_rgb:
        return by_grey if by_grey and not legend.colours_given else [by_colour]
    if picture.palette is None:
        readings = [by_colour, by_index] if legend.greys_are_colours else [by_index, by_colour]
        return readings if legend.rest is None else readings[:1]
    # Editors renumber a palette and keep its colours, so colours come first if they tell its entries apart.
    if legend.colours_given and not legend.indices_given:
        return [by_colour, by_index] if by_grey and legend.rest is None else [by_colour]
    if legend.by_colour and len(set(picture.colours)) == len(picture.colours):
        colours_fit = legend.colours_given or not by_colour.strays
        return [by_colour, by_index, *by_grey] if colours_fit else [by_index, *by_grey]
    return [by_index, *by_grey]
