"""Walkers: each holds a linear model of the bounded quantities around it, and steers by it towards an empty cell.

A walker lands on a point and probes each parameter once; after that it takes one step in each batch. Outside the
region it has no goal, and its step is a Gauss-Newton step back in. One that stops gaining cells makes way for a new
one, or for a copy of a walker that is doing well.
"""

import math

import numpy as np

from bsmscout.plugin import Floats, Ints, State, compiled
from bsmscout_plugins.samplers.cover.atlas import Atlas
from bsmscout_plugins.samplers.cover.crew import FULL_CREDIT, IDLE, LANDING, NOTE, Crew, learn_slopes, learn_steps
from bsmscout_plugins.samplers.cover.part import Batch, Part, Payoffs, reflect
from bsmscout_plugins.samplers.cover.projection import workspace
from bsmscout_plugins.samplers.cover.readout import Readout
from bsmscout_plugins.samplers.cover.steering import Terrain, choose_goals, steps

MODEL_NUMBERS = 500_000
"""Walkers are few enough for their slopes to fit into this many numbers."""
PROBE = 0.004
"""The length of a probe, as a share of the radius."""
COPIES, RIVALS = 0.55, 10
"""This share of new walkers copy the best of so many others."""
SEEKERS = (0.05, 0.55)
"""The share of the other new walkers that start outside the region, to find more parts of it: while the map grows,
and once it has stopped."""
STEPPING, LANDS = -1, -2
"""In place of a parameter to probe."""


@compiled
def _roster(rng: np.random.Generator, n: int, crew: Crew, appeal: Floats, scaled: float) -> Ints:
    """Hand out n points to the walkers in order. Returns a row for each: its walker, and what it probes or does."""
    notes, unit, scales, drift, values, norms, errors, slopes = crew
    dimension = unit.shape[1]
    blank = np.zeros(1, NOTE)
    roster, count, landings = np.empty((n, 2), dtype=np.int64), 0, 0
    for w in range(len(notes)):
        if count == n:
            break
        note = notes[w]
        if note.phase == IDLE:
            model, best = w, 0.0
            for _ in range(RIVALS if rng.random() < COPIES else 0):
                rival = int(rng.random() * len(notes))
                if notes[rival].phase > dimension and notes[rival].inside and notes[rival].gain > best:
                    model, best = rival, notes[rival].gain
            if model == w and landings > 1 + n // 8:
                continue
            notes[model].gain *= 0.7
            notes[w] = notes[model] if model != w else blank[0]
            for j in range(dimension):
                unit[w, j], scales[w, j], drift[w, j] = unit[model, j], scales[model, j], rng.random() - 0.5
            for i in range(values.shape[1] if model != w else 0):
                values[w, i], norms[w, i], errors[w, i] = values[model, i], norms[model, i], errors[model, i]
                for j in range(dimension):
                    slopes[w, i, j] = slopes[model, i, j]
            note.goal_x, note.heading = -1, 2 * math.pi * rng.random()
            note.wander, switch = 0.5 * rng.random() ** 2, True
        else:
            switch = note.goal_x < 0 and rng.random() < 0.04
        if switch:
            plane, target = 0, rng.random() * appeal[-1]
            while appeal[plane] < target:
                plane += 1
            note.plane = plane

        phase = int(note.phase)
        if phase == LANDING or phase > dimension:
            roster[count, 0], roster[count, 1] = w, LANDS if phase == LANDING else STEPPING
            count, landings = count + 1, landings + (phase == LANDING)
            continue
        if phase == 1:
            note.scaled = rng.random() < (scaled if note.credit <= FULL_CREDIT else 0.2)
        for probe in range(phase - 1, min(dimension, phase - 1 + n - count)):
            roster[count, 0], roster[count, 1] = w, probe
            note.phase += 1
            count += 1
    return roster[:count]


