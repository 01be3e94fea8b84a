"""Drawing the shapes of LabelMe, COCO and YOLO files."""

import base64
from typing import NamedTuple

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from matrec_dist.data import label_pictures
from matrec_dist.errors import UnreadablePhoto

STROKE = 10  # pixels, as LabelMe itself draws lines and points
MAX_POINTS = 20_000  # in one shape
MAX_REACH = 10  # how many times the photo's longer side a coordinate may be


class Shape(NamedTuple):
    """One region of a photo."""

    label: int
    kind: str  #: one of LabelMe's, or ``runs`` for COCO's run lengths
    points: tuple[float, ...]  #: x and y by turns; for ``runs``, the rows and columns that they cover
    mask: str | tuple[int, ...] = ""  #: the run lengths, or the Base64 picture of LabelMe's ``mask``
    relative: bool = False  #: the points are fractions of the photo's width and height


def from_shapes(shapes: tuple[Shape, ...], size: tuple[int, int], fill: int) -> np.ndarray:
    """Draw shapes, so that later ones cover earlier ones.

    Parameters
    ----------
    shapes : tuple of Shape
    size : tuple of int
        The photo's rows and columns.
    fill : int
        The label of whatever no shape covers.

    Returns
    -------
    numpy.ndarray
        uint8 ``(rows, columns)`` labels.
    """
    canvas = Pillow.new("L", size[::-1], fill)
    for number, shape in enumerate(shapes, 1):
        try:
            _draw(canvas, shape)
        except (ValueError, TypeError, LookupError, OverflowError, UnreadablePhoto) as error:
            raise UnreadablePhoto(f"shape {number}, of the kind {shape.kind}, cannot be drawn ({error})") from None
    return np.asarray(canvas)


def _draw(canvas: Pillow.Image, shape: Shape) -> None:
    if shape.kind == "runs":
        canvas.paste(shape.label, mask=_from_runs(shape, canvas.size))
        return
    points = np.array(shape.points).reshape(-1, 2)
    if shape.relative:
        points = np.rint(points * canvas.size)
        if shape.kind == "rectangle":  # from the box's far edges to its last pixels
            points[1] = np.maximum(points[0], points[1] - 1)
    if abs(points).max() > MAX_REACH * max(canvas.size):
        raise ValueError("it reaches far outside the photo")
    pen, label = ImageDraw.Draw(canvas), shape.label
    if shape.kind in ("polygon", "oriented_rectangle"):
        pen.polygon(points.ravel().tolist(), label, label)
    elif shape.kind == "rectangle":
        pen.rectangle([*points.min(axis=0), *points.max(axis=0)], label)
    elif shape.kind == "circle":
        pen.circle(points[0].tolist(), float(np.linalg.norm(points[1] - points[0])), label)
    elif shape.kind in ("line", "linestrip"):
        pen.line(points.ravel().tolist(), label, STROKE)
    elif shape.kind in ("point", "points"):
        for point in points.tolist():
            pen.circle(point, STROKE / 2, label)
    elif shape.kind == "mask":
        inside = label_pictures.read(base64.b64decode(str(shape.mask))).pixels > 0
        canvas.paste(label, (int(points[0, 0]), int(points[0, 1])), Pillow.fromarray(inside))
    else:
        raise ValueError("no such kind of shape")


def _from_runs(shape: Shape, size: tuple[int, int]) -> Pillow.Image:
    """The runs are outside and inside by turns, down each column."""
    width, height = size
    runs = _unpacked(shape.mask) if isinstance(shape.mask, str) else shape.mask
    if shape.points != (height, width) or sum(runs) != width * height or min(runs) < 0:
        raise ValueError("its run lengths do not cover the photo")
    inside = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    return Pillow.fromarray(inside.reshape(width, height).T)


def _unpacked(text: str) -> tuple[int, ...]:
    """COCO packs each run in characters of five bits, from the fourth on as a change from two runs back."""
    runs: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - 48
        value |= (code & 31) << shift
        shift += 5
        if shift > 64:
            raise ValueError("a run is too long")
        if code & 32:  # more characters follow
            continue
        if code & 16:  # the sign
            value -= 1 << shift
        runs.append(value + runs[-2] if len(runs) > 2 else value)
        value = shift = 0
    return tuple(runs)
