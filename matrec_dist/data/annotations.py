"""Pixel labels, from colour-coded or indexed pictures, or from shapes."""

import base64
import io
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageOps

from matrec_dist.data import decoding
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.learners.segmenter import VOID

STROKE = 10  # pixels, as LabelMe itself draws lines and points


@dataclass(frozen=True)
class Legend:
    classes: tuple[str, ...]
    by_colour: tuple[tuple[int, int], ...] = ()  #: 0xRRGGBB and its class's number, or `VOID`
    by_index: tuple[tuple[int, int], ...] = ()
    indices_given: bool = False  #: the indices are stated, rather than just the order of rows


class Shape(NamedTuple):
    label: int
    kind: str  #: one of LabelMe's, or ``runs`` for COCO's run lengths
    points: Any
    extra: Any = None


@dataclass(frozen=True)
class Annotation:
    """A label picture at ``url``, or shapes; with neither, the photo or its mask is all ``fill``."""

    legend: Legend
    url: str | None = None
    shapes: tuple[Shape, ...] | None = None
    shape: tuple[int, int] | None = None  #: the size that the shapes were drawn at
    fill: int = VOID


def from_picture(content: bytes, legend: Legend) -> np.ndarray:
    with decoding.opened(io.BytesIO(content)) as opened:
        image = ImageOps.exif_transpose(opened)
        indexed = image.mode in ("1", "L", "P", "I", "I;16")
        indices = np.asarray(image).astype(np.int32) if indexed else None
        rgba = np.asarray(image.convert("RGBA")).astype(np.int32)
    colours = np.where(rgba[..., 3] < 128, -1, rgba[..., 0] << 16 | rgba[..., 1] << 8 | rgba[..., 2])
    by_colour = {-1: VOID, **dict(legend.by_colour)}
    by_index = {VOID: VOID, 65535: VOID, **dict(legend.by_index)}
    if indices is None and not legend.by_colour and (rgba[..., :3] == rgba[..., :1]).all():
        indices = rgba[..., 0]  # an index picture that was saved as RGB
    if indices is not None:
        known = bool(np.isin(np.unique(colours), list(by_colour)).all())
        numbered = bool(np.isin(np.unique(indices), list(by_index)).all())
        if image.mode == "P":  # editors renumber a palette and keep its colours
            use_indices = not legend.by_colour or (legend.indices_given and not known)
        else:
            use_indices = numbered or not known
        if use_indices:
            return _look_up(indices, by_index, "index {}")
    return _look_up(colours, by_colour, "colour #{:06x}")


def _look_up(values: np.ndarray, table: dict[int, int], name: str) -> np.ndarray:
    keys = np.array(sorted(table))
    places = np.searchsorted(keys, values).clip(max=len(keys) - 1)
    if len(strays := np.argwhere(keys[places] != values)):
        y, x = strays[0]
        raise UnreadablePhoto(
            f"the {name.format(values[y, x])} at x={x}, y={y} is not in the legend ({len(strays)} pixels are not); "
            "add it to classes.csv, or save the labels without smoothing"
        )
    return np.array([table[key] for key in keys], np.uint8)[places]


def from_shapes(shapes: tuple[Shape, ...], size: tuple[int, int], fill: int) -> np.ndarray:
    """Later shapes cover earlier ones."""
    canvas = Pillow.new("L", size[::-1], fill)
    for number, shape in enumerate(shapes, 1):
        try:
            _draw(canvas, shape)
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            raise UnreadablePhoto(f"shape {number}, a {shape.kind}, cannot be drawn ({error})") from None
    return np.asarray(canvas)


def _draw(canvas: Pillow.Image, shape: Shape) -> None:
    (label, kind, given, extra), pen = shape, ImageDraw.Draw(canvas)
    if kind == "runs":
        runs = _run_lengths(given) if isinstance(given, str) else given
        if tuple(extra) != canvas.size[::-1] or sum(runs) != canvas.width * canvas.height:
            raise ValueError("its run lengths do not cover the photo")
        canvas.paste(
            label, mask=Pillow.fromarray(np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(canvas.size).T)
        )
        return
    points = np.asarray(given, float).reshape(-1, 2)
    if not np.isfinite(points).all():
        raise ValueError("a coordinate is not a number")
    if kind in ("polygon", "oriented_rectangle"):
        pen.polygon(points.ravel().tolist(), label, label)
    elif kind == "rectangle":
        pen.rectangle([*points.min(axis=0), *points.max(axis=0)], label)
    elif kind == "circle":
        pen.circle(points[0].tolist(), float(np.linalg.norm(points[1] - points[0])), label)
    elif kind in ("line", "linestrip"):
        pen.line(points.ravel().tolist(), label, STROKE)
    elif kind in ("point", "points"):
        for point in points.tolist():
            pen.circle(point, STROKE / 2, label)
    elif kind == "mask":
        inside = decoding.decode(base64.b64decode(extra), None).pixels > 0
        canvas.paste(label, (int(points[0, 0]), int(points[0, 1])), Pillow.fromarray(inside))
    else:
        raise ValueError("no such kind of shape")


def _run_lengths(text: str) -> list[int]:
    """COCO packs each run in characters of five bits, from the fourth on as a change from two runs back."""
    runs: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - 48
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            runs.append(value - (1 << shift) * bool(code & 16) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
