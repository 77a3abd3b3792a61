"""Refusing a limit whose table misses all points, which most often has swapped columns or other units."""

import logging
from typing import Any

import numpy as np

from bsmscout.errors import InputError
from bsmscout.manifest.box import Formula
from bsmscout.manifest.plan import Model
from bsmscout.plugin import Columns, State

log = logging.getLogger("bsmscout")

BOX_POINTS = 256
"""Points of the box that `check_box` tries. Half of them are corners, where most formulas have their extremes."""
WARN_AFTER = 1000
"""Points that all miss a table give a warning.

A grid or a seeded search may reach the table later, so the refusal waits for the end.
"""


class DomainWatch:
    """Follows the first column of each constraint that has a `domain`, until a value reaches that domain."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._bounds = {bound.name: bound for bound in (*model.bounds, *model.noted) if bound.constraint.domain}
        self._missed = {name: [0, 0.0, 0.0] for name in self._bounds}
        """For each domain that is not reached yet: the number of values so far, the lowest and the highest."""

    def check_box(self) -> None:
        """Before a new scan: judge the constraints whose first column needs no calculator. Nothing is evaluated."""
        if not self._missed:
            return
        unit = np.random.default_rng(0).random((BOX_POINTS, len(self._model.box.names)))
        unit[::2] = unit[::2].round()
        columns: dict[str, Any] = {}
        with np.errstate(all="ignore"):
            list(self._model.box.fill(columns, unit))
            columns = {name: np.broadcast_to(values, BOX_POINTS) for name, values in columns.items()}
            for step in self._model.steps:
                if isinstance(step, Formula) and all(need in columns for need in step.needs):
                    columns[step.name] = np.broadcast_to(step.values(columns), BOX_POINTS)
        self.see(columns)
        self.conclude()

    def see(self, columns: Columns) -> None:
        """Take note of evaluated points."""
        for name, (count, lowest, highest) in list(self._missed.items()):
            bound = self._bounds[name]
            values = np.ravel(columns.get(bound.on[0], ()))
            if not len(values := values[np.isfinite(values)]):
                continue
            values, count_now = np.append(values, [lowest, highest] if count else []), count + len(values)
            self._missed[name] = [count_now, float(values.min()), float(values.max())]
            low, high = bound.constraint.domain or (-np.inf, np.inf)
            if values.min() <= high and values.max() >= low:
                del self._missed[name]
            elif count < WARN_AFTER <= count_now:
                log.warning("So far, %s", self._message(name))

    def conclude(self, enough: int = 1) -> None:
        """Raise `InputError` if at least `enough` points all missed a domain. Fewer give a warning."""
        for name, (count, _, _) in self._missed.items():
            if count >= enough:
                raise InputError(self._message(name))
            if count:
                log.warning("So far, %s", self._message(name))

    def state(self) -> State:
        return {"missed": dict(self._missed)}

    def restore(self, state: State) -> None:
        self._missed = dict(state["missed"])

    def _message(self, name: str) -> str:
        bound, (_, lowest, highest) = self._bounds[name], self._missed[name]
        low, high = bound.constraint.domain or (-np.inf, np.inf)
        return (
            f"the constraint '{name}' tests no point: its table has {bound.on[0]} from {low:g} to {high:g}, "
            f"but the points have {lowest:g} to {highest:g}. {bound.constraint.domain_advice}"
        )
