"""A large picture: its tiles are labelled as tasks and kept, then measured as tasks, then written out as files.

A command that is stopped and repeated labels only the tiles that are not kept yet.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Protocol, TypeVar

import numpy as np

from matrec_dist import files
from matrec_dist.data.photos import Photo
from matrec_dist.errors import DamagedFile, UnreadablePhoto
from matrec_dist.execution.runner import Runner, each
from matrec_dist.maps import writing
from matrec_dist.maps.labelling import Options, Piece, Plan, glance, pieces
from matrec_dist.maps.names import WORKING
from matrec_dist.maps.objects import RowFormat
from matrec_dist.maps.reading import is_map
from matrec_dist.maps.tasks import Job, Result, shares_of
from matrec_dist.maps.writing import Destination
from matrec_dist.measuring import regions
from matrec_dist.measuring.regions import Border, Tile
from matrec_dist.model.model import Model
from matrec_dist.store import archive

R = TypeVar("R")
VERSION = 1  # of the kept tiles
AHEAD = 256  # tiles that are done before their results are read


class ModelTasks(Protocol):
    """A model, and the way to send it work."""

    model: Model

    def task(self, function: Callable[..., list[R]], *arguments: object) -> Callable[[list], list[R]]:
        """``function(model, *arguments, batch)``."""


@dataclass(frozen=True)
class KeptTiles:
    """A picture's labelled tiles, each in a file of its own."""

    folder: str
    key: str  #: of all that their content depends on
    shape: tuple[int, int]
    side: int

    def url(self, tile: Tile) -> str:
        """Of a tile's file."""
        return files.join(self.folder, f"{self.key}-{tile[0].start}-{tile[1].start}.zip")

    def missing(self) -> list[Tile]:
        """The tiles that have no file, or a damaged one."""
        present = {entry.url for entry in files.entries(self.folder)}
        tiles = regions.tiles(self.shape, self.side)
        return [tile for tile in tiles if self.url(tile) not in present or not _is_whole(self.url(tile))]

    def keep(self, model: Model, piece: Piece) -> None:
        """Write a tile's file."""
        arrays = {
            "labels": np.frombuffer(zlib.compress(piece.labels.tobytes(), 1), np.uint8),
            "counts": regions.class_counts(piece.labels),
            "inside": np.array(np.count_nonzero(piece.image.mask)),
            "overlay": writing.overlay_part(model, piece, writing.overlay_step(self.shape)),
        }
        if piece.probabilities is not None:
            arrays["probabilities"] = piece.probabilities.astype(np.float16)
        files.write({self.url(piece.tile): archive.pack({}, arrays)})

    def read(self, tile: Tile, name: str) -> np.ndarray:
        """One of the arrays that `keep` wrote."""
        with archive.opened(self.url(tile), expected=True) as held:
            array = held[name]
        if name == "labels":
            return np.frombuffer(zlib.decompress(array.data), np.uint8).reshape(tile[0].stop - tile[0].start, -1)
        return array


def _is_whole(url: str) -> bool:
    with suppress(DamagedFile):
        return bool(archive.read(url))
    return False


class KeptPlane:
    """The labels or the probabilities of all the kept tiles, to be read as one array."""

    def __init__(self, kept: KeptTiles, name: str, *classes: int) -> None:
        self.shape = (*kept.shape, *classes)
        self._kept, self._name = kept, name
        # Caching a method would make a cycle, which keeps each task's tiles until the collector runs.
        self._tile_at = lru_cache(maxsize=4)(partial(_read_tile, kept, name))

    def __getitem__(self, window: Tile) -> np.ndarray:
        rows, columns = window
        side = self._kept.side
        shape = rows.stop - rows.start, columns.stop - columns.start, *self.shape[2:]
        values = np.empty(shape, np.uint8 if self._name == "labels" else np.float16)
        for top in range(rows.start - rows.start % side, rows.stop, side):
            for left in range(columns.start - columns.start % side, columns.stop, side):
                y, x = max(top, rows.start), max(left, columns.start)
                part = self._tile_at(top, left)[y - top : rows.stop - top, x - left : columns.stop - left]
                values[y - rows.start :, x - columns.start :][: part.shape[0], : part.shape[1]] = part
        return values


