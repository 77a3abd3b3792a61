"""Compiling hot loops with numba."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])


@overload
def compiled(function: F, /) -> F: ...
@overload
def compiled(**options: Any) -> Callable[[F], F]: ...
def compiled(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit`, cached on disk, without the GIL, and with division by zero giving inf or NaN.

    numba caches beside the source, or in the user's cache folder where the install is read-only. It notices a change
    only in the file of the function itself, not in the files of the functions that it calls.
    """
    if function is None:
        return functools.partial(compiled, **options)
    import numba

    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder at all is writable
        return numba.njit(**options)(function)
