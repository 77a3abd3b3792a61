"""Calling a user's function for each point, or once for many."""

import functools
import importlib
import inspect
import keyword
import operator
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bsmscout.plugin import (
    CalculatorContext,
    Columns,
    Floats,
    FunctionCalculator,
    OptionError,
    Outcome,
    Status,
    Unphysical,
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
from bsmscout_plugins.calculators.python.outputs import UNPHYSICAL, as_array, as_mapping, as_number
from bsmscout_plugins.calculators.python.written import possible_names, written_names

_TRIAL_POINTS, _TRIAL_SECONDS = 16, 1.0
_ENOUGH_ALIKE = 64
_MOST_UNFORESEEN = 20
_PLAIN = frozenset((float, int, bool, np.float64, np.int64, np.bool_))
"""Numbers that cannot change once they are returned, as an array of one number can."""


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
        self._arguments = {_column_of(p.name): p.name for p in named}
        self._positional = [_column_of(p.name) for p in named if p.kind != p.KEYWORD_ONLY]
        self.needs = [_column_of(p.name) for p in named if p.default is p.empty]
        self.may_need = [_column_of(p.name) for p in named if p.default is not p.empty]
        self.may_need += ["*" for p in parameters if p.kind == p.VAR_KEYWORD]
        written = written_names(self.function)
        for name in options.outputs or ():
            if written is not None and name not in (*written, UNPHYSICAL):
                raise OptionError("outputs", f"the function never returns '{name}'", suggest(name, written))
        provides = options.outputs or written
        self.provides, self.discovers = [name for name in provides or () if name != UNPHYSICAL], provides is None
        self.block = options.block if options.vectorized else None
        self._unforeseen: dict[str, None] = {}
        self._constants: dict[str, float] = {}

    @classmethod
    def source_file(cls, options: PythonOptions) -> Path | None:
        return options.path

    def _caller(self) -> Callable[..., Any]:
        """The function, taking `needs` in order."""
        if list(self.needs) == self._positional[: len(self.needs)]:
            return self.function
        names = [self._arguments.get(name, name) for name in self.needs]
        return lambda *values: self.function(**dict(zip(names, values, strict=True)))

    def _points(self, columns: Columns, n: int) -> Iterable[tuple[float, ...]]:
        return zip(*(columns[name].data for name in self.needs), strict=True) if self.needs else [()] * n

    def discover(self, columns: Columns, n: int) -> Sequence[str]:
        names: dict[str, None] = {}
        error: BaseException = Unphysical()
        began, answers = time.monotonic(), 0
        for row, point in zip(self.context.rows(n), self._points(columns, n), strict=False):
            try:
                arguments = [np.array([value, value]) for value in point] if self.options.vectorized else point
                found = [str(name) for name in as_mapping(self._caller()(*arguments)) if name != UNPHYSICAL]
                names.update(dict.fromkeys(found))
                answers += bool(found)
            except (Exception, SystemExit) as raised:
                error = raised if row == 0 or isinstance(raised, Unphysical) else error
            if answers and (answers >= _TRIAL_POINTS or time.monotonic() - began > _TRIAL_SECONDS):
                break
        if not names:
            raise error
        return list(names | dict.fromkeys(possible_names(self.function)))

    def evaluate(self, columns: Columns, n: int) -> Outcome:
        outcome = self._together(columns, n) if self.options.vectorized else self._one_by_one(columns, n)
        self.annotate(outcome)
        return outcome

    def annotate(self, outcome: Outcome) -> None:
        outcome.warnings += [
            f"It has returned the new output '{name}', for which the table has no column. The points keep their "
            "status. To get its values, list it in `outputs` and run `bsmscout eval` on the scan."
            for name in self._unforeseen
        ]

    def _checked(self, result: Any) -> Mapping[str, Any]:
        result = as_mapping(result)
        if self.options.outputs is None and len(self._unforeseen) < _MOST_UNFORESEEN:
            self._unforeseen.update(dict.fromkeys(result.keys() - {*self.provides, UNPHYSICAL}))
        return result

    def point_function(self) -> Callable[..., Sequence[float]] | None:
        return None if self.options.vectorized else self._point_function()

    def _point_function(self) -> Callable[..., Sequence[float]]:
        call, names = self._caller(), self.provides
        pick = operator.itemgetter(*names) if len(names) > 1 else lambda result: [result[name] for name in names]
        expected, plain = set(names), _PLAIN.issuperset

        def at_point(*point: Any) -> Sequence[float]:
            result = call(*point)
            if type(result) is dict and result.keys() == expected and plain(map(type, values := pick(result))):
                return values
            if flag := as_mapping(result).get(UNPHYSICAL):
                raise Unphysical(flag if isinstance(flag, str) else "")
            result = self._checked(result)
            return [as_number(name, result.get(name)) for name in names]

        return at_point

    def _one_by_one(self, columns: Columns, n: int) -> Outcome:
        at_point, blank = self._point_function(), [np.nan] * len(self.provides)
        outcome, flat, row = Outcome(np.empty(0)), list[float](), -1
        for row, point in zip(self.context.rows(n), self._points(columns, n), strict=False):
            try:
                flat += at_point(*point)
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                flat += blank
                outcome.reject(row, error)
        outcome.values = np.fromiter(flat, float, len(flat)).reshape(row + 1, len(blank)).T
        return outcome

    def _together(self, columns: Columns, n: int) -> Outcome:
        try:
            return self._in_one_call(columns, n)
        except Exception as error:
            if n > 1 or isinstance(error, Unphysical):
                raise
        # A `squeeze` or the like may fail on arrays of one entry, through no fault of the point.
        twice = self._in_one_call({name: column.repeat(2) for name, column in columns.items()}, 2)
        return Outcome(twice.values[:, :1], {row: why for row, why in twice.rejected.items() if row == 0})

    def _in_one_call(self, columns: Columns, n: int) -> Outcome:
        result = self._checked(self._caller()(*(columns[name].copy() for name in self.needs)))
        names = [*self.provides, UNPHYSICAL]
        values, singles = np.zeros((len(names), n)), {}
        for place, (name, target) in enumerate(zip(names, values, strict=True)):
            value: Any = result.get(name)
            if np.ndim(value):
                target[:] = as_array(name, value, (n,))
            elif name != UNPHYSICAL or value:
                target[:] = number = as_number(name, value)
                if value is not None and n > 1 and self._constants.get(name) != number:
                    singles[place] = isinstance(value, bool | np.bool_)
        if singles:
            self._point_by_point(columns, names, values, singles)
        rejected = dict.fromkeys(np.flatnonzero(values[-1]).tolist(), (Status.UNPHYSICAL, UNPHYSICAL))
        return Outcome(values[:-1], rejected)

    def _alone(self, columns: Columns, names: Sequence[str], row: int) -> Floats:
        result = self._caller()(*(columns[name][row : row + 1].copy() for name in self.needs))
        found = {name: result.get(name, 0 if name == UNPHYSICAL else None) for name in names}
        return np.array([as_number(name, value[0] if np.ndim(value) else value) for name, value in found.items()])

    def _point_by_point(self, columns: Columns, names: list[str], values: Floats, singles: dict[int, bool]) -> None:
        """One number for a whole call is a constant, or by mistake a max() or any() over the points. Alone, each point
        gives its own. A truth value is never taken for a constant: one rare point may change it."""
        together, places = values[:, 0].copy(), list(singles)
        for row in range(values.shape[1]):
            values[places, row] = self._alone(columns, [names[place] for place in places], row)
        for place, truth in singles.items():
            if not truth and values.shape[1] >= _ENOUGH_ALIKE and (values[place] == together[place]).all():
                self._constants[names[place]] = together[place]
