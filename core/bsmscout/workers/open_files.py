"""Flushing the files that the user's code keeps open. A worker is killed at the end, so Python would not do it."""

import gc
import io
import weakref
from contextlib import suppress

MOST_SEARCHES = 6
"""A search takes a walk through all objects, so code that opens a new file for each point gets only a few."""


class OpenFiles:
    """The file objects that were open for writing at the last search."""

    def __init__(self) -> None:
        self._files: weakref.WeakSet[io.IOBase] = weakref.WeakSet()
        self._searches = self._opened = 0

    def flush(self, opened: int) -> None:
        """`opened` counts the files that the code has opened for writing so far."""
        if opened > self._opened and self._searches < MOST_SEARCHES:
            self._searches, self._opened = self._searches + 1, opened
            kinds = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
            self._files.update(each for each in gc.get_objects() if type(each) in kinds)
        for file in list(self._files) if self._searches else ():
            with suppress(OSError, ValueError):  # it is closed, or the code's own trouble
                file.flush()
