"""What the parts of `cover` share: their view of a batch, their way into a checkpoint, and their accounts."""

from typing import ClassVar, NamedTuple

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, State


class Batch(NamedTuple):
    """How n points did. The first index of every array is the point."""

    unit: Floats
    valid: Bools
    stage: Floats
    """How many stages were skipped; inf where the point is unphysical or failed."""
    values: Floats
    """The columns of `Readout`."""
    gain: Floats
    """What each point added to the map."""

    def take(self, rows: slice) -> "Batch":
        return Batch._make(array[rows] for array in self)


class Part:
    """Saves the attributes that `saved` names: arrays, JSON values and other parts."""

    saved: ClassVar[tuple[str, ...]] = ()

    def state(self) -> State:
        values = {name: getattr(self, name) for name in self.saved}
        return {name: value.state() if isinstance(value, Part) else value for name, value in values.items()}

    def restore(self, state: State) -> None:
        """What the checkpoint of an earlier release lacks keeps its first value."""
        for name in state.keys() & self.saved:
            value = state[name]
            if isinstance(part := getattr(self, name), Part):
                part.restore(value)
            else:
                setattr(self, name, value.copy() if isinstance(value, np.ndarray | list) else value)


class Payoffs(Part):
    """What each of several choices has lately gained per evaluation."""

    saved = ("gains", "uses")

    def __init__(self, choices: int, memory: float, doubt: float) -> None:
        """`memory` is the share kept from batch to batch. Each choice also counts `doubt` average evaluations."""
        self.gains, self.uses = np.zeros((2, choices))
        self.memory, self.doubt = memory, doubt

    def add(self, choices: Ints, gain: Floats, cost: Floats | None = None) -> None:
        self.gains = self.memory * self.gains + np.bincount(choices, gain, len(self.gains))
        self.uses = self.memory * self.uses + np.bincount(choices, cost, len(self.uses))

    def rates(self) -> Floats:
        """Relative to the average."""
        mean = (self.gains.sum() + 1e-12) / (self.uses.sum() + 1)
        return (self.gains / mean + self.doubt) / (self.uses + self.doubt)


def reflect(unit: Floats) -> Floats:
    """Fold points back into the unit cube."""
    return np.abs(unit - 2 * np.rint(unit / 2))
