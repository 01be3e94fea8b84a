"""Labelling a picture of any size, a tile at a time, in memory that does not grow with it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from matrec_dist.data.decoding import Picture
from matrec_dist.data.places import PixelSize
from matrec_dist.data.rasters import Header
from matrec_dist.data.sources import Source
from matrec_dist.features.image import Image
from matrec_dist.learners.segmenter import MOST_PROBABILITIES, VOID
from matrec_dist.maps import enlarging
from matrec_dist.maps.reading import WindowReader, is_read_by_band
from matrec_dist.measuring.regions import Tile, tiles
from matrec_dist.model import windows
from matrec_dist.model.model import Model
from matrec_dist.model.scale import Choice, Scale, choose_scale
from matrec_dist.model.stages.heads import Heads

SIDE = 2048  #: of a tile, unless many classes need a smaller one
BAND_PIXELS = 25_000_000  # in a row of tiles, where a format must be decoded right across


@dataclass(frozen=True)
class Options:
    """What the user asked of a segmenter."""

    scale: Choice | None = None
    pixel_size: PixelSize | None = None
    min_confidence: float = 0
    probabilities: bool = False


@dataclass(frozen=True)
class Plan:
    """How one picture is labelled."""

    source: Source
    header: Header
    scale: Scale
    side: int  #: of its tiles, at its full size
    at_a_glance: bool  #: the model takes in all of it at once, reduced, and its tiles are enlarged from that
    notes: tuple[str, ...]

    @property
    def tiles(self) -> list[Tile]:
        return tiles(self.header.shape, self.side)

    @property
    def factors(self) -> tuple[float, float]:
        """Its working size over its full size, down and across."""
        return self.scale.shape[0] / self.header.shape[0], self.scale.shape[1] / self.header.shape[1]


class Piece(NamedTuple):
    """One tile of a picture, at its full size."""

    tile: Tile
    image: Image
    labels: np.ndarray
    probabilities: np.ndarray | None  #: if they were asked for, unless the picture was taken in at a glance


class Grid(NamedTuple):
    """Probabilities, and the rows and columns of the working picture that they cover."""

    probabilities: np.ndarray
    rows: range
    columns: range


def plan_for(model: Model, source: Source, picture: Picture, options: Options, scale: Scale | None = None) -> Plan:
    """Decide on the ``scale``, unless it is given, and on the tiles. The open picture may lose its detail."""
    header = picture.header
    size = options.pixel_size or header.pixel_size
    scale = scale or choose_scale(model, picture, options.scale, size.metres if size else None)
    side = min(SIDE, math.isqrt(MOST_PROBABILITIES // len(model.classes)))
    is_reduced = math.prod(scale.shape) < header.area
    at_a_glance = not scale.tiled or (is_reduced and math.prod(scale.shape) <= side**2)
    if is_read_by_band(header):
        side = min(side, max(256, BAND_PIXELS // header.shape[1]))
    if not at_a_glance:
        alignment = windows.tiling(model).alignment
        enlargement = max(1, scale.shape[0] / header.shape[0])
        side = math.ceil(max(1, side // alignment) * alignment / enlargement)
    notes = (*picture.notes, scale.note) if scale.note else picture.notes
    return Plan(source, header, scale, side, at_a_glance, notes)


def glance(model: Model, plan: Plan) -> Grid | None:
    """The probabilities of the whole picture, if the plan takes it in at a glance."""
    if not plan.at_a_glance:
        return None
    image = windows.working_image(model, plan.source, plan.scale)
    return Grid(windows.label_window(model, image).probabilities, range(image.shape[0]), range(image.shape[1]))


def pieces(
    model: Model, plan: Plan, picture: Picture, options: Options, whole: Grid | None, wanted: Iterable[Tile]
) -> Iterator[Piece]:
    """Label some of a picture's tiles. ``whole`` is its `glance`."""
    reader = WindowReader(picture)
    for tile in wanted:
        if whole:
            image, grid = reader.read(tile), whole
            labels = _enlarged(model, plan, grid, tile)
        elif plan.scale.shape == plan.header.shape:
            image, grid, labels = _at_full_size(model, plan, reader, tile)
        else:
            image, grid, labels = _at_working_size(model, plan, reader, tile)
        if options.min_confidence:
            confidence = _at_pixels(plan, grid, tile, grid.probabilities.max(axis=2, keepdims=True))
            labels[confidence[..., 0] < options.min_confidence] = VOID
        if not image.mask.all():
            labels[~image.mask] = VOID
        is_kept = options.probabilities and not whole
        yield Piece(tile, image, labels, _at_pixels(plan, grid, tile, grid.probabilities) if is_kept else None)


