"""Jumps in the discrete parameters, which keep CMA-ES moving once its Gaussian is narrower than one value.

In each generation, the last point takes another value of one discrete parameter. If no other point does better, the
mean jumps too. The covariance does not learn from jumps. The idea is that of N. Hansen, "A CMA-ES for Mixed-Integer
Nonlinear Optimization", INRIA RR-7751 (2011).
"""

import numpy as np

from bsmscout.plugin import Floats, SamplerContext


def jump(unit: Floats, context: SamplerContext, rng: np.random.Generator) -> Floats:
    """Change the last point of each generation in `unit`, shape (runs, population, d). Returns the changes, (runs, d).

    A whole number goes up or down by one, and a category goes to any other.
    """
    jumps, runs = np.zeros_like(unit[:, -1]), np.arange(len(unit))
    if not (axes := [axis for axis, count in sorted(context.steps.items()) if count > 1]):
        return jumps
    chosen = rng.integers(len(axes), size=len(runs))
    each = [(axis, context.steps[axis], axis in context.unordered, axis in context.periodic) for axis in axes]
    axis, count, unordered, periodic = np.array(each)[chosen].T
    old = np.minimum(np.floor(unit[runs, -1, axis] * count), count - 1)
    step = np.where(unordered, rng.integers(1, count), rng.choice([-1, 1], len(runs)))
    leaves = (old + step < 0) | (old + step >= count)
    new = np.where(leaves & ~(unordered | periodic).astype(bool), old - step, (old + step) % count)
    unit[runs, -1, axis], jumps[runs, axis] = (new + 0.5) / count, (new - old) / count
    return jumps


def follow(mean: Floats, jumps: Floats, score: Floats, context: SamplerContext) -> Floats:
    """The means, shape (runs, d), after the jumps that did best in their generations. `score` is (runs, population).

    A mean may lie outside the unit cube, in a mirror image of it, where directions are reversed.
    """
    best = (score[:, -1] <= score.min(axis=1)) & np.isfinite(score[:, -1])
    mirrored = np.floor(mean) % 2 == 1
    mirrored[:, list(context.periodic)] = False
    return mean + best[:, None] * np.where(mirrored, -jumps, jumps)
