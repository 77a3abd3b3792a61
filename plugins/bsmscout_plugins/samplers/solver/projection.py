"""The quadratic programme of one step: the nearest point that meets linear conditions, each stiff or elastic."""

import math

import numpy as np

from bsmscout.plugin import Floats, Ints

ORIGIN, FORWARD, FORCE, EARLIER, SPARE_ROWS = range(5)
"""The rows of `work` after the Cholesky factor, whose diagonal is stored inverted: the origin, the forward
substitution, the multipliers, and the last multipliers of which none was negative."""


def remove(place: int, size: int, active: Ints, work: Floats) -> None:
    """Take one of `size` rows out of the factor, by Givens rotations (Golub and Van Loan, Matrix Computations, 6.5)."""
    forward, earlier = len(active) + FORWARD, len(active) + EARLIER
    for k in range(place, size - 1):
        cotangent = work[k + 1, k] * work[k + 1, k + 1]
        sine = 1 / math.sqrt(1 + cotangent * cotangent)
        cosine = cotangent * sine
        for c in range(k):
            work[k, c] = work[k + 1, c]
        work[k, k], active[k], work[earlier, k] = sine * work[k + 1, k + 1], active[k + 1], work[earlier, k + 1]
        for below in range(k + 2, size + 1):
            a = below if below < size else forward
            left, right = work[a, k], work[a, k + 1]
            work[a, k], work[a, k + 1] = cosine * left + sine * right, cosine * right - sine * left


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
    """Minimise |step - origin|^2 + sum(shortfall_i^2 / gives_i), by an active-set method on the multipliers.

    For i below `count`, shortfall_i = needs_i - normals_i . step, with normals of length 1. The first `equalities`
    rows count on both sides; the others only where the shortfall is positive. A give near 1e-13 makes a row a hard
    condition. `active[:size]` is the first guess of the binding rows, and begins with the equalities. Returns their
    number. The effort is bounded, so the answer to a hard case is approximate.

    The method is that of Lawson and Hanson, Solving Least Squares Problems, chapter 23.
    """
    dimension, most = len(step), len(active)
    origin, forward, force, earlier = most + ORIGIN, most + FORWARD, most + FORCE, most + EARLIER
    factored, added = 0, -1
    for left in range(3 * most, -1, -1):
        for a in range(factored, size):
            row = active[a]
            for b in range(a + 1):
                total, other = 0.0, active[b]
                for j in range(dimension):
                    total += normals[row, j] * normals[other, j]
                for c in range(b):
                    total -= work[a, c] * work[b, c]
                work[a, b] = total * work[b, b] if b < a else 1 / math.sqrt(max(total, 0.0) + gives[row])
            total = needs[row]
            for j in range(dimension):
                total -= normals[row, j] * work[origin, j]
            for c in range(a):
                total -= work[a, c] * work[forward, c]
            work[forward, a], work[earlier, a] = total * work[a, a], 0.0
        factored = size

        # An inequality can only push. On the way from the earlier multipliers to these, the first to reach 0 goes.
        pulling, share = size, 1.0
        for a in range(size - 1, -1, -1):
            total = work[forward, a]
            for c in range(a + 1, size):
                total -= work[c, a] * work[force, c]
            work[force, a] = total = total * work[a, a]
            if a >= equalities and total < 0:
                way = work[earlier, a] / (work[earlier, a] - total) if work[earlier, a] > 0 else total
                if way <= share:
                    pulling, share = a, way
        if pulling < size and left:
            for a in range(size if share > 0 else 0):
                work[earlier, a] += share * (work[force, a] - work[earlier, a])
            remove(pulling, size, active, work)
            size = factored = size - 1
            continue

        for j in range(dimension):
            step[j] = work[origin, j]
        for a in range(size):
            push, row = work[force, a], active[a]
            work[earlier, a] = push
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
        circling = worst == added  # only rounding can undo an addition at once
        if worst == count or circling or size == most or not left:
            break
        active[size] = added = worst
        size += 1
    return size


def workspace(dimension: int, most: int) -> tuple[Ints, Floats]:
    """`active` and `work` for `project`, where `most` rows may bind at once."""
    return np.zeros(most, dtype=np.int64), np.zeros((most + SPARE_ROWS, max(most, dimension)))
