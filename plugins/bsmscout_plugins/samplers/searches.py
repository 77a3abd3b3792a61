"""Interchangeable searches within one sampler, and the allocator that shares the evaluations among them."""

from typing import Generic, Protocol, TypeVar

import numpy as np

from bsmscout.plugin import Floats, Ints, State, StateFields

Heard_contra = TypeVar("Heard_contra", contravariant=True)
PAYOFF_FIELDS = StateFields("gains", "costs")


class SearchMethod(Protocol, Generic[Heard_contra]):
    """Proposes points and hears their results, as a stream: any subset of its open points, in any order."""

    def ask(self, count: int) -> tuple[Floats, Ints]:
        """At most `count` points, and a tag of at least 0 for each."""

    def tell(self, tags: Ints, results: Heard_contra) -> None: ...

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


class Allocator:
    """Shares effort among some choices, by what each has lately gained per evaluation."""

    def __init__(self, choices: int, memory: float, doubt: float) -> None:
        """It forgets over `memory` evaluations. Each choice is also credited with `doubt` average evaluations."""
        self.gains, self.costs = np.zeros((2, choices))
        self.memory, self.doubt = memory, doubt

    def add(self, choices: Ints, gains: Floats) -> None:
        """Hear the choice behind each of some evaluations, and what it gained."""
        kept = np.exp(-len(choices) / self.memory)
        self.gains = kept * self.gains + np.bincount(choices, gains, len(self.gains))
        self.costs = kept * self.costs + np.bincount(choices, minlength=len(self.costs))

    def rates(self) -> Floats:
        """The gain per evaluation of each choice, relative to the average."""
        mean = (self.gains.sum() + 1e-12) / (self.costs.sum() + 1)
        return (self.gains / mean + self.doubt) / (self.costs + self.doubt)

    def shares(self, least: Floats, power: float = 2.0) -> Floats:
        """Each choice gets its least share. The rest goes by that share times a power of its rate."""
        rates = self.rates() ** power * least
        return least / max(least.sum(), 1.0) + max(1 - least.sum(), 0.0) * rates / rates.sum()

    def state(self) -> State:
        return PAYOFF_FIELDS.write(self)

    def restore(self, state: State) -> None:
        PAYOFF_FIELDS.read(self, state)


def draw(rng: np.random.Generator, odds: Floats, count: int) -> Ints:
    """So many indices, each with a chance in proportion to its entry."""
    total = np.cumsum(odds)
    return np.searchsorted(total, rng.random(count) * total[-1], side="right").clip(max=len(total) - 1)
