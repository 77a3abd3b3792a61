"""The searches that use slopes: starting climbs, giving them turns and goals, and taking their evidence."""

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.archive import CELLS
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.causes import BOX, FAILED, FIRST_BOUND, UNPHYSICAL
from bsmscout_plugins.samplers.cover.climbers import Climbers
from bsmscout_plugins.samplers.cover.edges import Edges
from bsmscout_plugins.samplers.cover.ends import Ends
from bsmscout_plugins.samplers.cover.evidence import Evidence
from bsmscout_plugins.samplers.cover.goals import next_goals
from bsmscout_plugins.samplers.cover.heard import Heard
from bsmscout_plugins.samplers.cover.physical import PhysicalSide
from bsmscout_plugins.samplers.cover.tasks import AIM, BRANCH, DESCEND, END, EXPLORE, FILL, TASKS, starts
from bsmscout_plugins.samplers.searches import draw
from bsmscout_plugins.samplers.solver import Ending, Quantities
from bsmscout_plugins.samplers.solver.instances import FIRST_SLOT, FREE, STEPPING

FIELDS = StateFields(
    "climbers",
    "started",
    "descents",
    "arrived",
    "aimed",
    "owed",
    "proofs",
    "knees",
    "refits",
    "queued",
    "side",
    "awaited",
)


