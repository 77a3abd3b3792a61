"""Building a calculator and calling it, in whichever process it lives."""

import time
import traceback
from collections.abc import Mapping
from typing import Any

import numpy as np

from bsmscout.errors import BsmscoutError, InputError
from bsmscout.plugin import CalculatorContext, Outcome
from bsmscout.workers.messages import Interface, Reply, Spec, Task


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
        calculator, n = self.calculator, task.inputs.shape[1]
        columns: dict[str, Any] = dict(zip(task.needs, task.inputs, strict=True))
        if self.interface.may_need:
            calculator.needs = task.needs
        for name, contents in task.files.items():
            columns[name] = np.array(contents, dtype=object)
        began = time.perf_counter()
        try:
            if task.provides is None:
                return Reply(Outcome(np.empty((0, n))), discovered=tuple(calculator.discover(columns, n)))
            if self.interface.discovers:
                calculator.provides = task.provides
            outcome = calculator.evaluate(columns, n)
            shape = outcome.values.shape
            if len(shape) != 2 or shape[0] != len(calculator.provides) or not 0 < shape[1] <= n:
                raise ValueError(f"its values have shape {shape}, not {(len(calculator.provides), n)}")
        except (Exception, SystemExit) as error:
            return casualty(error)
        return Reply(outcome, time.perf_counter() - began)
