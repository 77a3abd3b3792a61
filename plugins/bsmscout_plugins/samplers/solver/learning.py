"""Hearing results: a slope from each probe; Broyden's update, a verdict and a new radius from each step."""

import math

from bsmscout.plugin import Ints
from bsmscout_plugins.samplers.solver.instances import (
    CORRECTIONS,
    ENDED,
    FIRST_SLOT,
    GOOD_GAIN,
    GROWTH,
    GROWTH_LOSS,
    INERTIA,
    LARGEST_RADIUS,
    MOMENTUM,
    NOISE_PROBES,
    PROBING,
    REACH,
    RELAXED_RADIUS,
    SHRINK_FRESH,
    SHRINK_STALE,
    SMALLEST_RADIUS,
    STALLED,
    START,
    STEPPING,
    TRIAL,
    WASTE,
    Instances,
    Problem,
)
from bsmscout_plugins.samplers.solver.metric import dilate, relax, use_measured
from bsmscout_plugins.samplers.solver.quantities import Results
from bsmscout_plugins.samplers.solver.stepping import probe_size


def finish_measuring(w: int, state: Instances, problem: Problem) -> None:
    """Put the new slopes to use. `here` less `values` is each row's third difference over the noise probes."""
    info, noise = state.info[w], 0.0
    for i in range(state.values.shape[1]):
        value, total = state.values[w, i], 0.0
        for j in range(state.unit.shape[1]):
            total += state.measured[w, i, j] ** 2
        near = min(value - state.low[w, i], state.high[w, i] - value) < REACH * math.sqrt(total)
        if near and total > 1e-200 and abs(state.here[w, i]) < 1e101:
            noise = max(noise, abs(state.here[w, i] - value) / math.sqrt(20 * total), 1e-30)
        state.errors[w, i] *= 0.5
    if info["dilated"] or (info["age"] > 0 and state.basis.shape[1] > 0):
        dilate(w, state, problem)
    if info["age"] > 0:
        info["radius"] = min(GROWTH * info["radius"], LARGEST_RADIUS)
    if info["dilated"]:
        relax(w, state, min(info["radius"] / RELAXED_RADIUS, 1.0))
    use_measured(w, state)
    info["noise"] = noise if info["probes"] > len(problem.movable) else -1.0
    info["phase"], info["age"], info["tested"], info["waste"] = STEPPING, 0, 0, 0.0


