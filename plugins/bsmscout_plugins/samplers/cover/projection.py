"""The nearest point that meets a set of linear conditions, by a dual active-set method."""

import math

import numpy as np

from bsmscout.plugin import Floats, Ints, compiled

FAST = {"reassoc", "contract"}
"""Lets sums be vectorised, and leaves NaN and inf their meaning."""


@compiled(fastmath=FAST)
def project(
    step: Floats,
    normals: Floats,
    needs: Floats,
    count: int,
    equalities: int,
    give: float,
    limits: Floats,
    work: Floats,
    active: Ints,
) -> None:
    """Change `step` as little as possible so that normals[i] . step >= needs[i], for i below `count`.

    The normals have length 1. The first `equalities` rows are wishes for equality, which yield to the others: missing
    one by `give` costs as much as a step of 1. Also step[j] / limits[j] <= 1: a limit that is exceeded moves into a
    spare row of `normals`, so that the many others cost little. The effort is bounded, so the answer to a hard case
    is approximate.
    """
    dimension, most = len(step), len(active)
    origin, forward, force = most, most + 1, most + 2  # rows of `work`; those before hold a Cholesky factor
    for j in range(dimension):
        work[origin, j] = step[j]
    for i in range(equalities):
        active[i] = i
    size, factored = equalities, 0
    for _ in range(2 * most):
        for a in range(factored, size):
            for b in range(a + 1):
                total = 0.0
                for j in range(dimension):
                    total += normals[active[a], j] * normals[active[b], j]
                for c in range(b):
                    total -= work[a, c] * work[b, c]
                if b < a:
                    work[a, b] = total * work[b, b]
                else:  # the diagonal is stored inverted
                    work[a, a] = 1 / math.sqrt(max(total, 0.0) + (give * give if a < equalities else 1e-10))
            total = needs[active[a]]
            for j in range(dimension):
                total -= normals[active[a], j] * work[origin, j]
            for c in range(a):
                total -= work[a, c] * work[forward, c]
            work[forward, a] = total * work[a, a]
        factored = size

        pulling, strongest = -1, 0.0
        for a in range(size - 1, -1, -1):
            total = work[forward, a]
            for c in range(a + 1, size):
                total -= work[c, a] * work[force, c]
            work[force, a] = total * work[a, a]
            if a >= equalities and work[force, a] < strongest:
                pulling, strongest = a, work[force, a]
        if pulling >= 0:  # an inequality can only push
            size, factored = size - 1, pulling
            for a in range(pulling, size):
                active[a] = active[a + 1]
            continue

        for j in range(dimension):
            step[j] = work[origin, j]
        for a in range(size):
            for j in range(dimension):
                step[j] += work[force, a] * normals[active[a], j]
        worst, shortfall = -1, 1e-12
        for i in range(equalities, count):
            total = needs[i]
            for j in range(dimension):
                total -= normals[i, j] * step[j]
            if total > shortfall:
                free = True
                for a in range(size):
                    free &= active[a] != i
                if free:
                    worst, shortfall = i, total
        side = -1
        for j in range(dimension):
            total = (step[j] if limits[j] > 0 else -step[j]) - abs(limits[j])
            if total > shortfall:
                side, shortfall = j, total
        if max(worst, side) < 0 or size == most:
            return
        if side >= 0:
            for j in range(dimension):
                normals[count, j] = 0
            normals[count, side], needs[count] = -1.0 if limits[side] > 0 else 1.0, -abs(limits[side])
            worst, count, limits[side] = count, count + 1, np.inf
        active[size] = worst
        size += 1


def workspace(dimension: int) -> tuple[Floats, Ints]:
    """`work` and `active` for `project`."""
    most = min(dimension + 3, 32)  # rows that may bind at once
    return np.zeros((most + 3, max(most, dimension))), np.zeros(most, dtype=np.int64)
