"""Loading, storing and float32 arithmetic on fixed-width vectors, with the decorators that kernels need.

Vectors of float32 support ``+``, ``-``, ``*`` and ``/``. Offsets count the elements of a C-contiguous array, and are
not checked.
"""

import operator
from collections.abc import Iterable

import numpy as np
from llvmlite.ir import FloatType, IntType, IRBuilder, Value, VectorType
from numba.core import types
from numba.core.base import BaseContext
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.cpython.unsafe import numbers
from numba.extending import overload

from matrec_dist.kernels.cache import compiled as compiled
from matrec_dist.kernels.options import FAST_MATH, Compiled, inline, kernel
from matrec_dist.kernels.options import WIDE as WIDE
from matrec_dist.kernels.vector_type import Arguments, Definition, Vector, call_llvm, intrinsic, pointer, shuffle, splat
from matrec_dist.kernels.vector_type import Lanes as Lanes

trailing_zeros: Compiled = numbers.trailing_zeros


@intrinsic(prefer_literal=True)
def load(_: TypingContext, array: types.Array, offset: types.Integer, lanes: types.Integer) -> Definition | None:
    """Read ``array.flat[offset:offset + lanes]``.

    Parameters
    ----------
    array : numpy.ndarray
        C-contiguous.
    offset : int
    lanes : int
        A constant.

    Returns
    -------
    Lanes
        Of the array's type.
    """
    if not isinstance(lanes, types.IntegerLiteral) or array.layout != "C":
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        kind = context.get_value_type(vector)
        return builder.load(pointer(context, builder, array, args[0], args[1], kind), typ=kind, align=1)

    return vector(array, types.intp, lanes), build


@intrinsic
def store(_: TypingContext, array: types.Array, offset: types.Integer, vector: Vector) -> Definition | None:
    """Set ``array.flat[offset:offset + lanes] = vector``.

    Parameters
    ----------
    array : numpy.ndarray
        C-contiguous.
    offset : int
    vector : Lanes
        Of the array's type.
    """
    if array.layout != "C" or array.dtype != vector.dtype:
        return None

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> None:
        builder.store(args[2], pointer(context, builder, array, args[0], args[1], args[2].type), align=1)

    return types.void(array, types.intp, vector), build


@intrinsic
def transpose_block(
    _: TypingContext,
    source: types.Array,
    start: types.Integer,
    stride: types.Integer,
    target: types.Array,
    target_start: types.Integer,
    target_stride: types.Integer,
) -> Definition:
    """Copy eight rows of eight 32-bit values, so that they become columns.

    Parameters
    ----------
    source, target : numpy.ndarray
        C-contiguous.
    start, target_start : int
        The offset of each one's first row.
    stride, target_stride : int
        From one row's offset to the next's.
    """
    kind = VectorType(FloatType(), 8)
    # Each round interleaves pairs of rows, in runs of one, two and then four lanes.
    rounds = [
        (1, (0, 8, 2, 10, 4, 12, 6, 14), (1, 9, 3, 11, 5, 13, 7, 15)),
        (2, (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)),
        (4, (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)),
    ]

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> None:
        def addresses(array_type: types.Array, array: Value, first: Value, step: Value) -> list[Value]:
            offsets = [builder.add(first, builder.mul(step, step.type(row))) for row in range(8)]
            return [pointer(context, builder, array_type, array, offset, kind) for offset in offsets]

        rows = [builder.load(address, typ=kind, align=1) for address in addresses(source, *args[:3])]
        for run, low, high in rounds:
            for row in range(8):
                if not row & run:
                    a, b = rows[row], rows[row + run]
                    rows[row], rows[row + run] = shuffle(builder, a, b, low), shuffle(builder, a, b, high)
        for values, address in zip(rows, addresses(target, *args[3:]), strict=True):
            builder.store(values, address, align=1)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), build


def _arithmetic(symbol: Compiled, instruction: str) -> None:
    """Define ``vector <symbol> (vector or scalar)`` on float32 lanes."""

    @intrinsic
    def apply(_: TypingContext, a: Vector, b: types.Type) -> Definition:
        def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
            right = args[1] if isinstance(b, Vector) else splat(builder, args[1], a.lanes)
            if instruction in ("<", ">"):
                return builder.select(builder.fcmp_ordered(instruction, args[0], right), args[0], right)
            return getattr(builder, instruction)(args[0], right, flags=FAST_MATH)

        return a(a, a if isinstance(b, Vector) else a.dtype), build

    @overload(symbol)
    def _(a: types.Type, b: types.Type) -> Compiled | None:
        def implementation(a: types.Type, b: types.Type) -> Lanes:
            return apply(a, b)

        return implementation if isinstance(a, Vector) and a.dtype == types.float32 else None


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The lesser value in each lane. For kernels only.

    Parameters
    ----------
    a : Lanes
    b : Lanes or float32

    Returns
    -------
    Lanes
    """
    raise NotImplementedError


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The greater value in each lane. For kernels only.

    Parameters
    ----------
    a : Lanes
    b : Lanes or float32

    Returns
    -------
    Lanes
    """
    raise NotImplementedError


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")
_arithmetic(minimum, "<")
_arithmetic(maximum, ">")


