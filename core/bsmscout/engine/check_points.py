"""Choosing the stored points that are evaluated again."""

import itertools
import random
from collections.abc import Collection, Iterator

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.comparison import PointResult
from bsmscout.manifest.plan import Model
from bsmscout.plugin import State, Status

CANDIDATES, FROM_A_BATCH = 128, 6
"""How many valid and how many other points wait for the next check, and how many of each an early batch gives."""
REFERENCES = 24
"""How many valid and how many other checked points are kept."""
NOTABLE = 8
"""How many points that were the first to use some file are checked and kept."""
BULK, BULK_CELLS = 8192, 1 << 20
"""The most points, and the most values, that are kept to be evaluated again together."""
_KINDS = ("notable", "valid", "other")


class CheckPoints:
    """The stored points that checks can use.

    Candidates are an even sample of the points since the last check. References are points that have passed one.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.candidates: dict[str, list[PointResult]] = {kind: [] for kind in _KINDS}
        self.references: dict[str, list[PointResult]] = {kind: [] for kind in _KINDS}
        self.in_bulk = True
        """False for code that writes files, whose logs would fill with repeated points."""
        self._bulk: list[Batch] = []
        self._room = self._bulk_size = min(BULK, BULK_CELLS // len(model.rows))
        self._batches = 0
        self._worst: tuple[float, list[PointResult]] = (0.0, [])
        """The largest loss: a calculator that gives up on a whole call often returns one huge number."""
        self._random = random.Random(0)

    def state(self) -> State:
        tables = {"candidates": self.candidates, "references": self.references}
        return {
            name: {kind: list(map(vars, each[kind][:REFERENCES])) for kind in _KINDS} for name, each in tables.items()
        }

    def restore(self, state: State) -> None:
        self.candidates, self.references = (
            {kind: [PointResult(**saved) for saved in state[name][kind]] for kind in _KINDS}
            for name in ("candidates", "references")
        )

    @property
    def waiting(self) -> bool:
        return any(self.candidates.values())

    def see(self, batch: Batch, notable: Collection[int] = ()) -> None:
        """`notable` has the ids of points that were the first to use some file."""
        for row in np.flatnonzero(np.isin(batch.ids, list(notable))).tolist() if notable else ():
            if len(self.candidates["notable"]) + len(self.references["notable"]) < NOTABLE:
                self.candidates["notable"].append(PointResult.of(batch, row, self.model))
        self._batches += 1
        rare = len(self.candidates["valid"]) < FROM_A_BATCH and not batch.status.all()
        if rare or self._random.random() * self._batches < CANDIDATES:  # reservoir sampling of the batches
            self._choose(batch)
        losses = np.where(batch.loss < np.inf, batch.loss, 0.0) if batch.reasons else batch.loss
        if losses[row := int(losses.argmax())] > self._worst[0]:
            self._worst = (losses[row], [PointResult.of(batch, row, self.model)])

    def _choose(self, batch: Batch) -> None:
        # A small scan is kept whole. Of a large one, ever smaller pieces are kept.
        if self.in_bulk and (
            count := min(batch.n, self._room // 2 if self._room > self._bulk_size // 4 else self._room // 32)
        ):
            self._bulk.append(batch.take(self._random.randrange(batch.n - count + 1) + np.arange(count)))
            self._bulk[-1].files, self._room = {}, self._room - count
        others = (batch.status == Status.EXCLUDED.value) | (batch.status == Status.UNPHYSICAL.value)
        for kind, rows in (("valid", np.flatnonzero(batch.live)), ("other", np.flatnonzero(others))):
            count = FROM_A_BATCH if len(self.candidates[kind]) < REFERENCES else 1
            for place in self._random.sample(range(len(rows)), min(count, len(rows))):
                self._keep(self.candidates[kind], PointResult.of(batch, int(rows[place]), self.model), CANDIDATES)

    def take_bulk(self, most: int) -> Batch | None:
        """Up to that many of the kept points, shuffled."""
        parts, self._bulk, self._room = self._bulk, [], self._bulk_size
        if not (parts and self.in_bulk and most):
            return None
        whole = Batch.join(parts)
        return whole.take(np.random.default_rng(self._random.getrandbits(32)).permutation(whole.n)[:most])

    def _keep(self, samples: list[PointResult], sample: PointResult, most: int) -> None:
        place = len(samples) if len(samples) < most else self._random.randrange(most)
        samples[place : place + 1] = [sample]

    def all_references(self) -> list[PointResult]:
        """The most telling first."""
        return [*self.references["notable"], *_in_turn(self.references["valid"], self.references["other"])]

    def next_check(self) -> Iterator[tuple[PointResult, str | None]]:
        """Points in the order of their worth, each with its kind, or with None if it is a reference."""
        valid, other = (self._random.sample(each := self.candidates[kind], len(each)) for kind in ("valid", "other"))
        references = self._random.sample(each := self.all_references(), len(each))
        references.sort(key=lambda sample: sample.status != Status.VALID)
        notable = self.candidates["notable"]
        valid = [each for each in valid if not any(np.array_equal(each.values, it.values, True) for it in notable)]
        new = list(
            _in_turn([(each, "valid") for each in valid], [(each, "other") for each in (*self._worst[1], *other)])
        )
        new, old = [*((each, "notable") for each in notable), *new], [(each, None) for each in references]
        first = max(len(notable), 1)  # then every third point is a reference
        return itertools.chain(new[:first], _in_turn(old, new[first::2], new[first + 1 :: 2]))

    def start_afresh(self) -> None:
        self.candidates = {kind: [] for kind in _KINDS}
        self._batches, self._worst = 0, (0.0, [])

    def adopt(self, stored: Batch) -> None:
        """Take some of these points for references, unchecked."""
        for _ in range(REFERENCES // FROM_A_BATCH):
            self.see(stored)
        for kind, samples in self.candidates.items():
            for sample in samples:
                self.passed(sample, kind)
        self.start_afresh()
        self.take_bulk(0)

    def passed(self, sample: PointResult, kind: str) -> None:
        if not sample.failed:
            self._keep(self.references[kind], sample, REFERENCES)


def _in_turn(*groups: list) -> Iterator:
    return (each for each in itertools.chain.from_iterable(itertools.zip_longest(*groups)) if each is not None)
