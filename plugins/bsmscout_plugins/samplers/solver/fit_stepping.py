"""The steps of a fit from one valid point to the next: sequential quadratic programming in a trust region."""

import math
from typing import Any

from bsmscout_plugins.samplers.solver.fit_model import (
    best_step,
    build_model,
    factorise,
    model_change,
    score_of,
    update_curvature,
)
from bsmscout_plugins.samplers.solver.fit_state import (
    ANCHORED,
    BAR,
    BEST,
    CAREFUL,
    DAMPING,
    DOUBT,
    ENOUGH,
    FAILURES,
    FAR_ABOVE,
    FAR_TOLERANCE,
    LEAST_DAMPING,
    LONGEST_STEP,
    NEGLIGIBLE,
    NOISE,
    OPAQUE,
    OPAQUE_TOLERANCE,
    RETRIES,
    STRICT,
    TRIAL_SCORE,
)
from bsmscout_plugins.samplers.solver.instances import HELD, NOISE_PROBES, PROBING, SPENT, STALLED, Problem
from bsmscout_plugins.samplers.solver.learning import judge as judge_descent
from bsmscout_plugins.samplers.solver.quantities import Results
from bsmscout_plugins.samplers.solver.stepping import plan as plan_descent


def measure(w: int, state: Any, problem: Problem) -> int:
    """Start a measurement of the slopes, and keep what the curvature needs of the old ones."""
    info = state.info[w]
    for j in range(state.unit.shape[1]):
        state.old_gradient[w, j] = 0.0
        for i in range(state.values.shape[1]):
            state.old_gradient[w, j] += state.multipliers[w, i] * state.measured[w, i, j]
    info["phase"], info["next_probe"] = PROBING, 0
    info["probes"] = len(problem.movable) + (NOISE_PROBES if state.notes[w, CAREFUL] else 0)
    return -1


def set_trial(w: int, state: Any, problem: Problem, space: Any) -> float:
    """Returns the longest move of a parameter, in units of its probe."""
    longest = 0.0
    for j in range(len(space.step)):
        trial = state.unit[w, j] + space.step[j]
        if not problem.periodic[j]:  # a step that ends on a face of the box misses it by rounding
            trial = 0.0 if trial < 1e-9 * abs(space.step[j]) else 1.0 if 1 - trial < 1e-9 * space.step[j] else trial
        state.trial[w, j] = trial
        longest = max(longest, abs((trial - state.unit[w, j]) / state.probes[w, j]))
    return longest


def reject(w: int, state: Any) -> None:
    """A step has failed. Old slopes take the blame, and otherwise its length."""
    info = state.info[w]
    info["corrections"] = 0
    if info["age"] > 0:
        state.notes[w, DOUBT] = 1
    else:
        state.notes[w, FAILURES] += 1
        info["radius"] = 0.3 * min(info["length"], info["radius"])


def correct(w: int, state: Any, problem: Problem, space: Any, tolerance: float) -> bool:
    """Solve the last step again, with the errors that its trial showed. False if that promises nothing."""
    info = state.info[w]
    build_model(w, state, problem, space)
    for j in range(len(space.step)):
        space.step[j] = state.trial[w, j] - state.unit[w, j]
    expected = state.notes[w, TRIAL_SCORE] - model_change(space.step, space)
    if not factorise(w, state, space, state.notes[w, DAMPING], tolerance):
        return False
    length = best_step(w, state, problem, space)
    gain = info["score"] - expected - model_change(space.step, space)
    if not (length < 2 * info["length"] and gain > 0.1 * (info["score"] - info["promise"])):
        return False
    set_trial(w, state, problem, space)
    return True


def step_within(
    w: int, state: Any, problem: Problem, space: Any, damping: float, radius: float, tolerance: float
) -> float:
    """Raise the damping until there is a step within the radius. Returns its length, or NaN if there is none."""
    while damping < 1e200:
        if factorise(w, state, space, damping, tolerance):
            length = best_step(w, state, problem, space)
            if length <= radius:
                state.notes[w, DAMPING] = damping
                return length
        damping *= 3 if damping < 1e20 else 1e10
    return math.nan


