"""One interface to the three forms of sampler."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bsmscout.plugin import (
    Feedback,
    Findings,
    Ints,
    Proposal,
    Sampler,
    SamplerContext,
    State,
    StreamSampler,
)


class Runs:
    """All runs of a scan: one `Sampler`, or an instance of a `RunSampler` or `StreamSampler` for each run."""

    def __init__(self, kind: type[Any], options: Any, context: SamplerContext) -> None:
        self.kind = kind
        self.together = issubclass(kind, Sampler)
        self.streams = issubclass(kind, StreamSampler)
        contexts = [context] if self.together else map(context.for_run, range(context.runs))
        self.instances = [kind(options, each) for each in contexts]

    def ask(self, runs: Ints, counts: Ints) -> Proposal:
        """The next points of these runs. Only a `StreamSampler` heeds the counts."""
        if self.together:
            return self.instances[0].ask(runs)
        if self.streams:
            units, tags = zip(*(self.instances[r].ask(int(n)) for r, n in zip(runs, counts, strict=True)), strict=True)
            return Proposal(np.concatenate(units), np.repeat(runs, list(map(len, units))), tag=np.concatenate(tags))
        units = tuple(self.instances[run].ask() for run in runs)
        step_size = np.array([sampler.step_size for sampler in self.instances])
        return Proposal(np.concatenate(units), np.repeat(runs, list(map(len, units))), step_size)

    def _shares(self, feedback: Feedback) -> Iterator[tuple[Any, Feedback]]:
        """Each instance with its own points, which are sorted by run."""
        if len(self.instances) == 1:
            yield self.instances[0], feedback
            return
        for run, start, count in zip(*np.unique(feedback.run, return_index=True, return_counts=True), strict=True):
            yield self.instances[run], feedback.take(slice(start, start + count))

    def tell(self, feedback: Feedback) -> None:
        for sampler, share in self._shares(feedback):
            sampler.tell(share)

    def learn(self, feedback: Feedback) -> None:
        for sampler, share in self._shares(feedback):
            sampler.learn(share)

    def advice(self, seconds_per_point: float) -> list[str]:
        return self.instances[0].advice(seconds_per_point)

    def findings(self) -> Findings:
        return self.instances[0].findings() if self.together else self.kind.findings(self.instances)

    def state(self) -> State:
        states = [sampler.state() for sampler in self.instances]
        return states[0] if self.together else {"runs": states}

    def restore(self, state: State, version: int) -> bool:
        """Take up a state of that version. False if it is too old, so that the stored rows must be learnt."""
        states = [state] if self.together else state["runs"]
        if version != self.kind.state_version:
            states = [sampler.upgrade(old, version) for sampler, old in zip(self.instances, states, strict=True)]
        if None in states:
            return False
        for sampler, saved in zip(self.instances, states, strict=True):
            sampler.restore(saved)
        return True
