"""SIMD vectors for numba, which LLVM splits into the registers that the CPU has.

Operators work lane by lane, with a vector or a number on the right. Integers are unsigned.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.typing import DTypeLike

from pyqmap._engine.numba_kernel.pointers import Pointer

Vector: TypeAlias = Any


class _VectorType(types.Type):
    def __init__(self, lane: Any, count: int) -> None:
        self.lane, self.count = lane, count
        super().__init__(f"<{count} x {lane}>")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        lane = manager.lookup(vector.lane).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.count))


def vectors_of(
    lane: DTypeLike, count: int
) -> tuple[Callable[[Pointer], Vector], Callable[[Any], Vector]]:
    """Jitted functions that load such a vector, and that fill one with a number."""
    vector = _VectorType(numba.from_dtype(np.dtype(lane)), count)

    def load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(args[0], context.get_value_type(vector).as_pointer())
        return builder.load(address, align=1)

    def fill(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], signature.args[0], vector)

    return (
        intrinsic(lambda _, pointer: (vector(pointer), load)),
        intrinsic(lambda _, number: (vector(number), fill)),
    )


def _store(_: Any, pointer: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[1], builder.bitcast(args[0], args[1].type.as_pointer()), align=1)

    return types.none(pointer, vector), generate


def _where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(*args[:2], _as_vector(context, builder, args[2], no, yes))

    return yes(mask, yes, no), generate


store = cast(Callable[[Pointer, Vector], None], intrinsic(_store))
where = cast(Callable[[Vector, Vector, Vector], Vector], intrinsic(_where))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: _VectorType) -> Any:
    if isinstance(given, _VectorType):
        return value
    empty, zero = context.get_value_type(vector)(ir.Undefined), ir.IntType(32)(0)
    first = builder.insert_element(empty, context.cast(builder, value, given, vector.lane), zero)
    return builder.shuffle_vector(first, empty, ir.VectorType(zero.type, vector.count)(None))


def _define(operation: Any, instruction: str) -> None:
    compares = not instruction[0].isalpha()

    @infer_global(operation)
    class Template(AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            if isinstance(args[0], _VectorType):
                return (_VectorType(types.boolean, args[0].count) if compares else args[0])(*args)
            return None

    @lower_builtin(operation, _VectorType, types.Any)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, given = signature.args
        right = _as_vector(context, builder, args[1], given, vector)
        if not compares:
            return getattr(builder, instruction)(args[0], right)
        is_float = isinstance(vector.lane, types.Float)
        compare = builder.fcmp_ordered if is_float else builder.icmp_unsigned
        return compare(instruction, args[0], right)


for _operation, _instruction in {
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
    operator.lshift: "shl",
    operator.rshift: "lshr",
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.eq: "==",
}.items():
    _define(_operation, _instruction)
