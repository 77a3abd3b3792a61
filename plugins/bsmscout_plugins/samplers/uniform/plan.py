"""How to spend a budget on a region whose depth is not known beforehand."""

import math

import numpy as np

from bsmscout_plugins.samplers.uniform.descent import KEPT, Descent
from bsmscout_plugins.samplers.uniform.estimate import Estimate

FEWEST_CHAINS, MOST_CHAINS = 24, 4096
FEWEST_SWEEPS = 4
FEWEST_SURVIVORS = 8


def shape(effort: float, dimension: int) -> tuple[int, int]:
    """Chains, and sweeps per level, for so many evaluations per level. Mixing comes first, then both grow."""
    sweeps = max(dimension + 8, math.sqrt(effort * dimension / 500))
    chains = min(max(int(effort / sweeps), FEWEST_CHAINS), MOST_CHAINS)
    return chains, max(int(effort / chains), FEWEST_SWEEPS)


def scouting_effort(budget: int, dimension: int, failures: int) -> float:
    """Evaluations per level while the depth is unknown: at first, a tenth of the budget for 20 decades."""
    least = min(FEWEST_CHAINS * (dimension + 4), max(budget / 40, FEWEST_CHAINS * 6))
    return min(max(budget / 400, least) * 4 ** min(failures, 8), budget / 8)


def measuring_effort(budget: int, guide: Descent, known: Estimate, level: float) -> float:
    """Evaluations per level that get from `level` to the region, as `guide` found it, with some left for the sample."""
    passed = int(np.count_nonzero(np.array(guide.levels) >= level)) - 1
    levels = min((known.log - guide.log_volumes[passed]) / math.log(KEPT), guide.depth - passed + 1)
    return budget / (1.1 * levels + 1)


def drawing_is_better(budget: int, guide: Descent, known: Estimate) -> bool:
    """Whether plain random sampling would give a smaller error than a descent, even if the volume is at its lowest."""
    volume = 10 ** known.interval[0]
    return volume * budget > 30 and volume * known.variance * guide.cost > 0.5


def level_is_done(descent: Descent, budget: int, scouting: bool) -> bool:
    """A level lasts as planned, and longer if few chains got below it, as on a plateau."""
    if descent.arrived or descent.sweeps < descent.planned:
        return False
    if descent.survivors >= descent.chains / 3:
        return True
    patience = budget / (30 if scouting else 2)
    return descent.survivors >= FEWEST_SURVIVORS and descent.sweeps * descent.chains >= patience


def is_trapped(descent: Descent, budget: int, failures: int) -> bool:
    """Whether the descent has ended in a minimum of the loss that is not valid. Each failure doubles the patience."""
    if descent.arrived or not descent.depth:
        return False
    if descent.sweeps > 4 * descent.planned and descent.sweeps * descent.chains > budget:
        return not descent.survivors
    span = 10 * 2**failures
    if descent.depth <= span:
        return False
    earlier, latest = descent.levels[-1 - span], descent.levels[-1]
    return earlier - latest < 1e-3 * (latest % 1)  # the whole part of a height counts skipped stages
