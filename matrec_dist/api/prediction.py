"""`load`, and predicting with what it returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from matrec_dist import files
from matrec_dist.api.inputs import check_confidence, sources, strictly
from matrec_dist.api.models import Loaded, open_model
from matrec_dist.api.segmenting import Segmenter
from matrec_dist.api.session import Where
from matrec_dist.data.photos import Source
from matrec_dist.errors import UNKNOWN, NoEvidence, UnreadablePhoto
from matrec_dist.execution.runner import Runner, batch_size
from matrec_dist.pipeline.model import Model
from matrec_dist.store import model_file


@dataclass(frozen=True)
class Prediction:
    path: str | None  #: None for an array
    label: str  #: ``unknown`` below the least confidence asked for, and wherever there is a ``problem``
    confidence: float = 0.0
    probabilities: dict[str, float] = field(default_factory=dict)
    problem: str | None = None  #: why the photo could not be judged
    unreadable: bool = False


@dataclass
class Classifier(Loaded[Model]):
    """A trained model that names each photo's class."""

    def predict(self, inputs: Any, **options: Any) -> list[Prediction]:
        """One `Prediction` for each photo of ``inputs``: paths, folders, CSV lists or arrays, or just one.

        Options: ``masks``, one for each photo; ``min_confidence``; ``strict``, to raise on an unreadable
        photo; and ``workers``, ``scheduler``, ``cluster`` and ``progress``.
        """
        return list(self.stream(inputs, **options))

    def stream(
        self, inputs: Any, *, masks: Any = None, min_confidence: float = 0, strict: bool = False, **where: Any
    ) -> Iterator[Prediction]:
        """`predict`, yielding each result as it comes."""
        check_confidence(min_confidence)
        found, ruled_out = sources(inputs, masks)

        def predictions() -> Iterator[Prediction]:
            yield from (Prediction(path, UNKNOWN, problem=why, unreadable=True) for path, why in ruled_out)
            with Where(**where).runner(found, self.needs()) as runner:
                for result, source in zip(self.probabilities(runner, found), found, strict=True):
                    yield self._prediction(source.name, result, min_confidence)

        return strictly(predictions(), strict)

    def probabilities(self, runner: Runner, found: Sequence[Source]) -> Iterator[np.ndarray | UnreadablePhoto]:
        task = self.task(Model.predict)
        return runner.map_batches("predicting", task, found, max(8, batch_size(len(found))))

    def _prediction(self, name: str | None, result: np.ndarray | UnreadablePhoto, least: float) -> Prediction:
        if isinstance(result, UnreadablePhoto):
            return Prediction(name, UNKNOWN, problem=str(result), unreadable=not isinstance(result, NoEvidence))
        label = self.classes[result.argmax()] if result.max() >= least else UNKNOWN
        return Prediction(name, label, float(result.max()), dict(zip(self.classes, result.tolist(), strict=True)))


def load(
    path: files.Location, *, features: Sequence[Any] = (), network: str | None = None, device: str | None = None
) -> Any:
    """Open a model, given its file or its RUN, as a `Classifier` or a `Segmenter`.

    ``features`` are your own functions that it was trained with. ``network`` is the folder of its pretrained
    network's weights, if they are not where they were.
    """
    url = model_file.locate(path)
    model = open_model(url, features, network=network, device=device)
    return Classifier(url, model) if isinstance(model, Model) else Segmenter(url, model)
