"""Opening a model of either kind, here or on a worker."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from matrec_dist.errors import DamagedFile, MatrecError
from matrec_dist.execution.preflight import Needs
from matrec_dist.execution.resident import Resident
from matrec_dist.files import digest
from matrec_dist.pipeline.model import Description, Model
from matrec_dist.pipeline.segmentation.model import SegmentationDescription, SegmentationModel
from matrec_dist.settings.recipe import Branch, Recipe
from matrec_dist.settings.resolve import attached, own_features
from matrec_dist.store import model_file

M = TypeVar("M", Model, SegmentationModel)


@contextmanager
def trusting(url: str) -> Iterator[None]:
    """A model whose parts do not fit together is a damaged file, whichever step trips over it."""
    try:
        yield
    except (ValueError, LookupError, TypeError, ArithmeticError) as error:
        raise DamagedFile(url, str(error).partition("\n")[0]) from None


def open_model(url: str, features: Sequence[Any] = (), **placement: str | None) -> Any:
    """``placement`` may name the ``network``'s folder and the ``device``."""
    attributes, stages = model_file.read(url)
    own, given = own_features(features), {name: value for name, value in placement.items() if value}
    with trusting(url):
        attributes["recipe"] = attached(Recipe.model_validate(attributes["recipe"]), own, given)
        return _build(attributes, stages)


def _build(attributes: Mapping[str, Any], stages: Mapping[str, Any]) -> Model | SegmentationModel:
    model: Model | SegmentationModel
    if attributes["task"] == "segmentation":
        model = SegmentationModel(SegmentationDescription.model_validate(attributes), stages)
    else:
        model = Model(Description.model_validate(attributes), stages)
    model.outputs, model.trained_on  # noqa: B018  (building these checks the dictionaries)
    return model


def needs_of(branches: Sequence[Branch], *read: str) -> Needs:
    """Networks need memory, and their weights on every worker."""
    needs = Needs(list(read))
    for branch in {b.options["weights"]: b for b in branches if b.extractor.pin}.values():
        pin, memory, gpu_room = branch.extractor.pin, branch.extractor.memory, branch.extractor.gpu_room
        needs.networks += [partial(pin, branch.options)] if pin else []
        needs.gpu_rooms += [partial(gpu_room, branch.options)] if gpu_room else []
        needs.memory += memory(branch.options) - 2**30 if memory else 0
    return needs


@dataclass
class Loaded(Generic[M]):
    url: str
    model: M = field(repr=False)

    @property
    def classes(self) -> list[str]:
        return self.model.classes

    @property
    def features(self) -> list[str]:
        return self.model.recipe.features

    def needs(self) -> Needs:
        return needs_of(self.model.recipe.branches, self.url)

    def task(self, function: Callable[..., list[Any]], *arguments: Any) -> Callable[[list[Any]], list[Any]]:
        """``function(model, *arguments, batch)``, for this process or a worker."""
        key = digest(self.model.stamp, [branch.options for branch in self.model.recipe.branches])
        read = partial(_read_again, self.url, self.model.recipe, self.model.stamp)
        return partial(_apply, self.url, Resident(key, read, self.model), function, *arguments)


def _read_again(url: str, recipe: Recipe, stamp: str) -> Model | SegmentationModel:
    """``recipe`` is the caller's, which has its own features' code and says where networks are."""
    saved, stages = model_file.read(url)
    model = _build(saved | {"recipe": recipe}, stages)
    if model.stamp != stamp or Recipe.model_validate(saved["recipe"]).features != recipe.features:
        raise MatrecError(f"{url} was replaced after it was loaded; load it again")
    return model


def _apply(url: str, model: Resident, *arguments: Any) -> Any:
    with trusting(url):
        return model.apply(*arguments)
