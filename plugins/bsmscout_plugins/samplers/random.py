"""Plain random sampling."""

import numpy as np

from bsmscout.plugin import Feedback, Ints, Options, Proposal, Sampler, SamplerContext, State, StateFields

SAVED = StateFields("rng")


class Random(Sampler):
    """Independent uniform points in the box."""

    unbiased = True
    adaptive = False

    def __init__(self, options: Options, context: SamplerContext) -> None:
        super().__init__(options, context)
        self.rng = np.random.default_rng(context.seed)

    def ask(self, runs: Ints) -> Proposal:
        run = np.repeat(runs, self.context.batch)
        return Proposal(self.rng.random((len(run), self.context.dimension)), run)

    def tell(self, feedback: Feedback) -> None:
        pass

    def state(self) -> State:
        return SAVED.write(self)

    def restore(self, state: State) -> None:
        SAVED.read(self, state)
