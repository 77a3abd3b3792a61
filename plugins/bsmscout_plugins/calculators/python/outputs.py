"""From what a user's function returns to numbers."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from bsmscout.plugin import Floats, PointFailed

UNPHYSICAL = "unphysical"
"""The key under which a function may return a true value, or a mask, in place of raising `Unphysical`."""


def as_mapping(result: Any) -> Mapping[str, Any]:
    if not hasattr(result, "keys"):
        raise PointFailed(f"it returned {type(result).__name__}, not a dict of outputs")
    return result if isinstance(result, Mapping) else dict(result)


def as_number(name: str, value: Any) -> float:
    if value is None or value is np.ma.masked:
        return np.nan
    if isinstance(value, numbers.Real | np.bool_):
        return float(value)
    return float(as_array(name, value, ())[()])


def as_array(name: str, value: Any, shape: tuple[int, ...]) -> Floats:
    array = np.asanyarray(value)
    if array.shape != shape:
        raise PointFailed(f"its output {name} has the wrong shape: one number for each point is expected")
    if array.dtype.kind == "O" and shape:
        return np.array([as_number(name, item) for item in array])
    if array.dtype.kind not in "biuf":
        raise PointFailed(f"its output {name} is {'complex' if array.dtype.kind == 'c' else 'not a number'}")
    return array.astype(float).filled(np.nan) if hasattr(array, "filled") else array
