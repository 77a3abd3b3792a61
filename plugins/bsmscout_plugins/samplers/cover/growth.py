"""How fast each layer of the map has lately grown."""

import numpy as np

from bsmscout.plugin import Ints, State, StateFields

STEP = 1.02
"""The log has an entry whenever the evaluations have grown by this factor."""
ENTRIES = 40
"""Enough to reach back to half of the evaluations."""
FIELDS = StateFields("evaluations", "log")


class Growth:
    """A log of the evaluations and of the cells ever opened on each layer."""

    def __init__(self, layers: int) -> None:
        self.evaluations = 0
        self.log = np.zeros((1, 1 + layers), dtype=np.int64)

    def note(self, evaluations: int, opened: Ints) -> None:
        self.evaluations += evaluations
        if self.evaluations > STEP * self.log[-1, 0]:
            self.log = np.vstack([self.log[-ENTRIES:], [self.evaluations, *opened]])

    def recent(self, opened: Ints, share: float) -> Ints:
        """How many of the cells opened on each layer came in this last share of the evaluations."""
        return opened - self.log[np.searchsorted(self.log[:, 0], (1 - share) * self.evaluations, "right") - 1, 1:]

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
