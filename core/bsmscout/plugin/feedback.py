"""What a sampler hears of the points that it proposed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bsmscout.plugin.arrays import Bools, Columns, Floats, Ints
from bsmscout.plugin.axis import Axis
from bsmscout.status import Status


def coordinates_on(axis: Axis, columns: Columns, unit: Floats) -> Floats:
    """A column on its axis. All points with the same value of a discrete parameter get the same coordinate."""
    return axis.coordinates(columns[axis.name]) if axis.dimension is None or axis.steps else unit[:, axis.dimension]


class _Rows(Mapping[str, NDArray[Any]]):
    """Some rows of a batch, cut on demand."""

    def __init__(self, columns: Columns, rows: Any) -> None:
        self._columns, self._rows = columns, rows

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name][self._rows]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


@dataclass(frozen=True)
class Feedback:
    """How n proposed points did, in the order of the proposal. The arrays are the sampler's to keep, not to change."""

    unit: Floats
    """The points in the unit cube, with shape (n, dimension)."""
    run: Ints
    """The run that each point belongs to."""
    point: Ints
    """The `point` column."""
    status: NDArray[np.int8]
    """The value of each point's `Status`."""
    score: Floats
    """What to minimise: loss, scaling, skipped stages and novelty in one number. No invalid point scores below a valid
    one. Without novelty a valid point scores 0. Unphysical and failed points score inf. It is never NaN."""
    violations: Floats
    """Shape (len(bounds), n), before weight and transform: 0 where a bound holds, NaN where it was not evaluated."""
    skipped: Ints
    """How many `when` stages each point skipped."""
    columns: Columns
    """Every column of the scan, by name."""
    axes: Mapping[str, Axis]
    """The axis of every column."""
    objectives: Floats | None = None
    """Shape (n, m), under `aggregate = "vector"`. Never NaN; inf ranks last."""
    tag: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    """As proposed. Empty if the proposal had none."""

    @property
    def valid(self) -> Bools:
        return self.status == Status.VALID.value

    @property
    def inside(self) -> Bools:
        """Which points lie in the unit cube. Only those that `learn` hears of can lie outside."""
        return (self.unit.min(axis=1) >= 0) & (self.unit.max(axis=1) <= 1)

    def coordinates(self, name: str) -> Floats:
        """A column on its axis."""
        return coordinates_on(self.axes[name], self.columns, self.unit)

    def take(self, rows: Any) -> "Feedback":
        """The feedback on some of the points."""
        each = (self.unit, self.run, self.point, self.status, self.score)
        unit, run, point, status, score = (array[rows] for array in each)
        objectives = None if self.objectives is None else self.objectives[rows]
        violations, skipped, columns = self.violations[:, rows], self.skipped[rows], _Rows(self.columns, rows)
        tag = self.tag[rows] if len(self.tag) else self.tag
        return Feedback(unit, run, point, status, score, violations, skipped, columns, self.axes, objectives, tag)
