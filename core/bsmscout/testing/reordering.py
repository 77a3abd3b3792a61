"""Telling a `StreamSampler` of its points as a busy cluster would: late, in small pieces and out of order."""

from typing import Any

import numpy as np

from bsmscout.plugin import Feedback, Floats, Ints, SamplerContext
from bsmscout.store.packing import pack, unpack

MOST_WITHHELD = 12
"""Pieces of feedback, each of up to three points."""
REBUILD_EVERY = 5
"""Steps of the scan between two comparisons with an instance that is rebuilt from the state."""


def told_out_of_order(plugin: Any) -> type:
    """A subclass of this sampler that is asked for a few points at a time, and hears of them in a random order."""

    class Reordered(plugin):
        def __init__(self, options: Any, context: SamplerContext) -> None:
            super().__init__(options, context)
            self.__rng, self.__steps = np.random.default_rng(0), 0
            self.__withheld: list[Feedback] = []

        def ask(self, count: int) -> tuple[Floats, Ints]:
            self.__steps += 1
            asked = [self.__compare_with_rebuilt() if self.__steps % REBUILD_EVERY == 0 else super().ask(1)]
            while (left := count - sum(len(unit) for unit, _ in asked)) and (len(asked[-1][0]) or self.__withheld):
                self.__release(max(len(self.__withheld) - 1, 0))
                asked.append(super().ask(wanted := min(left, int(self.__rng.integers(1, 5)))))
                assert len(asked[-1][0]) == len(asked[-1][1]) <= wanted, "too many points, or not one tag for each"
            units, tags = zip(*asked, strict=True)
            return np.concatenate(units), np.concatenate(tags)

        def __compare_with_rebuilt(self) -> tuple[Floats, Ints]:
            rebuilt = plugin(self.options, self.context)
            rebuilt.restore(unpack(pack(self.state())))
            (unit, tag), (other_unit, other_tag) = super().ask(1), rebuilt.ask(1)
            assert np.array_equal(unit, other_unit) and np.array_equal(tag, other_tag), "its state lacks something"
            return unit, tag

        def tell(self, feedback: Feedback) -> None:
            rows = self.__rng.permutation(len(feedback.score))
            self.__withheld += [feedback.take(piece) for piece in np.array_split(rows, -(-len(rows) // 3))]
            self.__release(MOST_WITHHELD)

        def __release(self, keep: int) -> None:
            while len(self.__withheld) > keep:
                super().tell(self.__withheld.pop(self.__rng.integers(len(self.__withheld))))

    return Reordered
