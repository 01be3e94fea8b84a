"""The output folder, for the process that holds it: its tables and its overlay videos.

The tables describe all the results in the folder, so they keep the rows of photos from earlier commands.
"""

import codecs
import csv
import io
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import IO

import cv2
import numpy as np

from matrec_dist import files, outputs
from matrec_dist.data.photos import Photo
from matrec_dist.data.tables import csv_bytes, csv_line, read_table
from matrec_dist.errors import MatrecError, UsageError
from matrec_dist.learners.segmenter import VOID
from matrec_dist.maps import large, objects
from matrec_dist.maps.names import JOURNAL, WORKING, names_of
from matrec_dist.maps.tasks import Job, Result
from matrec_dist.maps.writing import Destination, remove_working_files
from matrec_dist.model.model import Model
from matrec_dist.report import pictures

TABLES = ("shares.csv", "objects.csv", "classes.csv")
EXTRAS = ("page", "time")  #: the last columns, where any row has one


class Results:
    """Takes the results of a command's photos, in order.

    Attributes
    ----------
    destinations
        For each photo.
    journal_url
        A folder for the results so far, which goes once the tables are whole.
    """

    def __init__(
        self, folder: outputs.Folder, model: Model, photos: Sequence[Photo], probabilities: bool, stack: ExitStack
    ) -> None:
        self._folder, self._classes = folder, model.classes
        self.destinations = [Destination(folder.url, names) for names in names_of(photos)]
        self.journal_url = folder.path(f"{WORKING}/{JOURNAL}")
        made_from: dict[str, str] = {}
        self._times: dict[str, list[float]] = {}
        for photo, destination in zip(photos, self.destinations, strict=True):
            made_from |= dict.fromkeys(destination.names.possible(photo, probabilities), photo.url)
            if photo.time is not None:
                self._times.setdefault(destination.names.video, []).append(photo.time)
        earlier = self._earlier_shares(made_from)
        folder.reserve_for_photos(made_from)
        folder.reserve(TABLES)
        self._reserved, self._probabilities = list(made_from), probabilities

        used = {name for photo in photos for name in _extras(photo)} | {name for _, own in earlier for name in own}
        self._extras = [name for name in EXTRAS if name in used]
        tables = files.replacing(*map(folder.path, TABLES), drafts_in=folder.path(f"{WORKING}/drafts"))
        self._shares, self._objects, legend = stack.enter_context(tables)
        self._video = stack.enter_context(ExitStack())
        self._video_name = ""
        self._add_frame: Callable[[bytes], None] = lambda jpeg: None
        legend.write(_legend(model))
        self._shares.write(csv_line(["path", *model.classes, "labels_file", *self._extras]))
        self._objects.write(csv_line([*objects.COLUMNS, *self._extras]))
        for cells, own in earlier:
            self._shares.write(csv_line([*cells, *self._cells(own)]))
        self._copy_earlier_objects({cells[0] for cells, _ in earlier})

    def extras(self, photo: Photo) -> list[str]:
        """The last cells of a photo's rows."""
        return self._cells(_extras(photo))

    def add(self, job: Job, result: Result) -> None:
        """Write a photo's rows, and a frame's overlay."""
        assert job.destination is not None
        self._shares.write(csv_line([job.source.name, *result.shares, result.labels_file, *job.extras]))
        for rows in result.rows:
            _append(self._objects, rows)
        if result.frame:
            name = job.destination.names.video
            if name != self._video_name:
                self._video.close()
                self._add_frame = self._video.enter_context(_overlay_video(job.destination, self._times[name]))
                self._video_name = name
            self._add_frame(result.frame)

    def has_files(self, job: Job, result: Result) -> bool:
        """Whether all the files that an earlier command wrote for a photo are still there."""
        assert job.destination is not None
        names = job.destination.names
        if self._probabilities and self._present.isdisjoint(names.probabilities(tiff=tiff) for tiff in (False, True)):
            return False
        has_overlay = bool(result.frame) or names.overlay in self._present
        has_rows = all(files.exists(rows) for rows in result.rows if isinstance(rows, str))
        return result.labels_file in self._present and has_overlay and has_rows

    @cached_property
    def _present(self) -> set[str]:
        return set(self._folder.present(self._reserved))

    def _cells(self, extras: Mapping[str, str]) -> list[str]:
        return [extras.get(name, "") for name in self._extras]

    def _earlier_shares(self, made_from: Mapping[str, str]) -> list[tuple[list[str], dict[str, str]]]:
        """The rows of the photos whose files stay: their cells up to ``labels_file``, and their extras."""
        url, record = self._folder.path("shares.csv"), outputs.records.read(self._folder.url)
        table = read_table(url, ["labels_file"], {}) if files.exists(url) else None
        if table is None:
            return []
        end, redone = table.keys.index("labels_file") + 1, set(made_from.values())
        kept = []
        for _, cells in table.rows:
            name = cells[end - 1]
            stays = name in record and record[name] not in redone and name not in made_from
            if stays and files.exists(self._folder.path(name)):
                pairs = zip(table.keys[end:], cells[end:], strict=True)
                kept.append((cells[:end], {column: cell for column, cell in pairs if cell}))
        if kept and table.header[1 : end - 1] != self._classes:
            raise UsageError(
                f"{self._folder.url} holds the results of other photos, such as {kept[0][0][0]}, from a model with "
                "other classes; give -o another folder"
            )
        return kept

    def _copy_earlier_objects(self, paths: set[str]) -> None:
        url, count = self._folder.path("objects.csv"), len(objects.COLUMNS)
        if not paths or not files.exists(url):
            return
        as_written = {next(csv.reader([csv_line([path]).decode()]))[0] for path in paths}
        kept = codecs.getwriter("utf-8")(self._objects, "surrogateescape")
        with io.TextIOWrapper(files.reader(url), "utf-8-sig", "surrogateescape", newline="") as text:
            rows, writer = csv.reader(text), csv.writer(kept, lineterminator="\n")
            header = next(rows, [])
            if tuple(header[:count]) != objects.COLUMNS:
                raise UsageError(f"{url} no longer has the columns that matrec wrote; move it, or give another -o")
            for row in rows:
                if row and row[0] in as_written:
                    writer.writerow([*row[:count], *self._cells(dict(zip(header[count:], row[count:], strict=False)))])


