"""Running the orders of the search and the maps on the solver's instances."""

import math
from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import Floats, Ints, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.profile.grid import BLOCKERS
from bsmscout_plugins.samplers.profile.pool import COORDINATES
from bsmscout_plugins.samplers.profile.profile_map import CHECK, ProfileMap
from bsmscout_plugins.samplers.profile.settings import (
    BEST_TOLERANCE,
    CURVE_TOLERANCE,
    ITERATIONS,
    PLANE_TOLERANCE,
    SAME,
    SKETCH_TOLERANCE,
    STIFFNESS,
    Finished,
    Order,
    Purpose,
)
from bsmscout_plugins.samplers.solver import Ending
from bsmscout_plugins.samplers.solver import fit_state as note
from bsmscout_plugins.samplers.solver.fitter import Fitter

SEARCH = -1
"""In place of a map's index, for a task that looks for the best fit."""
INSTANCES = 1500
"""Enough to keep a thousand workers busy."""
FIELDS = StateFields("solver", "tasks", "share", "noise", "opaque")


class Scheduler:
    """Starts orders as instances become free, and reads the results of those that have ended."""

    def __init__(self, context: SamplerContext, columns: int, maps: Sequence[ProfileMap]) -> None:
        self.solver, self.maps = Fitter(context, columns, INSTANCES), maps
        self.blockers = [*self.solver.quantities.names, "box", "unphysical"]
        self.tasks = np.zeros((self.solver.capacity, 6), dtype=np.int64)
        """For each instance: its map, the number of that map's grid, its task, its node, and its jump."""
        self.queue: list[tuple[int, Order]] = []
        """Orders that wait for an instance, each with its map."""
        self.share, self.noise, self.opaque = note.FIRST_SHARE, 0.0, False
        """As measured at the best fit: the size of probes, the noise of chi2, and whether it lacks residuals."""

    def collect(self, ids: Ints) -> tuple[Floats, list[tuple[int, int, Finished]]]:
        """The points of ended instances as rows of the pool. For each also its map, its grid and its result."""
        solver, state = self.solver, self.solver.instances
        info, values, weights = solver.info[ids], state.values[ids], state.goal_weights[ids]
        with np.errstate(all="ignore"):
            chi2 = np.where(info["valid"], solver.chi2(ids), math.inf)
            distances = np.where(weights > 0, weights * (values[:, -2:] - state.low[ids, -2:]), 0.0)
            scores = np.nan_to_num(chi2 + (distances**2).sum(axis=1), nan=math.inf, posinf=math.inf)
        rows = np.column_stack([chi2, values[:, solver.rest + 1 : -2], solver.wrapped_unit(ids)])
        held = (info["valid"] > 0) & ((info["ending"] == Ending.HELD) | (solver.movable == 0))
        at_wall = (info["wall"] > 0) | (~held & (solver.notes[ids, note.FAILED_AT] == note.AT_WALL))
        forces = np.column_stack([state.forces[ids], np.where(at_wall, np.inf, 0.0)])
        strongest = np.argsort(-forces, axis=1, kind="stable")[:, :BLOCKERS].tolist()
        blockers = [
            tuple(each[:count]) for each, count in zip(strongest, (forces > 0).sum(axis=1).tolist(), strict=True)
        ]
        for w in ids[(self.tasks[ids, 2] == Purpose.POLISH) & (chi2 < solver.notes[ids, note.BEST] + 1)]:
            self.share, self.noise = solver.notes[w, [note.SHARE, note.NOISE]].tolist()
        self.opaque = self.opaque or bool(solver.notes[ids, note.OPAQUE].any())
        sloped = (state.norms[ids, -2:] > 0).tolist()
        each = zip(self.tasks[ids].tolist(), scores.tolist(), rows, held.tolist(), blockers, sloped, strict=True)
        return rows, [
            (index, grid, Finished._make((task, (x, y), jump, *result)))
            for (index, grid, task, x, y, jump), *result in each
        ]

    def launch(self, follow_ups: list[tuple[int, Order, int]], ended: Ints, best: float, sure: bool) -> None:
        """Free the ended instances, and start orders: those that inherit from an instance, and then the queue.

        If it is `sure` that `best` is a minimum, a search ends as soon as it gets that low.
        """
        solver, units = self.solver, self.solver.wrapped_unit
        free = solver.free().tolist()
        ids, sources, orders, in_place = [], [], [], set()
        for index, order, source in follow_ups:
            moved = index != SEARCH and self._place(index, order, None) != self._place(index, None, source)
            if moved or (source in in_place and not free):
                self.queue.append((index, order._replace(unit=units(np.array([source]))[0])))
                continue
            ids.append(free.pop() if source in in_place else source)
            sources.append(source)
            orders.append((index, order))
            in_place.add(source)
        if copies := [pair for pair in zip(ids, sources, strict=True) if pair[0] != pair[1]]:
            solver.copy(*np.array(copies).T)
        unused = [w for w in ended.tolist() if w not in in_place]
        solver.release(np.array(unused, dtype=np.int64))
        free += unused
        count = min(len(self.queue), len(free) - solver.capacity // 8)  # some stay free for the floods
        if count > 0:
            fresh, self.queue = self.queue[:count], self.queue[count:]
            starts = np.array([order.unit for _, order in fresh])
            for start, (index, order) in zip(starts, fresh, strict=True):
                for j, value in self._place(index, order, None) if index != SEARCH else ():
                    start[j] = value
            solver.begin(np.array(free[-count:]), starts, self.share, self.noise)
            ids, orders = ids + free[-count:], orders + fresh
        if ids:
            self._aim(np.array(ids), orders, best, sure)

    def bend(self, place: int, knee: float) -> None:
        """Change the coordinate at this place of a row to asinh(value / knee), in all instances."""
        state, row = self.solver.instances, self.solver.rest + 2 + place - COORDINATES
        for values in (state.values, state.trial_values):
            values[:, row] = np.arcsinh(values[:, row] / knee)

    def _place(self, index: int, order: Order | None, source: int | None) -> list[tuple[int, float]]:
        """The discrete parameters of a map, each with its place in the unit cube for an order or an instance."""
        grid = self.maps[index].grid
        if not any(axis.steps for axis in grid.axes):
            return []
        key = order.key if order else tuple(self.tasks[source, 3:5].tolist())
        each = zip(grid.axes, key, grid.cells(key), strict=False)
        return [(axis.dimension, (place * cell + 0.5) / axis.steps) for axis, place, cell in each if axis.steps]

    def _aim(self, ids: Ints, orders: list[tuple[int, Order]], best: float, sure: bool) -> None:
        solver, tasks, table, stiff = self.solver, [], [], math.sqrt(STIFFNESS)
        for index, (task, key, _, bar, jump) in orders:
            holds, grids = [0, 0.0, 0.0] * 2, 0
            enough = best + SAME / 2 if sure and task != Purpose.POLISH else -math.inf
            tolerance, verify = BEST_TOLERANCE if task == Purpose.POLISH else CURVE_TOLERANCE, True
            if index != SEARCH:
                profile = self.maps[index]
                for side, (axis, cell) in enumerate(zip(profile.axes, profile.grid.cells(key), strict=True)):
                    row = (
                        solver.rest + 2 + axis.place - COORDINATES
                        if axis.dimension < 0 or axis.steps
                        else ~axis.dimension
                    )
                    holds[3 * side : 3 * side + 3] = row, key[side] * cell, stiff / cell
                grids, verify = profile.grids, profile.stage == CHECK
                tolerance = (CURVE_TOLERANCE, PLANE_TOLERANCE)[len(profile.axes) - 1] if verify else SKETCH_TOLERANCE
                enough = best + 2 * tolerance
            tasks.append((index, grids, task, *key, jump))
            table.append((*holds, tolerance, verify, bar, enough))
        self.tasks[ids], columns = tasks, np.array(table)
        rows, goals, weights = (columns[:, [part, part + 3]] for part in range(3))
        tolerance, verify, bar, enough = columns[:, 6:].T
        notes = {note.BAR: bar, note.ENOUGH: enough, note.STRICT: self.tasks[ids, 2] == Purpose.POLISH, note.BEST: best}
        allowance = ITERATIONS * (solver.movable + 1) * (3 if self.opaque else 1)
        info = {"tolerance": tolerance, "verify": verify, "allowance": allowance}
        solver.pursue(ids, rows.astype(np.int64), goals, weights, notes, **info)

    def state(self) -> State:
        marks = np.array(
            [(index, order.purpose, *order.key, order.jump) for index, order in self.queue], dtype=np.int64
        )
        starts = np.array([np.append(order.unit, order.bar) for _, order in self.queue])  # type: ignore[arg-type]
        return FIELDS.write(self, queue=marks, starts=starts)

    def restore(self, state: State) -> None:
        marks, starts = FIELDS.read(self, state, "queue", "starts")
        self.queue = [
            (index, Order(task, (x, y), start[:-1], float(start[-1]), jump))
            for (index, task, x, y, jump), start in zip(marks.tolist(), starts, strict=True)
        ]
