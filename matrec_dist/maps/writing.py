"""Writing a picture's labels, probabilities and overlay, from arrays or from stored tiles alike."""

import io
import math
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import numpy as np

from matrec_dist import files
from matrec_dist.data.formats import SOFTWARE
from matrec_dist.data.rasters import Header
from matrec_dist.features.image import resize
from matrec_dist.learners.segmenter import VOID
from matrec_dist.maps.labelling import Piece
from matrec_dist.maps.names import WORKING, Names
from matrec_dist.maps.reading import is_map
from matrec_dist.measuring.regions import Plane, Tile, tiles
from matrec_dist.model.model import Model
from matrec_dist.report import pictures
from matrec_dist.report.sheet import png

BLOCK = 512  #: the side of a written TIFF's tiles
OVERLAY_PIXELS = 25_000_000
OVERLAY_SIDE = 60_000  # JPEG allows 65,500, legend included
FEW_BYTES = 2**17  # of rows, which travel with a task's result
_GDAL_NODATA = 42113
_CLASSIC_TIFF_BYTES = 2**31


@dataclass(frozen=True)
class Destination:
    """Where one picture's files go."""

    folder: str
    names: Names

    def url(self, name: str) -> str:
        """Of a file in the output folder."""
        return files.join(self.folder, name)

    def write_labels(self, model: Model, labels: Plane, header: Header) -> str:
        """As a tiled TIFF for a map, else as a PNG; both have a palette. Returns the file's name."""
        name, colours = self.names.labels(tiff=is_map(header)), pictures.palette(model)
        if is_map(header):
            self._write_tiff(name, labels, header, colours)
        else:
            whole = labels[slice(0, header.shape[0]), slice(0, header.shape[1])]
            files.write({self.url(name): png(pictures.label_picture(whole, colours))})
        if header.format == "TIFF":  # what was written when the file was, or was not, a map
            files.remove(self.url(self.names.labels(tiff=not is_map(header))))
        return name

    def write_probabilities(self, probabilities: Plane, header: Header, band: int = BLOCK) -> None:
        """As float16: a TIFF for a map that has them at every pixel; else NumPy's format, ``band`` rows at once."""
        height, width, _ = probabilities.shape
        tiff = is_map(header) and (height, width) == header.shape
        name = self.names.probabilities(tiff=tiff)
        if tiff:
            self._write_tiff(name, probabilities, header)
        else:
            with files.replacing(self.url(name)) as (stream,):
                layout = {"descr": "<f2", "fortran_order": False, "shape": tuple(probabilities.shape)}
                np.lib.format.write_array_header_1_0(stream, layout)
                for top in range(0, height, band):
                    rows = probabilities[slice(top, min(top + band, height)), slice(0, width)]
                    stream.write(np.ascontiguousarray(rows, "<f2").data)
        if header.format == "TIFF":
            files.remove(self.url(self.names.probabilities(tiff=not tiff)))

    def write_overlay(self, model: Model, overlay: np.ndarray, shares: Sequence[float]) -> None:
        """With its legend."""
        picture = pictures.with_legend(overlay, pictures.legend_entries(model, shares))
        files.write({self.url(self.names.overlay): pictures.jpeg(picture)})

    def keep_rows(self, lines: Iterator[bytes], number: int = 0) -> bytes | str:
        """A few rows as they are; many in a working file of that ``number``, whose URL is returned."""
        first = io.BytesIO()
        for some in lines:
            first.write(some)
            if first.tell() > FEW_BYTES:
                break
        else:
            return first.getvalue()
        url = files.join(self.folder, WORKING, "rows", files.digest(self.names.stem, number))
        with files.replacing(url) as (stream,):
            for some in chain([first.getvalue()], lines):
                stream.write(some)
        return url

    def _write_tiff(self, name: str, plane: Plane, header: Header, colours: np.ndarray | None = None) -> None:
        """Labels, with their palette; or else probabilities."""
        import tifffile

        dtype = np.dtype(np.float16 if colours is None else np.uint8)
        tags = list[tuple[object, ...]](header.georeference.tags if header.georeference else ())
        if colours is not None:
            tags.append((_GDAL_NODATA, "s", 0, str(VOID)))
        with self.local_file(name) as path:
            tifffile.imwrite(
                path,
                (np.asarray(plane[block], dtype) for block in tiles(plane.shape, BLOCK)),
                shape=plane.shape,
                dtype=dtype,
                bigtiff=math.prod(plane.shape) * dtype.itemsize > _CLASSIC_TIFF_BYTES,
                photometric="minisblack" if colours is None else "palette",
                planarconfig="contig" if colours is None else None,
                colormap=None if colours is None else colours.T.astype(np.uint16) * 257,
                tile=(BLOCK, BLOCK),
                compression="zlib",
                compressionargs={"level": 1},
                maxworkers=1,
                software=SOFTWARE,
                metadata=None,
                extratags=tags,  # type: ignore[arg-type]
            )

    @contextmanager
    def local_file(self, name: str) -> Iterator[str]:
        """A path for a library that cannot write to a stream. The file gets its name once it is whole."""
        url, is_remote = self.url(name), files.is_remote(self.folder)
        drafts = None if is_remote else files.join(self.folder, WORKING, "drafts")
        if drafts:
            os.makedirs(drafts, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=drafts) as folder:
            path = os.path.join(folder, "draft" + os.path.splitext(name)[1])
            yield path
            if is_remote:
                with open(path, "rb") as draft, files.replacing(url) as (stream,):
                    shutil.copyfileobj(draft, stream)
            else:
                os.makedirs(files.parent(url), exist_ok=True)
                os.replace(path, url)


def overlay_step(shape: tuple[int, int]) -> int:
    """By how much the overlay of a picture of this shape is reduced."""
    return math.ceil(max(math.sqrt(shape[0] * shape[1] / OVERLAY_PIXELS), max(shape) / OVERLAY_SIDE))


def overlay_place(tile: Tile, step: int) -> Tile:
    """Where a tile lies in the overlay."""
    rows, columns = (slice(math.ceil(span.start / step), math.ceil(span.stop / step)) for span in tile)
    return rows, columns


def overlay_part(model: Model, piece: Piece, step: int) -> np.ndarray:
    """The piece's part of the overlay."""
    rows, columns = overlay_place(piece.tile, step)
    shape = rows.stop - rows.start, columns.stop - columns.start
    if 0 in shape:
        return np.empty((*shape, 3), np.uint8)
    return resize(pictures.tinted(model, piece.image.rgb, piece.labels), shape)


def whole_overlay(shape: tuple[int, int], parts: Iterable[tuple[Tile, np.ndarray]]) -> np.ndarray:
    """Put together each tile's `overlay_part`."""
    step = overlay_step(shape)
    overlay = np.empty((math.ceil(shape[0] / step), math.ceil(shape[1] / step), 3), np.uint8)
    for tile, part in parts:
        overlay[overlay_place(tile, step)] = part
    return overlay


def remove_working_files(url: str) -> None:
    """Remove a folder in the working folder, with all that it holds."""
    for entry in files.entries(url):
        if entry.is_folder and not os.path.islink(entry.url):
            remove_working_files(entry.url)
        else:
            files.remove(entry.url)
    if not files.is_remote(url) and os.path.isdir(url):
        os.rmdir(url)
