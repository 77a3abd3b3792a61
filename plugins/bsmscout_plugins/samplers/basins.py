"""How small a basin descents from random starts can have missed."""

import math

MISSED = 0.05
"""The chance that all descents miss a basin of the stated size."""


def smallest_basin(descents: int) -> float:
    """As a share p of the box. Such a basin is missed with the chance (1 - p)^descents."""
    return 1 - MISSED ** (1 / descents)


def descents_for(basin: float) -> int:
    """The inverse of `smallest_basin`."""
    return math.ceil(math.log(MISSED) / math.log1p(-basin))
