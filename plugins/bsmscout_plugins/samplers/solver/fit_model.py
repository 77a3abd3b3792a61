"""The quadratic model of chi2 at a valid point, and its best step under the linearised bounds."""

import math
from typing import Any

from bsmscout.plugin import Floats
from bsmscout_plugins.samplers.solver.fit_cuts import cut_slack
from bsmscout_plugins.samplers.solver.fit_state import (
    ANCHORED,
    CAUTION,
    CUT_ROW,
    CUT_SHIFT,
    CUTS,
    LEAST_COSINE,
    NOISE,
    OPAQUE,
    UNUSED,
    WALL,
)
from bsmscout_plugins.samplers.solver.instances import GOALS, STIFF, Problem
from bsmscout_plugins.samplers.solver.projection import FORCE, ORIGIN, project


def square_weight(w: int, i: int, state: Any, problem: Problem) -> float:
    """The factor on the squared distance of row i from `low` in the score."""
    goal = i - (state.values.shape[1] - GOALS)
    if goal >= 0:
        return float(state.goal_weights[w, goal] ** 2)
    return 1.0 if problem.bounds <= i < problem.bounds + problem.residuals else 0.0


def score_of(w: int, values: Floats, state: Any, problem: Problem) -> float:
    score = values[problem.bounds + problem.residuals]
    for i in range(problem.bounds, len(values)):
        weight = square_weight(w, i, state, problem)
        if weight > 0:
            score += weight * (values[i] - state.low[w, i]) ** 2
    return float(score)


def build_model(w: int, state: Any, problem: Problem, space: Any) -> None:
    """Set the gradient and the Hessian, both halved, from the rows' values in `here`."""
    dimension, rest = len(space.step), problem.bounds + problem.residuals
    for j in range(dimension):
        space.gradient[j] = 0.5 * state.slopes[w, rest, j]
        for k in range(dimension):
            space.hessian[j, k] = state.curvature[w, j, k]
    for i in range(problem.bounds, state.values.shape[1]):
        weight = square_weight(w, i, state, problem)
        state.multipliers[w, i] = 0.5 if i == rest else 0.0
        if weight > 0:
            state.multipliers[w, i] = weight * (state.values[w, i] - state.low[w, i])
            for j in range(dimension):
                slope = weight * state.slopes[w, i, j]
                if slope != 0:
                    space.gradient[j] += slope * (state.here[w, i] - state.low[w, i])
                    for k in range(dimension):
                        space.hessian[j, k] += slope * state.slopes[w, i, k]


def model_change(step: Floats, space: Any) -> float:
    change = 0.0
    for j in range(len(step)):
        total = 2 * space.gradient[j]
        for k in range(len(step)):
            total += space.hessian[j, k] * step[k]
        change += total * step[j]
    return change


def update_curvature(w: int, state: Any, problem: Problem, space: Any) -> None:
    """Learn from the change of the slopes between two measurements, by the BFGS formula. The model must be built.

    Beside residuals, the curvature stays positive, and shrinks as they do (Dennis, Gay and Welsch, ACM TOMS 7 (1981)
    348). Without them the whole Hessian does, by Powell's damping (Nocedal and Wright, Numerical Optimization, 18.3).
    """
    dimension, s, y, product = len(space.step), space.step, state.old_gradient[w], space.product
    curvature, opaque, reach = state.curvature[w], state.notes[w, OPAQUE], 0.0
    for j in range(dimension):
        s[j] = state.unit[w, j] - state.anchor[w, j]
        s[j] -= round(s[j]) if problem.periodic[j] else 0.0
        state.anchor[w, j], reach = state.unit[w, j], max(reach, abs(s[j] / state.probes[w, j]))
    state.notes[w, ANCHORED] = 1
    if reach < 1:  # so short a step shows only the error of the slopes
        return
    actual = modelled = length = seen = expected = 0.0
    for j in range(dimension):
        product[j] = 0.0
        for k in range(dimension):
            known = opaque * (space.hessian[j, k] - curvature[j, k]) * s[k]
            product[j], y[j] = product[j] + known + curvature[j, k] * s[k], y[j] + known
        actual, modelled = actual + y[j] * s[j], modelled + product[j] * s[j]
        length, seen, expected = length + s[j] ** 2, seen + y[j] ** 2, expected + product[j] ** 2
    kept = 1.0 if opaque or seen >= expected else math.sqrt(seen / expected)
    if opaque and actual < 0.2 * modelled and modelled > 0:
        share = 0.8 * modelled / (modelled - actual)
        for j in range(dimension):
            y[j] = share * y[j] + (1 - share) * product[j]
        actual = 0.2 * modelled
    # A change of slope across the step says little about the curvature, and would give a huge one.
    least = 0.0 if opaque else LEAST_COSINE * math.sqrt(length * seen)
    gained = actual / max(actual, least) ** 2 if 1e-100 < actual < 1e100 else 0.0
    lost = kept / modelled if 1e-100 < modelled < 1e100 else 0.0
    for j in range(dimension if seen < 1e200 else 0):
        for k in range(dimension):
            change = (kept - 1) * curvature[j, k] + gained * y[j] * y[k] - lost * product[j] * product[k]
            curvature[j, k] += change
            space.hessian[j, k] += change


