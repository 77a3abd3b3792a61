"""Calling a user's function for each point, or once for many."""

import functools
import importlib
import inspect
import keyword
import operator
import traceback
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bsmscout.plugin import (
    CalculatorContext,
    Columns,
    Discovery,
    FunctionCalculator,
    OptionError,
    Outcome,
    Unphysical,
    Variable,
    suggest,
)
from bsmscout_plugins.calculators.python.loading import (
    avoid_namesakes,
    freeze,
    import_frozen,
    installed_places,
    keep_caches_apart,
)
from bsmscout_plugins.calculators.python.options import PythonOptions
from bsmscout_plugins.calculators.python.outputs import Outputs, Readers, as_mapping
from bsmscout_plugins.calculators.python.per_point import point_reader
from bsmscout_plugins.calculators.python.real_outputs import surely_real
from bsmscout_plugins.calculators.python.trial import Trial
from bsmscout_plugins.calculators.python.vectorized import VectorizedCall
from bsmscout_plugins.calculators.python.written import possible_names, written_names

_ADVICE = "If that is meant, describe it under `outputs`"


def _load(options: PythonOptions, context: CalculatorContext) -> Callable[..., Any]:
    place, _, name = options.function.rpartition(":")
    load, sources = functools.partial(importlib.import_module, place), dict[str, bytes]()
    if path := options.path:
        file, sources = freeze(path, context.origins.get(path, path))
        keep_caches_apart(sources, context.scratch)
        avoid_namesakes(path, options.files)
        load = functools.partial(import_frozen, file, sources)
    try:
        with context.loading(frozen=sources, own=() if path else installed_places(place.partition(".")[0])):
            module = load()
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).name == Path(place).name]
        line = f" at line {frames[-1].lineno}" if frames else ""
        raise OptionError("function", f"importing {place} fails{line}: {type(error).__name__}: {error}") from error
    try:
        function = operator.attrgetter(name)(module)
    except AttributeError:
        known = [each for each, value in vars(module).items() if callable(value)]
        raise OptionError("function", f"{place} has no function '{name}'", suggest(name, known)) from None
    if not callable(function):
        raise OptionError("function", f"'{name}' in {place} is not a function")
    return function


def _column_of(argument: str) -> str:
    return argument[:-1] if argument.endswith("_") and keyword.iskeyword(argument[:-1]) else argument


