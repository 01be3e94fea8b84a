"""A loaded model, and using it here or on workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import TypeVar, cast

from matrec_dist.api.inputs import Input, Inputs, Masks
from matrec_dist.api.session import Where
from matrec_dist.data.reader import Reader
from matrec_dist.errors import MatrecError
from matrec_dist.execution.local import KMEANS
from matrec_dist.execution.preflight import Needs
from matrec_dist.execution.resident import Resident
from matrec_dist.files import digest
from matrec_dist.model.model import Model
from matrec_dist.model.saving import read_model
from matrec_dist.settings.recipe import Branch, Recipe

R = TypeVar("R")
SENT_TOGETHER = 1024  # items of an iterator, where a cluster was asked for


def needs_of(branches: Sequence[Branch], *read: str) -> Needs:
    """What workers need for these branches: the files to ``read``, and each network's weights and memory."""
    needs = Needs(list(read))
    if any("words" in branch.encoding_options for branch in branches):
        needs.modules = KMEANS
    networks = {branch.options["weights"]: branch for branch in branches if branch.extractor.pin}
    for branch in networks.values():
        feature = branch.extractor
        if feature.pin:
            needs.networks.append(partial(feature.pin, branch.options))
        if feature.gpu_room:
            needs.gpu_rooms.append(partial(feature.gpu_room, branch.options))
        if feature.memory:
            needs.memory += feature.memory(branch.options) - Needs.memory
    return needs


@dataclass
class Loaded:
    """A model and the file that it came from."""

    url: str
    model: Model = field(repr=False)

    @property
    def classes(self) -> list[str]:
        """The names of its classes, in the order of their numbers."""
        return self.model.classes

    @property
    def features(self) -> list[str]:
        """The names of the features that it uses."""
        return self.model.recipe.features

    def needs(self) -> Needs:
        """What a worker needs to use it."""
        return needs_of(self.model.recipe.branches, self.url)

    def task(self, function: Callable[..., list[R]], *arguments: object) -> Callable[[list], list[R]]:
        """``function(model, *arguments, batch)``, for this process or for a worker, which reads the file once."""
        key = digest(self.model.stamp, [branch.options for branch in self.model.recipe.branches])
        read = partial(_read_again, self.url, self.model.recipe, self.model.reader, self.model.stamp)
        return partial(Resident(key, read, self.model).apply, function, *arguments)


def _read_again(url: str, recipe: Recipe, reader: Reader, stamp: str) -> Model:
    """``recipe`` and ``reader`` are the caller's, with its own features' code, its networks and its settings."""
    replaced = MatrecError(f"{url} was replaced after it was loaded; load it again")

    def attach(saved: Recipe) -> Recipe:
        if saved.features != recipe.features:
            raise replaced
        return recipe

    model = read_model(url, attach).reading_by(reader)
    if model.stamp != stamp:
        raise replaced
    return model


def as_they_come(inputs: Inputs, masks: Masks, where: Where) -> Iterator[tuple[Inputs, Masks]]:
    """Inputs and their masks, in the portions that are answered together.

    An iterator, such as a camera's frames, is read an item at a time, so that each answer comes before the next
    item is asked for. Anything else is one portion.
    """
    if not isinstance(inputs, Iterator) or hasattr(inputs, "read"):
        yield inputs, masks
        return
    count = SENT_TOGETHER if where.scheduler or where.spec else 1
    remaining_masks = None if masks is None else iter(cast("Iterable[Input | None]", masks))
    while portion := list(islice(inputs, count)):
        yield portion, None if remaining_masks is None else list(islice(remaining_masks, len(portion)))


def gathered(inputs: Inputs) -> Inputs:
    """An iterator's items as a list, which can be shared out among workers; anything else as it is."""
    return list(inputs) if isinstance(inputs, Iterator) and not hasattr(inputs, "read") else inputs
