"""Compiling hot loops with numba."""

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])


@functools.cache
def _folder_stamp(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


@overload
def compiled(function: F, /) -> F: ...
@overload
def compiled(**options: Any) -> Callable[[F], F]: ...
def compiled(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit`, cached on disk, without the GIL, and with division by zero giving inf or NaN.

    numba caches beside the source, or in the user's cache folder where the install is read-only. By itself it would
    miss a change in another file whose function this one calls, so the cache is also named after the whole folder.
    """
    if function is None:
        return functools.partial(compiled, **options)
    import numba

    function.__qualname__ += f"_{_folder_stamp(Path(function.__code__.co_filename).parent):08x}"
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder at all is writable
        return numba.njit(**options)(function)
