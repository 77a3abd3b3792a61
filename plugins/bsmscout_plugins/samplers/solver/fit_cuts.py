"""Cuts: linear conditions for the edges that the slopes at one point do not show.

A bound on a largest eigenvalue has a kink, and the slopes beyond it are measured at the trial that failed there, as in
bundle methods (Kiwiel, Methods of Descent for Nondifferentiable Optimization, 1985). The edge of an unphysical region
has no slopes at all, so its plane is found by bisection along each parameter.
"""

import math
from typing import Any

from bsmscout.plugin import Floats
from bsmscout_plugins.samplers.solver.fit_state import (
    BEYOND_KINK,
    BISECTIONS,
    CUT_ROW,
    CUT_SCORE,
    CUT_SLACK,
    CUTS,
    NEXT_CUT,
    ROUND,
    UNUSED,
    WALL,
    WALL_REACH,
    WALL_SPAN,
)
from bsmscout_plugins.samplers.solver.instances import Problem


def slack_of(w: int, i: int, value: float, state: Any) -> float:
    return float(min(value - state.low[w, i], state.high[w, i] - value))


def new_cut(w: int, row: int, slack: float, state: Any) -> int:
    """Take the place of the oldest cut. A cut is normal . step + slack >= 0."""
    info, c = state.info[w], int(state.notes[w, NEXT_CUT])
    state.notes[w, NEXT_CUT] = (c + 1) % CUTS
    cut = state.cuts[w, c]
    cut[CUT_ROW], cut[CUT_SLACK], cut[CUT_SCORE] = row, slack, info["score"]
    if row != WALL:  # it was measured at the trial, which is as far away as the promised gain
        cut[CUT_SCORE] += info["score"] - info["promise"]
    return c


def cut_slack(w: int, c: int, state: Any) -> float:
    """No part of a bound is nearer than the bound itself."""
    row, slack = int(state.cuts[w, c, CUT_ROW]), state.cuts[w, c, CUT_SLACK]
    return float(max(slack, 0.0 if row == WALL else slack_of(w, row, state.values[w, row], state)))


def slack_after(w: int, c: int, step: Floats, state: Any) -> float:
    slack = cut_slack(w, c, state)
    for j in range(len(step)):
        slack += state.cut_normals[w, c, j] * step[j]
    return slack


def drop_cuts(w: int, state: Any, above: float) -> bool:
    """Forget the cuts that were made at a score above this, and so too far away. Returns whether there were any."""
    dropped = False
    for c in range(CUTS):
        if state.cuts[w, c, CUT_ROW] != UNUSED and not state.cuts[w, c, CUT_SCORE] <= above:
            state.cuts[w, c, CUT_ROW], dropped = UNUSED, True
    return dropped


def swap_with_trial(w: int, state: Any) -> None:
    """Probes are made around `unit`, so the trial stands there while its slopes are measured."""
    for j in range(state.unit.shape[1]):
        state.unit[w, j], state.trial[w, j] = state.trial[w, j], state.unit[w, j]
    for i in range(state.values.shape[1]):
        state.values[w, i], state.trial_values[w, i] = state.trial_values[w, i], state.values[w, i]


def add_kink_cuts(w: int, state: Any, problem: Problem) -> None:
    """One for each bound that the trial broke, from the slopes that were measured there."""
    swap_with_trial(w, state)
    state.notes[w, BEYOND_KINK] = 0
    for i in range(problem.bounds):
        value = state.trial_values[w, i]
        slack = slack_of(w, i, value, state)
        if slack < 0:
            c = new_cut(w, i, slack, state)
            for j in range(state.unit.shape[1]):
                slope = state.measured[w, i, j] * (1 if value < state.low[w, i] else -1)
                state.cut_normals[w, c, j] = slope
                state.cuts[w, c, CUT_SLACK] += slope * (state.unit[w, j] - state.trial[w, j])


def wall_probe(w: int, j: int, state: Any, problem: Problem) -> float:
    """First the full reach each way, and then the geometric middle of the bracket."""
    number, unit = state.notes[w, ROUND], state.unit[w, j]
    size = WALL_REACH * state.info[w]["length"] * (1 if number == 1 else -1)
    if number > 2:
        size = state.brackets[w, j] * WALL_SPAN ** (0.5 ** (number - 2))
    return float(min(max(size, -0.4), 0.4) if problem.periodic[j] else min(max(size, -unit), 1 - unit))


def narrow_wall(w: int, state: Any, problem: Problem) -> bool:
    """Hear a round of probes. `brackets` has the shortest that was unphysical. Returns whether the cut is made."""
    number, seen = state.notes[w, ROUND], state.measured[w, problem.bounds + problem.residuals + 1]
    for j in problem.movable:
        size = wall_probe(w, j, state, problem)
        if number == 1:
            state.brackets[w, j] = 0.0
        if seen[j] == 0:  # a parameter that meets an edge on both sides runs along it
            state.brackets[w, j] = 0.0 if number == 2 and state.brackets[w, j] != 0 else size
    state.notes[w, ROUND] = number + 1 if number < 2 + BISECTIONS else 0
    if state.notes[w, ROUND]:
        return False
    c, squared = new_cut(w, WALL, 0.0, state), 1e-300
    for j in range(state.unit.shape[1]):
        state.cut_normals[w, c, j] = -1 / state.brackets[w, j] if state.brackets[w, j] != 0 else 0.0
        squared += state.cut_normals[w, c, j] ** 2
    for j in range(state.unit.shape[1]):
        state.cut_normals[w, c, j] /= math.sqrt(squared)
    state.cuts[w, c, CUT_SLACK] = min(WALL_SPAN ** (0.5**BISECTIONS) / math.sqrt(squared), 1.0)
    return True