class Walkers(Part):
    saved = ("owners", "probes", "styles")

    def __init__(self, rng: np.random.Generator, atlas: Atlas, readout: Readout, dimension: int, batch: int) -> None:
        self.rng, self.atlas, self.readout = rng, atlas, readout
        count = min(batch, max(MODEL_NUMBERS // ((readout.width + 2) * dimension), 4))
        self.crew = Crew.idle(count, dimension, readout.width)
        self.owners, self.probes = np.zeros((2, 0), dtype=np.int64)
        """For each point last asked, its walker, and the parameter that it probes or else a negative number."""
        self.styles = Payoffs(2, memory=0.99, doubt=10)
        """Plain and scaled steps. Scaling helps along flat valleys, and harms round a sphere."""
        self.workspace = workspace(dimension)

    def ask(self, n: int, outside: Floats, stillness: float) -> Floats:
        """At most n points. Seekers start from the points `outside`, if there are any."""
        rng, atlas, readout, crew = self.rng, self.atlas, self.readout, self.crew
        plain, scaled = self.styles.rates() ** 4
        roster = _roster(rng, n, crew, np.cumsum(atlas.appeal), 0.05 + 0.9 * scaled / (2 * plain + scaled))
        owners, probes = roster.T.copy()
        unit = crew.unit[owners]

        if len(rows := np.flatnonzero(probes == LANDS)):
            unit[rows] = self._land(owners[rows], outside, stillness)
        if len(rows := np.flatnonzero(probes >= 0)):
            places = rows, probes[rows]
            unit[places] += np.copysign(PROBE * crew.notes["radius"][owners[rows]], 0.5 - unit[places])
        if len(rows := np.flatnonzero(probes == STEPPING)):
            grids = (atlas.planes, atlas.rulers.table, atlas.hits, atlas.aims)
            terrain, walking = Terrain(readout.low, readout.high, readout.places, *grids), owners[rows]
            step = steps(walking, choose_goals(rng, walking, crew, terrain), crew, terrain, *self.workspace)
            unit[rows] = np.minimum(np.maximum(unit[rows] + step, 0), 1)
            if len(stuck := rows[(unit[rows] == crew.unit[walking]).all(axis=1)]):
                crew.notes["phase"][owners[stuck]] = IDLE
                unit, owners, probes = (np.delete(array, stuck, axis=0) for array in (unit, owners, probes))
        self.owners, self.probes = owners, probes
        return unit

    def _land(self, walkers: Ints, outside: Floats, stillness: float) -> Floats:
        """Starting points for new walkers, a little off the known ones so that no point is evaluated twice."""
        rng, atlas, notes, n = self.rng, self.atlas, self.crew.notes, len(walkers)
        drift = self.crew.drift[walkers]
        starts = rng.random(drift.shape)
        if len(outside):  # Once the region is found, half start anywhere: the population may hold just one part of it.
            rows = np.flatnonzero(rng.random(n) < (0.5 if len(atlas.stock) else 1))
            starts[rows] = outside[rng.integers(len(outside), size=len(rows))]
        seeking = rng.random(n) < (np.interp(stillness, (0, 1), SEEKERS) if len(atlas.stock) else 1)
        if not seeking.all():
            blocks = atlas.draw(rng, n - int(seeking.sum()))
            atlas.charge(blocks, 1.0)
            starts[~seeking], notes["plane"][walkers[~seeking]] = atlas.kept[blocks], blocks // atlas.side**2
        notes["radius"][walkers] = notes["stride"][walkers] = np.where(seeking, 0.2, 0.02)
        notes["credit"][walkers], notes["pace"][walkers] = np.where(seeking, 40, FULL_CREDIT), 2
        return reflect(starts + 1e-5 * drift)

    def tell(self, batch: Batch) -> None:
        self.styles.add(self.crew.notes["scaled"][self.owners].astype(np.int64), batch.gain)
        for learn in (learn_slopes, learn_steps):
            learn(self.owners, self.probes, batch, self.crew, self.readout.low, self.readout.high)

    def state(self) -> State:
        return super().state() | {"crew": [array.view(float) for array in self.crew]}

    def restore(self, state: State) -> None:
        super().restore(state)
        notes, *arrays = (array.copy() for array in state["crew"])
        self.crew = Crew(notes.ravel().view(NOTE), *arrays)