def plan(w: int, state: Any, problem: Problem, space: Any) -> int:
    """Set the next trial or start a measurement, and return -1. Otherwise return the ending."""
    info, notes = state.info[w], state.notes[w]
    if not info["valid"]:
        return plan_descent(w, state, problem, space)
    score = info["score"] = score_of(w, state.values[w], state, problem)
    tolerance = info["tolerance"] * (OPAQUE_TOLERANCE if notes[OPAQUE] and info["verify"] else 1.0)
    tolerance += 2 * notes[NOISE] + FAR_TOLERANCE * max(score - notes[BEST] - FAR_ABOVE, 0.0)
    if info["corrections"] > 0:
        if correct(w, state, problem, space, tolerance):
            return -1
        reject(w, state)
    if not (abs(score) < 1e200 and info["allowance"] > 0):
        return SPENT
    for i in range(state.values.shape[1]):
        state.here[w, i] = state.values[w, i]
    build_model(w, state, problem, space)
    if notes[ANCHORED] == 2:
        update_curvature(w, state, problem, space)
    if score <= notes[ENOUGH]:
        info["verify"] = 0
        return HELD

    # Whether it has arrived is judged with hardly any damping, whatever the trust region.
    earlier, fresh = notes[DAMPING], info["age"] == 0
    length = step_within(w, state, problem, space, LEAST_DAMPING, math.inf, tolerance)
    gain, convex = -model_change(space.step, space), notes[DAMPING] == LEAST_DAMPING
    if score - gain > notes[BAR] and not notes[DOUBT]:
        return SPENT
    arrived = gain < tolerance and (convex or gain < 0.01 * tolerance)
    if not fresh and (notes[DOUBT] or (arrived and info["verify"])):
        return measure(w, state, problem)
    if not arrived and not length <= info["radius"]:
        length = step_within(w, state, problem, space, max(earlier / 9, 3 * notes[DAMPING]), info["radius"], tolerance)
        gain = -model_change(space.step, space)
    if not length >= 0:
        return STALLED if fresh else measure(w, state, problem)
    probes = set_trial(w, state, problem, space)
    # At a kink or a wall, steps fail down to any length. Where only the curvature is unknown, the gain vanishes first.
    arrived = arrived or (notes[FAILURES] > 0 and gain < NEGLIGIBLE and probes > 1 and not info["wall"])
    troubled = notes[FAILURES] >= 2 and (probes < 30 or gain < 1) and not info["wall"]
    if not notes[CAREFUL] and (notes[STRICT] > 0 if arrived else troubled):
        notes[CAREFUL] = 1
        info["radius"] = min(30 * info["radius"], LONGEST_STEP)
        return measure(w, state, problem)
    if arrived:
        return STALLED if info["blind"] and fresh else HELD
    if probes < 0.01 or not gain > 0:
        return STALLED if fresh else measure(w, state, problem)
    info["promise"], info["length"] = score - gain, length
    return -1


def judge(w: int, k: int, results: Results, state: Any, problem: Problem) -> bool:
    """Learn from the trial in row k, and say whether it is the new best point."""
    info, notes, values = state.info[w], state.notes[w], results.values[k]
    if not info["valid"]:
        better = judge_descent(w, k, results, state, problem)
        if better and results.valid[k]:
            info["age"] = -1
        return better
    dimension, rest, step = state.unit.shape[1], problem.bounds + problem.residuals, state.position[w]
    score, squared = score_of(w, values, state, problem), 1e-300
    for j in range(dimension):
        step[j] = state.trial[w, j] - state.unit[w, j]
        squared += step[j] ** 2
    better = results.valid[k] and score < info["score"]
    info["waste"], info["wall"] = 0.0, results.skipped[k] < 0 or (results.valid[k] and score != score)
    for i in range(len(values)):
        error = values[i] - state.values[w, i]
        for j in range(dimension):
            error -= state.slopes[w, i, j] * step[j]
        error = error if error == error else 0.0
        state.here[w, i] = state.values[w, i] + error
        if better and i != rest:  # Broyden's update
            for j in range(dimension):
                state.slopes[w, i, j] += error * step[j] / squared
    if not better:
        notes[TRIAL_SCORE] = score if score == score else info["promise"]
        info["corrections"] += 1
        if info["wall"] or info["corrections"] > (RETRIES if info["age"] == 0 or not results.valid[k] else 1):
            reject(w, state)
        return False

    for j in range(dimension if notes[OPAQUE] else 0):
        for c in range(dimension):
            state.slopes[w, rest, j] += 2 * state.curvature[w, j, c] * step[c]
    ratio = (info["score"] - score) / (info["score"] - info["promise"])
    if ratio > 0.6:
        info["radius"] = min(max(info["radius"], 2 * info["length"]), LONGEST_STEP)
    elif ratio < 0.25 and info["age"] == 0:
        info["radius"] = 0.6 * info["length"]
    surprise = abs(score - info["promise"])
    notes[DOUBT] = (info["verify"] or surprise > info["tolerance"]) if notes[OPAQUE] else ratio < 0.5
    notes[FAILURES] = 0
    if score < notes[BAR]:
        notes[BAR] = math.inf
    info["age"], info["corrections"] = info["age"] + 1, 0
    return True
