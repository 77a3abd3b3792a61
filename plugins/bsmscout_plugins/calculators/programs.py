"""Finding an installed program, and what all calculators that launch one tell the core."""

import os
from collections.abc import Iterable
from pathlib import Path

from bsmscout.plugin import Columns, OptionError, Outcome, PointCalculator
from bsmscout_plugins.calculators.outputs import OutputColumns


def installation(path: Path | None, variable: str, advice: str, option: str = "path") -> Path:
    """Where a program is: the option, or else the environment. `advice` says what to install and point at."""
    if path is None and not os.environ.get(variable):
        raise OptionError(option, f"neither this option nor the environment variable {variable} is set", advice)
    place = path or Path(os.environ[variable]).expanduser().absolute()
    if not place.exists():
        raise OptionError(option, f"there is no {place}{'' if path else f', which {variable} names'}", advice)
    return place


def is_program(path: Path) -> bool:
    return path.is_file() and os.access(path, os.X_OK)


class ProgramCalculator(PointCalculator):
    """A calculator that launches a program for each point."""

    columns: OutputColumns | None = None
    """The columns that it reads from the program's output."""
    depends_on: Iterable[Path] = ()
    """Set by `setup`: files of which the scan has no copy, such as the executable. A change to one stops the scan.
    It is read once, after the first points."""

    def offer(self, outputs: Iterable[str], columns: OutputColumns) -> None:
        """Provide these outputs. Those that `columns` does not read are plain numbers."""
        read = {variable.name: variable for variable in columns.variables}
        self.columns, self.variables = columns, [each for each in read.values() if not each.plain]
        self.provides = [column for name in outputs for column in (read[name].columns if name in read else [name])]

    def evaluate(self, columns: Columns, n: int) -> Outcome:
        outcome = super().evaluate(columns, n)
        outcome.paths, self.depends_on = dict.fromkeys(map(str, self.depends_on), "input"), ()
        if self.columns:
            outcome.presence = self.columns.take_presence()
        return outcome
