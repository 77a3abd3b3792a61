"""Building calculators and calling them, in whichever process they live."""

import time
import traceback
from collections.abc import Mapping
from typing import Any

import numpy as np

from bsmscout.errors import BsmscoutError, InputError
from bsmscout.plugin import CalculatorContext, FunctionCalculator, Outcome
from bsmscout.plugin.interface import Interface
from bsmscout.text_codes import encode_text, number_texts
from bsmscout.workers.chaining import run_chain
from bsmscout.workers.messages import Call, Reply, Spec, Task, lost_task

Description = tuple[Interface, InputError | None]
"""What a calculator says of itself, and why it cannot run, such as a missing program."""


def _as_input_error(error: BaseException) -> InputError:
    if isinstance(error, InputError):
        return error
    if isinstance(error, BsmscoutError):
        return InputError(str(error))
    place = traceback.extract_tb(error.__traceback__)[-1]
    return InputError(f"it cannot start: {type(error).__name__}: {error} ({place.filename}, line {place.lineno})")


class Host:
    """The calculators of one process."""

    def __init__(self) -> None:
        self._calculators: dict[str, Any] = {}

    def load(self, spec: Spec, context: CalculatorContext) -> Description:
        """Build a calculator and set it up. Raises `InputError` if it cannot even be built."""
        try:
            calculator = spec.plugin(spec.plugin.options_model.model_validate(spec.options), context)
        except (Exception, SystemExit) as error:
            raise _as_input_error(error) from error
        self._calculators[spec.name] = calculator
        obstacle = None
        versions: Mapping[str, str] = {}
        try:
            versions = calculator.setup()
        except (Exception, SystemExit) as error:
            obstacle = _as_input_error(error)
        lists = ("needs", "may_need", "provides", "needs_files", "provides_files")
        return Interface(
            **{name: tuple(map(str, getattr(calculator, name, ()))) for name in lists},
            discovers=getattr(calculator, "discovers", False),
            block=calculator.block,
            versions=dict(versions or {}),
            needs_whole_files=calculator.needs_whole_files,
            by_point=isinstance(calculator, FunctionCalculator) and calculator.point_function() is not None,
            discovers_kinds=getattr(calculator, "discovers_kinds", False),
            variables=tuple(calculator.variables),
            citations=tuple(calculator.citations),
        ), obstacle

    def _prepared(self, call: Call) -> Any:
        """The calculator, with the columns that the plan has settled for it."""
        calculator = self._calculators[call.name]
        if getattr(calculator, "may_need", ()):
            calculator.needs = tuple(argument.name for argument in call.arguments) or call.needs
        calculator.whole_files = call.whole_files
        if call.arguments:
            calculator.arguments = {argument.name: argument for argument in call.arguments if not argument.plain}
        if isinstance(calculator, FunctionCalculator) and call.provides is not None:
            calculator.provides, calculator.variables = call.provides, call.outputs
        return calculator

    def run(self, task: Task) -> Reply:
        for text in task.texts:
            encode_text(text)
        reply = self._run(task)
        for call, outcome in zip(task.calls, reply.outcomes, strict=False):
            if call.outputs and call.provides and not reply.lost:
                texts = {column for output in call.outputs if output.kind == "text" for column in output.columns}
                outcome.texts = number_texts(outcome.values[[name in texts for name in call.provides]])[1]
        return reply

    def _run(self, task: Task) -> Reply:
        calculators = [self._prepared(call) for call in task.calls]
        if len(calculators) > 1:
            return run_chain(task, calculators)
        calculator, call, n = calculators[0], task.calls[0], task.stop - task.start
        began, block = time.perf_counter(), call.block or n
        outcomes: list[Outcome] = []
        try:
            if call.provides is None:
                return Reply([Outcome(np.empty((0, n)))], discovered=calculator.discover(_columns(task), n))
            for start in range(task.start, task.stop, block):
                outcomes.append(_evaluate(calculator, task.part(start, min(start + block, task.stop))))
                if outcomes[-1].values.shape[1] < block or calculator.context.row[1]:
                    break
        except (Exception, SystemExit) as error:
            if not outcomes:  # otherwise the block comes back, as the first of a task
                return lost_task(error)
        return Reply([_joined(outcomes, block)], [time.perf_counter() - began])


def _columns(task: Task) -> dict[str, Any]:
    files = {name: np.array(contents, dtype=object) for name, contents in task.files.items()}
    columns = dict(zip(task.names, task.inputs, strict=True))
    return columns | {argument.name: argument.gather(columns) for argument in task.calls[0].arguments} | files


def _evaluate(calculator: Any, task: Task) -> Outcome:
    expected = (len(calculator.provides), task.stop - task.start)
    outcome = calculator.evaluate(_columns(task), expected[1])
    shape = outcome.values.shape
    if len(shape) != 2 or shape[0] != expected[0] or not 0 < shape[1] <= expected[1]:
        raise ValueError(f"its values have shape {shape}, not {expected}")
    return outcome


def _joined(outcomes: list[Outcome], block: int) -> Outcome:
    whole, *rest = outcomes
    if rest:
        whole.values = np.concatenate([outcome.values for outcome in outcomes], axis=1)
    for place, outcome in enumerate(rest, 1):
        whole.shares_files |= outcome.shares_files
        whole.paths |= outcome.paths
        whole.warnings = list(dict.fromkeys([*whole.warnings, *outcome.warnings]))
        for name, counts in outcome.presence.items():
            whole.presence[name] = whole.presence[name] + counts if name in whole.presence else counts
        for name in ("rejected", "files", "evidence"):
            getattr(whole, name).update((place * block + row, each) for row, each in getattr(outcome, name).items())
    return whole
