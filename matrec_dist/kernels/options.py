"""The options with which Numba compiles every kernel."""

from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

import numba
from llvmlite import binding

from matrec_dist.kernels.cache import enable_cache, watch_source

#: A function that Numba compiles. It checks the types itself, when it does so.
Compiled = Callable[..., Any]

#: LLVM's fast-math flags, without the two that assume there is no NaN or infinity.
FAST_MATH = ("contract", "reassoc", "arcp", "nsz", "afn")

_CHOSEN_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = binding.get_host_cpu_features().flatten() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES

#: Whether the target has 32 registers of 512 bits, which decides how large a kernel's tile may be.
WIDE = "+avx512bw" in _FEATURES
#: Whether it has x86's integer instructions of 256 bits.
AVX2 = "+avx2" in _FEATURES


def kernel(function: Compiled) -> Compiled:
    """Compile a loop on its first call: cached on disk, on one thread, without the GIL.

    Parameters
    ----------
    function : callable
        Written in Numba's subset of Python. Its indices are not checked.

    Returns
    -------
    callable
        It is compiled again after an edit to its file, to this package, or to a helper or constant that it uses.
    """
    return _compiled(function, set(FAST_MATH))


def exact_kernel(function: Compiled) -> Compiled:
    """A `kernel` that keeps the order of its arithmetic, and so rounds as Python does.

    Parameters
    ----------
    function : callable
        Written in Numba's subset of Python. Its indices are not checked.

    Returns
    -------
    callable
    """
    return _compiled(function, set())


def _compiled(function: Compiled, fast_math: set[str]) -> Compiled:
    watch_source(cast(FunctionType, function))
    dispatcher: Compiled = numba.njit(nogil=True, fastmath=fast_math, error_model="numpy")(function)
    if isinstance(dispatcher, numba.core.dispatcher.Dispatcher):  # not under NUMBA_DISABLE_JIT
        enable_cache(dispatcher)
    return dispatcher


def inline(function: Compiled) -> Compiled:
    """Compile a helper into the kernels that call it.

    Any helper that rounds must be one. A kernel that another calls is optimised twice, and a process runs one
    version when it has just compiled it, and the other when it reads the cache.

    Parameters
    ----------
    function : callable
        Written in Numba's subset of Python.

    Returns
    -------
    callable
        It takes the options of the kernel that calls it.
    """
    watch_source(cast(FunctionType, function))
    return numba.njit(inline="always")(function)
