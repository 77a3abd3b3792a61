"""What a climb that missed its goal shows about a cell of the edge, or about the end of a column."""

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints
from bsmscout_plugins.samplers.archive import CELLS
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.causes import NAMED, NOTHING, from_forces
from bsmscout_plugins.samplers.cover.climbers import Climbers
from bsmscout_plugins.samplers.cover.edges import Edges
from bsmscout_plugins.samplers.cover.ends import Ends
from bsmscout_plugins.samplers.cover.tasks import END
from bsmscout_plugins.samplers.solver import Ending


class Evidence:
    """Of some climbs that have ended. A hold whose slopes cannot be trusted counts as a stall."""

    def __init__(self, climbers: Climbers, ids: Ints) -> None:
        self.climbers, self.ids, self.info = climbers, ids, climbers.solver.info[ids]
        held, stalled = self.info["ending"] == Ending.HELD, self.info["ending"] == Ending.STALLED
        self.causes = np.zeros((len(ids), NAMED), dtype=np.int64)
        if held.any():
            doubtful = climbers.flat(ids) | (climbers.solver.probe > settings.ROUGH)
            held, stalled = held & ~doubtful, stalled | (held & doubtful)
            self.causes[held] = from_forces(climbers.solver.instances.forces[ids[held]])
        self.causes[stalled, 0] = climbers.obstacle[ids[stalled]]
        self.held, self.stalled, self.valid = held, stalled, self.info["valid"] > 0

    def tell_edges(self, edges: Edges, gap: Floats) -> Ints:
        """The climbs ended so many cells from their goals. Returns those that are new evidence against an open cell."""
        goals, archive = self.climbers.goal[self.ids], edges.archive
        if not (rows := goals >= 0).any():
            return self.ids[rows]
        ids, goals = self.ids[rows], goals[rows]
        # On a discrete axis the nearest valid point with the same value may be far away, or not exist.
        beside = archive.binning.discrete[archive.axes[goals // CELLS**2]].any(axis=1)
        beside |= (self.valid & (self.info["hard"] == 0) & (gap <= settings.TOUCHING))[rows]
        held, stalled = self.held[rows] & beside, self.stalled[rows] & beside
        return ids[edges.note_failures(goals, held, stalled, self.climbers.serial[ids], self.causes[rows])]

    def tell_ends(self, ends: Ends) -> tuple[int, Ints]:
        """Returns how many of the climbs tested an open end, and those that were held at the best point known."""
        rows: Bools = (self.climbers.task[self.ids] == END) & (self.info["tolerance"] > settings.POLISH)
        if not rows.any():
            return 0, self.ids[rows]
        ids, held, stalled = self.ids[rows], (self.held & self.valid)[rows], (self.stalled & self.valid)[rows]
        end = self.climbers.end[ids]
        positions = self.climbers.positions(ids)[np.arange(len(end)), ends.axis[end]]
        tested = int(np.count_nonzero(~ends.closed()[end]))
        there = ends.note_failures(end, positions, held, stalled)
        named = there & (held | (stalled & (ends.holds[end] == 0)))
        state, obstacles = self.climbers.solver.instances, np.where(held, NOTHING, self.climbers.obstacle[ids])
        ends.holders.note_climbs(end[named], state.forces[ids[named]], state.norms[ids[named]], obstacles[named])
        return tested, ids[there & held]
