"""Many instances of a local optimiser under bounds, advanced together as a stream of points."""

from collections.abc import Callable
from functools import cached_property
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from bsmscout.plugin import Floats, Ints, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.solver import learning, stepping
from bsmscout_plugins.samplers.solver.instances import (
    ENDED,
    FIRST_PROBE,
    FIRST_SLOT,
    FREE,
    GOALS,
    INFO,
    LARGEST_PROBE,
    NOISE_PROBES,
    PLACING,
    PROBING,
    REACHED,
    SMALLEST_PROBE,
    STEPPING,
    Instances,
    Problem,
    Workspace,
)
from bsmscout_plugins.samplers.solver.kernels import kernels
from bsmscout_plugins.samplers.solver.projection import workspace
from bsmscout_plugins.samplers.solver.quantities import Quantities, Results

SLOPES = 4_000_000
"""There are few enough instances for their slopes to fit into this many numbers."""
INTERPRETED = 60_000
"""Up to this product of budget, parameters and rows, the kernels run as Python faster than numba loads."""
BINDING = 48
"""The most bounds and faces of the box that one step heeds at once."""
METRIC_DIMENSIONS = 64
"""With more parameters, a metric would cost too much time and be learnt too slowly."""
FEW_VALUES = 32
"""An integer parameter with at most so many values is not changed, and nor is a choice."""
NOISE_CHECKS = 12
"""The first so many measurements of slopes also measure the noise, and then one in so many."""
VALID_CHECKS = 24
"""After so many checks at valid points the probes keep their length. Later points may lie on ridges so narrow that
their curvature would pass for noise."""
FIELDS = StateFields("goals", "gates", "probe", "valid_checks", "measurements", "turn", "noise_checks")


