"""The `uniform` sampler: which descents to make, and what to say of them."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from bsmscout.plugin import Feedback, Findings, Floats, Options, RunSampler, SamplerContext, State, Status
from bsmscout_plugins.samplers.uniform import plan
from bsmscout_plugins.samplers.uniform.descent import Descent
from bsmscout_plugins.samplers.uniform.estimate import Estimate, of_descent
from bsmscout_plugins.samplers.uniform.findings import describe
from bsmscout_plugins.samplers.uniform.height import heights
from bsmscout_plugins.samplers.uniform.record import Record


class Uniform(RunSampler):
    """Valid points as plain random sampling would give them, and the share of the box that is allowed."""

    citations = (
        """@article{Au:2001,
    author = "Au, Siu-Kui and Beck, James L.",
    title = "{Estimation of small failure probabilities in high dimensions by subset simulation}",
    journal = "Probabilistic Engineering Mechanics",
    volume = "16",
    pages = "263--277",
    year = "2001"
}""",
        """@article{Dau:2022,
    author = "Dau, Hai-Dang and Chopin, Nicolas",
    title = "{Waste-free sequential Monte Carlo}",
    eprint = "2011.02328",
    archivePrefix = "arXiv",
    journal = "J. R. Stat. Soc. B",
    volume = "84",
    pages = "114--148",
    year = "2022"
}""",
    )
    aggregates = ("sum",)
    unbiased = False  # only its weighted sample is: the stored rows lack the repeats

    def __init__(self, options: Options, context: SamplerContext) -> None:
        super().__init__(options, context)
        self.rng = np.random.default_rng(context.seed)
        self.weights = np.array([bound.weight for bound in context.bounds], dtype=float)
        self.record = Record(np.zeros(len(context.bounds)))

    @property
    def left(self) -> int:
        return int(self.context.budgets[0]) - self.record.spent

    def ask(self) -> Floats:
        record, dimension = self.record, self.context.dimension
        if record.current is None and not record.finished and plan.scouting_is_needed(self.left, record.draws):
            record.current = Descent.start(*plan.scouting_shape(self.left, dimension, len(record.floors)), dimension)
        if record.current is None:
            return self.rng.random((min(self.context.batch, self.left), dimension))
        return record.current.propose(self.rng)[: self.left]

    def tell(self, feedback: Feedback) -> None:
        record, descent, valid = self.record, self.record.current, feedback.valid
        record.spent += len(valid)
        record.failed += int(np.count_nonzero(feedback.status == Status.FAILED.value))
        if descent is None or not descent.depth:
            record.draws.add(feedback.point[valid], len(valid))
        if descent is None or len(valid) < descent.chains:  # the end of the budget cut this sweep short
            return
        height = heights(feedback, self.weights, record.scales)
        descent.sweep(feedback.unit, height, feedback.point, self.rng)
        self._steer(descent)

    def _steer(self, descent: Descent) -> None:
        record = self.record
        if not descent.depth and plan.is_common(record.draws):
            record.current = None
        elif plan.is_misaimed(descent, self.left):
            descent.aim_again()
        elif descent.arrived:
            settled = descent.sweeps >= plan.SETTLED * descent.planned
            if settled and self.left > 0.7 * descent.cost and of_descent(descent):
                record.finished.append(descent)
                self._measure()
        elif plan.level_is_done(descent, self.left, scouting=not record.finished):
            shape = descent.chains, descent.planned
            if record.finished:
                shape = plan.measuring_shape(self.left, *self._guide(), descent)
            descent.split(*shape, self.rng)
        elif plan.is_trapped(descent, self.left, len(record.floors)):
            record.floors.append(float(descent.height.min()))
            record.lost += descent.cost
            record.current = None
            if record.finished:
                self._measure()

    def _measure(self) -> None:
        """Spend the rest on one more descent, or on plain random sampling if that would do as well."""
        if plan.drawing_is_better(self.left, *self._guide()):
            self.record.current = None
        else:
            shape = plan.measuring_shape(self.left, *self._guide(), None)
            self.record.current = Descent.start(*shape, self.context.dimension)

    def _guide(self) -> tuple[Descent, Estimate]:
        """The latest descent that reached the region, and what it found."""
        guide = self.record.finished[-1]
        known = of_descent(guide)
        assert known is not None
        return guide, known

    @classmethod
    def findings(cls, runs: Sequence[Self]) -> Findings:
        return describe([run.record for run in runs])

    def state(self) -> State:
        return {"rng": self.rng.bit_generator.state, "record": self.record.state()}

    def restore(self, state: State) -> None:
        self.rng.bit_generator.state = state["rng"]
        self.record = Record.restored(state["record"])
