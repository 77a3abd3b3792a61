"""The quadratic programme of one step: the nearest point that meets linear conditions, each stiff or elastic."""

import math

import numpy as np

from bsmscout.plugin import Floats, Ints

SPARE_ROWS = 3
"""Rows of `work` after the Cholesky factor: the origin, the forward substitution and the multipliers."""


def project(
    step: Floats,
    normals: Floats,
    needs: Floats,
    gives: Floats,
    count: int,
    equalities: int,
    active: Ints,
    size: int,
    work: Floats,
) -> int:
    """Minimise |step - origin|^2 + sum(shortfall_i^2 / gives_i), by a dual active-set method.

    The origin is `work[-3]`. For i below `count`, shortfall_i = needs_i - normals_i . step, with normals of length 1.
    The first `equalities` rows count on both sides; the others only where the shortfall is positive. A give near
    1e-13 makes a row a hard condition. `active[:size]` is the first guess of the binding rows, and begins with the
    equalities. Returns their number, and leaves their multipliers in `work[-1]`. The effort is bounded, so the answer
    to a hard case is approximate.
    """
    dimension, most = len(step), len(active)
    origin, forward, force = most, most + 1, most + 2
    factored = 0
    for left in range(3 * most, -1, -1):
        for a in range(factored, size):
            row = active[a]
            for b in range(a + 1):
                total, other = 0.0, active[b]
                for j in range(dimension):
                    total += normals[row, j] * normals[other, j]
                for c in range(b):
                    total -= work[a, c] * work[b, c]
                # The diagonal is stored inverted.
                work[a, b] = total * work[b, b] if b < a else 1 / math.sqrt(max(total, 0.0) + gives[row])
            total = needs[row]
            for j in range(dimension):
                total -= normals[row, j] * work[origin, j]
            for c in range(a):
                total -= work[a, c] * work[forward, c]
            work[forward, a] = total * work[a, a]
        factored = size

        pulling, strongest = size, 0.0
        for a in range(size - 1, -1, -1):
            total = work[forward, a]
            for c in range(a + 1, size):
                total -= work[c, a] * work[force, c]
            work[force, a] = total * work[a, a]
            if a >= equalities and work[force, a] < strongest:
                pulling, strongest = a, work[force, a]
        if pulling < size and left:  # an inequality can only push
            size, factored = size - 1, pulling
            for a in range(pulling, size):
                active[a] = active[a + 1]
            continue

        for j in range(dimension):
            step[j] = work[origin, j]
        for a in range(size):
            push, row = work[force, a], active[a]
            for j in range(dimension):
                step[j] += push * normals[row, j]
        worst, shortfall = count, 1e-14
        for i in range(equalities, count):
            total = needs[i]
            for j in range(dimension):
                total -= normals[i, j] * step[j]
            if total > shortfall:
                for a in range(size):
                    if active[a] == i:
                        total = 0.0
                if total > 0:
                    worst, shortfall = i, total
        if worst == count or size == most or not left:
            break
        active[size] = worst
        size += 1
    return size


def workspace(dimension: int, most: int) -> tuple[Ints, Floats]:
    """`active` and `work` for `project`, where `most` rows may bind at once."""
    return np.zeros(most, dtype=np.int64), np.zeros((most + SPARE_ROWS, max(most, dimension)))