class Solver:
    """Each instance first descends to a valid point. It then lowers its residuals, or approaches its goals.

    The caller takes `free` instances, `start`s or `copy`s them and may `aim` them. It then calls `ask` and `tell`,
    looks at those that have `ended`, and aims each anew or `release`s it. `instances` holds all that they know.
    """

    overrides: ClassVar[tuple[ModuleType, ...]] = ()
    """Modules whose functions replace the kernels of the same names."""

    def __init__(self, context: SamplerContext, quantities: Quantities, capacity: int, metric: bool = False) -> None:
        """With `metric`, each instance learns a basis for its steps, and its slopes are those along that basis."""
        dimension, self.quantities, rows = context.dimension, quantities, quantities.width + GOALS
        side = dimension if metric and dimension <= METRIC_DIMENSIONS else 0
        self.capacity = min(capacity, max(SLOPES // (2 * rows * dimension + side**2), 2))
        self.instances = Instances.free(self.capacity, dimension, rows, quantities.bounds, side)
        self.info = self.instances.info
        self.instances.low[:], self.instances.high[:] = -np.inf, np.inf
        limited = quantities.bounds + quantities.residuals
        self.instances.low[:, :limited] = np.append(quantities.low, np.zeros(quantities.residuals))
        self.instances.high[:, :limited] = np.append(quantities.high, np.zeros(quantities.residuals))
        self.goals = np.full((self.capacity, GOALS), -1)
        """The row of `Quantities` that each goal is about, or ~j for the parameter j."""
        self.gates = np.zeros(quantities.bounds)
        self.probe = FIRST_PROBE
        """The length of a finite difference."""
        self.measurements = self.noise_checks = self.valid_checks = self.turn = 0

        least = np.zeros(dimension)
        for j, values in context.steps.items():
            least[j] = 1.0 if j in context.unordered or values <= FEW_VALUES else 1 / values
        self._periodic = np.isin(np.arange(dimension), list(context.periodic))
        movable = np.flatnonzero(least < 1)
        self._problem = Problem(quantities.bounds, quantities.residuals, self.gates, movable, least, self._periodic)
        self.movable = len(movable)
        """How many parameters steps may change."""
        self.slots = FIRST_SLOT + self.movable + NOISE_PROBES
        """`tag // slots` is the instance of a point, and `tag % slots >= FIRST_SLOT` means that it is a probe."""
        conditions = 2 * rows + min(dimension, BINDING)
        scratch = np.zeros(dimension), np.zeros((conditions, dimension)), *np.zeros((3, conditions))
        binding = workspace(dimension, quantities.residuals + min(conditions, BINDING))
        self._space = Workspace._make([*scratch, np.zeros(conditions, dtype=np.int64), *binding])
        self._interpreted = int(context.budgets[0]) * dimension * rows <= INTERPRETED

    @cached_property
    def _arrays(self) -> tuple[Any, ...]:
        """The instances, the problem and the workspace, as the kernels take them."""
        if self._interpreted:
            return self.instances, self._problem, self._space
        from bsmscout_plugins.samplers.solver.references import Reference  # loads numba

        return Reference(self.instances), Reference(self._problem), Reference(self._space)

    def _call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return kernels(self.overrides, not self._interpreted)[kernel.__name__](*arguments)

    def free(self) -> Ints:
        return np.flatnonzero(self.info["phase"] == FREE)

    def ended(self) -> Ints:
        """Their `info["ending"]` is an `Ending`, and their `forces` say which bounds hold them."""
        return np.flatnonzero(self.info["phase"] == ENDED)

    def release(self, ids: Ints) -> None:
        """Free instances that have no open points."""
        self.info["phase"][ids] = FREE

    def resume(self, ids: Ints, allowance: int) -> None:
        """Let instances that have spent their allowance go on."""
        self.info["phase"][ids], self.info["allowance"][ids] = STEPPING, allowance

    def stop(self, ids: Ints) -> None:
        """End instances with no open points, as if they had reached their goals."""
        self.info["phase"][ids], self.info["ending"][ids] = ENDED, REACHED

    def ready(self) -> int:
        """About how many points `ask` could give now."""
        phase = self.info["phase"]
        probes = np.where(self.info["age"] < 0, self.movable, 1)[phase == STEPPING].sum()
        probes += (self.movable - self.info["next_probe"][phase == PROBING]).clip(1).sum()
        return int(probes + np.count_nonzero(phase == PLACING))

    def start(self, ids: Ints, start: Floats | Results, radius: Floats | float, allowance: Any, **info: Any) -> None:
        """Begin afresh, with no goals, at new points or at points whose results are known.

        `allowance` is in evaluations. `info` may set `verify` (by default 1) and `tolerance`.
        """
        state, known = self.instances, isinstance(start, Results)
        self.info[ids] = np.zeros(1, INFO)
        first: dict[str, Any]
        first = {"phase": STEPPING if known else PLACING, "age": -1, "verify": 1, "noise": -1, "length": radius}
        if isinstance(start, Results):
            first |= {"valid": start.valid, "skipped": start.skipped}
            state.values[ids, :-GOALS], start = start.values, start.unit
        for name, value in (first | {"radius": radius, "allowance": allowance} | info).items():
            self.info[name][ids] = value
        state.unit[ids] = state.trial[ids] = start
        state.forces[ids] = 0.0
        state.basis[ids], state.drift[ids], state.errors[ids] = np.eye(state.basis.shape[1]), 0.0, 0.0
        state.low[ids, -GOALS:], state.high[ids, -GOALS:] = -np.inf, np.inf

    def copy(self, ids: Ints, sources: Ints) -> None:
        """Let each instance inherit the best point and the slopes of its source, whose last step must be judged."""
        for array in (*self.instances, self.goals):
            array[ids] = array[sources]
        self.info["phase"][ids], self.info["corrections"][ids] = STEPPING, 0

    def aim(self, ids: Ints, rows: Ints, low: Floats, high: Floats, weights: Any = 1.0, **info: Any) -> None:
        """Give instances with no open points new goals, and set them going. The arrays have shape (len(ids), GOALS).

        A goal is that a row of `Quantities`, or the parameter ~row, lies from `low` to `high`; infinite ends leave
        it unused. With `hard=1` the goals are held like bounds. Otherwise the instance lowers its distance to them,
        each measured by its weight. `info` may also set `allowance`, `radius`, `tolerance` and `verify`.
        """
        state, each = self.instances, ids[:, None]
        state.low[ids, -GOALS:], state.high[ids, -GOALS:], state.goal_weights[ids] = low, high, weights
        if len(self._periodic.nonzero()[0]):
            state.unit[ids] = self._wrapped(state.unit[ids])
        self.goals[ids], row, parameter = rows, np.maximum(rows, 0), np.maximum(~rows, 0)
        observed = rows >= 0
        state.values[ids, -GOALS:] = np.where(observed, state.values[each, row], state.unit[each, parameter])
        state.errors[ids, -GOALS:] = state.errors[each, row] * observed
        instance, goal = np.nonzero(~observed)
        owner, j = ids[instance], parameter[instance, goal]
        own = j[:, None] == np.arange(len(self._periodic))
        for slopes, along in (state.slopes, state.basis[owner, j] if state.basis.size else own), (state.measured, own):
            slopes[ids, -GOALS:] = slopes[each, row]
            slopes[owner, goal - GOALS] = along * (self._problem.least_probes[j, None] < 1)
        state.norms[ids, -GOALS:] = np.sqrt((state.slopes[ids, -GOALS:] ** 2).sum(axis=2))
        for name, value in ({"tested": 0, "corrections": 0} | info).items():
            self.info[name][ids] = value
        self.info["phase"][ids[self.info["phase"][ids] == ENDED]] = STEPPING

    def best(self, ids: Ints) -> Floats:
        """The best point of each instance."""
        return self._wrapped(self.instances.unit[ids])

    def _wrapped(self, unit: Floats) -> Floats:
        """Bring periodic parameters into the cube, in place."""
        unit[:, self._periodic] %= 1.0
        return unit

    def ask(self, count: int) -> tuple[Floats, Ints]:
        """At most `count` points and their tags. The instances take turns. Some may end in place of giving a point."""
        info = self.info
        order = np.flatnonzero((info["phase"] >= PLACING) & (info["phase"] <= STEPPING))
        order = np.roll(order, -int(np.searchsorted(order, self.turn)))
        waiting = order[(info["phase"][order] != PROBING) | (info["next_probe"][order] == 0)]
        check = self.noise_checks < NOISE_CHECKS or self.measurements >= NOISE_CHECKS * self.noise_checks
        check = check and self.valid_checks < VALID_CHECKS
        info["probe"][waiting] = self.probe * (1 + 1e-4 * waiting)  # so that copies do not repeat each other's points
        info["probes"][waiting] = self.movable + NOISE_PROBES * check
        unit, tags = np.empty((count, len(self._periodic))), np.empty(count, dtype=np.int64)
        count = self._call(stepping.propose, order, *self._arrays, unit, tags)
        if count:
            last = int(tags[count - 1] // self.slots)
            self.turn = last + int(info["phase"][last] != PROBING)
            self.measurements += int(np.count_nonzero(tags[:count] % self.slots == FIRST_SLOT))
            self.noise_checks += int(np.count_nonzero(tags[:count] % self.slots == self.slots - 1))
        return self._wrapped(unit[:count]), tags[:count]

    def tell(self, tags: Ints, results: Results) -> None:
        """Hear of any of the open points."""
        ids, values = tags // self.slots, results.values
        if results.skipped.max(initial=0) > 0:
            known = np.isfinite(values[:, : len(self.gates)]) * results.skipped[:, None]
            np.maximum(self.gates, known.max(axis=0), out=self.gates)
        rows, each = self.goals[ids], np.arange(len(ids))[:, None]
        parameter = np.maximum(~rows, 0)
        unit = results.unit[each, parameter]
        if self._periodic.any():  # a goal follows its parameter across the end of the period
            unit += np.rint(self.instances.trial[ids[:, None], parameter] - unit) * self._periodic[parameter]
        goals = np.where(rows >= 0, values[each, np.maximum(rows, 0)], unit) if values.shape[1] else unit
        results = results._replace(values=np.concatenate([values, goals], axis=1))
        self._call(learning.learn, tags, results, *self._arrays[:2])

        for w in np.flatnonzero((self.info["noise"] >= 0) & (self.info["phase"] != FREE)).tolist():
            # The best length of a difference is about the root of the noise. Where nothing changed, it was too short.
            noise, self.info["noise"][w] = float(self.info["noise"][w]), -1
            if noise or not self.instances.norms[w, :-GOALS].any():
                best = min(max(0.5 * noise**0.5 if noise else LARGEST_PROBE, SMALLEST_PROBE), LARGEST_PROBE)
                self.probe *= min(max(best / self.probe, 0.3), 2.0) ** 0.7  # so that it follows the median
                self.valid_checks += int(self.info["valid"][w])

    def state(self) -> State:
        busy = np.flatnonzero(self.info["phase"] != FREE)
        arrays = {name: array[busy] for name, array in self.instances._asdict().items() if name != "info"}
        info = {name: self.info[name][busy] for name in INFO.names or ()}
        return FIELDS.write(self, busy=busy, info=info, arrays=arrays)

    def restore(self, state: State) -> None:
        busy, info, arrays = FIELDS.read(self, state, "busy", "info", "arrays")
        self._problem.gates[:] = self.gates
        self.gates = self._problem.gates
        for name in INFO.names or ():
            self.info[name][busy] = info[name]
        for name, array in self.instances._asdict().items():
            if name != "info":
                array[busy] = arrays[name]