@intrinsic
def absolute(_: TypingContext, vector: Vector) -> Definition:
    """The absolute value of each float32 lane.

    Parameters
    ----------
    vector : Lanes

    Returns
    -------
    Lanes
    """

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        return call_llvm(builder, f"llvm.fabs.v{vector.lanes}f32", args[0].type, args[0])

    return vector(vector), build


@intrinsic
def inverse_root(_: TypingContext, vector: Vector) -> Definition:
    """One over the square root of each float32 lane.

    Parameters
    ----------
    vector : Lanes

    Returns
    -------
    Lanes
    """

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        lanes = args[0].type
        root = call_llvm(builder, f"llvm.sqrt.v{vector.lanes}f32", lanes, args[0], fastmath=FAST_MATH)
        return builder.fdiv(lanes([1.0] * vector.lanes), root, flags=FAST_MATH)

    return vector(vector), build


@intrinsic
def total(_: TypingContext, vector: Vector) -> Definition:
    """The sum of a float32 vector's lanes.

    Parameters
    ----------
    vector : Lanes

    Returns
    -------
    float32
    """

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        name, kind = f"llvm.vector.reduce.fadd.v{vector.lanes}f32", FloatType()
        return call_llvm(builder, name, kind, kind(0), args[0], fastmath=FAST_MATH)

    return types.float32(vector), build


@intrinsic
def largest(_: TypingContext, vector: Vector) -> Definition:
    """The greatest of a float32 vector's lanes, none of which is NaN.

    Parameters
    ----------
    vector : Lanes

    Returns
    -------
    float32
    """

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        name = f"llvm.vector.reduce.fmax.v{vector.lanes}f32"
        return call_llvm(builder, name, FloatType(), args[0], fastmath=("nnan", "nsz"))

    return types.float32(vector), build


@intrinsic
def lanes_from(_: TypingContext, vector: Vector, least: types.Number) -> Definition:
    """Which lanes hold ``least`` or more.

    Parameters
    ----------
    vector : Lanes
        Up to 64 float32 values, or signed integers.
    least : float32 or int

    Returns
    -------
    uint64
        A bit for each lane, the first lane's lowest.
    """

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        compare = builder.fcmp_ordered if vector.dtype == types.float32 else builder.icmp_signed
        holds = compare(">=", args[0], splat(builder, args[1], vector.lanes))
        return builder.zext(builder.bitcast(holds, IntType(vector.lanes)), IntType(64))

    return types.uint64(vector, vector.dtype), build


def rearranging(order: Iterable[int]) -> Compiled:
    """Make the operation ``vector[order]``, for kernels.

    Parameters
    ----------
    order : iterable of int
        Lanes may repeat, so the result may be wider.

    Returns
    -------
    callable
        From a vector to a vector.
    """
    lanes = [int(lane) for lane in order]

    @intrinsic
    def rearrange(_: TypingContext, vector: Vector) -> Definition:
        def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
            return shuffle(builder, args[0], args[0], lanes)

        return Vector(vector.dtype, len(lanes))(vector), build

    return rearrange


@inline
def bin_shares(offsets: Lanes, bins: int) -> Lanes:
    """Share a vote linearly between the two nearest bins of a circular histogram.

    Parameters
    ----------
    offsets : Lanes
        How far each bin lies from the vote, in bins.
    bins : int
        Round the whole circle.

    Returns
    -------
    Lanes
        Each bin's share, from 0 to 1.
    """
    half = np.float32(bins / 2)
    return maximum(absolute(absolute(offsets) - half) - (half - np.float32(1)), np.float32(0))


@kernel
def aligned_zeros(count: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no wide load straddles two.

    Parameters
    ----------
    count : int

    Returns
    -------
    numpy.ndarray
        ``(count,)`` float32.
    """
    spare = np.zeros(count + 15, np.float32)
    first = np.int64(15 - (spare.ctypes.data // 4 + 15) % 16)
    return spare[first : first + count]
