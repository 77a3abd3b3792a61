"""Functions that only compiled kernels call.

numba would optimise each such function and turn it into machine code, and do so again in each caller, at each depth of
calls. A subroutine stays LLVM code until the kernel is finished, which halves the time of the first compilation.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

F = TypeVar("F", bound=Callable[..., Any])


class _Unfinished(JITCodeLibrary):
    """Code that is only ever linked into other code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def subroutine(function: F, **options: Any) -> F:
    """Let kernels call it, with positional arguments. It allocates nothing, and stays an ordinary function in Python.

    `options` are those of `numba.njit`. Division by zero gives inf or NaN.
    """

    @functools.cache
    def translated(arguments: tuple[types.Type, ...]) -> Any:
        flags, target = compiler.Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, {"nopython": True, "error_model": "numpy", "_nrt": False, **options})
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        library = _Unfinished(target.codegen(), function.__qualname__)
        return compiler.compile_extra(cpu_target.typing_context, target, function, arguments, None, flags, {}, library)

    class Signatures(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[types.Type, ...], keywords: dict[str, Any]) -> Any:
            # Otherwise each constant that a caller passes, such as 0 or True, would be a type of its own.
            return None if keywords else translated(tuple(map(types.unliteral, arguments))).signature

    infer_global(function, types.Function(Signatures))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = translated(signature.args)
        context.add_linking_libs([code.library])
        return context.call_internal(builder, code.fndesc, signature, arguments)

    return function
