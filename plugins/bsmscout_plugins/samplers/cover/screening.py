"""Looking for separate regions with small basins: many random points, and a climb from each that stands alone."""

import numpy as np

from bsmscout.plugin import Floats, Ints, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.basins import isolated
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.climbs import Climbs
from bsmscout_plugins.samplers.cover.goals import anywhere
from bsmscout_plugins.samplers.cover.heard import Heard
from bsmscout_plugins.samplers.solver.instances import FREE

FIELDS = StateFields("unit", "distance", "compared")


class Screening:
    """Its climbs do not start at random, so they do not count among the descents that a verdict needs."""

    def __init__(self, rng: np.random.Generator, context: SamplerContext, climbs: Climbs) -> None:
        self.rng, self.climbs = rng, climbs
        self.size = int(np.clip(settings.SCREENING_SHARE * context.budgets[0], *settings.SCREENING_SIZES))
        self.unit, self.distance = np.zeros((0, context.dimension)), np.zeros(0)
        self.compared = 0

    def ask(self, count: int) -> tuple[Floats, Ints]:
        return self.rng.random((count, self.unit.shape[1])), np.zeros(count, dtype=np.int64)

    def tell(self, tags: Ints, heard: Heard) -> None:
        self.unit, self.distance = np.vstack([self.unit, heard.results.unit]), np.append(self.distance, heard.distance)
        if len(self.unit) < self.size:
            return
        climbs, solver = self.climbs, self.climbs.solver
        used = solver.instances.measured[solver.info["phase"] != FREE, : climbs.quantities.bounds].any(axis=(0, 1))
        order = np.argsort(self.distance, kind="stable")[: np.isfinite(self.distance).sum()]
        count = 2 + len(order) // (settings.SCREENING_TURNS * climbs.turn)
        rows, reach = isolated(self.unit[order][:, used | ~used.any()], count)
        if (invalid := self.distance[order[rows]] > 0).any():
            goals = anywhere(self.rng, climbs.edges, int(invalid.sum()))
            climbs.queue(self.unit[order[rows[invalid]]], goals, reach[invalid], settings.AIM_TURNS)
        self.compared, self.unit, self.distance = self.compared + len(self.unit), self.unit[:0], self.distance[:0]

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