def judge(w: int, k: int, results: Results, state: Instances, problem: Problem) -> bool:
    """Learn from the trial in row k, and say whether it is the new best point."""
    info, dimension, skipped = state.info[w], state.unit.shape[1], results.skipped[k]
    squared = 1e-300
    for j in range(dimension):
        squared += state.last_step[w, j] ** 2
        state.travel[w, j] += state.last_step[w, j]
    # A step that leaves the region shows curvature, and not a wrong slope. Learning from it would spoil the correction.
    instructive = results.valid[k] or not info["valid"] or info["corrections"] > 0
    score = excess = 0.0
    for i in range(state.values.shape[1] if skipped >= 0 else 0):
        value, expected = results.values[k, i], state.here[w, i]
        for j in range(dimension):
            expected += state.slopes[w, i, j] * state.last_step[w, j]
        error = value - expected
        if error == error:
            if info["corrections"] == 0:
                state.errors[w, i] = 0.5 * (state.errors[w, i] + abs(error) / math.sqrt(squared))
            if instructive:
                total, error = 0.0, error / squared
                for j in range(dimension):
                    state.slopes[w, i, j] += error * state.last_step[w, j]
                    total += state.slopes[w, i, j] ** 2
                state.norms[w, i] = math.sqrt(total)
        elif skipped > info["skipped"]:
            value = expected
        state.here[w, i] = value
        if state.weights[w, i] != 0:
            gap = max(state.low[w, i] - value, value - state.high[w, i], 0.0) if value == value else 1e50
            score += max(state.weights[w, i], 0.0) * gap * gap
            excess -= min(state.weights[w, i], 0.0) * gap * gap

    further = 0 <= skipped < info["skipped"] or (results.valid[k] and not info["valid"] and excess <= info["excess"])
    level = skipped == info["skipped"]
    inside = level and excess == 0 and (results.valid[k] or not info["valid"])
    corrections, length = info["corrections"], info["length"]
    if further or (level and excess < 0.9 * info["excess"]) or (inside and score < info["score"]):
        gain = (info["score"] - score) / max(info["score"] - info["promise"], 1e-300)
        if further or info["excess"] > 0 or gain > GOOD_GAIN:
            grown = length * GROWTH * GROWTH_LOSS ** math.sqrt(corrections)
            info["radius"] = min(grown if corrections else max(info["radius"], grown), LARGEST_RADIUS)
            info["waste"] = 0.7 * info["waste"] + 0.5 * max(corrections - 1, 0)
        else:
            info["radius"], info["waste"] = SHRINK_STALE * info["radius"], info["waste"] + 1 + corrections
        for j in range(dimension if problem.residuals == 0 else 0):
            state.drift[w, j] = INERTIA * state.drift[w, j] + MOMENTUM * state.travel[w, j] / max(
                length, info["radius"]
            )
        info["age"], info["corrections"] = -1 if skipped < info["skipped"] else info["age"] + 1, 0
        return True

    closer = corrections == 0 or (excess < 2 * info["last_excess"] and corrections < CORRECTIONS)
    # A trial that left the region is corrected. In a curved valley, one that went uphill gets a second step too.
    uphill = inside and (problem.residuals > 0 or not info["valid"])
    if skipped >= 0 and closer and (uphill or (excess > 0 and score < info["score"])):
        info["corrections"], info["last_excess"] = corrections + 1, excess
        for j in range(dimension):
            state.position[w, j] = state.trial[w, j]
        return False
    info["corrections"], info["wall"] = 0, skipped < 0
    info["waste"] += 1 + corrections
    for j in range(dimension):
        state.drift[w, j] *= INERTIA
    info["radius"] = (SHRINK_FRESH if info["age"] == 0 else SHRINK_STALE) * min(length, info["radius"])
    if info["age"] == 0:
        use_measured(w, state)
        if info["radius"] < max(SMALLEST_RADIUS, 0.3 * info["probe"]):
            info["phase"], info["ending"] = ENDED, STALLED
    return False


def learn(tags: Ints, results: Results, state: Instances, problem: Problem) -> None:
    """`results.values` has the rows of the goals too."""
    dimension, width, movable = state.unit.shape[1], state.values.shape[1], len(problem.movable)
    slots = FIRST_SLOT + movable + NOISE_PROBES
    for k in range(len(tags)):
        w, slot = tags[k] // slots, tags[k] % slots
        info = state.info[w]
        info["allowance"] -= 1
        if slot >= FIRST_SLOT:
            probe = slot - FIRST_SLOT
            if info["open"] == info["probes"]:
                info["blind"] = 0
                for i in range(width):
                    state.here[w, i] = 0.0
            if probe < movable:
                j = problem.movable[probe]
                size = probe_size(w, j, state, problem)
                info["blind"] |= results.skipped[k] < 0 or results.skipped[k] > info["skipped"]
                for i in range(width):
                    slope = (results.values[k, i] - state.values[w, i]) / size
                    state.measured[w, i, j] = slope if slope == slope and results.skipped[k] >= 0 else 0.0
            else:
                for i in range(width):
                    state.here[w, i] += (3.0, -3.0, 1.0)[probe - movable] * results.values[k, i]
            info["open"] -= 1
            if info["open"] == 0:
                finish_measuring(w, state, problem)
            continue

        info["phase"] = STEPPING
        if slot == START and results.skipped[k] < 0:
            info["phase"], info["ending"], info["wall"] = ENDED, STALLED, 1
        elif slot != TRIAL or judge(w, k, results, state, problem):
            info["valid"], info["skipped"] = results.valid[k], results.skipped[k]
            for j in range(dimension):
                state.unit[w, j] = state.trial[w, j]
            for i in range(width):
                state.values[w, i] = results.values[k, i]
        stale = info["age"] > 0 and info["waste"] >= 1 + WASTE * movable
        if stale and info["phase"] == STEPPING and info["corrections"] == 0:
            info["phase"], info["next_probe"] = PROBING, 0