def _at_full_size(model: Model, plan: Plan, reader: WindowReader, tile: Tile) -> tuple[Image, Grid, np.ndarray]:
    window, part = _with_margin(tile, windows.tiling(model).margin, plan.header.shape)
    around = reader.read(window)
    image = Image(around.rgb[part], around.mask[part])
    labels, probabilities = _labelled(model, around, part) if image.mask.any() else _nothing(model, image.shape)
    return image, Grid(probabilities, *map(_as_range, tile)), labels


def _at_working_size(model: Model, plan: Plan, reader: WindowReader, tile: Tile) -> tuple[Image, Grid, np.ndarray]:
    margin, alignment = windows.tiling(model)
    spans = []
    for pixels, factor, length in zip(tile, plan.factors, plan.scale.shape, strict=True):
        first = max(0, math.floor(pixels.start * factor) - 1)  # with one more, to interpolate from
        spans.append(slice(first - first % alignment, min(math.ceil(pixels.stop * factor) + 1, length)))
    window, part = _with_margin((spans[0], spans[1]), margin, plan.scale.shape)
    probabilities = _labelled(model, reader.read_resized(window, plan.factors), part)[1]
    grid = Grid(probabilities, *map(_as_range, spans))
    return reader.read(tile), grid, _enlarged(model, plan, grid, tile)


def _labelled(model: Model, image: Image, part: Tile) -> tuple[np.ndarray, np.ndarray]:
    labels, probabilities = windows.label_window(model, image, part)
    return np.ascontiguousarray(labels), probabilities


def _nothing(model: Model, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """What stands for the answer about a tile that holds no data, as the corners of many maps do."""
    count = len(model.classes)
    return np.full(shape, VOID, np.uint8), np.full((1, 1, count), 1 / count, np.float32)


def _with_margin(tile: Tile, margin: int, shape: tuple[int, int]) -> tuple[Tile, Tile]:
    """A window round the tile, and the tile's place in that window."""
    rows, columns = tile
    top, left = max(0, rows.start - margin), max(0, columns.start - margin)
    window = slice(top, min(rows.stop + margin, shape[0])), slice(left, min(columns.stop + margin, shape[1]))
    return window, (slice(rows.start - top, rows.stop - top), slice(columns.start - left, columns.stop - left))


def _as_range(span: slice) -> range:
    return range(span.start, span.stop)


def _axes(plan: Plan, grid: Grid, tile: Tile) -> tuple[enlarging.Axis, enlarging.Axis]:
    rows = enlarging.axis(tile[0], plan.factors[0], grid.rows, grid.probabilities.shape[0])
    columns = enlarging.axis(tile[1], plan.factors[1], grid.columns, grid.probabilities.shape[1])
    return rows, columns


def _at_pixels(plan: Plan, grid: Grid, tile: Tile, planes: np.ndarray) -> np.ndarray:
    return enlarging.interpolated(planes, *_axes(plan, grid, tile))


def _enlarged(model: Model, plan: Plan, grid: Grid, tile: Tile) -> np.ndarray:
    heads = model.stage(Heads)
    scores = grid.probabilities * heads.gains if heads else grid.probabilities
    return enlarging.likeliest(scores, *_axes(plan, grid, tile))
