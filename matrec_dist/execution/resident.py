"""A model that tasks use without carrying it: each worker reads it from its file once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

M = TypeVar("M")
R = TypeVar("R")

_on_this_worker: dict[str, Any] = {}


@dataclass
class Resident(Generic[M]):
    """A model by its key, with the way to read it."""

    key: str
    read: Callable[[], M]
    model: M | None = None  #: where it is in this process already; it never travels

    def __reduce__(self) -> tuple[object, ...]:
        return Resident, (self.key, self.read)

    def apply(self, function: Callable[..., R], *arguments: object) -> R:
        """``function(model, *arguments)``. A worker keeps only the model that it used last."""
        model = self.model or _on_this_worker.get(self.key)
        if model is None:
            _on_this_worker.clear()
            model = _on_this_worker[self.key] = self.read()
        return function(model, *arguments)
