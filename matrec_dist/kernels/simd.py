"""Numba's options, and fixed-width vectors for the tuned kernels.

The vectors are plain LLVM ones, which the compiler maps to AVX-512, AVX2 or NEON. They support
``+``, ``-`` and ``*``. Offsets count the elements of a C-contiguous array, and are not checked.
"""

import operator
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.cpython.unsafe import numbers
from numba.extending import models, overload, register_model

_FLAGS = ("contract", "reassoc", "arcp", "nsz", "afn")
intrinsic: Any = numba.extending.intrinsic  # kernels call these without their first parameter
trailing_zeros: Any = numbers.trailing_zeros
_I32 = ir.IntType(32)
_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]

#: Whether the target has 32 registers of 512 bits, which decides how large a kernel's tile may be.
WIDE = "+avx512bw" in (binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop with the project's options: cached on disk, one thread, no GIL."""
    return numba.njit(cache=True, nogil=True, fastmath=set(_FLAGS), error_model="numpy")(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper into the kernels that call it.

    Any helper that rounds must be one. A kernel that another calls is optimised twice, and a process runs one
    version when it has just compiled it, and the other when it reads the cache.
    """
    return numba.njit(inline="always")(function)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, vector: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _shuffle(builder: Any, a: Any, b: Any, order: Any) -> Any:
    order = list(order)
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(order)), order))


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, lanes), None), value, _I32(0))
    return _shuffle(builder, one, one, [0] * lanes)


def _llvm(builder: Any, name: str, result: Any, *args: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args, **options)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """``array.flat[offset:offset + lanes]``; ``lanes`` is a constant."""
    if not isinstance(lanes, types.IntegerLiteral) or array.layout != "C":
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = context.get_value_type(vector)
        return builder.load(_pointer(context, builder, array, args[0], args[1], kind), typ=kind, align=1)

    return vector(array, types.intp, lanes), build


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """``array.flat[offset:offset + lanes] = vector``."""
    if array.layout != "C" or array.dtype != vector.dtype:
        return None

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, array, args[0], args[1], args[2].type), align=1)

    return types.void(array, types.intp, vector), build


def _arithmetic(symbol: Callable[..., Any], instruction: str) -> Any:
    """Define ``vector <symbol> (vector or scalar)`` on float32 lanes."""

    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            right = args[1] if isinstance(b, Vector) else _splat(builder, args[1], a.lanes)
            if instruction in "<>":
                return builder.select(builder.fcmp_ordered(instruction, args[0], right), args[0], right)
            return getattr(builder, instruction)(args[0], right, flags=_FLAGS)

        return a(a, a if isinstance(b, Vector) else a.dtype), build

    @overload(symbol)
    def _(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return apply(a, b)

        return implementation if isinstance(a, Vector) and a.dtype == types.float32 else None


def minimum(a: Any, b: Any) -> Any:
    """The lesser value in each lane. For kernels only."""
    raise NotImplementedError


def maximum(a: Any, b: Any) -> Any:
    """The greater value in each lane. For kernels only."""
    raise NotImplementedError


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(minimum, "<")
_arithmetic(maximum, ">")


@intrinsic
def absolute(_: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _llvm(builder, f"llvm.fabs.v{vector.lanes}f32", args[0].type, args[0])

    return vector(vector), build


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of a float32 vector's lanes."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        name, kind = f"llvm.vector.reduce.fadd.v{vector.lanes}f32", ir.FloatType()
        return _llvm(builder, name, kind, kind(0), args[0], fastmath=_FLAGS)

    return types.float32(vector), build


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The greatest of a float32 vector's lanes, none of which is NaN."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.v{vector.lanes}f32"
        return _llvm(builder, name, ir.FloatType(), args[0], fastmath=("nnan", "nsz"))

    return types.float32(vector), build


@intrinsic
def lanes_from(_: Any, vector: Any, least: Any) -> Any:
    """A bit for each of up to 64 float32 lanes, set where it holds ``least`` or more."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        holds = builder.fcmp_ordered(">=", args[0], _splat(builder, args[1], vector.lanes))
        return builder.zext(builder.bitcast(holds, ir.IntType(vector.lanes)), ir.IntType(64))

    return types.uint64(vector, types.float32), build


def rearranging(order: Iterable[int]) -> Any:
    """The operation ``vector[order]``, for kernels. Lanes may repeat, so the result may be wider."""
    lanes = [int(lane) for lane in order]

    @intrinsic
    def rearrange(_: Any, vector: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return _shuffle(builder, args[0], args[0], lanes)

        return Vector(vector.dtype, len(lanes))(vector), build

    return rearrange


@inline
def bin_shares(offsets: Any, bins: int) -> Any:
    """What a bin gets of a vote that lies ``offsets`` bins from it, on a circle of ``bins``."""
    half = np.float32(bins / 2)
    return maximum(absolute(absolute(offsets) - half) - (half - np.float32(1)), np.float32(0))


@kernel
def aligned_zeros(count: int) -> np.ndarray:
    """float32 values that start on a cache line, so that no wide load straddles two."""
    spare = np.zeros(count + 15, np.float32)
    first = np.int64(15 - (spare.ctypes.data // 4 + 15) % 16)
    return spare[first : first + count]


@intrinsic
def add_pair_products(_: Any, sums: Any, pairs: Any, packed: Any) -> Any:
    """``sums[i] + pairs[2i] * a + pairs[2i + 1] * b``, where the int32 ``packed`` holds int16 ``a, b``."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        n = sums.lanes
        wide = ir.VectorType(_I32, 2 * n)
        other = builder.bitcast(_splat(builder, args[2], n), args[1].type)
        products = builder.mul(builder.sext(args[1], wide), builder.sext(other, wide))
        even, odd = (_shuffle(builder, products, products, range(first, 2 * n, 2)) for first in (0, 1))
        return builder.add(args[0], builder.add(even, odd))

    return sums(sums, pairs, types.int32), build


@intrinsic
def keep_greater(_: Any, best: Any, best_tags: Any, values: Any, tags: Any) -> Any:
    """Lane by lane, the greater of two int32 values, and its tag. Ties keep ``best``."""
    result = types.UniTuple(best, 2)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        greater = builder.icmp_signed(">", args[2], args[0])
        chosen = [builder.select(greater, args[2], args[0]), builder.select(greater, args[3], args[1])]
        return context.make_tuple(builder, result, chosen)

    return result(best, best_tags, values, tags), build


@intrinsic
def greatest(_: Any, values: Any, tags: Any) -> Any:
    """The greatest int32 lane, and the least tag among the lanes that hold it."""
    result = types.UniTuple(types.int32, 2)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        n = values.lanes
        top = _llvm(builder, f"llvm.vector.reduce.smax.v{n}i32", _I32, args[0])
        holds = builder.icmp_signed("==", args[0], _splat(builder, top, n))
        candidates = builder.select(holds, args[1], _splat(builder, _I32(2**31 - 1), n))
        tag = _llvm(builder, f"llvm.vector.reduce.smin.v{n}i32", _I32, candidates)
        return context.make_tuple(builder, result, [top, tag])

    return result(values, tags), build


def compiled() -> bool:
    """Whether any kernel is in Numba's cache yet."""
    from numba.core.caching import FunctionCache

    cache = Path(FunctionCache(compiled).cache_path)
    roots = cache.parents[1].glob("*/__pycache__") if cache.name == "__pycache__" else cache.parent.glob("*")
    return any(any(root.glob("*.nbi")) for root in roots)
