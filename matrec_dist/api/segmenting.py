"""Labelling every pixel with a loaded segmentation model."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, groupby

import numpy as np

from matrec_dist import files
from matrec_dist.aliases import Json, Setting
from matrec_dist.api import runs
from matrec_dist.api.inputs import Inputs, Masks, check_confidence, sources, strictly
from matrec_dist.api.models import Loaded, as_they_come, gathered
from matrec_dist.api.resuming import Journal
from matrec_dist.api.session import Where
from matrec_dist.data import video
from matrec_dist.data.photos import Photo
from matrec_dist.data.sources import Source
from matrec_dist.errors import UnreadablePhoto, UsageError
from matrec_dist.execution.runner import Runner, batch_size
from matrec_dist.maps import tasks
from matrec_dist.maps.folder import Results, results_in
from matrec_dist.maps.labelling import Options, Plan, plan_for
from matrec_dist.maps.large import label_large
from matrec_dist.maps.objects import Region, Ruler, parse_pixel_size
from matrec_dist.maps.tasks import Job, Result
from matrec_dist.measuring.regions import regions
from matrec_dist.model.scale import Choice, Scale, UnclearScale

AHEAD = 64  # batches, whose results may hold every pixel's label
MOST_A_PART = 256  # photos in a part of the journal; each may have a frame's overlay and many rows


@dataclass(frozen=True)
class Segmentation:
    """What a segmenter says of one photo.

    Attributes
    ----------
    path : str or None
        None for an array or bytes.
    labels : ndarray or None
        uint8 places in ``classes``, at the upright photo's size; 255 outside a mask and where unsure.
    shares : dict
        Each class's, of the photo or of its mask.
    probabilities : ndarray or None
        ``(rows, columns, classes)``, if they were asked for. They cover the photo, perhaps on a coarser grid.
    problem : str or None
        Why the photo could not be labelled.
    page : int or None
        From 1, for a page of a stack.
    time : float or None
        In seconds, for a frame of a video.
    """

    path: str | None
    labels: np.ndarray | None = None
    shares: dict[str, float] = field(default_factory=dict)
    probabilities: np.ndarray | None = None
    problem: str | None = None
    page: int | None = None
    time: float | None = None
    ruler: Ruler = field(default_factory=Ruler, repr=False)

    @property
    def unreadable(self) -> bool:
        """Whether it has a ``problem``."""
        return self.problem is not None

    @cached_property
    def objects(self) -> list[Region] | None:
        """The connected regions of ``labels``, as in ``objects.csv``. They are measured when first asked for."""
        if self.labels is None:
            return None
        found = regions(self.labels, self.ruler.spacing)
        return [region for some in found for region in self.ruler.regions(some, list(self.shares))]


@dataclass
class Segmenter(Loaded):
    """A trained model that labels each pixel."""

    def predict(self, inputs: Inputs, **options: Setting) -> list[Segmentation]:
        """One `Segmentation` for each photo. The parameters are those of `stream`."""
        return list(self.stream(gathered(inputs), **options))

    def stream(
        self,
        inputs: Inputs,
        *,
        output: files.Location | None = None,
        masks: Masks = None,
        min_confidence: float = 0,
        probabilities: bool = False,
        scale: Choice | None = None,
        pixel_size: str | None = None,
        every: float = video.EVERY,
        strict: bool = False,
        **where: Setting,
    ) -> Iterator[Segmentation]:
        """Yield each photo's `Segmentation` as it comes.

        Parameters
        ----------
        inputs
            Paths of photos, videos, folders and CSV lists; arrays; bytes or file objects; or just one of those. An
            iterator, such as a camera's frames, is answered an item at a time.
        output
            A folder that workers write the files to. The results then hold no pixels, so memory stays bounded.
            A call that was stopped, and is repeated, labels only the photos that are left.
        masks
            One for each photo.
        min_confidence
            Below it, a pixel's label is 255.
        probabilities
            Keep each class's.
        scale
            For a picture larger than the training images: ``native`` labels it in tiles, and ``fit`` reduces it.
        pixel_size
            Such as ``"0.2um"``, in place of what the files say.
        every
            Seconds between the frames of a video that are used; 0 uses all.
        strict
            Raise `MatrecError` at a photo that does not open.
        **where
            ``workers``, ``scheduler``, ``cluster`` and ``progress``.

        Raises
        ------
        UsageError
            If nothing tells which ``scale`` is meant.
        """
        check_confidence(min_confidence)
        if scale not in (None, "native", "fit"):
            raise UsageError(f"--scale is native or fit, not {scale!r}")
        size = None if pixel_size is None else parse_pixel_size(pixel_size)
        options, place = Options(scale, size, min_confidence, probabilities), Where(**where)

        def segmentations(portion: Inputs, portion_masks: Masks) -> Iterator[Segmentation]:
            found, ruled_out = sources(portion, portion_masks, every)
            url = self._output_url(output, found) if output else None
            problems = (Segmentation(path, problem=reason) for path, reason in ruled_out)
            return chain(strictly(problems, strict), self._label(found, url, options, place, strict))

        portions = as_they_come(gathered(inputs) if output else inputs, masks, place)
        return (one for portion in portions for one in segmentations(*portion))

    def _output_url(self, output: files.Location, found: Sequence[Source]) -> str:
        url = files.absolute(output)
        photos = [source for source in found if isinstance(source, Photo)]
        if len(photos) < len(found):
            raise UsageError("arrays have no names to write files under; leave out `output`")
        if runs.has_model(url) or any(photo.url.startswith(f"{url}/") for photo in photos):
            raise UsageError(f"{output} holds the model or the photos; give -o a folder of its own")
        return url

    def _label(
        self, found: Sequence[Source], url: str | None, options: Options, place: Where, strict: bool
    ) -> Iterator[Segmentation]:
        needs, folder, note = self.needs(), None, place.note_once
        jobs = self._jobs(found, options)
        with ExitStack() as stack:
            if url:
                photos = [source for source in found if isinstance(source, Photo)]
                folder = stack.enter_context(results_in(url, self.model, photos, options.probabilities, note))
                places = zip(jobs, folder.destinations, map(folder.extras, photos), strict=True)
                jobs = [replace(job, destination=destination, extras=extras) for job, destination, extras in places]
                needs.write.append(url)
            runner = stack.enter_context(place.runner(found, needs))

            def label(numbers: Iterable[int]) -> Iterator[Result | UnreadablePhoto]:
                return self._results(runner, [jobs[number] for number in numbers], options)

            results = self._journal(folder, jobs, options).results(label, note) if folder else label(range(len(jobs)))
            for job, result in zip(jobs, results, strict=True):
                if isinstance(result, Result):
                    for text in result.notes:
                        note(text)
                    if folder:
                        folder.add(job, result)
                yield from strictly(iter([self._segmentation(job.source, result)]), strict)

    def _journal(self, folder: Results, jobs: list[Job], options: Options) -> Journal[Result | UnreadablePhoto, Json]:
        def asked(places: slice) -> object:
            own = [(repr(job.destination), job.extras, repr(job.scale), job.large) for job in jobs[places]]
            return self.model.stamp, repr(options), own

        def record(result: Result | UnreadablePhoto) -> Json | None:
            return result.record() if isinstance(result, Result) else None

        def restore(place: int, saved: Json) -> Result | None:
            result = Result.restored(saved)
            return result if folder.has_files(jobs[place], result) else None

        return Journal(folder.journal_url, [job.source for job in jobs], asked, record, restore, MOST_A_PART)

    def _jobs(self, found: Sequence[Source], options: Options) -> list[Job]:
        large = tasks.LARGE if len(found) < tasks.MANY else tasks.LARGE_AMONG_MANY
        jobs = []
        for (_, are_frames), group in groupby(found, lambda source: (source.name, source.time is not None)):
            members = list(group)
            scale = self._scale_of(members[len(members) // 2], options) if are_frames else None
            jobs += [Job(source, scale=scale, large=large) for source in members]
        return jobs

    def _scale_of(self, frame: Source, options: Options) -> Scale | None:
        """One frame decides for its whole video. If it cannot, each is left to say why."""
        with suppress(UnreadablePhoto), frame.read_by(self.model.reader).opened() as picture:
            return plan_for(self.model, frame, picture, options).scale
        return None

    def _results(self, runner: Runner, jobs: list[Job], options: Options) -> Iterator[Result | UnreadablePhoto]:
        size = batch_size(len(jobs), 16) if len(jobs) >= tasks.MANY else 1
        results = runner.map_batches("labelling", self.task(tasks.label_all, options), jobs, size, AHEAD)
        for result, job in zip(results, jobs, strict=True):
            if isinstance(result, Plan):
                try:
                    result = label_large(runner, self, options, job, result)
                except UnreadablePhoto as error:
                    result = error
            yield result

    def _segmentation(self, source: Source, result: Result | UnreadablePhoto) -> Segmentation:
        page = source.stack_page
        if isinstance(result, UnclearScale):
            raise UsageError(f"{source.name or 'a photo in memory'}: {source.problem(result)}")
        if isinstance(result, UnreadablePhoto):
            return Segmentation(source.name, problem=source.problem(result), page=page, time=source.time)
        shares = dict(zip(self.classes, result.shares, strict=True))
        return Segmentation(
            source.name, result.labels, shares, result.probabilities, page=page, time=source.time, ruler=result.ruler
        )
