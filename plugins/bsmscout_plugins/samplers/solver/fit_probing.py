"""Measuring slopes in a fit. Each probe suits its parameter's own scale and the calculators' noise."""

import math
from typing import Any

from bsmscout_plugins.samplers.solver.fit_model import square_weight
from bsmscout_plugins.samplers.solver.fit_state import (
    ANCHORED,
    CAREFUL,
    DOUBT,
    FAILURES,
    LARGEST_SHARE,
    LEAST_SHARE,
    NOISE,
    OPAQUE,
    SECOND_SIDE,
    SHARE,
    WIDEST,
)
from bsmscout_plugins.samplers.solver.instances import PROBING, STEPPING, Problem
from bsmscout_plugins.samplers.solver.learning import finish_measuring as finish_descent_measuring
from bsmscout_plugins.samplers.solver.learning import use_measured
from bsmscout_plugins.samplers.solver.stepping import probe_size as descent_probe_size


def side_probe(w: int, j: int, second: bool, state: Any, problem: Problem) -> float:
    """The two probes lie on opposite sides of the point, or both inwards at a face of the box."""
    unit = state.unit[w, j]
    size = state.probes[w, j] * (1 if unit < 0.5 else -1) * (-1 if second else 1)
    return float(size if problem.periodic[j] or 0 <= unit + size <= 1 else -2 * size)


def probe_size(w: int, j: int, state: Any, problem: Problem) -> float:
    if state.info[w]["valid"]:
        return side_probe(w, j, state.notes[w, SECOND_SIDE] > 0, state, problem)
    return descent_probe_size(w, j, state, problem)


def measure_noise(w: int, state: Any, problem: Problem) -> None:
    """`here` less `values` is each row's third difference, whose variance is 20 times that of the noise."""
    rest = problem.bounds + problem.residuals
    squares = variance = of_score = 0.0
    for i in range(problem.bounds, rest):
        each = (state.here[w, i] - state.values[w, i]) ** 2 / 20
        squares, variance = squares + state.values[w, i] ** 2, variance + each
        of_score += 4 * each * (state.values[w, i] ** 2 + each)
    of_rest, gain = (state.here[w, rest] - state.values[w, rest]) ** 2 / 20, 0.0
    for j in problem.movable:
        gain = max(gain, state.measured[w, rest, j] ** 2 / (4 * abs(state.curvature[w, j, j]) + WIDEST**-2))
    relative = math.sqrt(variance / (1 + squares)) + math.sqrt(of_rest) / (1 + gain)
    if relative < 1e100:
        # One third difference may be small by chance, so a lower estimate counts only in part.
        share = max(3 * math.sqrt(relative), 0.5 * state.notes[w, SHARE])
        state.notes[w, SHARE] = min(max(share, LEAST_SHARE), LARGEST_SHARE)
        noise = math.sqrt(of_score + of_rest)
        state.notes[w, NOISE] = noise if state.notes[w, CAREFUL] else 0.0


def combine_sides(w: int, state: Any, problem: Problem) -> None:
    """Central differences from the first side in `slopes` and the second in `measured`, or else from the one seen."""
    rest = problem.bounds + problem.residuals
    state.info[w]["blind"] = 0
    for j in problem.movable:
        a, b = side_probe(w, j, False, state, problem), side_probe(w, j, True, state, problem)
        first, second = state.slopes[w, rest + 1, j] != 0, state.measured[w, rest + 1, j] != 0
        if first and second and state.notes[w, OPAQUE] and state.notes[w, ANCHORED] == 0:
            state.curvature[w, j, j] = abs((state.slopes[w, rest, j] - state.measured[w, rest, j]) / (a - b))
        weight = b / (b - a) if first and second else 0.0 if second else 1.0
        for i in range(state.values.shape[1]):
            state.measured[w, i, j] += weight * (state.slopes[w, i, j] - state.measured[w, i, j])
        state.info[w]["blind"] |= not (first or second)
        if not first:
            state.probes[w, j] *= -1


def resize_probes(w: int, state: Any, problem: Problem) -> bool:
    """Returns whether some probe was so far from its right size that its slope cannot be trusted."""
    rest, squares, wrong = problem.bounds + problem.residuals, 1.0, False
    for i in range(problem.bounds, rest):
        squares += state.values[w, i] ** 2
    for j in problem.movable:
        curvature = abs(state.curvature[w, j, j]) if state.notes[w, OPAQUE] else 0.0
        for i in range(problem.bounds, rest):
            curvature += square_weight(w, i, state, problem) * state.measured[w, i, j] ** 2
        curvature += 1e-100
        width = min(math.sqrt(squares / curvature) + abs(state.measured[w, rest, j]) / (2 * curvature), WIDEST)
        size, used = max(state.notes[w, SHARE] * width, 1e-14), abs(state.probes[w, j])
        if size == size:
            wrong = wrong or used > max(0.5 * width, 10 * size) or (size > 4 * used and state.notes[w, CAREFUL] > 0)
            state.probes[w, j] *= size / used
    return wrong


def finish_measuring(w: int, state: Any, problem: Problem) -> None:
    """Go on to the second side or to better probes if need be. Otherwise put the slopes to use."""
    info, notes, rest = state.info[w], state.notes[w], problem.bounds + problem.residuals
    if not info["valid"]:
        finish_descent_measuring(w, state, problem)
        return
    info["phase"], info["next_probe"] = PROBING, 0
    if notes[SECOND_SIDE]:
        notes[SECOND_SIDE] = 0
        combine_sides(w, state, problem)
    else:
        size = abs(state.values[w, rest]) + 1.0
        for i in range(problem.bounds, rest):
            size += state.values[w, i] ** 2
        changed = False
        for j in problem.movable:
            if abs(state.measured[w, rest, j] * state.probes[w, j]) > 1e-11 * size:
                notes[OPAQUE] = 1
            for i in range(problem.bounds, rest + 1):
                changed = changed or state.measured[w, i, j] != 0
        if not changed and not info["blind"] and notes[SHARE] < LARGEST_SHARE:  # rounding may hide the slopes
            notes[SHARE] = min(20 * notes[SHARE], LARGEST_SHARE)
            resize_probes(w, state, problem)
            return
        if info["probes"] > len(problem.movable) and not info["blind"] and notes[ANCHORED]:
            measure_noise(w, state, problem)
        if notes[CAREFUL] or info["blind"] or (notes[OPAQUE] and not notes[ANCHORED]):
            notes[SECOND_SIDE] = 1
            use_measured(w, state)
            return
        for j in problem.movable if notes[OPAQUE] else problem.movable[:0]:  # the known error of a forward difference
            state.measured[w, rest, j] -= state.curvature[w, j, j] * side_probe(w, j, False, state, problem)
    if resize_probes(w, state, problem) and info["allowance"] > 0:
        return
    for j in range(state.unit.shape[1]):
        total = 0.0
        for i in range(state.values.shape[1]):
            total += state.multipliers[w, i] * state.measured[w, i, j]
        state.old_gradient[w, j], state.scales[w, j] = total - state.old_gradient[w, j], 1.0
        if not notes[ANCHORED]:
            state.anchor[w, j] = state.unit[w, j]
    use_measured(w, state)
    notes[ANCHORED], notes[DOUBT], notes[FAILURES] = 2, 0, 0
    info["phase"], info["age"], info["waste"], info["noise"] = STEPPING, 0, 0.0, -1.0
