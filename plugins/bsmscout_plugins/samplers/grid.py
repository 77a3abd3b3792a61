"""A regular grid."""

import math

import numpy as np

from bsmscout.plugin import Feedback, Findings, InputError, Ints, Options, Proposal, Sampler, SamplerContext, State

MOST_POINTS = 3_000_000_000
"""The product of two places in the grid must fit in 63 bits."""


class Grid(Sampler):
    """The centres of n equal cells along each parameter, for the largest n that the budget allows."""

    extendable = False
    unbiased = True

    def __init__(self, options: Options, context: SamplerContext) -> None:
        super().__init__(options, context)
        budget, d = int(context.budgets.sum()), context.dimension
        self.side = round(budget ** (1 / d))
        self.side -= self.side**d > budget
        self.size = self.side**d
        if self.size > MOST_POINTS:
            raise InputError(f"run.evaluations: a grid has at most {MOST_POINTS:,} points, and this has {self.size:,}.")
        # Striding by the golden section visits every point once, and spreads any first part over the whole box.
        self.stride = round(self.size * (math.sqrt(5) - 1) / 2)
        while math.gcd(self.stride, self.size) != 1:
            self.stride += 1
        self.drawn = np.zeros(context.runs, dtype=np.int64)

    def ask(self, runs: Ints) -> Proposal:
        context = self.context
        # The runs take the points of one grid in turn.
        turn = (self.drawn[runs, None] + np.arange(context.batch)) * context.runs + runs[:, None]
        self.drawn[runs] += context.batch
        left = turn < self.size
        place = turn[left] * self.stride % self.size
        unit = np.empty((len(place), context.dimension))
        for axis in range(context.dimension):
            place, cell = np.divmod(place, self.side)
            unit[:, axis] = (cell + 0.5) / self.side
        return Proposal(unit, runs.repeat(left.sum(axis=1)))

    def tell(self, feedback: Feedback) -> None:
        pass

    def advice(self, seconds_per_point: float) -> list[str]:
        return self.findings().lines

    def findings(self) -> Findings:
        d = self.context.dimension
        shape = f"{self.side:,} values of each parameter, {self.size:,} points" if self.side > 1 else "the centre alone"
        return Findings([f"The grid has {shape}. The next finer one needs {self.side + 1}^{d} evaluations."])

    def state(self) -> State:
        return {"drawn": self.drawn}

    def restore(self, state: State) -> None:
        self.drawn[:] = state["drawn"]
