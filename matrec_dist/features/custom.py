"""Users' own features: a function given to the Python API, or an installed package's entry point."""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from functools import wraps
from importlib.metadata import entry_points
from types import CodeType
from typing import Any

import numpy as np

from matrec_dist.errors import UsageError
from matrec_dist.features.feature import Feature
from matrec_dist.features.image import Descriptors, Image

ENTRY_POINTS = "matrec.features"


def installed() -> dict[str, Any]:
    """Entry points by name, not yet loaded."""
    return {point.name: point for point in entry_points(group=ENTRY_POINTS)}


def from_function(function: Callable[..., Any]) -> Feature:
    """``function(image)`` returns one vector for the image, a row for each descriptor, or `Descriptors`."""

    @wraps(function)
    def extract(image: Image, **options: Any) -> Descriptors:
        found = function(image, **options)
        if not isinstance(found, Descriptors):
            rows = np.atleast_2d(np.asarray(found, np.float32))
            found = Descriptors(rows, np.full((len(rows), 2), 0.5, np.float32), np.ones(len(rows), np.float32))
        if found.values.ndim != 2 or not np.isfinite(found.values).all():
            raise UsageError(f"the feature {function.__name__} must return finite numbers in 1 or 2 dimensions")
        return found

    trial = function(Image(np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)))
    whole = not isinstance(trial, Descriptors) and np.ndim(trial) < 2
    version = hashlib.sha256(b"\0".join(_source(function, set()))).hexdigest()[:32]
    return Feature(extract, encoding="standard" if whole else "histogram", version=version)


def _source(value: Any, seen: set[int]) -> Iterator[bytes]:
    """A function's source, with the helpers of its own package and the constants that it refers to."""
    if not inspect.isfunction(value):
        yield pickle.dumps(value, protocol=4)
        return
    seen.add(id(value))
    codes = list(_codes(value.__code__))
    try:
        yield inspect.getsource(value).strip().encode()
    except OSError:  # typed at a prompt
        for code in codes:
            constants = [item for item in code.co_consts if not isinstance(item, CodeType)]
            yield code.co_code + repr((code.co_names, constants)).encode()
    used = [value.__globals__.get(name) for code in codes for name in code.co_names]
    used += [cell.cell_contents for cell in value.__closure__ or ()]
    used += [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    package = str(value.__module__).partition(".")[0]
    for item in used:
        helper = inspect.isfunction(item) and str(item.__module__).partition(".")[0] == package
        if (helper and id(item) not in seen) or _is_data(item):
            yield from _source(item, seen)


def _is_data(item: Any) -> bool:
    if isinstance(item, list | tuple | dict):
        return all(map(_is_data, item.items() if isinstance(item, dict) else item))
    return isinstance(item, int | float | str | bytes | np.ndarray | np.generic)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
