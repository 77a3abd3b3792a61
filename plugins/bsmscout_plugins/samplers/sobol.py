"""Scrambled Sobol' points, from SciPy."""

import warnings

import numpy as np

from bsmscout.plugin import Feedback, Floats, InputError, Options, RunSampler, SamplerContext, State, StateFields

MOST_POINTS = 4_000_000_000
"""Of one run. A sequence of 32 bits ends a little later."""


class Sobol(RunSampler):
    """Quasi-random points, which fill the box more evenly than random ones. Each run has a scrambling of its own."""

    # It needs no `learn`: after a recast or a merge the seed is new, so a new sequence starts from its first point.

    unbiased = True
    adaptive = False

    def __init__(self, options: Options, context: SamplerContext) -> None:
        from scipy.stats import qmc

        super().__init__(options, context)
        if context.budgets[0] > MOST_POINTS:
            raise InputError(f"run.evaluations: sobol gives at most {MOST_POINTS:,} points to a run. Use more runs.")
        rng = np.random.default_rng(context.seed.generate_state(4))
        self.sequence = qmc.Sobol(context.dimension, bits=32, rng=rng)

    def ask(self) -> Floats:
        if self.sequence.num_generated:
            return self.sequence.random(self.context.batch)
        with warnings.catch_warnings(action="ignore"):  # that a first batch is not a power of two
            return self.sequence.random(self.context.batch)

    def tell(self, feedback: Feedback) -> None:
        pass

    def state(self) -> State:
        return {"drawn": int(self.sequence.num_generated)}

    def restore(self, state: State) -> None:
        (drawn,) = StateFields().read(self, state, "drawn")
        if drawn:
            self.sequence.fast_forward(drawn)
