"""From what a calculator returns for an output to the floats of its columns."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bsmscout.errors import PointFailed
from bsmscout.plugin.arrays import Bools, Floats
from bsmscout.plugin.variables import Variable
from bsmscout.text_codes import encode_text

ROUNDING = 1e-10
"""An imaginary part below this share of an output's largest entry is rounding, as from `numpy.linalg.eigvals`."""
MAX_TEXT = 1000
"""Characters. Each distinct text stays in memory."""
WRONG_OUTPUT = "its output"
"""How the reason starts for an output of the wrong kind or shape, which is a mistake and no property of the point."""


def _is_missing(value: Any) -> bool:
    return (
        value is None or (isinstance(value, float) and math.isnan(value)) or getattr(value, "mask", False) is np.True_
    )


def as_array(value: Any) -> NDArray[Any] | None:
    """Floats or complex numbers with NaN, or `str` objects with None, where values are missing. None if neither."""
    try:
        array = np.asanyarray(np.nan if value is None else value)
        if array.dtype.kind in "OUT":
            cells = [None if _is_missing(cell) else cell for cell in array.ravel().tolist()]
            if any(isinstance(cell, str) for cell in cells):
                texts = all(cell is None or isinstance(cell, str) for cell in cells)
                return np.array(cells, dtype=object).reshape(array.shape) if texts else None
            array = np.array([math.nan if cell is None else complex(cell) for cell in cells]).reshape(array.shape)
            array = array if array.imag.any() else array.real
    except (TypeError, ValueError, OverflowError):
        return None
    if array.dtype.kind not in "biufc":
        return None
    array = array.astype(complex if array.dtype.kind == "c" else float, copy=False)
    return np.asarray(array.filled(np.nan) if hasattr(array, "filled") else array)


def is_complex(values: NDArray[Any]) -> Bools:
    """For each point of an array with shape (n, ...): whether an imaginary part is more than rounding."""
    entries = values.reshape(len(values), -1)
    return (np.abs(entries.imag) > ROUNDING * np.fmax.reduce(np.abs(entries.real), axis=1, keepdims=True)).any(axis=1)


@dataclass(frozen=True)
class OutputReader:
    """Reads one output. A value of another kind or shape raises `PointFailed`; None and NaN are missing values."""

    variable: Variable
    """The output that it reads."""
    advice: str = ""
    """Ends each message."""

    def refusal(self, found: str) -> PointFailed:
        """The error for a value of the wrong kind or shape. `found` says what the value is."""
        shape, kind = self.variable.shape, {"text": "text", "complex": "complex"}.get(self.variable.kind, "real")
        stored = f"as {kind}, with shape {shape}" if shape else f"as one {kind}{'' if kind == 'text' else ' number'}"
        return PointFailed(f"{WRONG_OUTPUT} {self.variable.name} {found}. It is stored {stored}. {self.advice}".strip())

    def at_point(self, value: Any) -> Sequence[float]:
        """One float for each column."""
        kind, shape = self.variable.kind, self.variable.shape
        if not shape:
            if kind == "real" and isinstance(value, float | int):
                return (float(value),)
            if kind == "text" and isinstance(value, str) and len(value) <= MAX_TEXT:
                return (encode_text(value),)
            if kind == "complex" and isinstance(value, complex):
                return cmath.polar(value)
        elif type(value) is np.ndarray and value.shape == shape:
            if kind == "real" and value.dtype.char == "d":
                return value.ravel().tolist()
            if kind == "complex" and value.dtype.char == "D":
                return [part for entry in value.ravel().tolist() for part in cmath.polar(entry)]
        if _is_missing(value):
            return (math.nan,) * len(self.variable.columns)
        columns, refused = self._read(value, ())
        if refused.any():
            raise self.refusal("is complex")
        return columns[:, 0].tolist()

    def at_points(self, value: Any, n: int) -> tuple[Floats, Bools]:
        """The columns, with shape (len(columns), n), and the points at which a real output is complex."""
        return self._read(value, (n,))

    def _read(self, value: Any, points: tuple[int, ...]) -> tuple[Floats, Bools]:
        variable = self.variable
        if (array := as_array(value)) is None:
            raise self.refusal(f"is a {type(value).__name__}, not a number, a text or an array of either")
        if array.shape != (*points, *variable.shape):
            first = f" for {points[0]} point(s), which must be its first index" if points else ""
            raise self.refusal(f"has the wrong shape {array.shape}{first}")
        array = array if points else array[None]
        refused = np.zeros(len(array), dtype=bool)
        if array.dtype.kind == "O":
            if variable.kind != "text":
                raise self.refusal("is text, not a number")
            if max(len(text or "") for text in array.flat) > MAX_TEXT:
                raise PointFailed(f"{WRONG_OUTPUT} {variable.name} has more than {MAX_TEXT:,} characters")
        elif variable.kind == "text" and not np.isnan(array).all():
            raise self.refusal("is a number")
        elif array.dtype.kind == "c" and variable.kind != "complex":
            array, refused = array.real, is_complex(array)
        return variable.split(array), refused
