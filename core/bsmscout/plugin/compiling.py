"""Compiling hot loops with numba."""

import functools
import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])

after_compiling: list[Callable[[], None]] = []
"""Called each time, so that a display can leave the pause out of its rate."""


@functools.cache
def _numba() -> Any:
    """Loaded only where a scan has compiled code, as that takes half a second."""
    import numba
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, _: object) -> None:
            if after_compiling and not self.said:
                self.said = True
                logging.getLogger("bsmscout").info("Compiling, for up to 20 seconds. This happens only the first time.")

        def on_end(self, _: object) -> None:
            for listener in after_compiling:
                listener()

    event.register("numba:compile", Announcer())
    return numba


@functools.cache
def _folder_stamp(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


@overload
def compiled(function: F, /) -> F: ...
@overload
def compiled(**options: Any) -> Callable[[F], F]: ...
def compiled(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit`, cached on disk, without the GIL, and with division by zero giving inf or NaN.

    Processes that share a cache folder compile once among them. By itself numba would miss a change in another file
    whose function this one calls, so the cache is also named after the whole folder.
    """
    if function is None:
        return functools.partial(compiled, **options)
    function.__qualname__ += f"_{_folder_stamp(Path(function.__code__.co_filename).parent):08x}"
    kernel = _numba().njit(**{"nogil": True, "error_model": "numpy", **options})(function)
    if kernel is not function:  # NUMBA_DISABLE_JIT is not set
        from bsmscout.plugin.kernel_cache import cache_on_disk

        cache_on_disk(kernel)
    return kernel
