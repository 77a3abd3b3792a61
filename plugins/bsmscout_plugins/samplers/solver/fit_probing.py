"""Measuring slopes in a fit. Each probe suits its parameter's own scale and the calculators' noise."""

import math
from typing import Any

from bsmscout_plugins.samplers.solver.fit_cuts import add_kink_cuts, narrow_wall, slack_of, wall_probe
from bsmscout_plugins.samplers.solver.fit_state import (
    AGAIN,
    ANCHORED,
    BEYOND_KINK,
    CAREFUL,
    DOUBT,
    FAILURES,
    FASTEST_FALL,
    FIRST_CURVATURE,
    FIRST_SHARE,
    LARGEST_NOISE,
    LARGEST_SHARE,
    LEAST_OPAQUE_SHARE,
    LEAST_SHARE,
    NEGLIGIBLE,
    NOISE,
    OPAQUE,
    ROUND,
    SECOND_SIDE,
    SHARE,
    SMOOTH,
    WIDEST,
)
from bsmscout_plugins.samplers.solver.instances import NOISE_PROBES, STEPPING, Problem
from bsmscout_plugins.samplers.solver.learning import finish_measuring as finish_descent_measuring
from bsmscout_plugins.samplers.solver.metric import use_measured
from bsmscout_plugins.samplers.solver.stepping import probe_size as descent_probe_size


def side_probe(w: int, j: int, second: bool, state: Any, problem: Problem) -> float:
    """The two probes lie on opposite sides of the point, or both inwards at a face of the box."""
    unit = state.unit[w, j]
    size = state.probes[w, j] * (1 if unit < 0.5 else -1) * (-1 if second else 1)
    return float(size if problem.periodic[j] or 0 <= unit + 3 * size <= 1 else -2 * size)


def probe_size(w: int, j: int, state: Any, problem: Problem) -> float:
    if state.notes[w, ROUND]:
        return wall_probe(w, j, state, problem)
    if state.info[w]["valid"]:
        return side_probe(w, j, state.notes[w, SECOND_SIDE] > 0, state, problem)
    return descent_probe_size(w, j, state, problem)


def second_difference(w: int, i: int, state: Any, problem: Problem) -> float:
    """Its mean size over the probes of row i, from the first side in `slopes` and the central ones in `measured`."""
    total = 0.0
    for j in problem.movable:
        total += 2 * abs((state.slopes[w, i, j] - state.measured[w, i, j]) * state.probes[w, j])
    return total / len(problem.movable)


def measure_noise(w: int, state: Any, problem: Problem) -> None:
    """`here` less `values` is each row's third difference, whose variance is 20 times that of the noise."""
    rest, notes = problem.bounds + problem.residuals, state.notes[w]
    squares = variance = of_score = of_bounds = gain = 0.0
    fall = 0.5 if notes[NOISE] > NEGLIGIBLE else FASTEST_FALL
    for i in range(rest):
        value, slope = state.values[w, i], state.norms[w, i]
        each = (state.here[w, i] - value) ** 2 / 20
        if i >= problem.bounds:
            # At the peak of a residual, longer probes would show still more of its shape, and so grow without end.
            each *= abs(state.here[w, i] - value) >= SMOOTH * second_difference(w, i, state, problem)
            squares, variance = squares + value**2, variance + each
            of_score += 4 * each * (value**2 + each)
            fall = 1.0 if slope == 0 and value != 0 else fall  # it may be rounded so much that no probe changes it
        elif slack_of(w, i, value, state) < slope * WIDEST and each == each:
            of_bounds = max(of_bounds, math.sqrt(each) / (slope * WIDEST))
    for j in problem.movable:
        gain = max(gain, state.measured[w, rest, j] ** 2 / (4 * opaque_curvature(w, j, state) + WIDEST**-2))
    of_rest = (state.here[w, rest] - state.values[w, rest]) ** 2 / 20
    relative = math.sqrt(variance / (1 + squares)) + math.sqrt(of_rest) / (1 + gain + squares) + of_bounds
    if relative < 1e100:
        least = max(fall * notes[SHARE], LEAST_OPAQUE_SHARE if notes[OPAQUE] else LEAST_SHARE)
        relative = max(relative, notes[NOISE] * notes[OPAQUE])
        notes[SHARE] = min(max(3 * math.sqrt(relative), least), LARGEST_SHARE)
        if notes[CAREFUL]:  # one third difference may be small by chance, so a lower estimate counts only in part
            notes[NOISE] = min(max(math.sqrt(of_score + of_rest), 0.5 * notes[NOISE]), LARGEST_NOISE)


def opaque_curvature(w: int, j: int, state: Any) -> float:
    """At least half the second derivative of the part of chi2 that has no residuals."""
    return float(abs(state.curvature[w, j, j]) / FIRST_CURVATURE * state.notes[w, OPAQUE])


