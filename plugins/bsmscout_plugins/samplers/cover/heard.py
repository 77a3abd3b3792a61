"""What the searches of `cover` hear of their points."""

from typing import NamedTuple

from bsmscout.plugin import Bools, Floats, Ints
from bsmscout_plugins.samplers.solver import Results


class Heard(NamedTuple):
    """The first index of every array is the point."""

    results: Results
    violations: Floats
    gain: Floats
    """What each point added to the map."""
    failed: Bools

    def take(self, rows: Ints) -> "Heard":
        return Heard(self.results.take(rows), self.violations[rows], self.gain[rows], self.failed[rows])
