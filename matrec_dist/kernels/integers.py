"""Integer vectors, for dot products of 8-bit and 16-bit values."""

from llvmlite.ir import IntType, IRBuilder, Value, VectorType
from numba.core import types
from numba.core.base import BaseContext
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature

from matrec_dist.kernels.options import AVX2, WIDE, Compiled
from matrec_dist.kernels.vector_type import I32, Arguments, Definition, Vector, call_llvm, intrinsic, shuffle, splat

#: How many int16 values fill a register.
REGISTER = 32 if WIDE else 16


@intrinsic
def rounded(_: TypingContext, vector: Vector) -> Definition:
    """The whole number nearest to each float32 lane, still as float32. Halves go to the even one.

    Parameters
    ----------
    vector : Lanes

    Returns
    -------
    Lanes
    """

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        return call_llvm(builder, f"llvm.rint.v{vector.lanes}f32", args[0].type, args[0])

    return vector(vector), build


@intrinsic
def as_integers(_: TypingContext, vector: Vector, dtype: types.NumberClass) -> Definition:
    """Whole float32 values as short integers. Those that do not fit wrap round.

    Parameters
    ----------
    vector : Lanes
        Within the range of int32.
    dtype : type
        Such as ``np.int16``.

    Returns
    -------
    Lanes
    """
    result = Vector(dtype.instance_type, vector.lanes)

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        return builder.trunc(builder.fptosi(args[0], VectorType(I32, vector.lanes)), context.get_value_type(result))

    return result(vector, dtype), build


def _neighbours_added(builder: IRBuilder, products: Value) -> Value:
    count = products.type.count
    even = shuffle(builder, products, products, range(0, count, 2))
    odd = shuffle(builder, products, products, range(1, count, 2))
    return builder.add(even, odd)


def _byte_products(builder: IRBuilder, unsigned: Value, signed: Value) -> Value:
    """Of one register each."""
    if WIDE or AVX2:
        name = "llvm.x86.avx512.pmaddubs.w.512" if WIDE else "llvm.x86.avx2.pmadd.ub.sw"
        return call_llvm(builder, name, VectorType(IntType(16), REGISTER), unsigned, signed)
    wide = VectorType(IntType(16), 2 * REGISTER)
    return _neighbours_added(builder, builder.mul(builder.zext(unsigned, wide), builder.sext(signed, wide)))


@intrinsic
def add_byte_products(_: TypingContext, sums: Vector, pairs: Vector, packed: types.Integer) -> Definition:
    """Two steps of many dot products of bytes, whose multiplications x86 does in one instruction.

    Parameters
    ----------
    sums : Lanes
        Twice `REGISTER` int16 values. They wrap round, so only the final sums need fit.
    pairs : Lanes
        Twice as many int8, from -64 to 64. With larger ones, x86 would saturate.
    packed : int32
        The uint8 values ``a, b, a, b``.

    Returns
    -------
    Lanes
        ``sums[i] + pairs[2i] * a + pairs[2i + 1] * b``.
    """

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        unsigned = builder.bitcast(splat(builder, args[2], REGISTER // 2), VectorType(IntType(8), 2 * REGISTER))
        halves = [shuffle(builder, args[1], args[1], range(at, at + 2 * REGISTER)) for at in (0, 2 * REGISTER)]
        low, high = (_byte_products(builder, unsigned, half) for half in halves)
        return builder.add(args[0], shuffle(builder, low, high, range(2 * REGISTER)))

    return sums(sums, pairs, types.int32), build


@intrinsic
def add_pair_products(_: TypingContext, sums: Vector, a: Vector, b: Vector) -> Definition:
    """A step of one long dot product of int16 values.

    Parameters
    ----------
    sums : Lanes
        int32.
    a, b : Lanes
        Twice as many int16.

    Returns
    -------
    Lanes
        ``sums[i] + a[2i] * b[2i] + a[2i + 1] * b[2i + 1]``.
    """

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        wide = VectorType(I32, a.lanes)
        products = builder.mul(builder.sext(args[1], wide), builder.sext(args[2], wide))
        return builder.add(args[0], _neighbours_added(builder, products))

    return sums(sums, a, b), build


@intrinsic
def greater(_: TypingContext, a: Vector, b: Vector) -> Definition:
    """The greater signed integer in each lane.

    Parameters
    ----------
    a, b : Lanes

    Returns
    -------
    Lanes
    """

    def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
        return builder.select(builder.icmp_signed(">", *args), *args)

    return a(a, a), build


def _reduction(operation: str) -> Compiled:
    @intrinsic
    def reduce(_: TypingContext, vector: Vector) -> Definition:
        def build(context: BaseContext, builder: IRBuilder, _: Signature, args: Arguments) -> Value:
            name = f"llvm.vector.reduce.{operation}.v{vector.lanes}i{args[0].type.element.width}"
            return call_llvm(builder, name, args[0].type.element, args[0])

        return vector.dtype(vector), build

    return reduce


#: The sum of a vector of signed integers.
integer_total = _reduction("add")
#: The greatest lane of one.
greatest = _reduction("smax")
