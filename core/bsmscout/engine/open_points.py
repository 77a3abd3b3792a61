"""The points that have been proposed and are not stored yet."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.plugin import Bools, Ints, State

Points: TypeAlias = dict[str, Any]
"""Arrays with one entry for each point along their last axis. Empty if there are no points."""
Grouping = Literal["proposal", "generation", "point"]
"""What is stored at once: whole proposals in their order, each run's generation, or any finished points."""


def select(points: Points, rows: Bools | Ints) -> Points:
    chosen = {name: np.ascontiguousarray(array[..., rows]) for name, array in points.items()}
    return chosen if len(chosen["run"]) else {}


def join(first: Points, second: Points) -> Points:
    if not (first and second):
        return first or second
    return {name: np.concatenate([first[name], second[name]], axis=-1) for name in first}


def by_run(points: Points) -> Points:
    return select(points, np.argsort(points["run"], kind="stable"))


class OpenPoints:
    """The points that have been proposed and are not stored yet, with the results that have come back.

    Each point has an `id`, in the order of proposal, and under `proposal` the id of the first point asked with it.
    """

    def __init__(self, grouping: Grouping) -> None:
        self.grouping = grouping
        self.points: Points = {}
        self.next_id = 0
        self._finished = np.zeros(0, dtype=bool)
        self._results: list[Batch] = []

    def __len__(self) -> int:
        return len(self._finished)

    @property
    def ids(self) -> Ints:
        return self.points["id"] if self.points else np.zeros(0, dtype=np.int64)

    @property
    def finished(self) -> int:
        return int(self._finished.sum())

    def state(self) -> State:
        return {"points": self.points, "next_id": self.next_id}

    def restore(self, state: State) -> None:
        self.points, self.next_id = state["points"], state["next_id"]
        self._finished = np.zeros(len(self.ids), dtype=bool)

    def new_ids(self, n: int) -> Ints:
        self.next_id += n
        return np.arange(self.next_id - n, self.next_id)

    def add(self, proposed: Points) -> Points:
        n = len(proposed["run"])
        proposed = {**proposed, "proposal": np.full(n, self.next_id), "id": self.new_ids(n)}
        self.points = join(self.points, proposed)
        self._finished = np.concatenate([self._finished, np.zeros(n, dtype=bool)])
        return proposed

    def proposals(self) -> Iterator[Points]:
        for first in np.unique(self.points["proposal"]) if self.points else ():
            yield select(self.points, self.points["proposal"] == first)

    def finish(self, batch: Batch) -> None:
        self._finished[slice(None) if batch.n == len(self) else self.ids.searchsorted(batch.ids)] = True
        self._results.append(batch)

    def _complete(self) -> Bools:
        run, proposal = self.points["run"], self.points["proposal"]
        if self.grouping == "point":
            return self._finished
        if self.grouping == "generation":
            return ~np.isin(run, run[~self._finished])
        first = proposal == proposal[0]
        return first if self._finished[first].all() else np.zeros_like(first)

    def pop(self) -> tuple[Points, Batch] | None:
        """The next group of points that is complete, sorted by run, with its results."""
        if not self._results:
            return None
        if self._results[0].n == len(self) and self.points["proposal"][0] == self.points["proposal"][-1]:
            points, self.points, self._finished = self.points, {}, self._finished[:0]
            return points, self._results.pop()
        if not (complete := self._complete()).any():
            return None
        ids, parts, others = self.ids, [], []
        for batch in self._results:
            wanted = complete[ids.searchsorted(batch.ids)]
            parts += [batch] if wanted.all() else [batch.take(np.flatnonzero(wanted))] if wanted.any() else []
            others += [] if wanted.all() else [batch.take(np.flatnonzero(~wanted))] if wanted.any() else [batch]
        points, whole = by_run(select(self.points, complete)), Batch.join(parts)
        self.points, self._finished, self._results = select(self.points, ~complete), self._finished[~complete], others
        if not np.array_equal(whole.ids, points["id"]):
            order = np.argsort(whole.ids)
            whole = whole.take(order[whole.ids.searchsorted(points["id"], sorter=order)])
        return points, whole
