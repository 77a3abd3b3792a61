"""What the two CMA-ES samplers share."""

import math

import numpy as np

from bsmscout.plugin import Findings, Floats, SamplerContext

CMA_ES = """@article{Hansen:2016cmaes,
  author = {Hansen, Nikolaus},
  title = {The {CMA} Evolution Strategy: A Tutorial},
  year = {2016},
  eprint = {1604.00772},
  archivePrefix = {arXiv}
}"""

SEEDED_STEP = 0.01
"""The first step from a seed, as in arXiv:2402.07661."""


def default_population(dimension: int) -> int:
    return 4 + int(3 * math.log(dimension))


def first_step(chosen: float | None, default: float, context: SamplerContext) -> float:
    return chosen or (default if context.seeds is None else SEEDED_STEP)


def random_starts(count: int, context: SamplerContext, rng: np.random.Generator) -> Floats:
    """Seeds chosen at random, or without seeds, random points of the box."""
    if context.seeds is None:
        return rng.random((count, context.dimension))
    return context.seeds.unit[rng.integers(len(context.seeds.unit), size=count)]


def restart_findings(restarts: int) -> Findings:
    return Findings([f"CMA-ES restarts: {restarts:,}"] if restarts else [], {"restarts": restarts})
