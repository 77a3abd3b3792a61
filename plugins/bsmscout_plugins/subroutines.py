"""Functions that only compiled kernels call, translated with less work than numba's own way takes.

numba would optimise each such function and turn it into machine code, and do so again in each caller, at each depth of
calls. A subroutine stays LLVM code until its kernel is finished. With the two savings below, that halves the wait at
a kernel's first use.
"""

import copy
import functools
from collections.abc import Callable
from typing import Any, TypeVar

from numba import types
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager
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


class _Translator(compiler.CompilerBase):
    """Runs only those passes of numba that loops over numbers need."""

    def define_pipelines(self) -> list[PassManager]:
        passes = PassManager("subroutine")
        passes.add_pass(untyped_passes.TranslateByteCode)
        passes.add_pass(untyped_passes.FixupArgs)
        passes.add_pass(untyped_passes.IRProcessing)
        passes.add_pass(untyped_passes.GenericRewrites)
        passes.add_pass(typed_passes.NopythonTypeInference)
        passes.passes += compiler.DefaultPassBuilder.define_nopython_lowering_pipeline(self.state).passes
        passes.finalize()
        return [passes]


@functools.cache
def _typing_context() -> Any:
    """numba's own, with a memory. It would work out the type of float + float anew at each of thousands of places."""
    context = copy.copy(cpu_target.typing_context)
    resolve = cpu_target.typing_context.resolve_function_type
    known = functools.cache(lambda function, arguments, keywords: resolve(function, arguments, dict(keywords)))
    context.resolve_function_type = lambda function, arguments, keywords: known(
        function, tuple(arguments), tuple(dict(keywords).items())
    )
    return context


def subroutine(function: F, **options: Any) -> F:
    """Let kernels call it, with positional arguments. It stays an ordinary function in Python.

    It may allocate nothing, and each of its variables has one type throughout. Division by zero gives inf or NaN.
    `options` are those of `numba.njit`.
    """

    @functools.cache
    def translated(arguments: tuple[types.Type, ...]) -> Any:
        flags: Any = compiler.Flags()
        cpu_target.options.parse_as_flags(flags, {"nopython": True, "error_model": "numpy", "_nrt": False, **options})
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        target = cpu_target.target_context
        library = _Unfinished(target.codegen(), function.__qualname__)
        return _Translator(_typing_context(), target, library, arguments, None, flags, {}).compile_extra(function)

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
