"""Settings of a feature, an encoding or a classifier: its keyword parameters, checked by their annotations."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from matrec_dist.aliases import Json, Setting
from matrec_dist.errors import UsageError
from matrec_dist.settings.names import unknown

STRICT = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
M = TypeVar("M", bound=BaseModel)


@cache
def schema(target: Callable[..., object]) -> type[BaseModel]:
    """A pydantic model of the parameters of ``target`` that have defaults."""
    fields: Json = {}
    for name, parameter in inspect.signature(target, eval_str=True).parameters.items():
        if parameter.default is not parameter.empty:
            annotated = parameter.annotation is not parameter.empty
            fields[name] = (parameter.annotation if annotated else type(parameter.default), parameter.default)
    return create_model("Options", __config__=STRICT, **fields)


def option_names(target: Callable[..., object]) -> list[str]:
    """The names of the settings of ``target``."""
    return [name for name, p in inspect.signature(target).parameters.items() if p.default is not p.empty]


def checked(target: Callable[..., object], given: Mapping[str, Setting], section: str) -> Json:
    """Every setting of ``target``: the given values converted, and defaults for the rest."""
    return validated(schema(target), given, f"{section}.").model_dump(mode="json")


def validated(model: type[M], given: Mapping[str, Setting], prefix: str = "") -> M:
    """The values as a ``model``, or a `UsageError` that names the first bad one, after ``prefix``."""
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


def as_list(value: Setting) -> list[Setting]:
    """``a,b`` and ``a+b`` are lists as typed on a command line; ``1e+3`` is a number."""
    if not isinstance(value, str):
        return list(value) if isinstance(value, list | tuple) else [value]
    parts = re.split(r",|(?<![\d.][eE])\+", value.strip().removeprefix("[").removesuffix("]"))
    return [part.strip(" '\"") for part in parts if part.strip()]
