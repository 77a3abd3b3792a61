"""The steps of a fit from one valid point to the next: sequential quadratic programming in a trust region."""

import math
from typing import Any

from bsmscout_plugins.samplers.solver.fit_cuts import drop_cuts
from bsmscout_plugins.samplers.solver.fit_learning import reject
from bsmscout_plugins.samplers.solver.fit_model import (
    best_step,
    build_model,
    factorise,
    model_change,
    score_of,
    update_curvature,
)
from bsmscout_plugins.samplers.solver.fit_state import (
    AGAIN,
    ANCHORED,
    BAR,
    BEST,
    CAREFUL,
    CAUTION,
    CUT_LIFE,
    DAMPING,
    DOUBT,
    EDGES,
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
    SHORTER,
    STRICT,
    TRIAL_SCORE,
)
from bsmscout_plugins.samplers.solver.instances import HELD, PROBING, SPENT, STALLED, Problem
from bsmscout_plugins.samplers.solver.stepping import plan as plan_descent


def measure(w: int, state: Any, problem: Problem) -> int:
    """Start a measurement of the slopes, and keep what the curvature needs of the old ones."""
    info = state.info[w]
    for j in range(state.unit.shape[1]):
        state.old_gradient[w, j] = 0.0
        for i in range(state.values.shape[1]):
            state.old_gradient[w, j] += state.multipliers[w, i] * state.measured[w, i, j]
    info["phase"], info["next_probe"] = PROBING, 0
    info["probes"] = len(problem.movable)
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
        damping *= 3 if damping < 1e12 else 10
    return math.nan


def keep_margins(w: int, state: Any, problem: Problem, space: Any, length: float, gain: float) -> float:
    """Move the step inwards by the errors that the bounds have lately shown, as far as a third of its gain is left.

    Steps that end on curved bounds jam in their corners (Panier and Tits, Math. Programming 59 (1993) 261).
    """
    moved = length
    for attempt in range(4):
        state.notes[w, CAUTION] = length / 3**attempt if attempt < 3 else 0.0
        moved = best_step(w, state, problem, space)
        if moved < 1.5 * length and -model_change(space.step, space) > gain / 3:
            break
    return moved


def plan(w: int, state: Any, problem: Problem, space: Any) -> int:
    """Set the next trial or start a measurement, and return -1. Otherwise return the ending."""
    info, notes = state.info[w], state.notes[w]
    if not info["valid"]:
        return plan_descent(w, state, problem, space)
    if not notes[AGAIN]:
        info["score"] = score_of(w, state.values[w], state, problem)
    score = info["score"]
    tolerance = info["tolerance"] * (OPAQUE_TOLERANCE if notes[OPAQUE] and info["verify"] else 1.0)
    tolerance += 2 * notes[NOISE] + FAR_TOLERANCE * max(score - notes[BEST] - FAR_ABOVE, 0.0)
    if info["corrections"] > 0:
        if correct(w, state, problem, space, tolerance):
            return -1
        reject(w, state, problem)
    if notes[AGAIN]:
        info["phase"], info["next_probe"], info["probes"], notes[AGAIN] = PROBING, 0, int(notes[AGAIN]), 0
        return -1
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

    # Whether it has arrived is judged with hardly any damping, whatever the trust region, and by recent cuts alone.
    earlier, fresh = notes[DAMPING], info["age"] == 0
    notes[CAUTION] = 0
    while True:
        length = step_within(w, state, problem, space, LEAST_DAMPING, math.inf, tolerance)
        gain, convex = -model_change(space.step, space), notes[DAMPING] == LEAST_DAMPING
        arrived = gain < tolerance and (convex or gain < 0.01 * tolerance)
        if not (gain < tolerance and info["verify"] and fresh and drop_cuts(w, state, score + CUT_LIFE * tolerance)):
            break
        if notes[EDGES] > 0:  # the next cuts must come from nearer trials
            info["radius"] = 0.3 * min(info["radius"], info["length"])
    if score - gain > notes[BAR] and not notes[DOUBT]:
        return SPENT
    if not fresh and (notes[DOUBT] or (arrived and info["verify"])):
        return measure(w, state, problem)
    if not arrived:
        damping = max(notes[DAMPING], SHORTER * min(gain, 100.0), earlier / 9 if length > 3 * info["radius"] else 0.0)
        length = step_within(w, state, problem, space, damping, info["radius"], tolerance)
        gain = -model_change(space.step, space)
    if not length >= 0:
        return STALLED if fresh else measure(w, state, problem)
    if not arrived and problem.bounds > 0:
        length = keep_margins(w, state, problem, space, length, gain)
        gain = -model_change(space.step, space)
    probes = set_trial(w, state, problem, space)
    # At a kink of chi2, steps fail down to any length. Where only the curvature is unknown, the gain vanishes first.
    arrived = arrived or (notes[FAILURES] > 0 and gain < NEGLIGIBLE and probes > 1)
    troubled = notes[FAILURES] >= 2 and (probes < 10 or gain < 10 * tolerance * info["verify"])
    if not notes[CAREFUL] and (notes[STRICT] > 0 if arrived else troubled):
        notes[CAREFUL] = 1
        info["radius"] = min(30 * info["radius"], LONGEST_STEP)
        return measure(w, state, problem)
    if arrived:
        return STALLED if info["blind"] and fresh and not info["wall"] else HELD
    if probes < 0.01 or not gain > 0:
        return STALLED if fresh else measure(w, state, problem)
    info["promise"], info["length"] = score - gain, length
    return -1
