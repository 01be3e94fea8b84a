"""`load`, and predicting with what it returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from math import isnan
from typing import NamedTuple

from matrec_dist import files
from matrec_dist.aliases import Setting
from matrec_dist.api.inputs import Given, Inputs, Masks, check_confidence, read_inputs, strictly
from matrec_dist.api.models import Loaded, as_they_come, gathered
from matrec_dist.api.segmenting import Segmenter
from matrec_dist.api.session import Where
from matrec_dist.data.places import Place
from matrec_dist.data.sources import Source
from matrec_dist.data.video import EVERY
from matrec_dist.errors import UNKNOWN, NoEvidence, UnreadablePhoto
from matrec_dist.execution.runner import batch_size
from matrec_dist.model.evidence import Answer
from matrec_dist.model.model import Model
from matrec_dist.model.saving import open_model
from matrec_dist.settings.options import validated
from matrec_dist.settings.schema import Reading
from matrec_dist.store import model_file
from matrec_dist.tasks.base import label_text


@dataclass(frozen=True)
class Prediction:
    """What a model says of one photo.

    Attributes
    ----------
    path : str or None
        None for an array or bytes.
    label : str
        Its class; or its labels, joined by ``;``. It is ``unknown`` for a stranger, below the least confidence
        asked for, and wherever there is a ``problem``.
    confidence : float
        The probability of its class; or, of several labels, that of the least sure decision.
    probabilities : dict
        By class.
    problem : str or None
        Why the photo could not be judged.
    unreadable : bool
        Whether the problem is that it does not open.
    novelty : float or None
        About 0 for a typical known photo, and above 1 for a stranger. None if the model cannot tell.
    page : int or None
        From 1, for a page of a stack.
    time : float or None
        In seconds, for a frame of a video.
    latitude, longitude : float or None
        In degrees, from the photo's GPS tags or a map's georeference.
    columns : dict
        The photo's row in the CSV list that named it.
    """

    path: str | None
    label: str
    confidence: float = 0.0
    probabilities: dict[str, float] = field(default_factory=dict)
    problem: str | None = None
    unreadable: bool = False
    novelty: float | None = None
    page: int | None = None
    time: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    columns: dict[str, str] = field(default_factory=dict)


class _Finding(NamedTuple):
    """What a worker sends back about one photo."""

    answer: Answer
    place: Place | None
    notes: tuple[str, ...]


def _findings(model: Model, batch: Sequence[Source]) -> list[_Finding | UnreadablePhoto]:
    return [
        evidence.problem or _Finding(evidence.answer, evidence.place, evidence.notes)
        for evidence in model.examine(batch)
    ]


def usual_batch(count: int) -> int:
    """How many of ``count`` photos are answered together."""
    return max(8, batch_size(count))


@dataclass
class Classifier(Loaded):
    """A trained model that names each photo's class or classes."""

    def predict(self, inputs: Inputs, **options: Setting) -> list[Prediction]:
        """One `Prediction` for each photo. The parameters are those of `stream`."""
        return list(self.stream(gathered(inputs), **options))

    def stream(
        self,
        inputs: Inputs | Given,
        *,
        masks: Masks = None,
        min_confidence: float = 0,
        always_answer: bool = False,
        every: float = EVERY,
        strict: bool = False,
        batch: int | None = None,
        **where: Setting,
    ) -> Iterator[Prediction]:
        """Yield each photo's `Prediction` as it comes.

        Parameters
        ----------
        inputs
            Paths of photos, videos, folders and CSV lists; arrays; bytes or file objects; or just one of those. An
            iterator, such as a camera's frames, is answered an item at a time.
        masks
            One for each photo.
        min_confidence
            Below it, the label is ``unknown``.
        always_answer
            Give a stranger its likeliest class too.
        every
            Seconds between the frames of a video that are used; 0 uses all.
        strict
            Raise `MatrecError` at a photo that does not open.
        batch
            How many photos are answered together, on which the probabilities' last digits can depend.
        **where
            ``workers``, ``scheduler``, ``cluster`` and ``progress``.
        """
        check_confidence(min_confidence)
        place = Where(**where)

        def predictions() -> Iterator[Prediction]:
            note_once = cache(place.progress.note)
            for portion, portion_masks in as_they_come(inputs, masks, place):
                given = read_inputs(portion, portion_masks, every)
                found = given.sources
                yield from (
                    Prediction(path, UNKNOWN, problem=reason, unreadable=True) for path, reason in given.ruled_out
                )
                with place.runner(found, self.needs()) as runner:
                    size = batch or usual_batch(len(found))
                    findings = runner.map_batches("predicting", self.task(_findings), found, size)
                    for finding, source, row in zip(findings, found, given.rows, strict=True):
                        for note in finding.notes if isinstance(finding, _Finding) else ():
                            note_once(note)
                        prediction = self._prediction(source, finding, min_confidence, always_answer)
                        yield replace(prediction, page=source.stack_page, time=source.time, columns=row)

        return strictly(predictions(), strict)

    def _prediction(
        self, source: Source, finding: _Finding | UnreadablePhoto, min_confidence: float, always_answer: bool
    ) -> Prediction:
        if isinstance(finding, UnreadablePhoto):
            unreadable = not isinstance(finding, NoEvidence)
            return Prediction(source.name, UNKNOWN, problem=source.problem(finding), unreadable=unreadable)
        answer = finding.answer
        latitude, longitude = finding.place or (None, None)
        turned_away = answer.unknown and not always_answer
        unsure = answer.confidence < min_confidence
        return Prediction(
            source.name,
            UNKNOWN if turned_away or unsure else label_text(self.classes, answer.chosen),
            answer.confidence,
            dict(zip(self.classes, answer.probabilities.tolist(), strict=True)),
            novelty=None if isnan(answer.novelty) else answer.novelty,
            latitude=latitude,
            longitude=longitude,
        )


def load(
    path: files.Location,
    *,
    features: Sequence[object] = (),
    network: str | None = None,
    device: str | None = None,
    bands: Sequence[int] | str = (),
    range: Sequence[float] | str = (),
) -> Classifier | Segmenter:
    """Open a trained model.

    Parameters
    ----------
    path
        Its file, or its RUN.
    features
        Your own functions that it was trained with.
    network
        The folder of its pretrained network's weights, if they are not where they were.
    device
        Where that network runs: ``auto``, ``cpu`` or ``cuda``.
    bands, range
        For scientific images, in place of the model's own: the bands to show, from 1, and the values for black
        and white.

    Returns
    -------
    Classifier or Segmenter
    """
    url = model_file.locate(path)
    reading = validated(Reading, {"bands": bands, "range": range})
    model = open_model(url, features, network=network, device=device)
    model = model.reading_by(model.reader.overridden(reading.bands, reading.range))
    return Segmenter(url, model) if model.description.task == "pixels" else Classifier(url, model)
