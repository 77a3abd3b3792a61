"""Calling a function once for many points."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bsmscout.plugin import Floats, Outcome, OutputReader, Status, Unphysical, Variable
from bsmscout_plugins.calculators.python.outputs import UNPHYSICAL, Readers

_ENOUGH_ALIKE = 64
"""Points that must give one value alone before that value is trusted as a constant."""


class VectorizedCall:
    """Takes the arguments with the points as their first index, and reads the results in the same way."""

    def __init__(self, call: Callable[..., Mapping[str, Any]], readers: Readers) -> None:
        self.call, self.readers = call, [*readers, (UNPHYSICAL, OutputReader(Variable(UNPHYSICAL)))]
        ends = np.cumsum([len(reader.variable.columns) for _, reader in self.readers]).tolist()
        self._rows = list(map(slice, [0, *ends], ends))
        self._constants: dict[int, Sequence[float]] = {}

    def __call__(self, arguments: list[Any], n: int) -> Outcome:
        try:
            return self._in_one_call(arguments, n)
        except Exception as error:
            if n > 1 or isinstance(error, Unphysical):
                raise
        # A `squeeze` or the like may fail on arrays of one entry, through no fault of the point.
        twice = self._in_one_call([argument.repeat(2, axis=0) for argument in arguments], 2)
        return Outcome(twice.values[:, :1], {row: why for row, why in twice.rejected.items() if row == 0})

    def _in_one_call(self, arguments: list[Any], n: int) -> Outcome:
        result = self.call(*(argument.copy() for argument in arguments))
        values, singles, unreal = np.zeros((self._rows[-1].stop, n)), {}, []
        for place, ((key, reader), rows) in enumerate(zip(self.readers, self._rows, strict=True)):
            value: Any = result.get(key)
            if isinstance(value, list | tuple) or np.ndim(value):
                values[rows], refused = reader.at_points(value, n)
                unreal += [(reader, refused)] if refused.any() else []
            elif key != UNPHYSICAL or value:
                values[rows].T[:] = floats = reader.at_point(value)
                if value is not None and n > 1 and self._constants.get(place) != floats:
                    singles[place] = None if isinstance(value, bool | np.bool_) else floats
        if singles:
            self._point_by_point(arguments, values, singles)
        for reader, refused in unreal:
            if (refused & (values[-1] == 0)).any():
                raise reader.refusal("is complex")
        rejected = dict.fromkeys(np.flatnonzero(values[-1]).tolist(), (Status.UNPHYSICAL, UNPHYSICAL))
        return Outcome(values[:-1], rejected)

    def _point_by_point(self, arguments: list[Any], values: Floats, singles: dict[int, Sequence[float] | None]) -> None:
        """One value for a whole call is a constant, or by mistake a max() or any() over the points. Alone, each point
        gives its own. A truth value is never taken for a constant: one rare point may change it."""
        for row in range(values.shape[1]):
            result = self.call(*(argument[row : row + 1].copy() for argument in arguments))
            for place in singles:
                key, reader = self.readers[place]
                value = result.get(key, 0 if key == UNPHYSICAL else None)
                values[self._rows[place], row] = reader.at_point(value[0] if np.ndim(value) else value)
        for place, floats in singles.items():
            found = values[self._rows[place]].T
            if floats and len(found) >= _ENOUGH_ALIKE and np.all(found == floats):
                self._constants[place] = floats
