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

_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]

#: Whether the target has 32 registers of 512 bits, which decides how large a kernel's tile may be.
WIDE = "+avx512bw" in (binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES)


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
    watch_source(cast(FunctionType, function))
    dispatcher: Compiled = numba.njit(nogil=True, fastmath=set(FAST_MATH), error_model="numpy")(function)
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
