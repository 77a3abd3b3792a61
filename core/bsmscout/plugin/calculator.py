"""The calculator contract: from the columns that it needs to those that it provides."""

import errno
import traceback
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Literal

import numpy as np

from bsmscout.errors import PointFailed, Unphysical
from bsmscout.plugin.arrays import Columns, Floats
from bsmscout.plugin.options import Options
from bsmscout.plugin.output_reader import OutputReader
from bsmscout.plugin.presence import Presence
from bsmscout.plugin.variables import Variable, variables_of
from bsmscout.status import Status


@dataclass
class Outcome:
    """What a calculator made of a batch of n points. Rows are counted from 0 within that batch."""

    values: Floats
    """Shape (len(provides), n). NaN is a missing value."""
    rejected: dict[int, tuple[Status, str]] = field(default_factory=dict)
    """The unphysical and the failed rows, each with a short reason. The core blanks the values of failed rows."""
    files: dict[int, dict[str, bytes]] = field(default_factory=dict)
    """By row, the contents of the files in `provides_files`."""
    evidence: dict[int, dict[str, bytes]] = field(default_factory=dict)
    """By row, files that explain a rejection. The first few of each kind go into `failures/`."""
    texts: list[str] = field(default_factory=list)
    """The words whose codes occur in `values`. The core fills this in."""
    presence: dict[str, Presence] = field(default_factory=dict)
    """By column, how often the program's output had its entry. The core reports one that has never occurred."""
    paths: dict[str, str] = field(default_factory=dict)
    """Files that the results depend on, each with the role "input". They must not change during the scan."""
    warnings: list[str] = field(default_factory=list)
    """For the user, who sees each text once."""
    shares_files: bool = False
    """True if two workers might overwrite each other's files. Only `--workers` then starts more than one."""

    def reject(self, row: int, error: BaseException) -> None:
        """Record what a calculator raised at one point."""
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise error  # a full disk is not the point's fault: the scan stops, and resumes here
        if isinstance(error, Unphysical):
            self.rejected[row] = (Status.UNPHYSICAL, str(error) or "unphysical")
        elif isinstance(error, PointFailed):
            self.rejected[row] = (Status.FAILED, error.reason)
            self.evidence[row] = error.evidence
        else:
            self.rejected[row] = (Status.FAILED, f"{type(error).__name__}: {error}".removesuffix(": "))
            if len(self.evidence) < 8:  # formatting a traceback costs more than most points
                self.evidence[row] = {
                    "traceback.txt": "".join(traceback.format_exception(error)).encode(errors="replace")
                }


@dataclass
class CalculatorContext:
    """What the core offers a calculator. The defaults suit a calculator that is used on its own, as in a test."""

    name: str = "calculator"
    """Its name in the manifest."""
    scratch: Path = field(default_factory=Path.cwd)
    """An empty folder of this worker's own, from `setup` on. The core removes it."""
    origins: Mapping[Path, Path] = field(default_factory=dict)
    """For each copy of an input file, where the user's own file was."""
    row: Any = field(default_factory=lambda: [0, 0])
    """In place of `rows`, a compiled loop sets `row[0]` to the current row, and stops early if `row[1]` is set."""

    def rows(self, n: int) -> Iterator[int]:
        """The rows from 0 to n - 1. Each has its own timeout, and a crash fails that row alone.

        It ends early when the core wants the finished rows. Return the values of those alone.
        """
        signals = self.row
        for row in range(n):
            if row and signals[1]:
                return
            signals[0] = row
            yield row

    @contextmanager
    def preparing(self, message: str) -> Iterator[None]:
        """Show `message` and stop the timeout's clock, for one-off work such as compiling."""
        yield

    @contextmanager
    def loading(self, frozen: Collection[str] = (), own: Collection[str] = ()) -> Iterator[None]:
        """Load the user's code in this block. From then on, the core follows the files and packages that it uses.

        Changes to the `frozen` files do not matter. Files under the paths in `own` count even if they are installed.
        """
        yield


