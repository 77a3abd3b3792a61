"""What the walkers know, and what they learn: a slope from a probe, and Broyden's update and a radius from a step."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bsmscout.plugin import Floats, Ints, compiled
from bsmscout_plugins.samplers.cover.part import Batch
from bsmscout_plugins.samplers.cover.projection import FAST

NOTES = (
    "phase",  # IDLE or LANDING; from 1 to the dimension, the next probe; beyond it, walking
    "radius",  # the longest step allowed
    "stride",  # the expected length of the next step
    "inside",  # 1 if the walker stands on a valid point
    "skipped",  # the stages skipped there
    "misses",  # steps in a row that ended outside
    "credit",  # steps left; gains restore it
    "gain",  # lately, per step
    "scaled",  # 1 if it takes longer steps along parameters with smaller slopes
    "wander",  # the share of a step that is spent on drifting
    "plane",
    "goal_x",  # in cells; negative while there is no goal
    "goal_y",
    "heading",  # the angle on the plane
    "pace",  # cells covered by one step
    "gap",  # cells to the goal before the last step
)
NOTE = np.dtype([(name, float) for name in NOTES])

IDLE, LANDING = -1, 0
FULL_CREDIT = 12.0
"""Steps that a walker may take without a gain. One that starts outside the region gets more."""
NEAR = 0.03
"""Bounds within about this distance set the scales of the parameters."""
STRETCH = 12.0
"""The largest scale."""
FIRST_ERROR = 0.015
"""Of a new model, as a share of the gradient."""
STALE = 5
"""Misses after which the slopes are probed again."""


class Crew(NamedTuple):
    """As arrays that compiled loops can use. The first index of each is the walker."""

    notes: NDArray[Any]
    """Records of `NOTE`."""
    unit: Floats
    scales: Floats
    """Slopes, steps and lengths are in units of these, one for each parameter."""
    drift: Floats
    """A slowly turning random direction, which varies the parameters that the goal leaves free."""
    values: Floats
    """Those of `Readout`, where the walker stands."""
    norms: Floats
    """The length of each value's gradient."""
    errors: Floats
    """The model's recent error in each value, per length of step."""
    slopes: Floats

    @classmethod
    def idle(cls, count: int, dimension: int, width: int) -> "Crew":
        notes = np.zeros(count, NOTE)
        notes["phase"] = IDLE
        slopes = np.zeros((count, width, dimension))
        return cls._make([notes, *np.zeros((3, count, dimension)), *np.zeros((3, count, width)), slopes])


@compiled(fastmath=FAST)
def learn_slopes(owners: Ints, probes: Ints, batch: Batch, crew: Crew, low: Floats, high: Floats) -> None:
    notes, unit, scales, _, values, norms, errors, slopes = crew
    points, results = batch.unit, batch.values
    dimension, width = unit.shape[1], values.shape[1]
    for k in range(len(owners)):
        w, probe = owners[k], probes[k]
        if probe < 0:
            continue
        for i in range(width):
            slope = (results[k, i] - values[w, i]) / (points[k, probe] - unit[w, probe])
            slopes[w, i, probe] = slope if abs(slope) < 1e150 else 0.0
        if probe < dimension - 1:
            continue

        for j in range(dimension):
            scales[w, j] = 0  # for now, how much the near bounds feel each parameter
        mean = 1e-3
        for i in range(len(low)):
            total = (max(min(values[w, i] - low[i], high[i] - values[w, i]), 0.0) / NEAR) ** 2
            for j in range(dimension):
                total += slopes[w, i, j] ** 2
            if total > 1e-300:
                for j in range(dimension):
                    scales[w, j] += slopes[w, i, j] ** 2 / total
        for j in range(dimension):
            mean += scales[w, j] / dimension
        for j in range(dimension):
            scales[w, j] = 1 / math.sqrt(scales[w, j] / mean + STRETCH**-2.0) if notes[w].scaled else 1.0
        for i in range(width):
            total = 0.0
            for j in range(dimension):
                slopes[w, i, j] *= scales[w, j]
                total += slopes[w, i, j] ** 2
            norms[w, i] = math.sqrt(total)
            errors[w, i] = FIRST_ERROR * norms[w, i]


@compiled(fastmath=FAST)
def learn_steps(owners: Ints, probes: Ints, batch: Batch, crew: Crew, low: Floats, high: Floats) -> None:
    notes, unit, scales, _, values, norms, errors, slopes = crew
    points, valid, stage, results, gain = batch
    dimension, width = unit.shape[1], values.shape[1]
    step = np.empty(dimension)
    for k in range(len(owners)):
        if probes[k] >= 0:
            continue
        w = owners[k]
        note = notes[w]
        if note.phase == LANDING:
            moved = stage[k] < np.inf
            note.phase = 1 if moved else IDLE
        else:
            squared = 1e-300
            for j in range(dimension):
                step[j] = (points[k, j] - unit[w, j]) / scales[w, j]
                squared += step[j] * step[j]
            length = math.sqrt(squared)
            before = after = 0.0  # squared distances from the region, by the model
            for i in range(width):
                error = results[k, i] - values[w, i]
                for j in range(dimension):
                    error -= slopes[w, i, j] * step[j]
                if not abs(error) < 1e130:
                    continue
                errors[w, i] = 0.6 * errors[w, i] + 0.4 * abs(error) / length
                total, error = 0.0, error / squared
                for j in range(dimension):
                    slopes[w, i, j] += error * step[j]
                    total += slopes[w, i, j] ** 2
                norms[w, i] = math.sqrt(total)
                if i < len(low) and total > 0:
                    before += max(low[i] - values[w, i], values[w, i] - high[i], 0.0) ** 2 / total
                    after += max(low[i] - results[k, i], results[k, i] - high[i], 0.0) ** 2 / total

            # A walker follows a step that left the region, and corrects it with the next.
            inside, further = note.inside > 0, stage[k] < note.skipped
            moved = valid[k] or further or (stage[k] == note.skipped and (inside or after < before))
            if valid[k] or (moved and not inside):
                note.radius = min(max(note.radius, 1.2 * length), 0.5)
            elif moved:
                note.radius = 0.8 * length
            else:
                note.radius = 0.7 * note.radius if length < 0.3 * note.radius else 0.5 * length
            if inside and not moved:
                note.goal_x = -1
            note.stride = 0.6 * length if not valid[k] else length if inside else note.radius
            note.misses = 0.0 if valid[k] else note.misses + (0.5 if moved and after < 0.5 * before else 1.0)
            note.gain += 0.15 * (gain[k] - note.gain)
            note.credit = max(note.credit - 1, min(note.credit - 1 + FULL_CREDIT * gain[k], FULL_CREDIT))
            if note.credit <= 0 or note.radius < 1e-10:
                note.phase = IDLE
            elif note.misses >= STALE or further:
                note.phase, note.misses, note.gain = 1, 0, 0.5 * note.gain
        if moved:
            note.inside, note.skipped = valid[k], stage[k]
            for j in range(dimension):
                unit[w, j] = points[k, j]
            for i in range(width):
                values[w, i] = results[k, i]
