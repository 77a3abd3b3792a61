"""What became of a point."""

import functools
import re
from enum import IntEnum


class Status(IntEnum):
    VALID = 0
    """Every constraint was evaluated and holds. From a calculator: nothing went wrong."""
    EXCLUDED = 1
    """A bound fails."""
    UNPHYSICAL = 2
    """No such model exists."""
    FAILED = 3
    """A calculator crashed or timed out, or a value that was needed is not a finite number."""


STATUS_NAMES = tuple(status.name.lower() for status in Status)
TIMEOUT = "timeout after"
"""How the reason of a point that ran out of time begins, after its calculator's name."""
_NUMBER = re.compile(r"(?<![\w\[.])[-+]?\d*\.\d+(?:e[-+]?\d+)?|\d+e[-+]\d+", re.IGNORECASE)


@functools.lru_cache(maxsize=1024)
def kind_of(reason: str) -> str:
    """A reason without the decimal numbers that differ from point to point."""
    return _NUMBER.sub("#", reason)


def timed_out(reason: str) -> bool:
    return f": {TIMEOUT}" in reason
