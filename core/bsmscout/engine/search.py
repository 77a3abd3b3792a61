"""The sampler's side of the loop: asking within the budget, and telling the results."""

from collections.abc import Iterable

import numpy as np

from bsmscout.engine.batch import Batch, Matrix
from bsmscout.engine.novelty import Densities
from bsmscout.engine.open_points import Grouping, OpenPoints, Points, by_run, join, select
from bsmscout.engine.runs import Runs
from bsmscout.engine.sampler_setup import make_sampler, run_batch, seed_unit
from bsmscout.engine.scoring import Scorer
from bsmscout.errors import ScanError
from bsmscout.manifest.plan import Plan
from bsmscout.plugin import Columns, Feedback, Ints, State, Status

LOOK_AHEAD = 16
"""Batches that may wait for an earlier one with a slow point in it, besides those that the workers need."""
_RESULTS = ("matrix", "status", "skipped", "violations", "terms", "loss")


class Search:
    """The sampler and the novelty detectors of a scan, with each run's budget and the points under way.

    A generation that the budget cuts short is held back, so that an extended scan can finish and tell it.
    """

    def __init__(self, plan: Plan, sampler: Runs, densities: Densities, seeds: Columns | None) -> None:
        self.plan, self.sampler, self.densities, self.seeds = plan, sampler, densities, seeds
        self.scorer = Scorer(plan)
        self.left = plan.budgets
        """The evaluations that each run may still propose."""
        self.generation = np.zeros_like(self.left)
        self.step_size = np.full(len(self.left), np.nan)
        self._adaptive, arrival = sampler.kind.adaptive, plan.run.order == "arrival"
        # Storing quick points first would bias a sample that is stopped early, so blind samplers keep their order.
        grouping: Grouping = (
            "proposal" if not (arrival and self._adaptive) else "point" if sampler.streams else "generation"
        )
        self.open = OpenPoints(grouping)
        self.outdated = False
        """True once stored rows have changed under the sampler. Its state is dropped, and a new one learns the rows."""
        self._silent = np.zeros(len(self.left), dtype=bool)
        """The runs that had nothing to propose when they were last asked."""
        self._waiting: Points = {}
        """Proposed, but beyond the budget."""
        self._held: Points = {}
        """Evaluated, but part of a generation that is still waiting."""

    def teach_seeds(self) -> None:
        if self.seeds is not None:
            self.densities.preload(self.seeds, seed_unit(self.plan, self.seeds))

    def ask(self, wanted: int, slots: int = 1) -> Points:
        """New points to evaluate, if there are any now. Only a streaming sampler keeps to the number wanted."""
        grouping = self.open.grouping
        most = 1 if grouping == "proposal" and self._adaptive else LOOK_AHEAD * max(self.plan.run.batch or 1, 4 * slots)
        if grouping != "generation" and len(self.open) >= most:
            return {}
        asking = (self.left > 0) & ~self._silent
        if grouping == "generation" and len(self.open):
            asking[self.open.points["run"]] = False
        resumed: Points = {}
        if self._waiting:
            funded = asking[self._waiting["run"]]
            asking[self._waiting["run"]] = False
            resumed, self._waiting = select(self._waiting, funded), select(self._waiting, ~funded)
        runs, count = np.flatnonzero(asking), run_batch(self.plan)
        if grouping == "point" and len(runs):  # the runs that are furthest behind
            runs = np.sort(runs[np.argsort(-self.left[runs], kind="stable")[:wanted]])
            count = wanted // len(runs)
        proposed = self._propose(runs, np.minimum(self.left[runs], count)) if len(runs) else {}
        if proposed := by_run(join(resumed, proposed)) if resumed else proposed:
            return self.open.add(self._within_budget(proposed))
        return self.ask(wanted, slots) if len(runs) < asking.sum() else {}

    def _propose(self, runs: Ints, most: Ints) -> Points:
        proposal = self.sampler.ask(runs, most)
        unit, run = np.asarray(proposal.unit, dtype=np.float64), np.asarray(proposal.run, dtype=np.int64)
        counts = np.bincount(run, minlength=len(self.left))[runs]
        self._silent[runs] = counts == 0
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

    def _within_budget(self, points: Points) -> Points:
        """`cut` marks the points whose generation goes beyond it."""
        run = points["run"]
        counts = np.bincount(run, minlength=len(self.left))
        cut = counts > self.left
        if cut.any():
            within = np.arange(len(run)) - np.searchsorted(run, run) < self.left[run]
            points, self._waiting = select(points, within), join(self._waiting, select(points, ~within))
        self.left = self.left - np.minimum(counts, self.left)
        return {**points, "cut": cut[points["run"]]}

    def tell(self, points: Points, batch: Batch, point: Ints) -> None:
        """Take the results of a group from `open`, and the numbers of its rows."""
        done = {name: array for name, array in points.items() if name in ("unit", "run", "tag")}
        done |= {name: getattr(batch, name) for name in _RESULTS} | {"point": point}
        if self._held or points["cut"].any():
            done = by_run(join(self._held, done))
            whole = np.isin(done["run"], points["run"][~points["cut"]])
            done, self._held = select(done, whole), select(done, ~whole)
        if done:
            self.sampler.tell(self._feedback(done, learn=True))
            self.generation[done["run"]] += 1  # once for each run
            if self.sampler.streams:
                self._silent[done["run"]] = False

    def _feedback(self, done: Points, learn: bool) -> Feedback:
        """With `learn`, the novelty detectors take part."""
        unit, run, valid = np.ascontiguousarray(done["unit"].T), done["run"], done["status"] == Status.VALID.value
        columns = Matrix(self.plan.model.rows, done["matrix"])
        penalty = self.densities.penalise_and_learn(columns, unit, run, valid) if learn else None
        score = self.scorer.score(valid, done["loss"], done["terms"], done["skipped"], run, penalty)
        objectives = self.scorer.objectives(done["loss"], done["terms"], penalty)
        point, status, violations, skipped = (done[name] for name in ("point", "status", "violations", "skipped"))
        tag = done.get("tag", run[:0])
        return Feedback(unit, run, point, status, score, violations, skipped, columns, self.plan.axes, objectives, tag)

    def state(self) -> State:
        return {
            "sampler": None if self.outdated else self.sampler.state(),
            **({"outdated": True} if self.outdated else {}),
            "sampler_version": self.sampler.kind.state_version,
            "densities": self.densities.state(),
            "used": self.plan.budgets - self.left,
            "generation": self.generation,
            "step_size": self.step_size,
            "open": self.open.state(),
            "waiting": self._waiting,
            "held": self._held,
        }

    def restore(self, state: State, stored: Iterable[tuple[Batch, Ints]]) -> None:
        """Without a state that it can use, the sampler learns the `stored` rows, which come with their runs."""
        self.left = self.plan.budgets - state["used"]
        self.generation, self.step_size = state["generation"], state["step_size"]
        if state["densities"] is not None:
            self.densities.restore(state["densities"])
        if state["sampler"] is not None and self.sampler.restore(state["sampler"], state["sampler_version"]):
            self.open.restore(state["open"])
            self._waiting, self._held = state["waiting"], state["held"]
            return
        if state.get("outdated"):  # with its first random numbers, it would propose the stored points again
            self.sampler = make_sampler(self.plan, self.seeds, int(state["used"].sum()))
        if dropped := state["open"]["points"]:
            self.left = self.left + np.bincount(dropped["run"], minlength=len(self.left))
        self.open.next_id = state["open"]["next_id"]
        for batch, run in stored:
            self.learn(batch, run, novelty=state["densities"] is None)

    def learn(self, batch: Batch, run: Ints, novelty: bool) -> None:
        """Teach stored points, whose ids are their `point`. A merged table may have more runs than the sampler."""
        rows = {"unit": self.plan.model.box.to_unit(batch), "run": run % len(self.left), "point": batch.ids}
        rows |= {name: getattr(batch, name) for name in _RESULTS}
        self.sampler.learn(self._feedback(by_run(rows) if len(self.left) > 1 else rows, novelty))
