"""Values that are not one real number: whole numbers, text, complex numbers and arrays, and their columns."""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from bsmscout.plugin.arrays import Columns, Floats
from bsmscout.text_codes import as_floats, as_texts

Kind = Literal["real", "integer", "text", "complex"]
MAX_ENTRIES = 5000
"""Of one array."""
MAX_INDICES = 8


def _shape(value: Any) -> Any:
    sizes = list(value) if isinstance(value, list | tuple) else [value]
    if not all(type(size) is int and size > 0 for size in sizes):
        raise ValueError(f"expected whole numbers above zero, such as [3, 3], found {value!r:.80}")
    if len(sizes) > MAX_INDICES or math.prod(sizes) > MAX_ENTRIES:
        raise ValueError(f"an array may have {MAX_INDICES} indices and {MAX_ENTRIES:,} entries at most")
    return sizes


Shape = Annotated[tuple[int, ...], BeforeValidator(_shape)]
"""The option that gives an array's shape."""


@dataclass(frozen=True)
class Variable:
    """A parameter or an output as a calculator sees it. A batch holds it as one or more columns of floats.

    `Variable("Y", "complex", (3, 3))` has the columns Y_1_1_abs, Y_1_1_arg, Y_1_2_abs and so on, row by row.
    """

    name: str
    kind: Kind = "real"
    shape: tuple[int, ...] = ()

    @functools.cached_property
    def indices(self) -> list[tuple[int, ...]]:
        """Of each entry, counted from 1."""
        return list(itertools.product(*(range(1, size + 1) for size in self.shape)))

    @functools.cached_property
    def columns(self) -> tuple[str, ...]:
        parts = ("_abs", "_arg") if self.kind == "complex" else ("",)
        return tuple("_".join([self.name, *map(str, index)]) + part for index in self.indices for part in parts)

    def gather(self, columns: Columns) -> NDArray[Any]:
        """Its values at n points, with shape (n, *shape). Whole numbers stay floats, and text becomes `str`."""
        values: NDArray[Any] = np.stack([columns[name] for name in self.columns], axis=1)
        if self.kind == "complex":
            size, phase = values[:, 0::2], values[:, 1::2]
            values = np.empty(size.shape, dtype=complex)
            values.real, values.imag = size * np.cos(phase), size * np.sin(phase)
        elif self.kind == "text":
            values = as_texts(values)
        return values.reshape(len(values), *self.shape)

    def split(self, values: NDArray[Any]) -> Floats:
        """The inverse of `gather`: its columns, with shape (len(columns), n)."""
        entries = values.reshape(len(values), len(self.indices)).T
        if self.kind == "complex":
            return np.stack([np.abs(entries), np.angle(entries)], axis=1).reshape(len(self.columns), len(values))
        return as_floats(entries)
