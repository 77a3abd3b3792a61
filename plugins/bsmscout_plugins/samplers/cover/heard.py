"""What the searches of `cover` hear of their points."""

from typing import NamedTuple

from bsmscout.plugin import Bools, Floats, Ints
from bsmscout_plugins.samplers.solver import Results


class Heard(NamedTuple):
    """The first index of every array is the point."""

    results: Results
    violations: Floats
    distance: Floats
    """From the allowed region, by the scan's loss."""
    gain: Floats
    """What each point added to the map."""
    failed: Bools

    def take(self, rows: Ints) -> "Heard":
        return Heard._make([self.results.take(rows), *(array[rows] for array in self[1:])])
