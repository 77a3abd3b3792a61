"""Values that are not one real number: whole numbers, text, complex numbers and arrays, and their columns."""

import cmath
import functools
import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, WithJsonSchema

from bsmscout.plugin.arrays import Columns, Floats
from bsmscout.text_codes import as_floats, as_texts, decode_text

Kind = Literal["real", "integer", "text", "complex"]
MAX_ENTRIES = 5000
"""Of one array."""
MAX_INDICES = 8
_SUFFIX = re.compile(r"(_[0-9]+)*(_abs|_arg)?")


def _shape(value: Any) -> Any:
    sizes = list(value) if isinstance(value, list | tuple) else [value]
    if not all(type(size) is int and size > 0 for size in sizes):
        raise ValueError(f"expected whole numbers above zero, such as [3, 3], found {value!r:.80}")
    if len(sizes) > MAX_INDICES or math.prod(sizes) > MAX_ENTRIES:
        raise ValueError(f"an array may have {MAX_INDICES} indices and {MAX_ENTRIES:,} entries at most")
    return sizes


_SHAPE_SCHEMA = WithJsonSchema({"type": ["integer", "array"], "minimum": 1, "items": {"type": "integer", "minimum": 1}})
Shape = Annotated[tuple[int, ...], BeforeValidator(_shape), _SHAPE_SCHEMA]
"""The option that gives an array's shape."""


@dataclass(frozen=True)
class Variable:
    """A parameter or an output as a calculator sees it. A batch holds it as one or more columns of floats.

    `Variable("Y", "complex", (3, 3))` has the columns Y_1_1_abs, Y_1_1_arg, Y_1_2_abs and so on, row by row.
    """

    name: str
    """The name of the argument or the output."""
    kind: Kind = "real"
    """What each entry is."""
    shape: tuple[int, ...] = ()
    """Empty unless it is an array."""
    constant: bool = False
    """True for a parameter that the manifest fixes."""

    @functools.cached_property
    def indices(self) -> list[tuple[int, ...]]:
        """Of each entry, counted from 1."""
        return list(itertools.product(*(range(1, size + 1) for size in self.shape)))

    @functools.cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that hold it."""
        parts = ("_abs", "_arg") if self.kind == "complex" else ("",)
        return tuple("_".join([self.name, *map(str, index)]) + part for index in self.indices for part in parts)

    @property
    def plain(self) -> bool:
        """Whether it is one real number."""
        return self.kind == "real" and not self.shape

    def gather(self, columns: Columns) -> NDArray[Any]:
        """Its values at n points, with shape (n, *shape). Whole numbers stay floats, and text becomes `str`."""
        if not self.shape and self.kind in ("real", "integer"):
            return columns[self.name]
        values: NDArray[Any] = np.array([columns[name] for name in self.columns]).T
        if self.kind == "complex":
            size, phase = values[:, 0::2], values[:, 1::2]
            values = np.empty(size.shape, dtype=complex)
            values.real, values.imag = size * np.cos(phase), size * np.sin(phase)
        elif self.kind == "text":
            values = as_texts(values)
        return values.reshape(len(values), *self.shape)

    def each_point(self, values: NDArray[Any]) -> Sequence[Any]:
        """What `gather` gave, as one `float`, `int`, `str`, `complex` or array for each point."""
        values = np.ascontiguousarray(values, np.int64 if self.kind == "integer" else None)
        return list(values) if self.shape else values.tolist()

    def at_point(self, point: Mapping[str, float]) -> Any:
        """The same from the floats of one point."""
        entries: list[Any] = [point[name] for name in self.columns]
        if self.kind == "complex":
            entries = list(map(cmath.rect, entries[0::2], entries[1::2]))
        elif self.kind != "real":
            entries = list(map(decode_text if self.kind == "text" else int, entries))
        if not self.shape:
            return entries[0]
        return np.array(entries, dtype=object if self.kind == "text" else None).reshape(self.shape)

    def split(self, values: NDArray[Any]) -> Floats:
        """The inverse of `gather`: its columns, with shape (len(columns), n)."""
        entries = values.reshape(len(values), len(self.indices)).T
        if self.kind == "complex":
            return np.stack([np.abs(entries), np.angle(entries)], axis=1).reshape(len(self.columns), len(values))
        return as_floats(entries)


def is_entry(name: str, whole: str) -> bool:
    """Whether `name` looks like a column of an array or a complex number called `whole`."""
    return name != whole and name.startswith(whole) and _SUFFIX.fullmatch(name, len(whole)) is not None


def variables_of(columns: Sequence[str], special: Iterable[Variable]) -> list[Variable]:
    """The variables that make up these columns: those of `special`, and one real number for each other column."""
    owners = {column: variable for variable in special for column in variable.columns}
    return list(dict.fromkeys(owners.get(column) or Variable(column) for column in columns))