def _read_tile(kept: KeptTiles, name: str, top: int, left: int) -> np.ndarray:
    height, width = kept.shape
    return kept.read((slice(top, min(top + kept.side, height)), slice(left, min(left + kept.side, width))), name)


def label_large(runner: Runner, loaded: ModelTasks, options: Options, job: Job, plan: Plan) -> Result:
    """Label, measure and write one picture. Raises `UnreadablePhoto`."""
    model, destination = loaded.model, job.destination
    assert destination is not None
    kept = _kept_tiles(model, options, destination, plan)

    # Only a map can be decoded from the middle, and a glance is taken once.
    missing = kept.missing()
    groups = [[tile] for tile in missing] if is_map(plan.header) and not plan.at_a_glance else [missing]
    label_tiles = loaded.task(_label_groups, options, plan, kept, destination)
    list(_or_raise(runner.map_batches("labelling tiles", label_tiles, groups, 1, AHEAD)))

    counts = sum((kept.read(tile, "counts") for tile in plan.tiles), np.zeros(256, np.int64))
    inside = sum(int(kept.read(tile, "inside")) for tile in plan.tiles)
    row_format = job.row_format(model, plan, options)
    result = Result(shares_of(model, counts, inside), plan.notes)
    result.rows = _measure(runner, kept, destination, row_format)

    result.labels_file = destination.write_labels(model, KeptPlane(kept, "labels"), plan.header)
    if options.probabilities and not plan.at_a_glance:
        destination.write_probabilities(KeptPlane(kept, "probabilities", len(model.classes)), plan.header, plan.side)
    parts = ((tile, kept.read(tile, "overlay")) for tile in plan.tiles)
    destination.write_overlay(model, writing.whole_overlay(plan.header.shape, parts), result.shares)
    return result


def _kept_tiles(model: Model, options: Options, destination: Destination, plan: Plan) -> KeptTiles:
    photo = plan.source
    assert isinstance(photo, Photo)
    content = photo.url, photo.stamp, photo.page, photo.mask, repr(photo.reader)
    asked = repr(replace(options, scale=None, pixel_size=None))  # which the plan's shape stands for
    key = files.digest(VERSION, model.stamp, content, asked, plan.scale.shape, plan.side)
    return KeptTiles(tiles_folder(destination), key, plan.header.shape, plan.side)


def tiles_folder(destination: Destination) -> str:
    """Where a picture's tiles are kept."""
    return files.join(destination.folder, WORKING, files.digest(destination.names.stem))


def _or_raise(results: Iterable[R | UnreadablePhoto]) -> Iterator[R]:
    for result in results:
        if isinstance(result, UnreadablePhoto):
            raise result
        yield result


def _label_groups(
    model: Model, options: Options, plan: Plan, kept: KeptTiles, destination: Destination, groups: list[list[Tile]]
) -> list[UnreadablePhoto | None]:
    def label(group: list[Tile]) -> None:
        whole = glance(model, plan)
        if whole and options.probabilities:
            destination.write_probabilities(whole.probabilities, plan.header)
        with plan.source.opened() as picture:
            for piece in pieces(model, plan, picture, options, whole, group):
                kept.keep(model, piece)

    return each(label)(groups)


def _measure(runner: Runner, kept: KeptTiles, destination: Destination, row_format: RowFormat) -> list[bytes | str]:
    """The rows of each tile's own regions, and then of those that cross tiles."""
    tiles = list(enumerate(regions.tiles(kept.shape, regions.SIDE), 1))
    task = each(partial(_measure_tile, kept, destination, row_format))
    rows, borders = zip(*_or_raise(runner.map_batches("measuring tiles", task, tiles, 1, AHEAD)), strict=True)
    return [*rows, destination.keep_rows(row_format.lines(regions.joined(borders)))]


def _measure_tile(
    kept: KeptTiles, destination: Destination, row_format: RowFormat, numbered: tuple[int, Tile]
) -> tuple[bytes | str, Border]:
    number, tile = numbered
    inside, border = regions.regions_in_tile(KeptPlane(kept, "labels"), tile, row_format.ruler.spacing)
    return destination.keep_rows(row_format.lines(inside), number), border
