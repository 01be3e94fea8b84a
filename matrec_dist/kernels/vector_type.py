"""The Numba type of a fixed-width vector, and what its operations are written with.

The vectors are plain LLVM ones, which the compiler maps to AVX-512, AVX2 or NEON.

Each ``@intrinsic`` is called with the Numba types of its arguments, while a kernel is compiled. It returns a
signature, and a function that emits the LLVM instructions. Kernels call it without its first parameter.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numba
from llvmlite.ir import Constant, FunctionType, IntType, IRBuilder, Value, VectorType
from llvmlite.ir import Type as IRType
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import models, register_model

from matrec_dist.kernels.options import Compiled

#: A vector as a kernel sees it. Python has no such value.
Lanes: TypeAlias = Any
#: An intrinsic's arguments, as LLVM values.
Arguments = Sequence[Value]
#: An intrinsic's signature, and what emits its instructions.
Definition = tuple[Signature, Callable[[BaseContext, IRBuilder, Signature, Arguments], Value | None]]

intrinsic: Callable[..., Compiled] = numba.extending.intrinsic
I32 = IntType(32)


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


def pointer(
    context: BaseContext, builder: IRBuilder, array_type: types.Array, array: Value, offset: Value, vector: VectorType
) -> Value:
    """The address of a vector that starts at ``array.flat[offset]``."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def shuffle(builder: IRBuilder, a: Value, b: Value, order: Iterable[int]) -> Value:
    """The lanes of ``a`` and then ``b``, in that order."""
    order = list(order)
    return builder.shuffle_vector(a, b, Constant(VectorType(I32, len(order)), order))


def splat(builder: IRBuilder, value: Value, lanes: int) -> Value:
    """A vector with ``value`` in every lane."""
    one = builder.insert_element(Constant(VectorType(value.type, lanes), None), value, I32(0))
    return shuffle(builder, one, one, [0] * lanes)


def call_llvm(builder: IRBuilder, name: str, result: IRType, *args: Value, fastmath: Sequence[str] = ()) -> Value:
    """Call one of LLVM's own functions."""
    signature = FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args, fastmath=fastmath)