def factorise(w: int, state: Any, space: Any, damping: float, tolerance: float) -> bool:
    """Cholesky's factor of the damped Hessian, with its diagonal inverted. False if that is not positive."""
    factor = space.factor
    for j in range(len(space.step)):
        for k in range(j + 1):
            total = space.hessian[j, k]
            for c in range(k):
                total -= factor[j, c] * factor[k, c]
            if k < j:
                factor[j, k] = total * factor[k, k]
                continue
            # The last term keeps slopes that are only noise from promising a gain.
            total += damping + 1e-14 * abs(space.hessian[j, j])
            total += (state.notes[w, NOISE] / state.probes[w, j]) ** 2 / tolerance
            if not 0 < total < 1e300:
                return False
            factor[j, j] = 1 / math.sqrt(total)
    return True


def whiten(vector: Floats, factor: Floats) -> float:
    """Multiply by the factor's inverse, in place. Returns the length of the result."""
    squared = 0.0
    for j in range(len(factor)):
        total = vector[j]
        for c in range(j):
            total -= factor[j, c] * vector[c]
        vector[j] = total * factor[j, j]
        squared += vector[j] ** 2
    return math.sqrt(squared)


def add_condition(count: int, row: int, need: float, reach: float, space: Any) -> int:
    """Keep the condition normals[count] . step >= need, if a whitened step of this length can break it."""
    length = whiten(space.normals[count], space.factor)
    if not (length > 1e-150 and need > -reach * length):
        return count
    for j in range(len(space.step)):
        space.normals[count, j] /= length
    space.needs[count], space.gives[count], space.pulls[count], space.rows[count] = need / length, STIFF, length, row
    return count + 1


def best_step(w: int, state: Any, problem: Problem, space: Any) -> float:
    """Put the minimum of the factorised model into `space.step`, and return its length. It also sets the forces."""
    step, dimension, most = space.step, len(space.step), len(space.active)
    origin, count = space.work[most + ORIGIN], 0
    for j in range(dimension):
        origin[j] = -space.gradient[j]
    reach = 2 * whiten(origin, space.factor) + (1e100 if state.info[w]["corrections"] else 0.0)
    for j in range(dimension):
        if not problem.periodic[j] and problem.least_probes[j] < 1:
            for k in range(dimension):
                space.normals[count, k] = 0.0
            space.normals[count, j] = 1.0 if state.unit[w, j] < 0.5 else -1.0
            count = add_condition(count, -1 - j, -min(state.unit[w, j], 1 - state.unit[w, j]), reach, space)
    for i in range(problem.bounds):
        value, low, high = state.here[w, i], state.low[w, i], state.high[w, i]
        # A correction aims a little further than the error that it has seen, or it would never cross the bound.
        error = abs(value - state.values[w, i]) * state.info[w]["corrections"]
        margin = 0.2 * error + 1e-12 * abs(value) + 1e-11 * state.norms[w, i]
        margin = min(margin + state.errors[w, i] * state.notes[w, CAUTION], 0.25 * (high - low))
        for side in range(2):
            need = margin + (value - high if side else low - value)
            if need > -state.norms[w, i]:
                for j in range(dimension):
                    space.normals[count, j] = (1 - 2 * side) * state.slopes[w, i, j]
                known = count
                count = add_condition(count, i, need, reach, space)
                space.pulls[known] *= 1 - 2 * side
    for c in range(CUTS):
        row = int(state.cuts[w, c, CUT_ROW])
        if row != UNUSED:
            for j in range(dimension):
                space.normals[count, j] = state.cut_normals[w, c, j]
            corrections, slack = state.info[w]["corrections"], cut_slack(w, c, state)
            need = (1 + 0.2 * corrections) * state.cuts[w, c, CUT_SHIFT] - slack if corrections else -0.999 * slack
            need += state.errors[w, row] * state.notes[w, CAUTION] if row != WALL else 0.0
            # The conditions of cuts are numbered after the bounds.
            count = add_condition(count, problem.bounds + c, need, reach, space)
    size = project(step, space.normals, space.needs, space.gives, count, 0, space.active, 0, space.work)

    state.info[w]["wall"] = 0
    for i in range(problem.bounds + 1):
        state.forces[w, i] = 0.0
    for i in range(problem.bounds):
        state.multipliers[w, i] = 0.0
    for a in range(size):
        force, row = space.work[most + FORCE, a], space.rows[space.active[a]]
        if row >= problem.bounds:
            row = int(state.cuts[w, row - problem.bounds, CUT_ROW])
            state.info[w]["wall"] |= row == WALL
            state.forces[w, row] += force * (row != WALL)
            continue
        state.forces[w, max(row, -1)] += force
        if row >= 0:
            state.multipliers[w, row] -= force / space.pulls[space.active[a]]
    squared = 0.0
    for j in range(dimension - 1, -1, -1):
        for c in range(j + 1, dimension):
            step[j] -= space.factor[c, j] * step[c]
        step[j] *= space.factor[j, j]
        squared += step[j] ** 2
    return math.sqrt(squared)
