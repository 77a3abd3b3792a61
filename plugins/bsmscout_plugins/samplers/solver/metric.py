"""The basis in which an instance steps. It shrinks across kinks and narrow valleys, so that steps run along them.

This is the space dilation of the r-algorithm (Shor, Minimization Methods for Non-Differentiable Functions, 1985).
"""

import math

from bsmscout_plugins.samplers.solver.instances import (
    DILATION,
    NEAR,
    RELAXATION,
    STRONGEST_DILATION,
    Instances,
    Problem,
)


def use_measured(w: int, state: Instances) -> None:
    """Set the slopes to the measured ones, on the instance's basis."""
    dimension, dilated = state.unit.shape[1], state.info[w]["dilated"]
    for i in range(state.values.shape[1]):
        for k in range(dimension):
            state.slopes[w, i, k] = 0.0 if dilated else state.measured[w, i, k]
        for j in range(dimension * dilated):
            slope = state.measured[w, i, j]
            for k in range(dimension):
                state.slopes[w, i, k] += slope * state.basis[w, j, k]
        total = 0.0
        for k in range(dimension):
            total += state.slopes[w, i, k] ** 2
        state.norms[w, i] = math.sqrt(total)


def dilate(w: int, state: Instances, problem: Problem) -> None:
    """Shrink the basis along the change from the slopes of each near bound to those that were just measured."""
    info, dimension, basis, change = state.info[w], state.unit.shape[1], state.basis, state.last_step
    for i in range(problem.bounds):
        value, norm, total = state.values[w, i], state.norms[w, i], 1e-300
        room = min(value - state.low[w, i], state.high[w, i] - value)
        if not (room < NEAR * norm * info["radius"] and norm > 1e-100):
            continue
        for k in range(dimension):
            change[w, k] = -state.slopes[w, i, k]
        for j in range(dimension):
            slope = state.measured[w, i, j]
            for k in range(dimension):
                change[w, k] += slope * basis[w, j, k]
        for k in range(dimension):
            total += change[w, k] ** 2
        shrink = (1 - max(1 / math.sqrt(1 + total * (DILATION / norm) ** 2), STRONGEST_DILATION)) / total
        for r in range(dimension + problem.bounds - i - 1):  # the basis, and the old slopes that are yet to be compared
            row, along = basis[w, r] if r < dimension else state.slopes[w, r - dimension + i + 1], 0.0
            for k in range(dimension):
                along += row[k] * change[w, k]
            for k in range(dimension):
                row[k] -= shrink * along * change[w, k]
    info["dilated"] = 1


def relax(w: int, state: Instances, share: float) -> None:
    """Move the basis towards the unit matrix by this share of RELAXATION, and give it the size of that matrix."""
    dimension, total = state.unit.shape[1], 0.0
    for j in range(dimension):
        state.basis[w, j, j] += share * RELAXATION
        for k in range(dimension):
            total += state.basis[w, j, k] ** 2
    for j in range(dimension):
        for k in range(dimension):
            state.basis[w, j, k] *= math.sqrt(dimension / total)
