"""Labelling every pixel with a loaded segmentation model."""

import io
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import cv2
import numpy as np

from matrec_dist import files, outputs
from matrec_dist.api import runs
from matrec_dist.api.inputs import check_confidence, sources, strictly
from matrec_dist.api.models import Loaded, as_they_come, gathered
from matrec_dist.api.session import Where
from matrec_dist.data.photos import Photo, Source
from matrec_dist.data.tables import csv_line, write_csv
from matrec_dist.errors import UnreadablePhoto, UsageError
from matrec_dist.execution.runner import batch_size, each
from matrec_dist.learners.segmenter import VOID, likeliest
from matrec_dist.model.model import Model
from matrec_dist.report import pictures
from matrec_dist.report.sheet import png

TABLES = ("shares.csv", "classes.csv")


@dataclass(frozen=True)
class Segmentation:
    path: str | None  #: None for an array
    #: uint8 places in ``classes``, at the upright photo's size; 255 outside a mask and where unsure.
    labels: np.ndarray | None = None
    shares: dict[str, float] = field(default_factory=dict)  #: of the photo, or of its mask
    probabilities: np.ndarray | None = None  #: ``(rows, columns, classes)``, at half the working size
    problem: str | None = None

    @property
    def unreadable(self) -> bool:
        return self.problem is not None


@dataclass
class Segmenter(Loaded):
    """A trained model that labels each pixel."""

    def predict(self, inputs: Any, **options: Any) -> list[Segmentation]:
        """One `Segmentation` for each photo. Inputs and options are as for a classifier."""
        return list(self.stream(gathered(inputs), **options))

    def stream(
        self,
        inputs: Any,
        *,
        output: files.Location | None = None,
        masks: Any = None,
        min_confidence: float = 0,
        probabilities: bool = False,
        strict: bool = False,
        **where: Any,
    ) -> Iterator[Segmentation]:
        """With ``output``, workers write the pictures to that folder, and results hold only the shares."""
        check_confidence(min_confidence)
        place = Where(**where)
        portions = as_they_come(gathered(inputs) if output else inputs, masks, place)
        return chain.from_iterable(
            self._stream(portion, portion_masks, output, min_confidence, probabilities, strict, place)
            for portion, portion_masks in portions
        )

    def _stream(
        self,
        inputs: Any,
        masks: Any,
        output: files.Location | None,
        min_confidence: float,
        probabilities: bool,
        strict: bool,
        place: Where,
    ) -> Iterator[Segmentation]:
        found, ruled_out = sources(inputs, masks)
        needs, url = self.needs(), files.absolute(output) if output else None
        names: Sequence[Any] = _file_names(found) if url else [None] * len(found)
        if url:
            if runs.has_model(url) or any(getattr(source, "url", "").startswith(f"{url}/") for source in found):
                raise UsageError(f"{output} holds the model or the photos; give -o a folder of its own")
            needs.write.append(url)

        def results() -> Iterator[Segmentation]:
            yield from (Segmentation(path, problem=reason) for path, reason in ruled_out)
            with place.runner(found, needs) as runner:
                task = self.task(_segment, url, min_confidence, probabilities)
                jobs = list(zip(found, names, strict=True))
                made = runner.map_batches("labelling", task, jobs, batch_size(len(jobs), 16), 64)
                for result, source in zip(made, found, strict=True):
                    yield (
                        Segmentation(source.name, problem=str(result))
                        if isinstance(result, UnreadablePhoto)
                        else result
                    )

        checked = strictly(results(), strict)
        return self._into_folder(checked, url, found, names, probabilities, place) if url else checked

    def _into_folder(
        self,
        results: Iterator[Segmentation],
        url: str,
        photos: Sequence[Any],
        names: Sequence[str],
        probabilities: bool,
        place: Where,
    ) -> Iterator[Segmentation]:
        """Hold the folder, with every name that workers will write reserved, while the results come."""
        patterns = ["labels/{}.png", "overlays/{}.jpg"]
        if probabilities:
            patterns.append("probabilities/{}.npy")
        made_from: dict[str, str] = {}
        for photo, name in zip(photos, names, strict=True):
            made_from |= {pattern.format(name): photo.url for pattern in patterns}
        inputs = [path for photo in photos for path in (photo.url, photo.mask)]
        with outputs.folder(url, TABLES, inputs=inputs, note=place.progress.note) as folder:
            folder.reserve_for_photos(made_from)
            folder.reserve(TABLES)
            yield from self._tabled(results, url, dict(zip((photo.name for photo in photos), names, strict=True)))

    def _tabled(self, results: Iterator[Segmentation], url: str, names: dict[Any, str]) -> Iterator[Segmentation]:
        colours = pictures.palette(self.model).tolist()
        legend = [[name, index, *colours[index]] for index, name in [*enumerate(self.classes), (VOID, "void")]]
        with files.replacing(files.join(url, "shares.csv"), files.join(url, "classes.csv")) as (shares, classes):
            write_csv(classes, ["class", "index", "r", "g", "b"], legend)
            shares.write(csv_line(["path", *self.classes, "labels_file"]))
            for result in results:
                if not result.problem:
                    shares.write(csv_line([result.path, *result.shares.values(), f"labels/{names[result.path]}.png"]))
                yield result


def _file_names(found: Sequence[Source]) -> list[str]:
    """Paths below the photos' common folder. A suffix stays only where two would otherwise be the same."""
    if not all(isinstance(source, Photo) for source in found):
        raise UsageError("arrays have no names to write files under; leave out `output`")
    urls = ["/" + getattr(source, "url", "").replace("://", "/").lstrip("/") for source in found]
    root = os.path.commonpath([os.path.dirname(url) for url in urls] or ["/"])
    paths = {url: os.path.relpath(url, root) for url in urls}
    stems, taken, names = Counter(os.path.splitext(path)[0].casefold() for path in paths.values()), set(), {}
    for url, path in paths.items():
        stem = os.path.splitext(path)[0]
        name = stem if stems[stem.casefold()] == 1 else path
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        names[url] = name
    return [names[url] for url in urls]


def _segment(model: Model, url: str | None, least: float, keep: bool, jobs: list[Any]) -> list[Any]:
    def label(job: tuple[Source, str]) -> Segmentation:
        return _finished(model, url, least, keep, *job)

    return each(label)(jobs)


def _finished(model: Model, url: str | None, least: float, keep: bool, source: Source, name: str) -> Segmentation:
    [evidence] = model.examine([source])
    if evidence.problem:
        raise evidence.problem
    chances = evidence.probabilities
    whole = source.read(None)
    labels = likeliest(chances, whole.shape)
    if least:
        labels[cv2.resize(chances.max(axis=2), whole.shape[::-1]) < least] = VOID
    labels[~whole.mask] = VOID
    counts = cv2.calcHist([labels], [0], None, [256], [0, 256]).ravel() / np.count_nonzero(whole.mask)
    shares = dict(zip(model.classes, counts.tolist(), strict=False))
    if not url:
        return Segmentation(source.name, labels, shares, chances if keep else None)
    colours, overlay = pictures.palette(model), io.BytesIO()
    pictures.overlay(whole.rgb, labels, shares, colours).save(overlay, "jpeg", quality=90)
    made = {
        f"labels/{name}.png": png(pictures.label_picture(labels, colours)),
        f"overlays/{name}.jpg": overlay.getvalue(),
    }
    if keep:
        np.save(array := io.BytesIO(), chances.astype(np.float16))
        made[f"probabilities/{name}.npy"] = array.getvalue()
    files.write({files.join(url, path): data for path, data in made.items()})
    return Segmentation(source.name, shares=shares)
