"""What the two CMA-ES samplers share."""

import math

import numpy as np

from bsmscout.plugin import Feedback, Findings, Floats, SamplerContext

CMA_ES = """@article{Hansen:2016cmaes,
  author = {Hansen, Nikolaus},
  title = {The {CMA} Evolution Strategy: A Tutorial},
  year = {2016},
  eprint = {1604.00772},
  archivePrefix = {arXiv}
}"""

SEEDED_STEP = 0.01
"""The first step from a seed or a stored point, as in arXiv:2402.07661."""


def default_population(dimension: int) -> int:
    return 4 + int(3 * math.log(dimension))


def first_step(chosen: float | None, default: float, context: SamplerContext) -> float:
    return chosen or (default if context.seeds is None else SEEDED_STEP)


def random_starts(count: int, context: SamplerContext, rng: np.random.Generator) -> Floats:
    """Seeds chosen at random, or without seeds, random points of the box."""
    if context.seeds is None:
        return rng.random((count, context.dimension))
    return context.seeds.unit[rng.integers(len(context.seeds.unit), size=count)]


class StoredStarts:
    """Finds each run's best stored point to go on from: its latest valid one, or else its nearest miss."""

    def __init__(self, context: SamplerContext) -> None:
        self._loss, self._least = context.loss, np.full(context.runs, np.inf)

    def better(self, feedback: Feedback) -> dict[int, Floats]:
        """By run, the best of these points, if it is as good as all that came before."""
        distance = np.where(feedback.inside, self._loss.distance(feedback), np.inf)
        run = feedback.run if len(self._least) > 1 else np.zeros_like(feedback.run)
        np.minimum.at(self._least, run, distance)
        rows = np.flatnonzero((distance == self._least[run]) & np.isfinite(distance))
        latest = dict(zip(run[rows].tolist(), rows.tolist(), strict=True))
        return {each: feedback.unit[row] for each, row in latest.items()}


def restart_findings(restarts: int) -> Findings:
    return Findings([f"CMA-ES restarts: {restarts:,}"] if restarts else [], {"restarts": restarts})
