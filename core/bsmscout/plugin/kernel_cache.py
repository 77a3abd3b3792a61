"""numba's cache, for many workers that start at once: one of them compiles, and the others load its result."""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from numba import config
from numba.core.caching import FunctionCache

LONGEST_WAIT = 180.0
"""Seconds. Then a worker compiles for itself, since a queue may have suspended the job that holds the lock."""
LOOK_EVERY = 0.1
"""Seconds between two tries for the lock."""


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """On a file system without locks, each worker compiles for itself."""
    with ExitStack() as stack:
        with suppress(OSError):
            file, end = stack.enter_context(path.open("a")), time.monotonic() + LONGEST_WAIT
            while time.monotonic() < end:
                with suppress(BlockingIOError):
                    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(LOOK_EVERY)
        yield


class _SharedCache(FunctionCache):
    """After a miss it takes a lock and looks again. It holds the lock until `compiling` is closed."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self.compiling, self._lock = ExitStack(), Path(self.cache_path, f"{function.__name__}.lock")

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (code := super().load_overload(signature, context)) is not None:
            return code
        self.compiling.enter_context(_locked(self._lock))
        return super().load_overload(signature, context)


def _temporary_cache(function: Any) -> _SharedCache:
    """In this machine's temporary folder. A cache holds code, so nobody else may be able to write there."""
    folder = Path(tempfile.gettempdir(), f"numba-cache-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    if (status := folder.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(folder)
    settings: Any = config
    chosen, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
    try:
        return _SharedCache(function)
    finally:
        settings.CACHE_DIR = chosen


def cache_on_disk(kernel: Any) -> None:
    """In the first writable one of: NUMBA_CACHE_DIR, the source's folder, the user's cache, the temporary folder."""
    for make in (_SharedCache, _temporary_cache):
        with suppress(RuntimeError, OSError):  # numba raises the first if it can write nowhere
            kernel._cache = cache = make(kernel.py_func)
            break
    else:
        return
    compile = kernel.compile

    def compile_once(signature: Any) -> Any:
        with cache.compiling:
            return compile(signature)

    kernel.compile = compile_once
