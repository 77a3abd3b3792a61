"""The sampler's side of the loop: asking within the budget, and telling whole generations."""

from typing import Any, TypeAlias

import numpy as np

from bsmscout.engine.batch import Batch, Matrix
from bsmscout.engine.novelty import Densities
from bsmscout.engine.runs import Runs
from bsmscout.engine.sampler_setup import run_batch, seed_unit
from bsmscout.engine.scoring import Scorer
from bsmscout.errors import ScanError
from bsmscout.manifest.plan import Plan
from bsmscout.plugin import Bools, Columns, Feedback, Floats, Ints, State, Status

Points: TypeAlias = dict[str, Any]
"""Arrays with one entry for each point along their last axis, sorted by the entry "run". Empty if there are none."""


def _select(points: Points, rows: Bools | Ints) -> Points:
    chosen = {name: np.ascontiguousarray(array[..., rows]) for name, array in points.items()}
    return chosen if len(chosen["run"]) else {}


def _join(first: Points, second: Points) -> Points:
    if not (first and second):
        return first or second
    both = {name: np.concatenate([first[name], second[name]], axis=-1) for name in first}
    return _select(both, np.argsort(both["run"], kind="stable"))


class Search:
    """A generation that the budget cuts short is held back, so that an extended scan can finish and tell it."""

    def __init__(self, plan: Plan, sampler: Runs, densities: Densities, seeds: Columns | None) -> None:
        self.plan, self.sampler, self.densities, self.seeds = plan, sampler, densities, seeds
        self.scorer = Scorer(plan)
        self.left = plan.budgets
        """Each run's remaining evaluations."""
        self.generation = np.zeros_like(self.left)
        self.step_size = np.full(len(self.left), np.nan)
        self._ended = np.zeros(len(self.left), dtype=bool)
        self._flight: Points = {}
        """Being evaluated."""
        self._waiting: Points = {}
        """Proposed, but beyond the budget."""
        self._held: Points = {}
        """Evaluated, but part of a generation that is still waiting."""

    def teach_seeds(self) -> None:
        if self.seeds is not None:
            self.densities.preload(self.seeds, seed_unit(self.plan, self.seeds))

    def next(self) -> tuple[Floats, Ints] | None:
        """The points to evaluate and their runs, or None at the end of the scan."""
        if not self._flight:
            asking = (self.left > 0) & ~self._ended
            if self._waiting:
                asking[self._waiting["run"]] = False
            self._flight, self._waiting = _join(self._waiting, self._ask(np.flatnonzero(asking))), {}
            if self._flight:
                self._cut()
        return (np.ascontiguousarray(self._flight["unit"].T), self._flight["run"]) if self._flight else None

    def _ask(self, runs: Ints) -> Points:
        if not len(runs):
            return {}
        proposal = self.sampler.ask(runs, np.minimum(self.left[runs], run_batch(self.plan)))
        unit, run = np.asarray(proposal.unit, dtype=np.float64), np.asarray(proposal.run, dtype=np.int64)
        counts = np.bincount(run, minlength=len(self.left))[runs]
        self._ended[runs] = counts == 0
        if not len(run):
            return {}
        fits = unit.shape == (len(run), len(self.plan.model.box.names)) and unit.min() >= 0 and unit.max() <= 1
        if not (fits and np.array_equal(run, np.repeat(runs, counts))):
            raise ScanError(
                f"the sampler '{self.plan.sampler.core.use}' proposed points outside the unit cube or its runs"
            )
        if proposal.step_size is not None:
            self.step_size[runs] = proposal.step_size[runs]
        return {"unit": unit.T, "run": run} | ({} if proposal.tag is None else {"tag": proposal.tag})

    def _cut(self) -> None:
        run = self._flight["run"]
        if (np.bincount(run, minlength=len(self.left)) > self.left).any():
            within = np.arange(len(run)) - np.searchsorted(run, run) < self.left[run]
            self._flight, self._waiting = _select(self._flight, within), _select(self._flight, ~within)

    def tell(self, batch: Batch, point: Ints) -> None:
        """Take the results of the points that `next` gave."""
        results = {
            name: getattr(batch, name) for name in ("matrix", "status", "skipped", "violations", "terms", "loss")
        }
        self.left = self.left - np.bincount(self._flight["run"], minlength=len(self.left))
        done = _join(self._held, {**self._flight, **results, "point": point})
        self._flight, self._held = {}, {}
        if self._waiting:
            cut = np.isin(done["run"], self._waiting["run"])
            done, self._held = _select(done, ~cut), _select(done, cut)
        if done:
            self.sampler.tell(self._feedback(done))
            self.generation[done["run"]] += 1  # once for each run

    def _feedback(self, done: Points) -> Feedback:
        unit, run, valid = np.ascontiguousarray(done["unit"].T), done["run"], done["status"] == Status.VALID.value
        columns = Matrix(self.plan.model.rows, done["matrix"])
        penalty = self.densities.penalise_and_learn(columns, unit, run, valid)
        score = self.scorer.score(valid, done["loss"], done["terms"], done["skipped"], run, penalty)
        objectives = self.scorer.objectives(done["loss"], done["terms"], penalty)
        point, status, violations, skipped = (done[name] for name in ("point", "status", "violations", "skipped"))
        tag = done.get("tag", run[:0])
        return Feedback(unit, run, point, status, score, violations, skipped, columns, self.plan.axes, objectives, tag)

    def state(self) -> State:
        return {
            "sampler": self.sampler.state(),
            "sampler_version": self.sampler.kind.state_version,
            "densities": self.densities.state(),
            "used": self.plan.budgets - self.left,
            "generation": self.generation,
            "step_size": self.step_size,
            "points": [self._flight, self._waiting, self._held],
        }

    def restore(self, state: State) -> None:
        self.sampler.restore(state["sampler"], state.get("sampler_version", 1))
        self.densities.restore(state["densities"])
        self.left = self.plan.budgets - state["used"]
        self.generation, self.step_size = state["generation"], state["step_size"]
        self._flight, self._waiting, self._held = state["points"]
