"""C pointers for numba, to numbers and to the structs of `pyqmap._engine.structs`.

`p[i]`, `p + i`, `p != q` and `bool(p)` work as in C, and `p.field` as `p->field`. A struct is never
copied: indexing gives a pointer to it. Integers other than uint64 are read as int64.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)
from numpy.typing import DTypeLike

Pointer: TypeAlias = Any

_ADDRESS = ir.IntType(8).as_pointer()


class PointerType(types.Type):
    def __init__(self, target: DTypeLike) -> None:
        self.target = np.dtype(target)
        super().__init__(f"{_name(self.target)}*")


def _name(dtype: np.dtype[Any]) -> str:
    if not dtype.metadata:
        return dtype.name
    return dtype.metadata.get("name") or f"{_name(dtype.metadata['target'])}*"


@register_model(PointerType)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pointer: PointerType) -> None:
        super().__init__(manager, pointer, _ADDRESS)


def pointer_to(target: DTypeLike) -> Callable[[Any], Pointer]:
    """A jitted cast from an address or from any other pointer."""
    pointer = PointerType(target)

    def typer(_: Any, source: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            is_pointer = isinstance(source, PointerType)
            return args[0] if is_pointer else builder.inttoptr(args[0], _ADDRESS)

        return pointer(source), generate

    return cast(Callable[[Any], Pointer], intrinsic(typer))


def on_stack(target: DTypeLike, count: int = 1) -> Callable[[], Pointer]:
    """A jitted function that gives unset memory, which lasts until its caller returns."""
    pointer = PointerType(target)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        memory = cgutils.alloca_once(
            builder, ir.IntType(8), size=pointer.target.itemsize * count, name="stack"
        )
        memory.align = 64
        return memory

    return cast(Callable[[], Pointer], intrinsic(lambda _: (pointer(), generate)))


def _type_read(dtype: np.dtype[Any]) -> Any:
    if dtype.names:
        return PointerType(dtype)
    if dtype.metadata:
        return PointerType(dtype.metadata["target"])
    return types.int64 if dtype.kind in "iu" and dtype.itemsize < 8 else numba.from_dtype(dtype)


def _type_stored(dtype: np.dtype[Any]) -> Any:
    return _type_read(dtype) if dtype.metadata else numba.from_dtype(dtype)


def _read(context: Any, builder: Any, dtype: np.dtype[Any], address: Any) -> Any:
    if dtype.names:
        return address
    stored = _type_stored(dtype)
    value = builder.load(builder.bitcast(address, context.get_value_type(stored).as_pointer()))
    return context.cast(builder, value, stored, _type_read(dtype))


def _write(
    context: Any, builder: Any, dtype: np.dtype[Any], address: Any, value: Any, given: Any
) -> None:
    value = context.cast(builder, value, given, _type_stored(dtype))
    builder.store(value, builder.bitcast(address, value.type.as_pointer()))


def _field(builder: Any, pointer: PointerType, address: Any, name: str) -> tuple[Any, Any]:
    dtype, offset = cast(Any, pointer.target.fields)[name]
    return dtype, builder.gep(address, [ir.IntType(64)(offset)], inbounds=True)


def _define(operation: Any, result: Callable[[PointerType], Any]) -> Callable[[Any], Any]:
    """Type an operation on a pointer, an index and perhaps a value. It decorates the lowering."""

    @infer_global(operation)
    class Template(AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            if not isinstance(args[0], PointerType):
                return None
            return result(args[0])(args[0], *[types.int64][: len(args) - 1], *args[2:])

    return cast(
        Callable[[Any], Any], lower_builtin(operation, PointerType, types.VarArg(types.Any))
    )


@_define(operator.add, lambda pointer: pointer)
@_define(operator.iadd, lambda pointer: pointer)
def _element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    offset = builder.mul(args[1], args[1].type(signature.args[0].target.itemsize))
    return builder.gep(args[0], [offset], inbounds=True)


@_define(operator.getitem, lambda pointer: _type_read(pointer.target))
def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = _element(context, builder, signature, args)
    return _read(context, builder, signature.args[0].target, address)


@_define(operator.setitem, lambda pointer: types.none)
def _set(context: Any, builder: Any, signature: Any, args: Any) -> None:
    pointer, _, given = signature.args
    address = _element(context, builder, signature, args)
    _write(context, builder, pointer.target, address, args[2], given)


@_define(bool, lambda pointer: types.boolean)
def _is_set(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return cgutils.is_not_null(builder, args[0])


@infer_global(operator.ne)
class _Differ(AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        return types.boolean(*args) if all(isinstance(a, PointerType) for a in args) else None


@lower_builtin(operator.ne, PointerType, PointerType)
def _differ(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.icmp_unsigned("!=", *args)


@infer_getattr
class _Fields(AttributeTemplate):
    key = PointerType

    def generic_resolve(self, pointer: PointerType, name: str) -> Any:
        return _type_read(pointer.target[name]) if name in (pointer.target.names or ()) else None


@lower_getattr_generic(PointerType)
def _get_field(context: Any, builder: Any, pointer: PointerType, address: Any, name: str) -> Any:
    return _read(context, builder, *_field(builder, pointer, address, name))


@lower_setattr_generic(PointerType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    pointer, given = signature.args
    _write(context, builder, *_field(builder, pointer, args[0], name), args[1], given)
