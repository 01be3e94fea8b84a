"""Numba's disk cache, keyed by all that is compiled into a kernel.

Numba itself watches only the file that defines a kernel, refuses one that it has nowhere to cache, and sets up its
whole compiler to read one. Changing those needs its private classes, so ``pyproject.toml`` bounds its version.
"""

import hashlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numpy as np
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

# Files are hashed when they are imported: by the time a kernel is compiled, they may have been edited.
_SOURCE_DIGESTS: dict[FunctionType, bytes] = {}
_PACKAGE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).digest()


def watch_source(function: FunctionType) -> None:
    """Make the kernels that use ``function`` depend on its file.

    Parameters
    ----------
    function : function
        A kernel or an inlined helper, before Numba wraps it.
    """
    path = Path(inspect.getfile(function))
    source = path.read_bytes() if path.is_file() else function.__code__.co_code
    _SOURCE_DIGESTS[function] = hashlib.sha256(source).digest()


def enable_cache(dispatcher: Dispatcher) -> None:
    """Keep a kernel's machine code on disk. Where no folder is writable, each process compiles it afresh.

    Parameters
    ----------
    dispatcher : numba.core.dispatcher.Dispatcher
        The kernel, made without ``cache=True``.
    """
    if cache_folder(dispatcher.py_func):
        dispatcher._cache = _KernelCache(dispatcher.py_func)  # type: ignore[attr-defined]


def cache_folder(function: object) -> Path | None:
    """Where Numba would cache a function.

    Parameters
    ----------
    function : function

    Returns
    -------
    pathlib.Path or None
        The first that is writable of ``NUMBA_CACHE_DIR``, the function's ``__pycache__`` and the user's cache.
    """
    try:
        return Path(FunctionCache(function).cache_path)
    except RuntimeError:
        return None


def compiled() -> bool:
    """Whether any kernel is in the cache yet.

    Returns
    -------
    bool
        Always false where no folder is writable.
    """
    folder = cache_folder(compiled)
    if folder is None:
        return False
    if folder.name == "__pycache__":
        return any(folder.parents[1].glob("*/__pycache__/*.nbi"))
    return any(folder.parent.glob("*/*.nbi"))


class _KernelCache(FunctionCache):
    def load_overload(self, signature: object, context: object) -> object:
        """Machine code needs only Numba's runtime, unless it hashes strings. The compiler sets itself up if need be."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
        return None

    def _index_key(self, signature: object, codegen: object) -> tuple[object, ...]:
        digest = hashlib.sha256(_PACKAGE_DIGEST)
        for part in _ingredients(self._py_func, set()):
            digest.update(part)
        return (*super()._index_key(signature, codegen), digest.hexdigest())


def _ingredients(value: object, seen: set[FunctionType]) -> Iterator[bytes]:
    """The digests of the helpers' files and the values of the constants that Numba reaches from ``value``."""
    if isinstance(value, Dispatcher):
        value = value.py_func
    if isinstance(value, FunctionType) and value in _SOURCE_DIGESTS and value not in seen:
        seen.add(value)
        yield _SOURCE_DIGESTS[value]
        yield from _ingredients(tuple(_globals_read(value)), seen)
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, np.ndarray | np.generic):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif isinstance(value, int | float | str):
        yield repr(value).encode()


def _globals_read(function: FunctionType) -> Iterator[object]:
    """The values of the global names in a function, and of ``module.name``."""
    names = list(_names(function.__code__))
    for name in names:
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType):
            yield from (vars(value).get(attribute) for attribute in names)
        else:
            yield value


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
