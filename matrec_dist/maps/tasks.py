"""The task that labels one picture, measures it and writes its files."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np

from matrec_dist.aliases import Json
from matrec_dist.data.rasters import PIXELS_AT_ONCE, turned
from matrec_dist.data.sources import Source
from matrec_dist.errors import NoEvidence, UnreadablePhoto
from matrec_dist.execution.runner import each
from matrec_dist.maps import writing
from matrec_dist.maps.labelling import Options, Piece, Plan, glance, pieces, plan_for
from matrec_dist.maps.objects import RowFormat, Ruler
from matrec_dist.maps.writing import Destination
from matrec_dist.measuring.regions import Tile, class_counts, regions
from matrec_dist.model.model import Model
from matrec_dist.model.scale import Scale
from matrec_dist.report import pictures

LARGE = PIXELS_AT_ONCE  #: pixels, beyond which a picture's tiles are tasks of their own
LARGE_AMONG_MANY = 64_000_000  #: the same, where there are enough pictures to keep the workers busy
MANY = 32
HELD_PROBABILITIES = 2**26  # values


@dataclass(frozen=True)
class Job:
    """One picture to label."""

    source: Source
    destination: Destination | None = None  #: without one, the result holds the labels
    extras: Sequence[object] = ()  #: its page and time, where the tables have those columns
    scale: Scale | None = None  #: where that is settled, as for all the frames of a video
    large: int = LARGE

    def row_format(self, model: Model, plan: Plan, options: Options) -> RowFormat:
        """For its rows of ``objects.csv``."""
        return RowFormat(self.source.name or "", model.classes, Ruler.of(plan.header, options.pixel_size), self.extras)


@dataclass
class Result:
    """What is known of a labelled picture, besides its files."""

    shares: list[float]  #: each class's, of the pixels inside the mask
    notes: tuple[str, ...]
    ruler: Ruler = field(default_factory=Ruler)  #: for measuring ``labels``
    labels: np.ndarray | None = None
    probabilities: np.ndarray | None = None
    labels_file: str = ""
    rows: list[bytes | str] = field(default_factory=list)  #: of ``objects.csv``; see `Destination.keep_rows`
    frame: bytes = b""  #: a video frame's overlay, as a JPEG

    def record(self) -> Json:
        """What the tables and videos need of a picture whose files are written, as JSON can hold it."""
        rows = [{"url": some} if isinstance(some, str) else {"text": some.decode()} for some in self.rows]
        frame = base64.b64encode(self.frame).decode()
        return {"shares": self.shares, "notes": self.notes, "labels": self.labels_file, "rows": rows, "frame": frame}

    @staticmethod
    def restored(record: Json) -> "Result":
        """The result whose `record` this is."""
        result = Result(record["shares"], tuple(record["notes"]), labels_file=record["labels"])
        result.rows = [some["url"] if "url" in some else some["text"].encode() for some in record["rows"]]
        result.frame = base64.b64decode(record["frame"])
        return result


def shares_of(model: Model, counts: np.ndarray, inside: int) -> list[float]:
    """Each class's share, from the `class_counts` and the number of pixels that are inside the mask."""
    if not inside:
        raise NoEvidence("no evidence: its mask is empty, or it is wholly transparent or without data")
    return (counts[: len(model.classes)] / inside).tolist()


def label_all(model: Model, options: Options, jobs: list[Job]) -> list[Result | Plan | UnreadablePhoto]:
    """For each job its result; or, for a picture that is too large for one task, how to label its tiles."""
    return each(partial(_label, model, options))(jobs)


def _label(model: Model, options: Options, job: Job) -> Result | Plan:
    source = job.source.read_by(model.reader)
    with ExitStack() as stack:
        picture = stack.enter_context(source.opened())
        plan = plan_for(model, source, picture, options, job.scale)
        if job.destination and _is_large(model, plan, options, job.large):
            return plan
        if picture.raster.shape != turned(plan.header.shape, plan.header.orientation):  # planning took its detail
            picture = stack.enter_context(source.opened())
        whole = glance(model, plan)
        canvas = _Canvas(model, plan, job)
        if options.probabilities:
            canvas.probabilities = whole.probabilities if whole else _room_for_probabilities(model, plan, job)
        for piece in pieces(model, plan, picture, options, whole, plan.tiles):
            canvas.add(piece)
    del picture  # and its decoded pixels with it

    row_format = job.row_format(model, plan, options)
    result = Result(shares_of(model, class_counts(canvas.labels), canvas.inside), plan.notes)
    if job.destination:
        _write(model, plan, job.destination, canvas, result)
        lines = chain.from_iterable(map(row_format.lines, regions(canvas.labels, row_format.ruler.spacing)))
        result.rows = [job.destination.keep_rows(lines)]
    else:
        result.ruler, result.labels, result.probabilities = row_format.ruler, canvas.labels, canvas.probabilities
    return result


def _is_large(model: Model, plan: Plan, options: Options, large: int) -> bool:
    if plan.source.time is not None:
        return False
    has_every_probability = options.probabilities and not plan.at_a_glance
    values = plan.header.area * len(model.classes) if has_every_probability else 0
    return plan.header.area > large or values > HELD_PROBABILITIES


def _room_for_probabilities(model: Model, plan: Plan, job: Job) -> np.ndarray:
    return np.empty((*plan.header.shape, len(model.classes)), np.float16 if job.destination else np.float32)


class _Canvas:
    """A picture's pieces, put together in memory."""

    def __init__(self, model: Model, plan: Plan, job: Job) -> None:
        self._model, self._has_overlay = model, job.destination is not None
        self.labels = np.empty(plan.header.shape, np.uint8)
        self.probabilities: np.ndarray | None = None
        self.overlay_parts: list[tuple[Tile, np.ndarray]] = []
        self.inside = 0

    def add(self, piece: Piece) -> None:
        self.labels[piece.tile] = piece.labels
        self.inside += int(np.count_nonzero(piece.image.mask))
        if self.probabilities is not None and piece.probabilities is not None:
            self.probabilities[piece.tile] = piece.probabilities
        if self._has_overlay:
            step = writing.overlay_step(self.labels.shape)
            self.overlay_parts.append((piece.tile, writing.overlay_part(self._model, piece, step)))

    def take_overlay(self) -> Iterator[tuple[Tile, np.ndarray]]:
        while self.overlay_parts:
            yield self.overlay_parts.pop()


def _write(model: Model, plan: Plan, destination: Destination, canvas: _Canvas, result: Result) -> None:
    result.labels_file = destination.write_labels(model, canvas.labels, plan.header)
    if canvas.probabilities is not None:
        destination.write_probabilities(canvas.probabilities, plan.header)
    overlay = writing.whole_overlay(plan.header.shape, canvas.take_overlay())
    if plan.source.time is None:
        destination.write_overlay(model, overlay, result.shares)
    else:  # every frame's legend is the same, so that the video has one size
        result.frame = pictures.jpeg(pictures.with_legend(overlay, pictures.legend_entries(model, None)))