@contextmanager
def results_in(
    output: str, model: Model, photos: Sequence[Photo], probabilities: bool, note: Callable[[str], None]
) -> Iterator[Results]:
    """Hold the folder, with every name that may be written reserved. The tables appear at the end."""
    inputs = list({url for photo in photos for url in (photo.url, photo.mask)})
    with outputs.folder(output, TABLES, inputs=inputs, note=note) as folder:
        with ExitStack() as stack:
            results = Results(folder, model, photos, probabilities, stack)
            yield results
        done = {large.tiles_folder(destination) for destination in results.destinations}
        for entry in files.entries(folder.path(WORKING)):
            if entry.url in done or entry.name in (JOURNAL, "rows", "drafts"):
                remove_working_files(entry.url)
        if not files.is_remote(folder.url):
            with suppress(OSError):  # there is none, or it holds the tiles of a picture that another command began
                os.rmdir(folder.path(WORKING))


def _extras(photo: Photo) -> dict[str, str]:
    if photo.time is not None:
        return {"time": str(photo.time)}
    return {"page": str(photo.page)} if photo.page else {}


def _legend(model: Model) -> bytes:
    colours = pictures.palette(model).tolist()
    rows = [[name, index, *colours[index]] for index, name in [*enumerate(model.classes), (VOID, "void")]]
    return csv_bytes(["class", "index", "r", "g", "b"], rows)


def _append(table: IO[bytes], rows: bytes | str) -> None:
    if isinstance(rows, bytes):
        table.write(rows)
        return
    with files.reader(rows, expected=True) as stream:
        shutil.copyfileobj(stream, table)


@contextmanager
def _overlay_video(destination: Destination, times: Sequence[float]) -> Iterator[Callable[[bytes], None]]:
    """A function that adds a JPEG. The video runs in real time, but shows a frame a second at least."""
    duration = times[-1] - times[0]
    rate = max(1.0, (len(times) - 1) / duration) if duration else 1.0
    writer = cv2.VideoWriter()
    with destination.local_file(destination.names.video) as path:

        def add(jpeg: bytes) -> None:
            frame = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
            assert frame is not None
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            if not writer.isOpened() and not writer.open(path, cv2.CAP_FFMPEG, codec, rate, frame.shape[1::-1]):
                raise MatrecError(f"OpenCV cannot write {destination.url(destination.names.video)}")
            writer.write(frame)

        try:
            yield add
        finally:
            writer.release()
