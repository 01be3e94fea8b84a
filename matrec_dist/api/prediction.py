"""`load`, and predicting with what it returns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import isnan
from typing import NamedTuple, TypeVar

from matrec_dist import files
from matrec_dist.aliases import Setting
from matrec_dist.api.inputs import Given, Inputs, Masks, check_confidence, read_inputs, strictly
from matrec_dist.api.models import Loaded, as_they_come, gathered
from matrec_dist.api.segmenting import Segmenter
from matrec_dist.api.session import Where
from matrec_dist.data.sources import Source
from matrec_dist.data.video import EVERY
from matrec_dist.errors import NoEvidence, UnreadablePhoto, unknown_label
from matrec_dist.execution.runner import batch_size
from matrec_dist.model.evidence import Evidence
from matrec_dist.model.model import Model
from matrec_dist.model.saving import open_model
from matrec_dist.settings.options import validated
from matrec_dist.settings.schema import Reading
from matrec_dist.store import model_file
from matrec_dist.tasks.base import label_text

T = TypeVar("T")
Listed = tuple[Source, dict[str, str]]  #: a photo, and its row in the list that named it


@dataclass(frozen=True)
class Prediction:
    """What a model says of one photo.

    Attributes
    ----------
    path : str or None
        None for an array or bytes.
    label : str
        Its class; or its labels, joined by ``;``. It is ``unknown`` for a stranger, below the least confidence
        asked for, and wherever there is a ``problem``; or ``(unknown)``, if a class is itself called ``unknown``.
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


class Policy(NamedTuple):
    """When a photo's label is ``unknown``. The fields are as for `Classifier.stream`."""

    min_confidence: float = 0
    always_answer: bool = False


def _prediction(model: Model, policy: Policy, source: Source, row: dict[str, str], evidence: Evidence) -> Prediction:
    about = partial(Prediction, source.name, page=source.stack_page, time=source.time, columns=row)
    unknown = unknown_label(model.classes)
    if evidence.problem:
        unreadable = not isinstance(evidence.problem, NoEvidence)
        return about(unknown, problem=source.problem(evidence.problem), unreadable=unreadable)
    latitude, longitude = evidence.place or (None, None)
    turned_away = evidence.unknown and not policy.always_answer
    unsure = evidence.confidence < policy.min_confidence
    return about(
        unknown if turned_away or unsure else label_text(model.classes, evidence.chosen),
        evidence.confidence,
        dict(zip(model.classes, evidence.probabilities.tolist(), strict=True)),
        novelty=None if isnan(evidence.novelty) else evidence.novelty,
        latitude=latitude,
        longitude=longitude,
    )


def _predict_batches(
    model: Model, policy: Policy, finish: Callable[[Prediction], T], batch: int, photos: list[Listed]
) -> list[tuple[T, tuple[str, ...]]]:
    """For each photo, what ``finish`` makes of its prediction, and the notes on reading it."""
    results = []
    for start in range(0, len(photos), batch):
        sources, rows = zip(*photos[start : start + batch], strict=True)
        for source, row, evidence in zip(sources, rows, model.examine(sources), strict=True):
            prediction = _prediction(model, policy, source, row, evidence)
            results.append((finish(prediction), () if evidence.problem else evidence.notes))
    return results


def ruled_out(given: Given, classes: Sequence[str]) -> list[Prediction]:
    """One for each file that a folder's layout shows to be unusable."""
    unknown = unknown_label(classes)
    return [Prediction(path, unknown, problem=reason, unreadable=True) for path, reason in given.ruled_out]


def _as_it_is(prediction: Prediction) -> Prediction:
    return prediction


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
        inputs: Inputs,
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
        policy, place = Policy(min_confidence, always_answer), Where(**where)

        def predictions() -> Iterator[Prediction]:
            for portion, portion_masks in as_they_come(inputs, masks, place):
                given = read_inputs(portion, portion_masks, every)
                yield from ruled_out(given, self.classes)
                yield from self.finished(given, _as_it_is, policy, place, batch)

        return strictly(predictions(), strict)

    def finished(
        self,
        given: Given,
        finish: Callable[[Prediction], T],
        policy: Policy,
        where: Where,
        batch: int | None = None,
    ) -> Iterator[T]:
        """What ``finish`` makes of each source's `Prediction`. Workers call it, which spares this process the work."""
        photos = list(zip(given.sources, given.rows, strict=True))
        batch = batch or usual_batch(len(photos))
        task = self.task(_predict_batches, policy, finish, batch)
        with where.runner(given.sources, self.needs()) as runner:
            for result, photo in zip(runner.map_batches("predicting", task, photos, batch), photos, strict=True):
                if isinstance(result, UnreadablePhoto):  # it killed its workers
                    yield finish(_prediction(self.model, policy, *photo, Evidence(problem=result)))
                    continue
                finished, notes = result
                for text in notes:
                    where.note_once(text)
                yield finished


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
