"""Settings of a feature, an encoding or a classifier: its keyword parameters, checked by their annotations."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from matrec_dist.errors import UsageError
from matrec_dist.settings.names import unknown

STRICT = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
M = TypeVar("M", bound=BaseModel)


@cache
def schema(target: Callable[..., Any]) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (type(p.default) if p.annotation is p.empty else p.annotation, p.default)
        for name, p in inspect.signature(target, eval_str=True).parameters.items()
        if p.default is not p.empty
    }
    return create_model("Options", __config__=STRICT, **fields)


def option_names(target: Callable[..., Any]) -> list[str]:
    return [name for name, p in inspect.signature(target).parameters.items() if p.default is not p.empty]


def checked(target: Callable[..., Any], given: Mapping[str, Any], section: str) -> dict[str, Any]:
    """Every setting of ``target``: the given values converted, and defaults for the rest."""
    return validated(schema(target), given, f"{section}.").model_dump(mode="json")


def validated(model: type[M], given: Mapping[str, Any], prefix: str = "") -> M:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"][:1]))
        if first["type"] == "extra_forbidden":
            raise unknown("setting", prefix + name, [prefix + field for field in model.model_fields]) from None
        if first["type"] == "missing":
            raise UsageError(f"{prefix}{name} is missing") from None
        message = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise UsageError(f"{prefix}{name} cannot be {first['input']!r}: {message}") from None


def as_list(value: Any) -> list[Any]:
    """``a,b`` and ``a+b`` are lists as typed on a command line; ``1e+3`` is a number."""
    if not isinstance(value, str):
        return list(value) if isinstance(value, list | tuple) else [value]
    parts = re.split(r",|(?<![\d.][eE])\+", value.strip().removeprefix("[").removesuffix("]"))
    return [part.strip(" '\"") for part in parts if part.strip()]
