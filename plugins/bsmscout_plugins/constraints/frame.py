"""Closing an open contour along the frame of its plot."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from bsmscout.plugin import Floats, Number, OptionError, Options

FAR = 1e100
"""Stands for infinity, in units of the contour's size. Its square is still a finite number."""
_MARGIN = 1e-9
"""The frame is moved out by this much, so that a point on it, such as a massless particle, is inside the region."""
_SIDES = ("left", "bottom", "right", "top")


class Frame(Options):
    """The sides of the plot that the region reaches, and where they lie. `inf` or `-inf` continues it without end."""

    left: Number | None = None
    """The lowest x."""
    bottom: Number | None = None
    """The lowest y."""
    right: Number | None = None
    """The highest x."""
    top: Number | None = None
    """The highest y."""


def along_frame(first: Floats, last: Floats, sides: Mapping[str, float]) -> tuple[Floats, Floats]:
    """The two edges from the contour's ends straight to the frame, and the edges along it, each of shape (n, 2, 2).

    The contour spans 0 to 1 on both axes. A side that cuts through it is moved out to its extent.
    """
    starts = [k for k, side in enumerate(_SIDES) if side in sides and _SIDES[k - 1] not in sides]
    if len(starts) != 1:
        raise OptionError("close", "give one side of the plot, or two or three sides that meet at its corners")
    chain = [(starts[0] + step) % 4 for step in range(len(sides))]  # An even number is a side at a fixed x.
    for k in chain:
        if sides[_SIDES[k]] >= 1 if k < 2 else sides[_SIDES[k]] <= 0:
            raise OptionError(f"close.{_SIDES[k]}", "this side lies at the opposite end of the contour, or past it")

    def moved_to(point: Floats, k: int) -> Floats:
        place, moved = np.clip(sides[_SIDES[k]], -FAR, FAR), point.copy()
        moved[k % 2] = min(place, 0) - _MARGIN if k < 2 else max(place, 1) + _MARGIN
        return moved

    def gap(point: Floats, k: int) -> float:
        return abs(point[k % 2] - (k >= 2))

    swap = gap(last, chain[0]) + gap(first, chain[-1]) < gap(first, chain[0]) + gap(last, chain[-1])
    one, other = (last, first) if swap else (first, last)
    path = [moved_to(one, chain[0])]
    for k in chain[1:]:
        path.append(moved_to(path[-1], k))
    path.append(moved_to(other, chain[-1]))
    # Each edge starts at its nearer end, since no digit of a point survives a subtraction from FAR.
    borders = [sorted(edge, key=lambda end: np.abs(end).sum()) for edge in pairwise(path) if (edge[0] != edge[1]).any()]
    legs = [(one, path[0]), (other, path[-1])]
    return np.array(legs[::-1] if swap else legs), np.array(borders).reshape(-1, 2, 2)
