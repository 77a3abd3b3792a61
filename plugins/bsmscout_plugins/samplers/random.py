"""Plain random sampling."""

import numpy as np

from bsmscout.plugin import Feedback, Ints, Options, Proposal, Sampler, SamplerContext, State


class Random(Sampler):
    """Independent uniform points in the box."""

    unbiased = True

    def __init__(self, options: Options, context: SamplerContext) -> None:
        super().__init__(options, context)
        self.rng = np.random.default_rng(context.seed)

    def ask(self, runs: Ints) -> Proposal:
        run = np.repeat(runs, self.context.batch)
        return Proposal(self.rng.random((len(run), self.context.dimension)), run)

    def tell(self, feedback: Feedback) -> None:
        pass

    def state(self) -> State:
        return {"rng": self.rng.bit_generator.state}

    def restore(self, state: State) -> None:
        self.rng.bit_generator.state = state["rng"]