class Climbs:
    """A climb goes on turn by turn for as long as it gains about as fast as the scan as a whole."""

    def __init__(
        self, rng: np.random.Generator, context: SamplerContext, quantities: Quantities, edges: Edges, ends: Ends
    ) -> None:
        self.rng, self.quantities, self.edges, self.ends, self.archive = rng, quantities, edges, ends, edges.archive
        self.climbers = Climbers(context, quantities, self.archive)
        self.solver, self.side = self.climbers.solver, PhysicalSide(context.dimension)
        self.turn = int(settings.TURN * (self.solver.movable + settings.TURN_STEPS))
        self.ample = min(int(context.budgets[0]) / (settings.AMPLE_TURNS * self.turn), 1.0) ** 0.5
        """Below 1 if the budget pays for few turns."""
        self.started = self.descents = self.arrived = 0
        """Climbs begun, descents from random points that have ended, and those of them that became valid."""
        self.aimed = 0
        """Descents from random points that failed to fill the empty cell that they were held in."""
        self.owed, self.proofs = np.zeros((2, len(TASKS)))
        """For each task: the evaluations that it lags behind its share, and the evidence not yet credited to it."""
        self.knees, self.refits = self.archive.binning.knee.copy(), self.archive.refits.copy()
        self.queued = np.zeros((0, 3 + context.dimension))
        """Starts that other searches have found. A row has the goal, the first radius, the turns, and the point."""
        self.shares, self.rate = np.zeros(len(TASKS)), 0.0
        """Set before each `ask`: the share of each task, and the scan's recent gain per evaluation."""
        self.awaited = False
        """Whether a verdict waited for fresh starts at the last survey, so that it is their number that counts."""

    def ask(self, count: int) -> tuple[Floats, Ints]:
        if self.ample < 1 and self.archive.filled.any():  # a descent that is lost would take much of a small budget
            turns = max(settings.DESCENT_TURNS * self.ample**2, settings.LEAST_DESCENT)
            self.solver.info["allowance"] = self.solver.info["allowance"].clip(max=int(turns * self.turn))
        # A review has a fixed cost, so a few ended climbs wait while the others can fill the batch.
        if len(self.solver.ended()) >= settings.REVIEWED * count or self.solver.ready() < count:
            self._review()
        if (lack := count - self.solver.ready()) > 0:
            # Each new climb soon has a whole set of probes to give, so a few are enough.
            free = self.solver.free()[: min(lack, 1 + int(count / (2 + settings.PROBING * self.solver.movable)))]
            queued = min(len(self.queued), len(free))
            self._start_queued(free[:queued])
            self._start(free[queued:])
        unit, tags = self.solver.ask(count)
        if 2 * len(tags) < count and len(self.solver.ended()):
            self._review()
            more = self.solver.ask(count - len(tags))
            unit, tags = np.concatenate([unit, more[0]]), np.concatenate([tags, more[1]])
        self.owed += len(tags) * self.shares / self.shares.sum() - np.bincount(self.tasks_of(tags), None, len(TASKS))
        most = settings.OWED_TURNS * self.turn + settings.OWED_TURNS * count
        self.owed = (self.owed - self.owed @ self.shares / self.shares.sum()).clip(-settings.OVERDRAFT * most, most)
        return unit, tags

    def tasks_of(self, tags: Ints) -> Ints:
        return self.climbers.task[tags // self.solver.slots]

    def probes(self, tags: Ints) -> Bools:
        return tags % self.solver.slots >= FIRST_SLOT

    def _stepping(self, ids: Ints | slice) -> Bools:
        """Which of them stand on a valid point, between two steps."""
        info = self.solver.info
        return (info["phase"][ids] == STEPPING) & (info["corrections"][ids] == 0) & (info["valid"][ids] > 0)

    def queue(self, unit: Floats, cells: Ints, radius: Floats | float, turns: int) -> None:
        self.queued = np.vstack([self.queued, np.column_stack([*np.broadcast_arrays(cells, radius, turns), unit])])

    def _enrol(self, ids: Ints, task: Ints | int, end: Ints | int, patience: int) -> None:
        climbers = self.climbers
        climbers.task[ids], climbers.end[ids], climbers.goal[ids] = task, end, -1
        climbers.serial[ids], self.started = (self.started + 1 + np.arange(len(ids))) % 2**31, self.started + len(ids)
        climbers.gain[ids], climbers.earned[ids] = 0.0, 0.0
        climbers.patience[ids], climbers.obstacle[ids] = patience, BOX

    def _start_queued(self, ids: Ints) -> None:
        if count := len(ids):
            (cells, radius, turns), unit = self.queued[:count, :3].T, self.queued[:count, 3:]
            self._enrol(ids, AIM, 0, patience=1)
            self.solver.start(ids, unit + settings.JITTER * (0.5 - unit), radius, turns * self.turn)
            self.climbers.aim_at_cells(ids, cells.astype(np.int64), hard=0)
            self.queued = self.queued[count:]

    def _start(self, ids: Ints) -> None:
        rng, climbers, count = self.rng, self.climbers, len(ids)
        if not count:
            return
        models = np.flatnonzero(self._stepping(slice(None)) & (climbers.gain > self.rate) & (climbers.patience > 0))
        end_odds, shares = self.ends.odds(), self.shares.copy()
        shares[[BRANCH, END]] *= np.array([len(models) > 0, end_odds.any()])
        lag = np.where(shares > 0, self.owed / (self.turn * (count + 2)), -np.inf)
        task = draw(rng, shares * np.exp(lag - lag.max()), count)
        under_way = climbers.end[(climbers.task == END) & (self.solver.info["phase"] != FREE)]
        end_odds /= 1 + settings.CROWDED * np.bincount(under_way, minlength=len(end_odds))
        end = draw(rng, end_odds + 1e-300, count)
        unit, cells, known = starts(rng, self.edges, self.ends, task, end, self.ample)

        self._enrol(ids, task, np.where((task == AIM) & ~known, -1, end), settings.PATIENCE)
        climbers.layer[ids] = np.where(cells >= 0, cells // CELLS**2, draw(rng, self.archive.weights, count))
        radius = np.where(known, settings.LOCAL_RADIUS, settings.FIRST_RADIUS)
        turns = np.where(known, 1, max(int(settings.DESCENT_TURNS * self.ample**2), settings.FIRST_DESCENT))
        brief = max(self.solver.movable // settings.BRIEF, 1)  # most will fail, and need not converge to show it
        turns[task == AIM] = min(brief, settings.AIM_TURNS) if self.awaited else settings.AIM_TURNS
        self.solver.start(ids, unit, radius, turns * self.turn)
        aimed = (task == FILL) | (task == AIM)
        climbers.aim_at_cells(ids[aimed], cells[aimed], hard=task[aimed] == AIM)
        climbers.aim_at_ends(ids[task == END], self.ends)
        if len(copies := ids[task == BRANCH]):
            sources = models[draw(rng, climbers.gain[models] ** settings.GREED, len(copies))]
            self.solver.copy(copies, sources)
            self.solver.info["ending"][copies] = Ending.REACHED
            climbers.gain[sources] *= settings.SHARED
            climbers.layer[copies] = climbers.layer[sources]
            self._go_on(copies)

    def _go_on(self, ids: Ints) -> None:
        """Give valid climbs their next goal, or free them."""
        rng, climbers, solver = self.rng, self.climbers, self.solver
        if not len(ids):
            return
        far = (climbers.task[ids] < FILL) & (rng.random(len(ids)) < settings.FAR_SHARE)
        where, stopped = (climbers.positions(ids), solver.best(ids)), solver.info["ending"][ids] != Ending.REACHED
        cells = next_goals(rng, self.edges, *where, climbers.layer[ids], far, stopped)
        solver.release(ids[cells < 0])
        ids, cells = ids[cells >= 0], cells[cells >= 0]
        radius = np.maximum(solver.info["radius"][ids], max(3 * solver.probe, settings.LEAST_RADIUS))
        climbers.aim_at_cells(ids, cells, hard=0, allowance=self.turn, radius=radius)
        dimension = solver.instances.drift.shape[1]
        deviation = np.sqrt(dimension / 12)  # the length of a uniform vector
        wander = settings.WANDER * rng.random((len(ids), 1)) ** 2 / deviation
        solver.instances.drift[ids] = wander * (rng.random((len(ids), dimension)) - 0.5)

    def _review(self) -> None:
        """Take the evidence of the climbs that have ended, and let each go on or free it."""
        climbers, solver, ids = self.climbers, self.solver, self.solver.ended()
        if not len(ids):
            return
        info, task, usable = solver.info[ids], climbers.task[ids], climbers.patience[ids] > 0
        valid, hard, gap = info["valid"] > 0, info["hard"] > 0, np.sqrt(info["score"])
        reached, spent = info["ending"] == Ending.REACHED, info["ending"] == Ending.SPENT
        descent = usable & (task <= EXPLORE) & (info["tolerance"] == 0)  # it has never had a goal
        self.descents += int((descent & (valid | ~spent)).sum())
        self.arrived += int((descent & valid).sum())

        # Cells travelled count as gain, and the last cell before the goal counts as many.
        with np.errstate(all="ignore"):
            progress = (climbers.gap[ids] - gap) / np.minimum(gap, 1) + climbers.earned[ids]
        asked = np.where(task < FILL, settings.FAR_PACE, 1.0) * self.rate * self.turn + settings.LEAST_PROGRESS
        asked = np.where(task == END, np.minimum(asked, settings.END_PACE), asked)
        overspent = self.owed[task] < -settings.OWED_TURNS * (self.turn + solver.ready())
        renewed = usable & spent & valid & ~hard & (progress > asked * (1 + overspent))
        # Where little else is to be gained, a slow climb may converge, for the evidence.
        nearly = (gap < settings.TOUCHING) | (task == END)
        lingers = spent & valid & ~hard & ~renewed & nearly & (climbers.patience[ids] > 1) & (asked < 1) & ~overspent
        climbers.patience[ids[lingers]] -= 1
        renewed |= lingers
        climbers.gap[ids], climbers.earned[ids] = gap, 0.0
        solver.resume(ids[renewed], self.turn)
        if (failed := usable & ~reached & ~renewed & ~descent).any():
            self._take_evidence(ids[failed], gap[failed])
            climbers.patience[ids[failed]] -= np.where(spent & ~hard, settings.PATIENCE, 1)[failed]
        climbers.aim_at_ends(ids[usable & reached & (task == END)], self.ends, allowance=self.turn)

        # An aimed descent that cannot become valid in its cell lets go of the cell, and then climbs back towards it.
        loosened = failed & hard & (climbers.goal[ids] >= 0) & (info["ending"] != Ending.STALLED)
        loosened &= not self.awaited
        self.aimed += int((failed & hard & (climbers.end[ids] < 0)).sum())
        again = {"hard": 0, "allowance": settings.AIM_TURNS * self.turn // 2, "radius": settings.FIRST_RADIUS}
        climbers.aim_at_cells(ids[loosened], climbers.goal[ids[loosened]], **again)
        going = (climbers.patience[ids] > 0) & valid & (task != END) & ~loosened & ~renewed
        going &= (climbers.gain[ids] > self.rate) | (task != DESCEND) & (descent | ~overspent)
        climbers.task[ids[going & (task == DESCEND)]] = EXPLORE
        self._go_on(ids[going])
        solver.release(solver.ended())

    def _take_evidence(self, ids: Ints, gap: Floats) -> None:
        """Tell the edges and the ends of climbs that missed their goals by so many cells."""
        climbers, evidence = self.climbers, Evidence(self.climbers, ids)
        counted = evidence.tell_edges(self.edges, gap)
        climbers.patience[counted] = settings.PATIENCE + 1
        tested, held = evidence.tell_ends(self.ends)
        climbers.aim_at_ends(held, self.ends, allowance=self.turn, tolerance=settings.POLISH)
        self.proofs += np.bincount(climbers.task[counted], minlength=len(TASKS))
        self.proofs[END] += tested

    def tell(self, tags: Ints, heard: Heard) -> None:
        climbers, results = self.climbers, heard.results
        self.solver.tell(tags, results)
        steps = np.flatnonzero(~self.probes(tags))
        ids, gain = tags[steps] // self.solver.slots, heard.gain[steps]
        climbers.earned[ids] += gain
        climbers.gain[ids] += (gain - climbers.gain[ids]) / settings.GAIN_MEMORY
        climbers.patience[ids[(gain > 0) & (climbers.patience[ids] > 0)]] = settings.PATIENCE
        if len(rows := steps[~results.valid[steps]]):
            shortfalls = self.quantities.shortfalls(results.values[rows])
            worst = FIRST_BOUND + shortfalls.argmax(axis=1) if shortfalls.size else UNPHYSICAL
            worst = np.where(heard.failed[rows], FAILED, np.where(results.skipped[rows] < 0, UNPHYSICAL, worst))
            climbers.obstacle[tags[rows] // self.solver.slots] = worst
        if len(rows := steps[(results.skipped[steps] < 0) & (self.solver.info["age"][ids] >= 0)][: settings.TURNED]):
            self.side.turn_aside(self.solver, tags[rows] // self.solver.slots)

        if (self.knees != self.archive.binning.knee).any():  # all slopes are those of another scale
            self.knees, climbers.patience[:], self.solver.info["allowance"] = self.archive.binning.knee.copy(), 0, 0
        if (changed := self.refits != self.archive.refits).any():
            self.refits, climbers.goal[changed[climbers.layer]] = self.archive.refits.copy(), -1
        goal = climbers.goal[ids]
        self.solver.stop(ids[self._stepping(ids) & (goal >= 0) & (self.archive.points[goal] >= 0)])

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