def combine_sides(w: int, state: Any, problem: Problem) -> None:
    """Central differences from the first side in `slopes` and the second in `measured`, or else from the one seen."""
    rest = problem.bounds + problem.residuals
    state.info[w]["blind"] = 0
    for j in problem.movable:
        a, b = side_probe(w, j, False, state, problem), side_probe(w, j, True, state, problem)
        first, second = state.slopes[w, rest + 1, j] != 0, state.measured[w, rest + 1, j] != 0
        if first and second and state.notes[w, OPAQUE] and state.notes[w, ANCHORED] == 0:
            second_derivative = (state.slopes[w, rest, j] - state.measured[w, rest, j]) / (a - b)
            state.curvature[w, j, j] = FIRST_CURVATURE * abs(second_derivative)
        weight = b / (b - a) if first and second else 0.0 if second else 1.0
        for i in range(state.values.shape[1]):
            state.measured[w, i, j] += weight * (state.slopes[w, i, j] - state.measured[w, i, j])
        state.info[w]["blind"] |= not (first or second)
        if not first:
            state.probes[w, j] *= -1


def resize_probes(w: int, central: bool, state: Any, problem: Problem) -> bool:
    """Returns whether some probe was so far from its right size that its slope cannot be trusted."""
    rest, squares, wrong = problem.bounds + problem.residuals, 1.0, False
    for i in range(problem.bounds, rest):
        squares += state.values[w, i] ** 2
    for j in problem.movable:
        curvature = opaque_curvature(w, j, state)
        for i in range(problem.bounds, rest):
            curvature += state.measured[w, i, j] ** 2
        curvature += 1e-100
        width = min(math.sqrt(squares / curvature) + abs(state.measured[w, rest, j]) / (2 * curvature), WIDEST)
        size, used = max(state.notes[w, SHARE] * width, 1e-14), abs(state.probes[w, j])
        if size == size:
            wrong = wrong or used > max(0.5 * width, 10 * size) or (size > 4 * used and central)
            state.probes[w, j] *= size / used
    return wrong


def look_at_first_side(w: int, state: Any, problem: Problem) -> bool:
    """Note whether a part of chi2 has no residuals. Returns whether any probe changed chi2."""
    rest, changed = problem.bounds + problem.residuals, False
    size = abs(state.values[w, rest]) + 1.0
    for i in range(problem.bounds, rest):
        size += state.values[w, i] ** 2
    for j in problem.movable:
        if abs(state.measured[w, rest, j] * state.probes[w, j]) > 1e-11 * size:
            state.notes[w, OPAQUE] = 1
        for i in range(problem.bounds, rest + 1):
            changed = changed or state.measured[w, i, j] != 0
    return changed


def finish_measuring(w: int, state: Any, problem: Problem) -> None:
    """Ask for the second side or for better probes if need be. Otherwise put the slopes to use."""
    info, notes, rest = state.info[w], state.notes[w], problem.bounds + problem.residuals
    if not info["valid"]:
        finish_descent_measuring(w, state, problem)
        return
    info["phase"], info["age"], info["waste"], info["noise"] = STEPPING, 0, 0.0, -1.0
    notes[AGAIN], central = len(problem.movable), notes[SECOND_SIDE] > 0
    if notes[BEYOND_KINK] or notes[ROUND]:
        if notes[BEYOND_KINK]:
            add_kink_cuts(w, state, problem)
        elif not narrow_wall(w, state, problem):
            return
        for i in range(state.values.shape[1]):
            for j in range(state.unit.shape[1]):
                state.measured[w, i, j] = state.slopes[w, i, j]
        notes[AGAIN] = info["blind"] = 0
        return
    if central:
        notes[SECOND_SIDE], blind = 0, info["blind"]
        combine_sides(w, state, problem)
        if info["probes"] > len(problem.movable) and not blind:
            measure_noise(w, state, problem)
    elif not look_at_first_side(w, state, problem) and not info["blind"] and notes[SHARE] < LARGEST_SHARE:
        notes[SHARE] = min(20 * notes[SHARE], LARGEST_SHARE)  # rounding may hide the slopes
        resize_probes(w, central, state, problem)
        return
    elif notes[CAREFUL] or info["blind"] or (not notes[ANCHORED] and (notes[OPAQUE] or notes[SHARE] == FIRST_SHARE)):
        notes[SECOND_SIDE], notes[AGAIN] = 1, notes[AGAIN] + (0 if info["blind"] else NOISE_PROBES)
        use_measured(w, state)
        return
    elif notes[OPAQUE]:
        for j in problem.movable:  # the known error of a forward difference
            state.measured[w, rest, j] -= state.curvature[w, j, j] * side_probe(w, j, central, state, problem)
    if resize_probes(w, central, state, problem) and info["allowance"] > 0:
        for j in range(state.unit.shape[1] if notes[OPAQUE] and notes[ANCHORED] and central else 0):
            for k in range(state.unit.shape[1]):  # the curvature was learnt from noise
                state.curvature[w, j, k] *= j == k
            notes[ANCHORED] = 0
        return
    for j in range(state.unit.shape[1]):
        total = 0.0
        for i in range(state.values.shape[1]):
            total += state.multipliers[w, i] * state.measured[w, i, j]
        state.old_gradient[w, j] = total - state.old_gradient[w, j]
        if not notes[ANCHORED]:
            state.anchor[w, j] = state.unit[w, j]
    use_measured(w, state)
    notes[ANCHORED], notes[DOUBT], notes[FAILURES], notes[AGAIN] = 2, 0, 0, 0
