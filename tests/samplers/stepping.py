"""Drives a sampler on a plain function, with no scan around it."""

import numpy as np

from bsmscout.engine.runs import Runs
from bsmscout.plugin import Feedback, SamplerContext, Seeds, Status
from bsmscout.store.packing import pack, unpack


def feedback(function, unit, run=None):
    values, zeros = function(unit), np.zeros(len(unit), dtype=int)
    score, objectives = (values, None) if values.ndim == 1 else (values.sum(axis=1), values)
    status = np.select([score == 0, np.isinf(score)], [Status.VALID, Status.UNPHYSICAL], Status.EXCLUDED)
    given = (unit, zeros if run is None else run, np.arange(len(unit)), status.astype(np.int8), score, score[None])
    return Feedback(*given, zeros, {}, {}, objectives)


class Stepper:
    def __init__(self, kind, dimension, runs=1, batch=1, budget=10_000, seeds=None, kinds=None, seed=1, **options):
        names = tuple(f"x{index}" for index in range(dimension))
        budgets = budget // runs + (np.arange(runs) < budget % runs)
        starts = None if seeds is None else Seeds(np.array(seeds), {})
        self.context = SamplerContext(names, budgets, np.random.SeedSequence(seed), batch, seeds=starts, **kinds or {})
        self.kind, self.options = kind, kind.options_model(**options)
        self.sampler = self._new()

    def _new(self):
        return Runs(self.kind, self.options, self.context)

    def reload(self):
        saved, self.sampler = pack(self.sampler.state()), self._new()
        self.sampler.restore(unpack(saved), self.kind.state_version)

    def step(self, function, reload=False):
        """One generation's points and scores. A function with several columns gives objectives, which are summed."""
        proposal = self.sampler.ask(np.arange(self.context.runs), np.full(self.context.runs, self.context.batch))
        if reload:
            self.reload()
        told = feedback(function, proposal.unit, proposal.run)
        self.sampler.tell(told)
        if reload:
            self.reload()
        return proposal.unit, told.score

    def steps(self, function, count, reload_every=None):
        made = [self.step(function, bool(reload_every) and index % reload_every == 0) for index in range(count)]
        return [np.concatenate(part) for part in zip(*made, strict=True)]

    @property
    def plugin(self):
        return self.sampler.instances[0]

    @property
    def restarts(self):
        return self.sampler.findings().summary["restarts"]


def ball(unit):
    return np.maximum(0, np.linalg.norm(unit - 0.3, axis=1) - 0.1)


def constant(value):
    return lambda unit: np.full(len(unit), value, dtype=float)
