"""The contract of a calculator that wraps the user's own code, whose inputs and outputs no manifest declares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bsmscout.plugin.arrays import Columns
from bsmscout.plugin.calculator import Calculator, Outcome
from bsmscout.plugin.variables import Variable


@dataclass(frozen=True)
class Discovery:
    """What trial points have shown of a calculator's outputs."""

    outputs: tuple[Variable, ...]
    """Each output with its kind and shape."""
    final: bool = True
    """False if more points may show more."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of all outputs, in order."""
        return tuple(column for output in self.outputs for column in output.columns)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The outputs that are not one real number."""
        return tuple(output for output in self.outputs if not output.plain)


class FunctionCalculator(Calculator):
    """A calculator that loads the user's code, inside `context.loading()`.

    Those whose code lies in one folder share their worker processes, as they would in the user's own script.
    """

    may_need: Sequence[str] = ()
    """Columns that the core adds to `needs` if the scan has them. "*" stands for every parameter."""
    discovers: bool = False
    """True if `provides` is known only from a trial. The core then calls `discover` on sample points first."""
    discovers_kinds: bool = False
    """True if `provides` has all the names, but only a trial shows which of them are arrays, complex or text.
    The core also makes that trial whenever one of the arguments is an array, complex or text."""

    @classmethod
    def source_file(cls, options: Any) -> Path | None:
        """Where the code lies. None for installed code."""
        return None

    def discover(self, columns: Columns, n: int) -> Discovery:
        """The outputs at these sample points and all earlier ones. Raises `Unphysical` if they give none."""
        return Discovery(tuple(reader.variable for reader in self.output_readers()))

    def point_function(self) -> Callable[..., Sequence[float]] | None:
        """From `needs` to `provides` at one point, both in order. None if the code takes whole columns.

        The core takes each point through consecutive such functions before it starts the next point.
        """
        return None

    def annotate(self, outcome: Outcome) -> None:
        """Add the `warnings` that calls of `point_function` have given."""
