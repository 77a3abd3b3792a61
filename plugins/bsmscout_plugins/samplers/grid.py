"""A regular grid."""

import math

import numpy as np

from bsmscout.plugin import (
    Feedback,
    Findings,
    InputError,
    Ints,
    Options,
    Proposal,
    Sampler,
    SamplerContext,
    State,
    StateFields,
)
from bsmscout_plugins import migrations

MOST_POINTS = 3_000_000_000
"""The product of two places in the grid must fit in 63 bits."""
ON_GRID = 1e-4
"""A stored point this near to a cell's centre, as a share of the cell, is that point of the grid."""
SAVED = StateFields("drawn", "stored", "spent_elsewhere")


class Grid(Sampler):
    """Each value of the discrete parameters, and the centres of as many equal cells as fit along the others."""

    # The points are numbered in the order of their visit. Run r takes the numbers r, r + runs, r + 2 runs and so on.

    extendable = False
    unbiased = True
    adaptive = False
    state_version = 2

    def __init__(self, options: Options, context: SamplerContext) -> None:
        super().__init__(options, context)
        self.combinations = math.prod(context.steps.values())
        self.continuous = context.dimension - len(context.steps)
        if not (budget := int(context.budgets.sum()) // self.combinations):
            cause = "a grid takes every value of each discrete parameter"
            raise InputError(f"run.evaluations: {cause}, so it needs at least {self.combinations:,} evaluations.")
        self.side = round(budget ** (1 / self.continuous)) if self.continuous else 1
        self.side -= self.side**self.continuous > budget
        self.sides = np.array([context.steps.get(axis, self.side) for axis in range(context.dimension)])
        self.size = self.combinations * self.side**self.continuous
        if self.size > MOST_POINTS:
            raise InputError(f"run.evaluations: a grid has at most {MOST_POINTS:,} points, and this has {self.size:,}.")
        # Striding by the golden section visits every point once, and spreads any first part over the whole box.
        self.stride = round(self.size * (math.sqrt(5) - 1) / 2)
        while math.gcd(self.stride, self.size) != 1:
            self.stride += 1
        self.drawn = np.zeros(context.runs, dtype=np.int64)
        """How many of its numbers each run has passed."""
        self.stored = np.zeros(0, dtype=np.int64)
        """The numbers, in order, that were already stored and that `learn` could not add to `drawn`."""
        self.spent_elsewhere = np.zeros(context.runs, dtype=np.int64)
        """Each run's stored points, less those of its own numbers that are stored."""

    def ask(self, runs: Ints) -> Proposal:
        context = self.context
        while True:
            number = (self.drawn[runs, None] + np.arange(context.batch)) * context.runs + runs[:, None]
            left = number < self.size
            if len(self.stored):
                left &= self.stored.take(self.stored.searchsorted(number), mode="clip") != number
            if not (empty := ~left.any(axis=1) & (number[:, -1] < self.size)).any():
                break
            self.drawn[runs[empty]] += context.batch  # an empty proposal would end the run
        self.drawn[runs] += context.batch
        place = number[left] * self.stride % self.size
        unit = np.empty((len(place), context.dimension))
        for axis, side in enumerate(self.sides):
            place, cell = np.divmod(place, side)
            unit[:, axis] = (cell + 0.5) / side
        return Proposal(unit, runs.repeat(left.sum(axis=1)))

    def tell(self, feedback: Feedback) -> None:
        pass

    def learn(self, feedback: Feedback) -> None:
        """Leave out the points of the grid that are stored."""
        runs, position = self.context.runs, feedback.unit[feedback.inside] * self.sides
        cell = np.minimum(position.astype(np.int64), self.sides - 1)
        centred = np.abs(position - cell - 0.5) < ON_GRID
        centred[:, list(self.context.steps)] = True
        place = cell[centred.all(axis=1)] @ (np.cumprod(self.sides) // self.sides)
        number = np.setdiff1d(place * pow(self.stride, -1, self.size) % self.size, self.stored)
        number = number[number // runs >= self.drawn[number % runs]]
        self.spent_elsewhere += np.bincount(feedback.run, minlength=runs) - np.bincount(number % runs, minlength=runs)
        # Usually they are each run's first numbers, which need no list.
        stored = np.union1d(self.stored, number)
        turn, run = np.divmod(stored[np.argsort(stored % runs, kind="stable")], runs)
        first = turn == self.drawn[run] + np.arange(len(run)) - run.searchsorted(run)
        self.drawn += np.bincount(run[first], minlength=runs)
        self.stored = np.sort((turn * runs + run)[~first])

    def advice(self, seconds_per_point: float) -> list[str]:
        return self.findings().lines

    def findings(self) -> Findings:
        context = self.context
        if not self.continuous:
            lines = [f"The grid has every combination of the parameters' values, {self.size:,} points."]
        else:
            kind, factor = ("continuous ", f"{self.combinations:,} x ") if context.steps else ("", "")
            shape = f"{self.side:,} value{'s' * (self.side > 1)} of each {kind}parameter, {self.size:,} points"
            finer = f"The next finer one needs {factor}{self.side + 1}^{self.continuous} evaluations."
            lines = [f"The grid has {shape if self.size > 1 else 'the centre alone'}. {finer}"]
        shares = (self.size - np.arange(context.runs) + context.runs - 1) // context.runs
        if missing := int(np.maximum(shares + self.spent_elsewhere - context.budgets, 0).sum()):
            lines.append(f"The grid will lack {missing:,} points, as other stored points have used their budget.")
        return Findings(lines, unsettled=bool(missing))

    def state(self) -> State:
        return SAVED.write(self)

    def restore(self, state: State) -> None:
        SAVED.read(self, state)

    def upgrade(self, state: State, version: int) -> State | None:
        return migrations.upgrade("grid", self, state, version)
