"""Parts of the cube that are measured separately: each category, and a box round each island that was missed."""

import itertools
import math
from dataclasses import replace
from typing import ClassVar

import numpy as np

from bsmscout.plugin import Bools, Floats, SamplerContext, StateFields
from bsmscout_plugins.samplers.integration import levels, plan
from bsmscout_plugins.samplers.integration.box import SubBox
from bsmscout_plugins.samplers.integration.estimate import Z95, Estimate, pooled
from bsmscout_plugins.samplers.integration.population import Population
from bsmscout_plugins.samplers.integration.saved import Saved
from bsmscout_plugins.samplers.integration.subset import SubsetSimulation

MOST_CATEGORIES = 16
"""So many combinations of discrete values get a simulation of their own. Further ones count as islands."""
TRIES = 3
"""So many ever smaller boxes are tried round one point before it is given up."""
FEWEST_SURVIVORS = 8
"""Chains that must have been within the next level before any go on to it."""
SETTLED = 2
"""After this many times its planned steps, a level no longer shows where its chains began."""
LAG = 0.7
"""How far ln(evidence) can fall behind in each level of a small simulation, as measured in the narrowest valleys."""
STALLED = 10
"""Levels without progress after which a simulation is given up. Each failure doubles this."""


class Stratum(Saved):
    """A box with its subset simulations: a small one finds the depth, and a large one may then measure it."""

    FIELDS = StateFields("seed", "allowance", "failures", "lost", "guide", "lag")
    PARTS: ClassVar = {
        "box": SubBox,
        "simulation": SubsetSimulation,
        "estimates": Estimate,
        "states": Population,
        "ends": Population,
    }

    def __init__(self, box: SubBox, seed: Floats | None = None) -> None:
        self.box, self.seed = box, seed
        """For an island, the valid point that the box was drawn round."""
        self.simulation: SubsetSimulation | None = None
        self.allowance = 0
        self.estimates: list[Estimate] = []
        self.failures = self.lost = 0
        """The simulations that were given up, and their cost."""
        self.lag = 0.0
        """How far too low ln(evidence) may be, because tempered chains lag behind in a curved valley."""
        self.guide: list[float] = []
        """The levels of the last simulation that arrived, as limit - beta, which only falls."""
        self.states = self.ends = Population.unevaluated(0, len(box.low))
        """Some valid states of that simulation, and the last one of each chain."""

    def start(
        self, shape: tuple[int, int], allowance: int, holes: list[SubBox], likelihood: bool, kinds: Bools
    ) -> None:
        """`kinds` marks the periodic and the unordered dimensions."""
        self.simulation = SubsetSimulation(self.box, holes, float(not likelihood), shape, kinds[0], kinds[1])
        self.allowance = allowance

    def steer(self, rng: np.random.Generator) -> None:
        """Decide what the chains do when they have made their steps."""
        run = self.simulation
        assert run is not None
        count, left, steps = len(run.chains), self.allowance - run.cost, run.quota
        survivors = int(np.count_nonzero(run.weights))
        if steps >= SETTLED * run.length and self._is_aimed_too_low(run) and left > steps * count:
            run.choose_again(steps + 1)
            run.quota += run.length
        elif run.arrived:
            more = left // count if self.guide else min(left // count, SETTLED * run.length - steps)
            run.quota += max(min(more, steps), 0)
            if more <= 0:
                self._finish(run)
        elif left <= 0 and not (self.guide and survivors >= FEWEST_SURVIVORS):
            self._finish(run)
        elif survivors < count / 3 and (
            survivors < FEWEST_SURVIVORS or steps * count < left / (2 if self.guide else 30)
        ):
            run.quota += max(run.length // 4, steps // 4, 1)  # few chains got below it, as on a plateau
            if run.depth and not survivors and steps > 4 * run.length and steps * count > left:
                self._finish(run)
        elif run.is_trapped(STALLED * 2**self.failures):
            self._finish(run)
        else:
            ahead = int(np.count_nonzero(np.array(self.guide) < run.next_level[0] - run.next_level[1]))
            shape = plan.next_shape(left, ahead, run.depth + 1, count) if self.guide else (count, run.length)
            run.descend(*shape, rng)

    @staticmethod
    def _is_aimed_too_low(run: SubsetSimulation) -> bool:
        """Whether the next level was set far too low, as by copies of one lucky point that have since moved on."""
        low = np.sort(run.chains.distance)[int(levels.ARRIVED / 2 * len(run.chains))]
        return bool(np.nextafter(low, 0) > run.next_level[0])  # just below a plateau it is as high as it can be

    def _finish(self, run: SubsetSimulation) -> None:
        self.simulation = None
        if found := run.estimate():
            if run.betas[0] < 1:  # a larger simulation lags less, so it shows the lag of a smaller one
                self.lag = abs(found.log - self.estimates[-1].log) if self.estimates else LAG * run.depth
            self.estimates = comparable([*self.estimates, found])
            self.guide = np.subtract(run.limits, run.betas).tolist()
            self.states, self.ends = run.snapshots[run.snapshots.valid], run.survivors[run.weights > 0]
        else:
            self.failures += 1
            self.lost += run.cost

    def estimate(self) -> Estimate | None:
        running = self.simulation and self.simulation.estimate()
        if not (estimates := comparable(self.estimates + ([running] if running else []))):
            return None
        # To leave out the simulations that failed favours the lucky ones. To count them as 0 would err the other way.
        best = pooled(estimates)
        return replace(best, doubt=(math.log1p(self.lost * (self.seed is None) / best.cost) + self.lag) / Z95)


def comparable(estimates: list[Estimate]) -> list[Estimate]:
    """A small simulation is too rough to add to one that is much larger."""
    return [each for each in estimates if 4 * each.cost >= max(other.cost for other in estimates)]


def categories(context: SamplerContext, most: int) -> list[Stratum]:
    """One for each combination of values, for as many discrete parameters as fit. Choices come before integers."""
    counts = np.ones(context.dimension, dtype=np.int64)
    for each in sorted(context.steps, key=lambda each: (each not in context.unordered, context.steps[each])):
        if counts.prod() * context.steps[each] <= min(most, MOST_CATEGORIES):
            counts[each] = context.steps[each]
    # A value's interval does not include its upper end, so a box ends just before it.
    width = np.where(counts > 1, 1 / counts - 2e-12, 1.0)
    places = itertools.product(*map(range, counts))
    return [Stratum(SubBox(np.array(place) / counts + 1e-12 * (counts > 1), width)) for place in places]
