"""Building a calculator and calling it, in whichever process it lives."""

import time
import traceback
from collections.abc import Mapping
from typing import Any

import numpy as np

from bsmscout.errors import BsmscoutError, InputError
from bsmscout.plugin import CalculatorContext, Outcome
from bsmscout.plugin.interface import Interface
from bsmscout.workers.messages import Reply, Spec, Task


def casualty(error: BaseException, culprit: int | None = None, retry: bool = False) -> Reply:
    outcome = Outcome(np.empty((0, 1)))
    outcome.reject(0, error)
    return Reply(outcome, casualty=True, culprit=culprit, retry=retry)


def _as_input_error(error: BaseException) -> InputError:
    if isinstance(error, InputError):
        return error
    if isinstance(error, BsmscoutError):
        return InputError(str(error))
    place = traceback.extract_tb(error.__traceback__)[-1]
    return InputError(f"it cannot start: {type(error).__name__}: {error} ({place.filename}, line {place.lineno})")


class Host:
    """One calculator, set up. Raises `InputError` if it cannot even be built."""

    def __init__(self, spec: Spec, context: CalculatorContext) -> None:
        try:
            self.calculator = calculator = spec.plugin(spec.plugin.options_model.model_validate(spec.options), context)
        except (Exception, SystemExit) as error:
            raise _as_input_error(error) from error
        self.obstacle: InputError | None = None
        """Why it cannot run, such as a missing program."""
        versions: Mapping[str, str] = {}
        try:
            versions = calculator.setup()
        except (Exception, SystemExit) as error:
            self.obstacle = _as_input_error(error)
        lists = ("needs", "may_need", "provides", "needs_files", "provides_files")
        names = {name: tuple(map(str, getattr(calculator, name))) for name in lists}
        self.interface = Interface(
            **names, discovers=calculator.discovers, block=calculator.block, versions=dict(versions or {})
        )

    def run(self, task: Task) -> Reply:
        began, block = time.perf_counter(), self.interface.block or task.stop - task.start
        outcomes: list[Outcome] = []
        try:
            if task.provides is None:
                n = task.stop - task.start
                return Reply(
                    Outcome(np.empty((0, n))), discovered=tuple(self.calculator.discover(self._columns(task), n))
                )
            for start in range(task.start, task.stop, block):
                outcomes.append(self._evaluate(task.part(start, min(start + block, task.stop))))
                if outcomes[-1].values.shape[1] < block or self.calculator.context.row[1]:
                    break
        except (Exception, SystemExit) as error:
            if not outcomes:  # otherwise the block comes back, as the first of a task
                return casualty(error)
        return Reply(_joined(outcomes, block), time.perf_counter() - began)

    def _columns(self, task: Task) -> dict[str, Any]:
        if self.interface.may_need:
            self.calculator.needs = task.needs
        files = {name: np.array(contents, dtype=object) for name, contents in task.files.items()}
        return dict(zip(task.needs, task.inputs, strict=True)) | files

    def _evaluate(self, task: Task) -> Outcome:
        if self.interface.discovers:
            self.calculator.provides = task.provides or ()
        expected = (len(self.calculator.provides), task.stop - task.start)
        outcome = self.calculator.evaluate(self._columns(task), expected[1])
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
        whole.warnings = [*whole.warnings, *outcome.warnings]
        for name in ("rejected", "files", "evidence"):
            getattr(whole, name).update((place * block + row, each) for row, each in getattr(outcome, name).items())
    return whole
