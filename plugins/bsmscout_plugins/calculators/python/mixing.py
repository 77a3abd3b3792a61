"""Noticing a vectorized function whose answer for one point depends on the others."""

from collections.abc import Callable

import numpy as np

from bsmscout.plugin import Floats

_TOLERANCE = 0.01
"""An adaptive solver may share its steps among the points."""


def mixed_outputs(together: Floats, alone: Callable[[int], Floats]) -> list[int]:
    """The rows of these values, shape (outputs, points), that are different for the first or last point alone."""
    ends = [0, together.shape[1] - 1]
    try:
        first, second = (np.stack([alone(point) for point in ends], axis=1) for _ in range(2))
    except Exception:  # it need not work on a single point
        return []
    floor = 1e-9 * np.abs(together).max(axis=1, where=np.isfinite(together), initial=0.0, keepdims=True)
    differs = ~np.isclose(first, together[:, ends], rtol=_TOLERANCE, atol=floor, equal_nan=True)
    return np.flatnonzero((differs & (first == second)).any(axis=1)).tolist()  # one that is random says nothing