class Calculator(ABC):
    """Evaluates batches of points. The core handles `when`, `timeout` and `keep_files`.

    `__init__` is cheap and works without the programs: it sets `needs` and `provides`. `setup` finds the programs.
    Either may raise `OptionError` or `InputError`.
    """

    options_model: ClassVar[type[Options]] = Options
    runs_in: ClassVar[Literal["process", "thread"]] = "process"
    """A worker process may crash, hang, print or leave children at no risk: the core ends it and all that it started.
    "thread" is for trusted kernels that release the GIL; one instance then serves all threads."""
    default_timeout: ClassVar[float | None] = None
    """Seconds for one point."""
    citations: tuple[str, ...] = ()
    """BibTeX entries for the report. `__init__` and `setup` may add those that depend on the options."""

    needs: Sequence[str] = ()
    """Columns, or whole arrays. A point at which one of them is missing fails before it gets here."""
    provides: Sequence[str] = ()
    """Columns. An array or a complex number stands here as its `Variable.columns`."""
    variables: Sequence[Variable] = ()
    """Those of its outputs that are not one real number."""
    arguments: Mapping[str, Variable] = MappingProxyType({})
    """Those of `needs` that are not one real number. The core sets this, and passes each as `Variable.gather` does."""
    needs_files: Sequence[str] = ()
    """Files of other calculators, each as "calculator/file". They arrive among the columns, as arrays of bytes."""
    provides_files: Sequence[str] = ()
    """Plain file names."""
    needs_whole_files: bool = True
    """False if it can do without the costly parts of `needs_files`, such as the decay tables of a spectrum."""
    whole_files: Sequence[str] = ()
    """Set by the core before `evaluate`: those of `provides_files` that are kept, exported or needed whole."""
    block: int | None = None
    """Rows per call, where the last digits may depend on how a batch is cut. By default the core cuts by time."""

    def __init__(self, options: Any, context: CalculatorContext) -> None:
        self.options = options
        self.context = context

    def setup(self) -> Mapping[str, str]:
        """Get ready, once in each worker and with no timeout. Returns program versions for the summary."""
        return {}

    def output_readers(self, advice: str = "") -> list[OutputReader]:
        """For each output, in the order of `provides`."""
        return [OutputReader(variable, advice) for variable in variables_of(self.provides, self.variables)]

    def each_point(self, columns: Columns, name: str) -> Sequence[Any]:
        """One of `needs` or `needs_files`, as a Python value or an array for each point."""
        return self.arguments[name].each_point(columns[name]) if name in self.arguments else columns[name].tolist()

    @abstractmethod
    def evaluate(self, columns: Columns, n: int) -> Outcome:
        """Evaluate n points. A result must not depend on the other points of the batch, nor on earlier batches.

        If this raises, the core halves the batch until it has found the points to blame.
        """


class PointCalculator(Calculator):
    """The simple form: one point at a time."""

    @abstractmethod
    def evaluate_point(self, point: dict[str, Any]) -> Mapping[str, Any]:
        """From floats (and the bytes of needed files) by name, to floats (and the bytes of provided files) by name.

        Each of `arguments` and `variables` is an int, a str, a complex number or an array instead.
        A name left out is a missing value. Raise `Unphysical` or `PointFailed` to reject the point.
        """

    def evaluate(self, columns: Columns, n: int) -> Outcome:
        names = [*self.needs, *self.needs_files]
        inputs = {name: self.each_point(columns, name) for name in names}
        readers = self.output_readers() if self.variables else []
        values = np.full((n, len(self.provides)), np.nan)
        outcome, row = Outcome(values.T), -1
        for row in self.context.rows(n):
            try:
                result = self.evaluate_point({name: column[row] for name, column in inputs.items()})
                if readers:
                    values[row] = [x for each in readers for x in each.at_point(result.get(each.variable.name))]
                else:
                    values[row] = [float(result.get(name, np.nan)) for name in self.provides]
                if self.provides_files:
                    outcome.files[row] = {name: result[name] for name in self.provides_files if name in result}
            except (Exception, SystemExit) as error:
                outcome.reject(row, error)
        outcome.values = values[: row + 1].T
        return outcome
