"""A walker's next step: the shortest towards its goal that keeps a margin from every bound."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bsmscout.plugin import Floats, Ints, compiled
from bsmscout_plugins.samplers.cover.crew import Crew
from bsmscout_plugins.samplers.cover.projection import FAST, project
from bsmscout_plugins.samplers.cover.rulers import CELLS, from_cells, to_cells

MARGIN = 1.3
"""From each bound, in units of the model's expected error."""
GIVE = 0.08
"""A goal is not pursued along directions that move the walker on its plane by much less than this per length."""


class Terrain(NamedTuple):
    """What steering needs of `Readout`, `Atlas` and `Rulers`."""

    low: Floats
    high: Floats
    places: Ints
    planes: Ints
    table: Floats
    hits: NDArray[np.int32]
    aims: NDArray[np.int32]


@compiled
def choose_goals(rng: np.random.Generator, walking: Ints, crew: Crew, terrain: Terrain) -> Floats:
    """Keep or replace the goal of each of these walkers. Returns their next waypoints, as coordinates."""
    notes, unit, values, drift = crew.notes, crew.unit, crew.values, crew.drift
    _, _, places, planes, table, hits, aims = terrain
    waypoints, at = np.empty((len(notes), 2)), np.empty(2)
    for w in walking:
        note = notes[w]
        if not note.inside:
            continue
        plane = int(note.plane)
        for side in range(2):
            place = places[planes[plane, side]]
            position = to_cells(values[w, place] if place >= 0 else unit[w, ~place], table, planes[plane, side])
            at[side] = position if abs(position) < 1e6 else CELLS / 2
        x, y = note.goal_x, note.goal_y
        progress = note.gap - math.hypot(x - at[0], y - at[1])
        if x >= 0:
            note.pace = 0.7 * note.pace + 0.3 * min(max(progress, 0.0), 30.0)
        if x < 0 or progress < 0.02 or hits[plane, int(x), int(y)]:
            # Look ahead, then ever more widely, for an empty cell that few have aimed at.
            x, y, best = rng.random() * CELLS, rng.random() * CELLS, np.inf
            for attempt in range(24):
                angle = note.heading + (rng.random() - 0.5) * (0.6 + 0.5 * attempt)
                distance = 1 + rng.random() * (1.5 * note.pace + 0.05 * attempt * attempt)
                a, b = at[0] + distance * math.cos(angle), at[1] + distance * math.sin(angle)
                if 0 <= a < CELLS and 0 <= b < CELLS:
                    cost = 50.0 * hits[plane, int(a), int(b)] + min(aims[plane, int(a), int(b)], 40)
                    if cost < best:
                        x, y, best = a, b, cost
                    if cost == 0:
                        break
            aims[plane, int(x), int(y)] += 1
            x, y = int(x) + 0.5, int(y) + 0.5
            note.goal_x, note.goal_y, note.heading = x, y, math.atan2(y - at[1], x - at[0])
            for j in range(unit.shape[1]):
                drift[w, j] = 0.9 * drift[w, j] + 0.44 * (rng.random() - 0.5)
        note.gap = math.hypot(x - at[0], y - at[1])
        share = min((2 + 2 * note.pace) / note.gap, 1.0)
        waypoints[w, 0] = from_cells(at[0] + share * (x - at[0]), table, planes[plane, 0])
        waypoints[w, 1] = from_cells(at[1] + share * (y - at[1]), table, planes[plane, 1])
    return waypoints


@compiled(fastmath=FAST)
def steps(walking: Ints, waypoints: Floats, crew: Crew, terrain: Terrain, work: Floats, active: Ints) -> Floats:
    """The step of each of these walkers, within its radius. 0 where it has none."""
    notes, unit, scales, drift, values, norms, errors, slopes = crew
    low, high, places, planes = terrain.low, terrain.high, terrain.places, terrain.planes
    dimension = unit.shape[1]
    most = 2 + 2 * len(low) + dimension
    normals, needs, out = np.empty((most, dimension)), np.empty(most), np.empty((len(walking), dimension))
    limits = np.empty(dimension)
    for k in range(len(walking)):
        w, count = walking[k], 0
        note = notes[w]
        radius = note.radius
        wander = note.inside * note.wander * radius * math.sqrt(12 / dimension)
        for j in range(dimension):
            out[k, j] = wander * drift[w, j]
        for side in range(2 if note.inside else 0):
            place = places[planes[int(note.plane), side]]
            if place < 0:
                needs[count] = (waypoints[w, side] - unit[w, ~place]) / scales[w, ~place]
                for j in range(dimension):
                    normals[count, j] = j == ~place
            else:
                needs[count] = (waypoints[w, side] - values[w, place]) / norms[w, place]
                for j in range(dimension):
                    normals[count, j] = slopes[w, place, j] / norms[w, place]
            count += abs(needs[count]) < 1e100
        wishes = count

        for i in range(len(low)):
            margin = min(MARGIN * errors[w, i] * min(radius, 1.5 * note.stride), 0.45 * (high[i] - low[i]))
            for upper in range(2):
                need = margin + (values[w, i] - high[i] if upper else low[i] - values[w, i])
                if norms[w, i] > 0 and need > -radius * norms[w, i]:
                    factor = (1 - 2 * upper) / norms[w, i]
                    for j in range(dimension):
                        normals[count, j] = factor * slopes[w, i, j]
                    needs[count] = need / norms[w, i]
                    count += 1
        for j in range(dimension):  # most of the way to the nearer face of the box
            room = max(0.8 * min(unit[w, j], 1 - unit[w, j]) / scales[w, j], 1e-300)
            limits[j] = np.inf if room > radius else -room if unit[w, j] < 0.5 else room
            if out[k, j] / limits[j] > 1:
                out[k, j] = limits[j]
        project(out[k], normals, needs, count, wishes, GIVE, limits, work, active)

        squared = 0.0
        for j in range(dimension):
            squared += out[k, j] * out[k, j]
        for j in range(dimension):
            step = out[k, j] * min(radius / math.sqrt(squared), 1.0) if 1e-26 < squared < np.inf else 0.0
            out[k, j] = step * scales[w, j]
    return out
