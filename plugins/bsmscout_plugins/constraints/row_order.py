"""Putting the rows of a curve in the order of x, unless they could be a contour."""

import numpy as np

from bsmscout.plugin import Floats, Ints, OptionError
from bsmscout_plugins.constraints.tabulated import SMALLEST

JITTER = 0.01
"""A digitizer's hand steps back by less than this share of the range of x."""
SHUFFLED = 2.5
"""Rows are shuffled if sorting shortens their line by this factor. A contour runs out and back, which gives 2."""


def along_x(rows: Floats, lines: Ints, file: object, sort: bool, log_x: bool) -> Floats:
    """`rows` has x and then each y, as they are drawn. Gives the same, with x rising."""
    if rows[0, 0] > rows[0, -1]:
        rows, lines = rows[:, ::-1], lines[::-1]
    x = rows[0]
    if (np.diff(x) >= 0).all():
        return rows
    ordered = rows[:, np.argsort(x, kind="stable")]
    scales = [x] if log_x or x.min() <= 0 else [x, np.log(x)]  # A turn at small x must not hide in a long tail.
    back = np.max([(np.maximum.accumulate(each) - each) / np.ptp(each) for each in scales], axis=0)
    if sort or (back.max() <= JITTER and _length(ordered) <= _length(rows)):
        return ordered
    if back.max() <= JITTER:  # A steep edge leans backwards, and sorting would cut a spike into the curve.
        return np.vstack([np.maximum.accumulate(x), rows[1:]])
    two_values = (np.diff(ordered[0]) == 0) & (ordered[1:, 1:] != ordered[1:, :-1]).any(axis=0)
    if SHUFFLED * _length(ordered) < _length(rows) and not two_values.any():
        return ordered
    cause = f"the line in {file} turns back at line {lines[np.argmax(back > JITTER)]}, as a contour does"
    raise OptionError("file", cause, 'For a contour, write use = "region". For a curve out of order, set sort = true.')


def _length(rows: Floats) -> float:
    """The length of the line through the finite rows, in units of its width and height."""
    rows = rows[:2, np.isfinite(rows[1])]
    if rows.shape[1] < 2:
        return 0.0
    return float(np.hypot(*np.diff(rows) / np.maximum(np.ptp(rows, axis=1, keepdims=True), SMALLEST)).sum())
