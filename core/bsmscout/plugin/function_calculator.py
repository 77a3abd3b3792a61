"""The contract of a calculator that wraps the user's own code, whose inputs and outputs no manifest declares."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bsmscout.plugin.arrays import Columns
from bsmscout.plugin.calculator import Calculator, Outcome


class FunctionCalculator(Calculator):
    """A calculator that loads the user's code, inside `context.loading()`.

    Those whose code lies in one folder share their worker processes, as they would in the user's own script.
    """

    may_need: Sequence[str] = ()
    """Columns that the core adds to `needs` if the scan has them. "*" stands for every parameter."""
    discovers: bool = False
    """True if `provides` is known only from a trial. The core then calls `discover` on sample points first."""

    @classmethod
    def source_file(cls, options: Any) -> Path | None:
        """Where the code lies. None for installed code."""
        return None

    def discover(self, columns: Columns, n: int) -> Sequence[str]:
        """The names of the outputs at these sample points. Raises `Unphysical` if they give none."""
        return self.provides

    def point_function(self) -> Callable[..., Sequence[float]] | None:
        """From `needs` to `provides` at one point, both in order. None if the code takes whole columns.

        The core takes each point through consecutive such functions before it starts the next point.
        """
        return None

    def annotate(self, outcome: Outcome) -> None:
        """Add the `warnings` and `texts` that calls of `point_function` have given."""
