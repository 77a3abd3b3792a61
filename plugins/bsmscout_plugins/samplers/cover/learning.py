"""What a walker learns from its last point: a slope from a probe, and from a step Broyden's update and a new radius."""

import math

import numpy as np

from bsmscout.plugin import Floats, Ints, compiled
from bsmscout_plugins.samplers.cover.crew import (
    CREDIT,
    FULL_CREDIT,
    GOAL_X,
    IDLE,
    INSIDE,
    LANDING,
    MISSES,
    PHASE,
    RADIUS,
    SCALED,
    SKIPPED,
    STRIDE,
    YIELD,
    Crew,
)
from bsmscout_plugins.samplers.cover.part import Batch
from bsmscout_plugins.samplers.cover.projection import FAST

NEAR = 0.03
"""Bounds within about this distance set the scales of the parameters."""
STRETCH = 12.0
"""The largest scale."""
FIRST_ERROR = 0.015
"""Of a new model, as a share of the gradient."""
STALE = 5
"""Misses after which the slopes are probed again."""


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
            scales[w, j] = 1 / math.sqrt(scales[w, j] / mean + STRETCH**-2.0) if notes[w, SCALED] else 1.0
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
        if note[PHASE] == LANDING:
            moved = stage[k] < np.inf
            note[PHASE] = 1 if moved else IDLE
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
            inside, further = note[INSIDE] > 0, stage[k] < note[SKIPPED]
            moved = valid[k] or further or (stage[k] == note[SKIPPED] and (inside or after < before))
            if valid[k] or (moved and not inside):
                note[RADIUS] = min(max(note[RADIUS], 1.2 * length), 0.5)
            elif moved:
                note[RADIUS] = 0.8 * length
            else:
                note[RADIUS] = 0.7 * note[RADIUS] if length < 0.3 * note[RADIUS] else 0.5 * length
            if inside and not moved:
                note[GOAL_X] = -1
            note[STRIDE] = 0.6 * length if not valid[k] else length if inside else note[RADIUS]
            note[MISSES] = 0.0 if valid[k] else note[MISSES] + (0.5 if moved and after < 0.5 * before else 1.0)
            note[YIELD] += 0.15 * (gain[k] - note[YIELD])
            note[CREDIT] = max(note[CREDIT] - 1, min(note[CREDIT] - 1 + FULL_CREDIT * gain[k], FULL_CREDIT))
            if note[CREDIT] <= 0 or note[RADIUS] < 1e-10:
                note[PHASE] = IDLE
            elif note[MISSES] >= STALE or further:
                note[PHASE], note[MISSES], note[YIELD] = 1, 0, 0.5 * note[YIELD]
        if moved:
            note[INSIDE], note[SKIPPED] = valid[k], stage[k]
            for j in range(dimension):
                unit[w, j] = points[k, j]
            for i in range(width):
                values[w, i] = results[k, i]
