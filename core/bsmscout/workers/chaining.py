"""Taking each point through several of the user's functions before the next point starts.

One function may then leave a file or a global variable for the next, as in the user's own script. The formulas and
gates between them are evaluated here only to feed and to skip calls: the driver alone judges the points.
"""

import functools
import math
import pickle
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from bsmscout.expression import Expression
from bsmscout.plugin import Bound, FunctionCalculator, Interval, Outcome
from bsmscout.workers.messages import Call, Reply, Task

CALL = 2
"""The place in `CalculatorContext.row` that tells the driver which call is running."""

_expression = functools.cache(Expression)


@functools.cache
def _bound(pickled: bytes) -> Bound | None:
    """None if its class cannot be imported here. The call then runs, and the driver drops what it did not want."""
    try:
        return pickle.loads(pickled)
    except (ImportError, AttributeError):
        return None


def _holds(bound: Bound, point: dict[str, Any]) -> bool:
    values, constraint = [point[name] for name in bound.on], bound.constraint
    if not all(map(math.isfinite, values)):
        return False
    if isinstance(constraint, Interval) and type(constraint).violation is Interval.violation:
        return constraint.low <= values[0] <= constraint.high
    with np.errstate(all="ignore"):
        return bool(constraint.violation(*np.array(values)[:, None])[0] <= 0)


class _Link:
    """One call of the chain, with its results so far."""

    def __init__(self, call: Call, calculator: FunctionCalculator) -> None:
        self.function: Any = calculator.point_function()
        self.needs, self.files, self.provides = call.needs, call.needs_files, call.provides or ()
        self.arguments = call.arguments
        self.formulas = [(name, _expression(text)) for name, text in call.formulas]
        self.gate = [bound for bound in map(_bound, call.gate) if bound]
        self.blank = [math.nan] * len(self.provides)
        self.flat: list[float] = []
        self.outcome, self.seconds = Outcome(np.empty(0)), 0.0

    def run(self, row: int, point: dict[str, Any]) -> Sequence[float] | None:
        """Its outputs, or None if the point ends here."""
        for name, expression in self.formulas:
            point[name] = float(expression({each: np.float64(point[each]) for each in expression.names}))
        arguments = [point[name] for name in self.needs]
        if any(map(math.isnan, arguments)) or (self.gate and not all(_holds(each, point) for each in self.gate)):
            return None
        if self.arguments:
            arguments = [argument.at_point(point) for argument in self.arguments]
        began = time.perf_counter()
        try:
            values = self.function(*arguments, *[point[name] for name in self.files])
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            self.outcome.reject(row, error)
            return None
        finally:
            self.seconds += time.perf_counter() - began
        point.update(zip(self.provides, values, strict=True))
        return values


def run_chain(task: Task, calculators: list[FunctionCalculator]) -> Reply:
    links = [_Link(call, calculator) for call, calculator in zip(task.calls, calculators, strict=True)]
    context, names = calculators[0].context, (*task.names, *task.files)
    points, done = zip(*task.inputs.tolist(), *task.files.values(), range(task.stop - task.start), strict=True), 0
    for row, given in zip(context.rows(task.stop - task.start), points, strict=False):
        point = dict(zip(names, given, strict=False))
        values: Sequence[float] | None = ()
        for place, link in enumerate(links):
            if values is not None:
                context.row[CALL] = place
                values = link.run(row, point)
            link.flat += link.blank if values is None else values
        done += 1
    for link, calculator in zip(links, calculators, strict=True):
        link.outcome.values = np.fromiter(link.flat, float, len(link.flat)).reshape(done, len(link.provides)).T
        calculator.annotate(link.outcome)
    return Reply([link.outcome for link in links], [link.seconds for link in links])
