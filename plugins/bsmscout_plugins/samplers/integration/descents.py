"""The shared solver, made to hit targets that are far narrower than its steps.

A bound such as abs(d_e) < 1e-29 leaves thin sheets round the zeros of its quantity, which rises again beyond each.
Newton's method finds a zero in a few steps. It fails if it aims well beyond the limit, if it works on a logarithm, or
if its probes reach across the zero.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bsmscout.plugin import Bound, Floats, Interval, Ints, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.solver import Quantities, Results, Solver
from bsmscout_plugins.samplers.solver.instances import STALLED
from bsmscout_plugins.samplers.solver.quantities import HUGE

MEASUREMENTS = 40
"""A descent may cost as much as so many measurements of its slopes."""
BOLD = 5
"""For so many of them a fit aims as deep as it likes. Its ends train a mixture, so they must not all lie on an edge."""
THIN = 1e-5
"""A bound is taken for a sheet, which a step must not cross, while no point has been further inside than this."""
LEAST_DEPTH = 1e-12
"""A step may aim so far beyond all values seen, as a length in the unit cube. Rounding would leave it short."""
SHORT_PROBE, SHORTEST_PROBE = 0.02, 1e-13
"""After a near miss, the probes have this share of the distance that is left. Rounding sets the second number."""
FIELDS = StateFields("lowest", "highest", "longest")


class Descents(Solver):
    """No step aims further into a bound than some point has been. A quantity that may be 0 has a linear scale."""

    def __init__(self, context: SamplerContext, residuals: int, capacity: int) -> None:
        linear = replace(context, bounds=[_linear(bound) for bound in context.bounds])
        super().__init__(context, Quantities(linear, residuals), capacity)
        self.lowest, self.highest = self.quantities.high, self.quantities.low
        """Of each bounded quantity, the extremes of its values and of the limits through which it comes in."""
        self.longest = np.full(self.capacity, np.inf)
        """Of each descent, the longest probe that it may use."""

    def tell(self, tags: Ints, results: Results) -> None:
        values = results.values[:, : self.quantities.bounds]
        self.lowest = np.fmin(self.lowest, np.fmin.reduce(values))
        self.highest = np.fmax(self.highest, np.fmax.reduce(values))
        super().tell(tags, results)
        self.longest[self.info["valid"] > 0] = np.inf

    def ask(self, count: int) -> tuple[Floats, Ints]:
        """A step aims at most at the middle of an interval. So failed and thin bounds are narrowed meanwhile."""
        state, low, high, rows = self.instances, self.quantities.low, self.quantities.high, slice(len(self.lowest))
        values, depth = state.values[:, rows], LEAST_DEPTH * state.norms[:, rows]
        used = MEASUREMENTS - self.info["allowance"][:, None] / self.slots
        careful, near = used >= BOLD * bool(self.quantities.residuals), THIN * state.norms[:, rows]
        above = careful & ((values > high) | (self.lowest + near > high))
        below = careful & ((values < low) | (self.highest - near < low))
        state.low[:, rows] = np.where(above, np.maximum(low, self.lowest - depth), low)
        state.high[:, rows] = np.where(below, np.minimum(high, self.highest + depth), high)
        proposal = super().ask(count)
        state.low[:, rows], state.high[:, rows] = low, high
        return proposal

    def _call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        self.info["probe"] = np.minimum(self.info["probe"], self.longest)
        return super()._call(kernel, *arguments)

    def ended(self) -> Ints:
        """One that stalls within a few probes' lengths of the region has not ended. It goes on with shorter probes."""
        ids = super().ended()
        info = self.info[ids]
        distance = np.sqrt(info["score"]) * (info["valid"] == 0) * (info["ending"] == STALLED)
        again = (SHORT_PROBE * distance > SHORTEST_PROBE) & (SHORT_PROBE * distance < info["probe"] / 2)
        again &= info["allowance"] > 0
        self.longest[ids] = np.where(again, SHORT_PROBE * distance, np.inf)
        self.resume(ids[again], info["allowance"][again])
        self.info["age"][ids[again]], self.info["radius"][ids[again]] = -1, 2 * distance[again]
        return ids[~again]

    def state(self) -> State:
        return FIELDS.write(self, solver=super().state())

    def restore(self, state: State) -> None:
        super().restore(*FIELDS.read(self, state, "solver"))


def _linear(bound: Bound) -> Bound:
    """`Quantities` keeps the scale of an interval that holds 0 and has two ends."""
    old = bound.constraint
    if not (isinstance(old, Interval) and old.low <= 0 <= old.high and np.isfinite([old.low, old.high]).any()):
        return bound
    new = copy.copy(old)
    new.low, new.high = max(old.low, -HUGE), min(old.high, HUGE)
    return replace(bound, constraint=new)
