"""The solver's kernels, compiled by numba. A scan that is too small to repay loading numba runs them as Python."""

import functools
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from bsmscout.plugin import compiled
from bsmscout_plugins.samplers.solver import learning, metric, projection, stepping

FAST = {"reassoc", "contract"}
"""Lets sums be vectorised, and leaves NaN and inf their meaning."""
ENTRIES = ("propose", "learn")
"""The kernels that Python calls."""


def _compile(function: FunctionType) -> Any:
    from bsmscout_plugins.subroutines import subroutine  # loads numba

    if function.__name__ not in ENTRIES:
        return subroutine(function, fastmath=FAST)
    # They allocate nothing, so numba's reference counting would only cost time.
    return compiled(fastmath=FAST, _nrt=False, no_cfunc_wrapper=True)(function)


@functools.cache
def kernels(overrides: tuple[ModuleType, ...], compile: bool) -> dict[str, Callable[..., Any]]:
    """Each function of the kernel modules by name, linked so that it calls the same form of the others.

    A function of `overrides` replaces its namesake for the callers in the solver's own modules. It can still call the
    original, if it imports that under another name.
    """
    modules = (projection, metric, stepping, learning, *overrides)
    namespaces = {module.__name__: dict(vars(module)) for module in modules}
    linked: dict[FunctionType, Any] = {}
    for module in modules:
        for function in vars(module).values():
            if isinstance(function, FunctionType) and function.__module__ == module.__name__:
                copy = FunctionType(function.__code__, namespaces[module.__name__], function.__name__)
                copy.__qualname__ += "".join("_" + each.__name__.rpartition(".")[2] for each in overrides)
                linked[function] = _compile(copy) if compile else copy
    latest = {function.__name__: kernel for function, kernel in linked.items()}
    for namespace in namespaces.values():
        for name, value in namespace.items():
            if isinstance(value, FunctionType) and value in linked:
                namespace[name] = latest[name] if name == value.__name__ else linked[value]
    return latest
