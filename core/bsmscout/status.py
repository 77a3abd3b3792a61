"""What became of a point."""

import functools
import re
from enum import IntEnum


class Status(IntEnum):
    """The four ways in which the evaluation of a point can end."""

    VALID = 0
    """Every constraint was evaluated and holds. From a calculator: nothing went wrong."""
    EXCLUDED = 1
    """A bound fails."""
    UNPHYSICAL = 2
    """No such model exists."""
    FAILED = 3
    """A calculator crashed or timed out, or a value that was needed is not a finite number."""


STATUS_NAMES = tuple(status.name.lower() for status in Status)
NOT_FINITE = (" is NaN", " is infinite")
"""How the reason ends for a point that lacks a value."""
_NUMBER = re.compile(r"(?<![\w\[.])[-+]?\d*\.\d+(?:e[-+]?\d+)?|\d+e[-+]\d+", re.IGNORECASE)


@functools.lru_cache(maxsize=1024)
def kind_of(reason: str) -> str:
    """A reason without the decimal numbers that differ from point to point."""
    return _NUMBER.sub("#", reason)


class Timeout(str):
    """The reason of a point that ran out of time. Its type tells it from a calculator's own words about a timeout."""
