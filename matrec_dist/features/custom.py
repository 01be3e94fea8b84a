"""Users' own features: a function given to the Python API, or an installed package's entry point."""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from functools import wraps
from importlib.metadata import EntryPoint, entry_points

import numpy as np
from numpy.typing import ArrayLike

from matrec_dist.errors import UsageError
from matrec_dist.features.dependencies import dependencies, nested_code, source_of
from matrec_dist.features.feature import Feature
from matrec_dist.features.image import Descriptors, Image

ENTRY_POINTS = "matrec.features"
FeatureFunction = Callable[..., Descriptors | ArrayLike]


def installed() -> dict[str, EntryPoint]:
    """Entry points by name, not yet loaded."""
    return {point.name: point for point in entry_points(group=ENTRY_POINTS)}


def from_function(function: FeatureFunction) -> Feature:
    """Make a feature of a user's function.

    Parameters
    ----------
    function
        From an `Image` to one vector for it, a row for each descriptor, or `Descriptors`.

    Returns
    -------
    Feature
        Its version joins three hashes: of the source and constants, of all else that the function reads, and of its
        values on a trial image. The last covers what no inspection sees, such as a file that it opens.
    """

    @wraps(function)
    def extract(image: Image, **options: object) -> Descriptors:
        found = function(image, **options)
        if not isinstance(found, Descriptors):
            rows = np.atleast_2d(np.asarray(found, np.float32))
            found = Descriptors(rows, np.full((len(rows), 2), 0.5, np.float32), np.ones(len(rows), np.float32))
        if found.values.ndim != 2 or not np.isfinite(found.values).all():
            raise UsageError(f"the feature {function.__name__} must return finite numbers in 1 or 2 dimensions")
        return found

    trial = _trial_values(function)
    source = _hash(b"\0".join(_source_and_constants(function, set())))
    read_before = dependencies(function)
    is_repeatable = _trial_values(function).tobytes() == trial.tobytes()
    read_after = dependencies(function)
    # What a call changes, such as a counter or a random generator, is the function's scratch space.
    steady = [digest for name, digest in read_before.items() if read_after.get(name) == digest]
    version = [source, _hash(" ".join(steady).encode()), _hash(trial.tobytes() if is_repeatable else b"")]
    return Feature(extract, encoding="standard" if trial.ndim < 2 else "histogram", version="-".join(version))


def is_same_version(saved: int | str, current: int | str) -> bool:
    """Whether a model that was trained with one version of a feature may use another.

    The trial's values are left out, since they round differently on other processors. A model that holds only the
    first hash is judged by that.
    """
    saved_hashes = str(saved).split("-")[:2]
    return saved_hashes == str(current).split("-")[: len(saved_hashes)]


def _trial_values(function: FeatureFunction) -> np.ndarray:
    noise = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
    found = function(Image(noise))
    return np.array(found.values if isinstance(found, Descriptors) else found, np.float32)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _source_and_constants(value: object, seen: set[int]) -> Iterator[bytes]:
    """A function's source, with the helpers of its own package and the constants that it refers to.

    Saved models hold the hash of exactly these bytes.
    """
    if not inspect.isfunction(value):
        yield pickle.dumps(value, protocol=4)
        return
    seen.add(id(value))
    yield from source_of(value)
    used = [value.__globals__.get(name) for code in nested_code(value.__code__) for name in code.co_names]
    used += [cell.cell_contents for cell in value.__closure__ or ()]
    used += [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    package = str(value.__module__).partition(".")[0]
    for item in used:
        is_helper = inspect.isfunction(item) and str(item.__module__).partition(".")[0] == package
        if (is_helper and id(item) not in seen) or _is_constant(item):
            yield from _source_and_constants(item, seen)


def _is_constant(item: object) -> bool:
    if isinstance(item, dict):
        return all(map(_is_constant, item.items()))
    if isinstance(item, list | tuple):
        return all(map(_is_constant, item))
    return isinstance(item, int | float | str | bytes | np.ndarray | np.generic)
