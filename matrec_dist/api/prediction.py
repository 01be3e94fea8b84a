"""`load`, and predicting with what it returns."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from matrec_dist import files
from matrec_dist.api.session import Where
from matrec_dist.cluster.preflight import Needs
from matrec_dist.data.layouts import any_photos
from matrec_dist.data.photos import ArrayPhoto, Photo, Source
from matrec_dist.errors import DamagedFile, MatrecError, NoEvidence, UnreadablePhoto, UsageError
from matrec_dist.pipeline.model import Model
from matrec_dist.pipeline.runner import Runner, batch_size
from matrec_dist.settings.resolve import own_features
from matrec_dist.store import model_file

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Prediction:
    path: str | None  #: None for an array
    label: str  #: ``unknown`` below the least confidence asked for, and wherever there is a ``problem``
    confidence: float = 0.0
    probabilities: dict[str, float] = field(default_factory=dict)
    problem: str | None = None  #: why the photo could not be judged
    unreadable: bool = False


def sources(inputs: Any, masks: Any = None) -> tuple[list[Source], list[Prediction]]:
    """The photos that paths and arrays stand for, and those that a folder's layout already rules out."""
    found: list[Source] = []
    ruled_out, paths = [], []
    for item in [*_several(inputs, 4), None]:
        if isinstance(item, str | os.PathLike):
            paths.append(item)
            continue
        listing, paths = any_photos(paths), []
        found += listing.photos + ([] if item is None else [ArrayPhoto(np.asarray(item))])
        ruled_out += [
            Prediction(path, UNKNOWN, problem=why, unreadable=True) for path, why in listing.skipped
        ]
    if masks is not None:
        masks = [masks] if len(found) == 1 and not isinstance(masks, list | tuple) else _several(masks, 3)
        if len(masks) != len(found):
            raise UsageError(f"there are {len(found)} photos but {len(masks)} masks; give one for each")
        found = [_masked(source, mask) for source, mask in zip(found, masks, strict=True)]
    return found, ruled_out


def _several(given: Any, stacked_dims: int) -> list[Any]:
    single = given.ndim < stacked_dims if isinstance(given, np.ndarray) else not isinstance(given, Iterable)
    return [given] if single or isinstance(given, str) else list(given)


def _masked(source: Source, mask: Any) -> Source:
    if mask is None:
        return source
    if isinstance(source, Photo) != isinstance(mask, str | os.PathLike):
        raise UsageError("give a file's mask as a path, and an array's mask as an array")
    return replace(source, mask=files.absolute(mask) if isinstance(source, Photo) else np.asarray(mask))  # type: ignore[arg-type]


@contextmanager
def trusting(url: str) -> Iterator[None]:
    """A model whose parts do not fit together is a damaged file, whichever step trips over it."""
    try:
        yield
    except (ValueError, LookupError, TypeError, ArithmeticError) as error:
        raise DamagedFile(url, str(error).partition("\n")[0]) from None


def open_model(url: str, features: Sequence[Any] = ()) -> Model:
    attributes, stages = model_file.read(url)
    own = own_features(features)
    with trusting(url):
        model = Model.unpack(attributes, stages, own)
        model.outputs  # noqa: B018
    return model


@dataclass
class Classifier:
    """A trained model that names each photo's class."""

    url: str
    model: Model = field(repr=False)
    functions: tuple[Any, ...] = field(default=(), repr=False)

    @property
    def classes(self) -> list[str]:
        return self.model.classes

    @property
    def features(self) -> list[str]:
        return self.model.recipe.features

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
        if not 0 <= min_confidence <= 1:
            raise UsageError("the least confidence must lie between 0 and 1")
        found, ruled_out = sources(inputs, masks)

        def predictions() -> Iterator[Prediction]:
            yield from ruled_out
            with Where(**where).runner(found, Needs([self.url])) as runner:
                for result, source in zip(self.probabilities(runner, found), found, strict=True):
                    yield self._prediction(source.name, result, min_confidence)

        return (_strictly(prediction) if strict else prediction for prediction in predictions())

    def probabilities(
        self, runner: Runner, found: Sequence[Source]
    ) -> Iterator[np.ndarray | UnreadablePhoto]:
        remote = partial(_predict_saved, self.url, self.model.stamp, self.functions)
        task = remote if runner.distributed else partial(_predict, self.url, self.model)
        return runner.map_batches("predicting", task, found, max(8, batch_size(len(found))))

    def _prediction(self, name: str | None, result: np.ndarray | UnreadablePhoto, least: float) -> Prediction:
        if isinstance(result, UnreadablePhoto):
            return Prediction(
                name, UNKNOWN, problem=str(result), unreadable=not isinstance(result, NoEvidence)
            )
        label = self.classes[result.argmax()] if result.max() >= least else UNKNOWN
        return Prediction(
            name, label, float(result.max()), dict(zip(self.classes, result.tolist(), strict=True))
        )


def _strictly(prediction: Prediction) -> Prediction:
    if prediction.unreadable:
        raise MatrecError(f"{prediction.path or 'an array'}: {prediction.problem}")
    return prediction


def _predict(url: str, model: Model, batch: list[Source]) -> list[np.ndarray | UnreadablePhoto]:
    with trusting(url):
        return model.predict(batch)


@lru_cache(maxsize=1)
def _saved(url: str, stamp: str, functions: tuple[Any, ...]) -> Model:
    model = open_model(url, functions)
    if model.stamp != stamp:
        raise MatrecError(f"{url} was replaced after it was loaded; load it again")
    return model


def _predict_saved(url: str, stamp: str, functions: tuple[Any, ...], batch: list[Source]) -> list[Any]:
    return _predict(url, _saved(url, stamp, functions), batch)


def load(path: files.Location, *, features: Sequence[Any] = ()) -> Classifier:
    """Open a model, given its file or its RUN. ``features`` are your own functions that it was trained with."""
    url = model_file.locate(path)
    return Classifier(url, open_model(url, features), tuple(features))