class PythonCalculator(FunctionCalculator):
    """A Python function. It raises `bsmscout.Unphysical`, or returns a true "unphysical", where no model exists."""

    options_model = PythonOptions
    options: PythonOptions
    default_timeout = 3600.0

    def __init__(self, options: PythonOptions, context: CalculatorContext) -> None:
        super().__init__(options, context)
        self.function = _load(options, context)
        parameters = inspect.signature(self.function).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        takes_all = any(p.kind == p.VAR_KEYWORD for p in parameters)
        self._spellings = {_column_of(p.name): p.name for p in named}
        self._positional = [_column_of(p.name) for p in named if p.kind != p.KEYWORD_ONLY]
        for name in options.takes:
            if name not in self._spellings and not takes_all:
                raise OptionError("takes", f"the function has no argument '{name}'", suggest(name, self._spellings))
        named = [p for p in named if p.name not in options.takes]
        self.needs = [_column_of(p.name) for p in named if p.default is p.empty]
        self.may_need = [_column_of(p.name) for p in named if p.default is not p.empty] + ["*"] * takes_all
        self.needs_files = list(options.takes.values())
        self.block = options.block if options.vectorized else None

        self._outputs = outputs = Outputs(options, written_names(self.function))
        known = Discovery(tuple(outputs.declared.get(name, Variable(name)) for name in outputs.known))
        self.provides, self.variables = known.columns, known.variables
        self.discovers = not outputs.complete
        self._undescribed = [key for name, key in outputs.known.items() if name not in outputs.declared]
        unsure = bool(self._undescribed) and not surely_real(self.function, self._undescribed, options.takes)
        self.discovers_kinds = outputs.complete and unsure
        self._settled: tuple[Any, ...] = ()
        self._trial: Trial | None = None

    @classmethod
    def source_file(cls, options: PythonOptions) -> Path | None:
        return options.path

    def _caller(self) -> Callable[..., Any]:
        """The function, taking `needs` and then the contents of `needs_files`, in order."""
        if not self.needs_files and list(self.needs) == self._positional[: len(self.needs)]:
            return self.function
        names = [*(self._spellings.get(name, name) for name in self.needs), *self.options.takes]

        def call(*values: Any) -> Any:
            given = dict(zip(names, values, strict=True))
            for place, (name, file) in enumerate(self.options.takes.items()):
                contents = given[name] if self.options.vectorized else [given[name]]
                paths = [self._write(f"{place}-{row}", file, content) for row, content in enumerate(contents)]
                given[name] = paths if self.options.vectorized else paths[0]
            return self.function(**given)

        return call

    def _write(self, folder: str, file: str, content: bytes) -> Path:
        path = self.context.scratch / "takes" / folder / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def _points(self, columns: Columns, n: int) -> Iterable[tuple[Any, ...]]:
        each = [self.each_point(columns, name) for name in (*self.needs, *self.needs_files)]
        return zip(*each, strict=True) if each else [()] * n

    def _arrays(self, columns: Columns) -> list[Any]:
        """The arguments of a vectorized call. A constant such as 246 stays a float, whose powers cannot overflow."""
        whole = {name for name, each in self.arguments.items() if each.kind == "integer" and not each.constant}
        return [
            columns[name].astype(np.int64) if name in whole else columns[name]
            for name in (*self.needs, *self.needs_files)
        ]

    def discover(self, columns: Columns, n: int) -> Discovery:
        if not (self.discovers or self._undescribed):
            return super().discover(columns, n)
        trial = self._trial = self._trial or Trial(self._outputs)
        call, arrays = self._caller(), self._arrays(columns)
        error: BaseException = Unphysical()
        for row, point in zip(trial.rows(self.context.rows(n)), self._points(columns, n), strict=False):
            copies = 2 + trial.answers % 2 if self.options.vectorized else 0  # two sizes tell the points' index
            try:
                trial.see(as_mapping(call(*([each[[row] * copies] for each in arrays] if copies else point))), copies)
            except (Exception, SystemExit, KeyboardInterrupt) as raised:
                error = raised if row == 0 or isinstance(raised, Unphysical) else error
        if not trial.answers:
            raise error if isinstance(error, Exception) else RuntimeError(repr(error))
        return Discovery(tuple(trial.variables(possible_names(self.function))), trial.over)

    def evaluate(self, columns: Columns, n: int) -> Outcome:
        vectorized = self.options.vectorized
        outcome = self._reading()(self._arrays(columns), n) if vectorized else self._one_by_one(columns, n)
        self.annotate(outcome)
        return outcome

    def annotate(self, outcome: Outcome) -> None:
        outcome.warnings += [
            f"It has returned the new output '{name}', for which the table has no column. The points keep their "
            "status. To get its values, name it under `outputs` and run `bsmscout eval` on the scan."
            for name in self._outputs.unforeseen
        ]

    def point_function(self) -> Callable[..., Sequence[float]] | None:
        if self.options.vectorized:
            return None
        call, read = self._caller(), self._reading()
        return lambda *point: read(call(*point))

    def _reading(self) -> Any:
        """A `VectorizedCall`, or what reads one result. It is built again when the core has settled other columns."""
        if self._settled[:3] != (columns := (self.needs, self.provides, self.variables)):
            keys = self._outputs.keys
            readers = [
                (keys.get(each.variable.name, each.variable.name), each) for each in self.output_readers(_ADVICE)
            ]
            reading = self._vectorized(readers) if self.options.vectorized else point_reader(self._outputs, readers)
            self._settled = (*columns, reading)
        return self._settled[3]

    def _vectorized(self, readers: Readers) -> VectorizedCall:
        call, stored = self._caller(), {key for key, _ in readers}
        return VectorizedCall(lambda *arguments: self._outputs.checked(call(*arguments), stored), readers)

    def _one_by_one(self, columns: Columns, n: int) -> Outcome:
        call, read, blank = self._caller(), self._reading(), [np.nan] * len(self.provides)
        outcome, flat, row = Outcome(np.empty(0)), list[float](), -1
        for row, point in zip(self.context.rows(n), self._points(columns, n), strict=False):
            try:
                flat += read(call(*point))
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                flat += blank
                outcome.reject(row, error)
        outcome.values = np.fromiter(flat, float, len(flat)).reshape(row + 1, len(blank)).T
        return outcome
