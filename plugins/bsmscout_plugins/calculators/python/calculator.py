"""Calling a user's function for each point, or once for many."""

import functools
import importlib
import inspect
import keyword
import operator
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, SerializationInfo, field_serializer

from bsmscout.plugin import (
    Calculator,
    CalculatorContext,
    Columns,
    InputFile,
    OptionError,
    Options,
    Outcome,
    PointFailed,
    Status,
    Unphysical,
    locate,
    suggest,
)
from bsmscout_plugins.calculators.python.loading import import_file, neighbours
from bsmscout_plugins.calculators.python.outputs import UNPHYSICAL, as_array, as_mapping, as_number, written_names

_TRIAL_POINTS, _TRIAL_SECONDS = 16, 1.0
_LAUNCHES = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn")


def _locate_function(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    place, _, name = (part.strip() for part in text.rpartition(":"))
    if not (place and name):
        raise ValueError(f"expected a file and a function in it, such as \"model.py:observables\", found '{text}'")
    if not place.endswith(".py"):
        return f"{place}:{name}"
    if not (path := locate(text, place)).is_file():
        raise ValueError(f"there is no file {path}. {suggest(path.name, [f.name for f in path.parent.glob('*.py')])}")
    return f"{os.path.normpath(path)}:{name}"


class PythonOptions(Options):
    function: Annotated[str, BeforeValidator(_locate_function)]
    """"file.py:name" or "installed.module:name". It gets the columns that its arguments name, and returns a dict."""
    vectorized: bool = False
    """If true, it is called with arrays and returns arrays; if false, once for each point, with floats."""
    block: int = Field(default=1024, ge=1)
    """The most points in one vectorized call. Lower it if a call takes more than a few seconds."""
    outputs: list[str] | None = None
    """The keys to store. By default all that it returns, read from its source or else found by a trial."""
    files: list[InputFile] = Field(default=[])
    """Data files that it reads, to be copied into the scan, sent to a cluster and guarded on resume."""

    @property
    def path(self) -> Path | None:
        place = self.function.rpartition(":")[0]
        return Path(place) if place.endswith(".py") else None

    @field_serializer("function")
    def _save(self, function: str, info: SerializationInfo) -> str:
        if self.path is None or not info.context:
            return function
        return f"{info.context.keep(self.path, (*neighbours(self.path), *self.files))}:{function.rpartition(':')[2]}"


def _load(options: PythonOptions, context: CalculatorContext) -> Callable[..., Any]:
    place, _, name = options.function.rpartition(":")
    try:
        path = options.path
        module = import_file(path, context.origins.get(path, path)) if path else importlib.import_module(place)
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


class PythonCalculator(Calculator):
    """A Python function. It raises `bsmscout.Unphysical`, or returns a true "unphysical", where no model exists."""

    options_model = PythonOptions
    options: PythonOptions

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
        provides = options.outputs or (written_names(self.function, options.path) if options.path else None)
        self.provides, self.discovers = provides or (), provides is None
        self.block = options.block if options.vectorized else None
        self._constants: dict[str, float] = {}
        self._shares_files = False
        sys.addaudithook(self._audit)

    def _audit(self, event: str, details: tuple[Any, ...]) -> None:
        """A function that writes "input.dat" and runs a program on it would race with itself in a second worker."""
        if event == "open" and details[2] & os.O_TRUNC and not isinstance(details[0], int):
            self._shares_files |= not any(part in str(details[0]) for part in ("__pycache__", os.devnull))
        elif event in _LAUNCHES:
            self._shares_files = True

    @functools.cached_property
    def _call(self) -> Callable[..., Any]:
        """The function, taking `needs` in order."""
        if list(self.needs) == self._positional[: len(self.needs)]:
            return self.function
        names = [self._arguments.get(name, name) for name in self.needs]
        return lambda *values: self.function(**dict(zip(names, values, strict=True)))

    def _points(self, columns: Columns, n: int) -> Iterable[tuple[float, ...]]:
        return zip(*(columns[name].tolist() for name in self.needs), strict=True) if self.needs else [()] * n

    def discover(self, columns: Columns, n: int) -> Sequence[str]:
        names: dict[str, None] = {}
        error: BaseException = Unphysical()
        began, answers = time.monotonic(), 0
        for row, point in enumerate(self._points(columns, n)):
            self.context.row[0] = row
            try:
                arguments = [np.array([value, value]) for value in point] if self.options.vectorized else point
                found = [str(name) for name in as_mapping(self._call(*arguments)) if name != UNPHYSICAL]
                names.update(dict.fromkeys(found))
                answers += bool(found)
            except (Exception, SystemExit) as raised:
                error = raised if row == 0 or isinstance(raised, Unphysical) else error
            if answers and (answers >= _TRIAL_POINTS or time.monotonic() - began > _TRIAL_SECONDS):
                break
        if not names:
            raise error
        return list(names)

    def evaluate(self, columns: Columns, n: int) -> Outcome:
        outcome = self._together(columns, n) if self.options.vectorized else self._one_by_one(columns, n)
        outcome.shares_files = self._shares_files
        return outcome

    def _checked(self, result: Any) -> Mapping[str, Any]:
        result = as_mapping(result)
        if self.options.outputs is None:
            for name in result.keys() - {*self.provides, UNPHYSICAL}:
                raise PointFailed(f"it returned the new output '{name}'. List all that it can return in `outputs`")
        return result

    def _one_by_one(self, columns: Columns, n: int) -> Outcome:
        call, signals, names = self._call, self.context.row, self.provides
        pick = operator.itemgetter(*names) if len(names) > 1 else lambda result: [result[name] for name in names]
        expected, blank = set(names), [np.nan] * len(names)
        outcome, rows = Outcome(np.empty(0)), list[Any]()
        for row, point in enumerate(self._points(columns, n)):
            if signals[1] and row:
                break
            signals[0] = row
            try:
                result = call(*point)
                if type(result) is dict and result.keys() == expected:
                    rows.append(pick(result))
                    continue
                if flag := as_mapping(result).get(UNPHYSICAL):
                    raise Unphysical(flag if isinstance(flag, str) else "")
                result = self._checked(result)
                rows.append([result.get(name) for name in names])
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                rows.append(blank)
                outcome.reject(row, error)
        outcome.values = self._numbers(rows, outcome).T
        return outcome

    def _numbers(self, rows: list[Any], outcome: Outcome) -> Any:
        shape = (len(rows), len(self.provides))
        try:
            return as_array("", rows, shape).astype(float, copy=False) if shape[1] else np.empty(shape)
        except (PointFailed, ValueError, TypeError):  # some row has more than plain numbers
            values = np.full(shape, np.nan)
        for row, given in enumerate(rows):
            try:
                values[row] = list(map(as_number, self.provides, given))
            except (PointFailed, ValueError, TypeError, OverflowError) as error:
                outcome.reject(row, error)
        return values

    def _together(self, columns: Columns, n: int) -> Outcome:
        result = self._checked(self._call(*(columns[name].copy() for name in self.needs)))
        outcome = Outcome(np.empty((len(self.provides), n)))
        for name, target in zip(self.provides, outcome.values, strict=True):
            value = result.get(name)
            single = value is None or np.ndim(value) == 0
            target[:] = self._constant(name, value, columns, n) if single else as_array(name, value, (n,))
        if UNPHYSICAL in result:
            rows = np.flatnonzero(as_array(UNPHYSICAL, np.broadcast_to(result[UNPHYSICAL], n), (n,)))
            outcome.rejected = dict.fromkeys(rows.tolist(), (Status.UNPHYSICAL, UNPHYSICAL))
        return outcome

    def _constant(self, name: str, value: Any, columns: Columns, n: int) -> float:
        """One number for all points: a constant, or a sum or maximum over the points by mistake."""
        number = as_number(name, value)
        if value is not None and n > 1 and self._constants.get(name) != number:
            for row in (slice(0, 1), slice(-1, None)):
                alone = self._call(*(columns[need][row].copy() for need in self.needs))[name]
                if not np.array_equal(as_number(name, alone), number, equal_nan=True):
                    raise PointFailed(f"its output {name} is one number that depends on all points of the call")
            self._constants[name] = number
        return number
