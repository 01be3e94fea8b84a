"""Fixed-width vectors for the tuned kernels, with the decorators that kernels need.

The vectors are plain LLVM ones, which the compiler maps to AVX-512, AVX2 or NEON. Those of float32 support
``+``, ``-`` and ``*``. Offsets count the elements of a C-contiguous array, and are not checked.

Each ``@intrinsic`` is called with the Numba types of its arguments, while a kernel is compiled. It returns a
signature, and a function that emits the LLVM instructions. Kernels call it without its first parameter.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite.ir import Constant, FloatType, FunctionType, IntType, IRBuilder, Value, VectorType
from llvmlite.ir import Type as IRType
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.cpython.unsafe import numbers
from numba.extending import models, overload, register_model

from matrec_dist.kernels.cache import compiled as compiled
from matrec_dist.kernels.options import FAST_MATH, Compiled, inline, kernel
from matrec_dist.kernels.options import WIDE as WIDE

#: A vector as a kernel sees it. Python has no such value.
Lanes: TypeAlias = Any
#: An intrinsic's arguments, as LLVM values.
Arguments = Sequence[Value]
#: An intrinsic's signature, and what emits its instructions.
Definition = tuple[Signature, Callable[[BaseContext, IRBuilder, Signature, Arguments], Value | None]]

intrinsic: Callable[..., Compiled] = numba.extending.intrinsic
trailing_zeros: Compiled = numbers.trailing_zeros
_I32 = IntType(32)


class Vector(types.Type):
    """The Numba type of ``lanes`` values of one ``dtype``."""

    def __init__(self, dtype: types.Type, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, VectorType(element, vector.lanes))


def _pointer(
    context: BaseContext, builder: IRBuilder, array_type: types.Array, array: Value, offset: Value, vector: VectorType
) -> Value:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _shuffle(builder: IRBuilder, a: Value, b: Value, order: Iterable[int]) -> Value:
    order = list(order)
    return builder.shuffle_vector(a, b, Constant(VectorType(_I32, len(order)), order))


def _splat(builder: IRBuilder, value: Value, lanes: int) -> Value:
    """A vector with ``value`` in every lane."""
    one = builder.insert_element(Constant(VectorType(value.type, lanes), None), value, _I32(0))
    return _shuffle(builder, one, one, [0] * lanes)


def _llvm(builder: IRBuilder, name: str, result: IRType, *args: Value, fastmath: Sequence[str] = ()) -> Value:
    """Call one of LLVM's own functions."""
    signature = FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args, fastmath=fastmath)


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
        return builder.load(_pointer(context, builder, array, args[0], args[1], kind), typ=kind, align=1)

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
        builder.store(args[2], _pointer(context, builder, array, args[0], args[1], args[2].type), align=1)

    return types.void(array, types.intp, vector), build


def _arithmetic(symbol: Compiled, instruction: str) -> None:
    """Define ``vector <symbol> (vector or scalar)`` on float32 lanes."""

    @intrinsic
    def apply(_: TypingContext, a: Vector, b: types.Type) -> Definition:
        def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
            right = args[1] if isinstance(b, Vector) else _splat(builder, args[1], a.lanes)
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
        return _llvm(builder, f"llvm.fabs.v{vector.lanes}f32", args[0].type, args[0])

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
        return _llvm(builder, name, kind, kind(0), args[0], fastmath=FAST_MATH)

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
        return _llvm(builder, name, FloatType(), args[0], fastmath=("nnan", "nsz"))

    return types.float32(vector), build


@intrinsic
def lanes_from(_: TypingContext, vector: Vector, least: types.Float) -> Definition:
    """Which lanes hold ``least`` or more.

    Parameters
    ----------
    vector : Lanes
        Up to 64 float32 values.
    least : float32

    Returns
    -------
    uint64
        A bit for each lane, the first lane's lowest.
    """

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        holds = builder.fcmp_ordered(">=", args[0], _splat(builder, args[1], vector.lanes))
        return builder.zext(builder.bitcast(holds, IntType(vector.lanes)), IntType(64))

    return types.uint64(vector, types.float32), build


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
            return _shuffle(builder, args[0], args[0], lanes)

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


@intrinsic
def add_pair_products(_: TypingContext, sums: Vector, pairs: Vector, packed: types.Integer) -> Definition:
    """Two steps of many integer dot products, which x86 does in one instruction.

    Parameters
    ----------
    sums : Lanes
        int32.
    pairs : Lanes
        Twice as many int16.
    packed : int32
        Two int16 values, ``a`` and ``b``.

    Returns
    -------
    Lanes
        ``sums[i] + pairs[2i] * a + pairs[2i + 1] * b``.
    """

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        n = sums.lanes
        wide = VectorType(_I32, 2 * n)
        other = builder.bitcast(_splat(builder, args[2], n), args[1].type)
        products = builder.mul(builder.sext(args[1], wide), builder.sext(other, wide))
        even = _shuffle(builder, products, products, range(0, 2 * n, 2))
        odd = _shuffle(builder, products, products, range(1, 2 * n, 2))
        return builder.add(args[0], builder.add(even, odd))

    return sums(sums, pairs, types.int32), build


@intrinsic
def keep_greater(_: TypingContext, best: Vector, best_tags: Vector, values: Vector, tags: Vector) -> Definition:
    """Lane by lane, the greater of two int32 values, and its tag. Ties keep ``best``.

    Parameters
    ----------
    best, best_tags, values, tags : Lanes
        int32.

    Returns
    -------
    best, best_tags : Lanes
    """
    result = types.UniTuple(best, 2)

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        greater = builder.icmp_signed(">", args[2], args[0])
        chosen = [builder.select(greater, args[2], args[0]), builder.select(greater, args[3], args[1])]
        return context.make_tuple(builder, result, chosen)

    return result(best, best_tags, values, tags), build


@intrinsic
def greatest(_: TypingContext, values: Vector, tags: Vector) -> Definition:
    """The greatest int32 lane, and the least tag among the lanes that hold it.

    Parameters
    ----------
    values, tags : Lanes
        int32.

    Returns
    -------
    value, tag : int32
    """
    result = types.UniTuple(types.int32, 2)

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        n = values.lanes
        top = _llvm(builder, f"llvm.vector.reduce.smax.v{n}i32", _I32, args[0])
        holds = builder.icmp_signed("==", args[0], _splat(builder, top, n))
        candidates = builder.select(holds, args[1], _splat(builder, _I32(2**31 - 1), n))
        tag = _llvm(builder, f"llvm.vector.reduce.smin.v{n}i32", _I32, candidates)
        return context.make_tuple(builder, result, [top, tag])

    return result(values, tags), build
