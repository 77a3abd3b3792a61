"""Hearing the trials of a fit: a verdict, Broyden's update and a new radius from each."""

import math
from typing import Any

from bsmscout.plugin import Floats
from bsmscout_plugins.samplers.solver.fit_cuts import slack_after, slack_of, swap_with_trial
from bsmscout_plugins.samplers.solver.fit_model import (
    score_of,
)
from bsmscout_plugins.samplers.solver.fit_state import (
    AGAIN,
    AT_BOUND,
    AT_WALL,
    BAR,
    BEYOND_KINK,
    CUT_ROW,
    CUT_SHIFT,
    CUT_SLACK,
    CUTS,
    DOUBT,
    EDGES,
    FAILED_AT,
    FAILURES,
    LONGEST_STEP,
    OPAQUE,
    RETRIES,
    ROUND,
    TRIAL_SCORE,
    UNUSED,
    WALL,
    WALL_MARGIN,
)
from bsmscout_plugins.samplers.solver.instances import Problem
from bsmscout_plugins.samplers.solver.learning import judge as judge_descent
from bsmscout_plugins.samplers.solver.quantities import Results


def reject(w: int, state: Any, problem: Problem) -> None:
    """A step has failed. Old slopes take the blame, and otherwise its length. An edge that it crossed gets a cut."""
    info, notes = state.info[w], state.notes[w]
    info["corrections"] = 0
    if info["age"] > 0:
        notes[DOUBT], info["radius"] = 1, max((1.0 if notes[FAILED_AT] else 0.6) * info["length"], 0.3 * info["radius"])
        return
    # A long step may have met an edge that does not matter, so the first failure only shortens it.
    cutting = notes[FAILED_AT] > 0 and notes[EDGES] > 0
    info["radius"] = min(0.8 * info["radius"], 3 * info["length"]) if cutting else 0.3 * info["length"]
    notes[FAILURES] += notes[FAILED_AT] == 0
    notes[EDGES] += notes[FAILED_AT] > 0
    if cutting:
        notes[AGAIN] = len(problem.movable)
        notes[ROUND if notes[FAILED_AT] == AT_WALL else BEYOND_KINK] = 1
        if notes[BEYOND_KINK]:
            swap_with_trial(w, state)


def learn_errors(w: int, values: Floats, better: bool, state: Any, problem: Problem) -> None:
    """Put each row's value plus the model's error into `here`. After a better trial, make Broyden's update."""
    dimension, step, squared = state.unit.shape[1], state.position[w], 1e-300
    for j in range(dimension):
        step[j] = state.trial[w, j] - state.unit[w, j]
        squared += step[j] ** 2
    for c in range(CUTS):
        if state.cuts[w, c, CUT_ROW] == WALL:
            state.cuts[w, c, CUT_SHIFT] = WALL_MARGIN * 5.0 ** state.info[w]["corrections"] * math.sqrt(squared)
    for i in range(len(values)):
        expected = state.values[w, i]
        for j in range(dimension):
            expected += state.slopes[w, i, j] * step[j]
        error = values[i] - expected if values[i] == values[i] and expected == expected else 0.0
        slack = least = slack_of(w, i, expected, state)
        for c in range(CUTS if i < problem.bounds else 0):
            if state.cuts[w, c, CUT_ROW] == i:
                least = min(least, slack_after(w, c, step, state))
        for c in range(CUTS if i < problem.bounds else 0):
            if state.cuts[w, c, CUT_ROW] == i:
                state.cuts[w, c, CUT_SHIFT] = least - slack_of(w, i, expected + error, state)
        if least < slack:  # a cut has foreseen a part of the error
            error += (slack - least) * (1 if expected - state.low[w, i] < state.high[w, i] - expected else -1)
        if i < problem.bounds and state.info[w]["corrections"] == 0:
            inward = slack_of(w, i, expected, state) - slack_of(w, i, expected + error, state)
            state.errors[w, i] = 0.5 * state.errors[w, i] + 0.75 * max(inward, 0.0) / math.sqrt(squared)
        state.here[w, i], state.trial_values[w, i] = state.values[w, i] + error, values[i]
        for j in range(dimension if better and i != problem.bounds + problem.residuals else 0):
            state.slopes[w, i, j] += error * step[j] / squared
    for c in range(CUTS if better else 0):
        if state.cuts[w, c, CUT_ROW] != UNUSED:
            state.cuts[w, c, CUT_SLACK] = slack_after(w, c, step, state)


def judge(w: int, k: int, results: Results, state: Any, problem: Problem) -> bool:
    """Learn from the trial in row k, and say whether it is the new best point."""
    info, notes, valid = state.info[w], state.notes[w], results.valid[k]
    if not info["valid"]:
        better = judge_descent(w, k, results, state, problem)
        if better and valid:
            info["age"] = -1
            for i in range(problem.bounds):
                state.errors[w, i] = 0.0
        return better
    score, promise, corrections = score_of(w, results.values[k], state, problem), info["promise"], info["corrections"]
    better, wall = valid and score < info["score"], results.skipped[k] < 0 or (valid and score != score)
    learn_errors(w, results.values[k], better, state, problem)
    info["waste"], notes[FAILED_AT] = 0.0, AT_WALL if wall else 0 if valid else AT_BOUND
    if not better:
        slow = valid and corrections > 0 and score - promise > 0.7 * (notes[TRIAL_SCORE] - promise)
        notes[TRIAL_SCORE], info["corrections"] = score if score == score else promise, corrections + 1
        if slow or corrections >= RETRIES - (valid and info["age"] > 0) or (wall and not info["wall"]):
            reject(w, state, problem)
        return False

    rest, step = problem.bounds + problem.residuals, state.position[w]
    for j in range(len(step) if notes[OPAQUE] else 0):
        for c in range(len(step)):
            state.slopes[w, rest, j] += 2 * state.curvature[w, j, c] * step[c]
    ratio = (info["score"] - score) / (info["score"] - promise)
    if ratio > 0.6:
        info["radius"] = min(max(info["radius"], 2 * info["length"]), LONGEST_STEP)
    elif ratio < 0.25 and info["age"] == 0 and not corrections:
        info["radius"] = 0.6 * info["length"]
    notes[DOUBT] = (info["verify"] > 0 or abs(score - promise) > info["tolerance"]) if notes[OPAQUE] else ratio < 0.1
    notes[FAILURES] = 0
    if score < notes[BAR]:
        notes[BAR] = math.inf
    info["age"], info["corrections"] = info["age"] + 1, 0
    return True
