"""A map inside users' `@njit` and `@cfunc` functions.

To numba a kernel is the two addresses that `Engine.addresses` gives, and a reference that keeps
the engine alive. An argument brings them along at run time, so cached code holds none. A
global or a closure variable is compiled in as a *dynamic* address, which numba refuses to cache.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import lower_constant
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_builtin,
    models,
    register_model,
    unbox,
)

from pyqmap._engine.interface import Engine
from pyqmap._engine.single import warn_of_missing_key
from pyqmap._model import Control, Model

# Compiled code is never unloaded, so the kernels that it has captured must live as long.
_CAPTURED: set["Kernel"] = set()

_METHOD = "pyqmap.kernel.map_event"
_WORD, _DOUBLE = ir.IntType(64), ir.DoubleType()


class Kernel:
    """What `QuantileMap.kernel` gives. `map_event` works in jitted code and in Python."""

    def __init__(self, owner: Any, model: Model, engine: Engine) -> None:
        self.map_event: Callable[..., Any] = owner.map_event
        if any(control.labels for control in model.controls):
            self.map_event = partial(_on_codes, owner.map_event, model.controls)
        self._owner, self._engine = owner, engine
        self._plan_address, self._function_address = engine.addresses()
        self._numba_type_ = _KernelType(len(model.inputs), len(model.stages), model.wants_key)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._owner, "kernel")


def _on_codes(
    map_event: Callable[..., Any], controls: Sequence[Control], *values: Any, key: Any = None
) -> Any:
    """In Python too a kernel takes codes, so that a function does the same without `@njit`."""
    labelled = list(values)
    for place, (control, code) in enumerate(zip(controls, values, strict=False)):
        if control.labels is None:
            continue
        if isinstance(code, str | bytes):
            raise TypeError(
                f"the value of {control.name!r} is {code!r:.80}, but a kernel takes a code; "
                "use the label's index in the control's labels"
            )
        is_code = 0 <= code < len(control.labels) and code == int(code)
        labelled[place] = control.labels[int(code)] if is_code else None
    return map_event(*labelled, key=key)


class _KernelType(types.Type):
    def __init__(self, n_inputs: int, n_targets: int, wants_key: bool) -> None:
        self.n_inputs, self.n_targets, self.wants_key = n_inputs, n_targets, wants_key
        super().__init__(f"pyqmap.kernel({n_inputs}, {n_targets}, {wants_key})")


@register_model(_KernelType)
class _KernelModel(models.StructModel):
    def __init__(self, manager: Any, kernel: _KernelType) -> None:
        owner = types.MemInfoPointer(types.voidptr)
        members = [("owner", owner), ("plan", types.voidptr), ("function", types.voidptr)]
        super().__init__(manager, kernel, members)


@unbox(_KernelType)
def _unbox(kernel: _KernelType, instance: Any, unboxer: Any) -> NativeValue:
    api, native = unboxer.pyapi, cgutils.create_struct_proxy(kernel)(*unboxer[:2])
    for field in "plan", "function":
        address = api.object_getattr_string(instance, f"_{field}_address")
        setattr(native, field, api.long_as_voidptr(address))
        api.decref(address)
    native.owner = api.nrt_meminfo_new_from_pyobject(native.plan, instance)
    return NativeValue(native._getvalue())


@lower_constant(_KernelType)
def _capture(context: Any, builder: Any, kernel: _KernelType, instance: Kernel) -> Any:
    _CAPTURED.add(instance)
    native = cgutils.create_struct_proxy(kernel)(context, builder)
    native.plan = context.add_dynamic_addr(builder, instance._plan_address, info="plan")
    native.function = context.add_dynamic_addr(builder, instance._function_address, info="kernel")
    return native._getvalue()


class _MapEvent(AbstractTemplate):
    key = _METHOD

    def generic(self, values: Any, keywords: Any) -> Any:
        kernel, key = self.this, keywords.get("key", types.none)
        if set(keywords) - {"key"}:
            raise TypingError(f"map_event got {list(keywords)}; its only keyword is key")
        if len(values) != kernel.n_inputs:
            raise TypingError(
                f"map_event got {len(values)} values; give {kernel.n_inputs}, as in qmap.inputs"
            )
        for value in values:
            if not isinstance(value, types.Integer | types.Float | types.Boolean):
                raise TypingError(f"map_event got a value of type {value}; use numbers")
        words = _word_types(key)
        if key == types.none:
            if kernel.wants_key:
                warn_of_missing_key()
        elif not words or not all(isinstance(word, types.Integer) for word in words):
            raise TypingError(f"key has the type {key}; use an integer or a tuple of them")

        count = kernel.n_targets
        result = types.float64 if count == 1 else types.UniTuple(types.float64, count)
        names = [f"value{index}" for index in range(len(values))] + list(keywords)
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return result(*[types.float64] * len(values), *keywords.values()).replace(
            recvr=kernel, pysig=inspect.Signature([inspect.Parameter(n, kind) for n in names])
        )


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _KernelType

    def resolve_map_event(self, kernel: _KernelType) -> Any:
        return types.BoundFunction(_MapEvent, kernel)


def _word_types(key: Any) -> list[Any]:
    return list(key) if isinstance(key, types.BaseTuple) else [key]


@lower_builtin(_METHOD, _KernelType, types.VarArg(types.Any))
def _map_event(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kernel, key, words = signature.args[0], signature.args[-1], []
    if len(args) > 1 + kernel.n_inputs and key != types.none:
        is_tuple = isinstance(key, types.BaseTuple)
        values = cgutils.unpack_tuple(builder, args[-1]) if is_tuple else [args[-1]]
        words = [
            context.cast(builder, word, given, types.int64)
            for word, given in zip(values, _word_types(key), strict=True)
        ]
    inputs, keys = (
        cgutils.alloca_once_value(builder, cgutils.pack_array(builder, values, element))
        for values, element in ((args[1 : 1 + kernel.n_inputs], _DOUBLE), (words, _WORD))
    )
    out = cgutils.alloca_once(builder, context.get_value_type(signature.return_type))
    native = cgutils.create_struct_proxy(kernel)(context, builder, value=args[0])
    arguments = [native.plan, _WORD(1), inputs, _WORD(len(words)), keys, _WORD(0), out]
    function = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.bitcast(native.function, function.as_pointer()), arguments)
    return builder.load(out)
