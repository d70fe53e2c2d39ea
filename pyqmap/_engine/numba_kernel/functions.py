"""Helper functions that are optimised once, as part of the kernel that calls them.

`numba.njit` would optimise each helper, with all that it calls, and again in every caller, which
makes these kernels take ten times as long to compile.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from numba import types
from numba.core import codegen, compiler
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

_Function = TypeVar("_Function", bound=Callable[..., Any])


def jit(function: _Function) -> _Function:
    """Let kernels call `function`, with positional arguments. Python cannot."""
    return _register(function, always_inline=False)


def inline(function: _Function) -> _Function:
    return _register(function, always_inline=True)


class _LinkedOnly(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _register(function: _Function, always_inline: bool) -> _Function:
    @cache
    def compiled(args: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model, flags.forceinline = "numpy", always_inline
        contexts = cpu_target.typing_context, cpu_target.target_context
        library = _LinkedOnly(cpu_target.target_context.codegen(), function.__name__)
        return compiler.compile_extra(*contexts, function, args, None, flags, {}, library=library)

    class Template(AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            return compiled(tuple(map(types.unliteral, args))).signature

    infer_global(function, types.Function(Template))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        callee = compiled(signature.args)
        context.add_linking_libs([callee.library])
        # Kernels never raise, so the status need not be checked.
        return context.call_internal_no_propagate(builder, callee.fndesc, signature, args)[1]

    return function
