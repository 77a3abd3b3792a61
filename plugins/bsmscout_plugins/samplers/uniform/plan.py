"""How to spend a budget on a region whose depth is not known beforehand."""

import math

import numpy as np

from bsmscout_plugins.samplers.uniform.descent import ARRIVED, KEPT, Descent
from bsmscout_plugins.samplers.uniform.estimate import Estimate
from bsmscout_plugins.samplers.uniform.tally import Tally

COMMON = 0.01
"""A region that holds this share of the box is best measured by plain random sampling."""
SMALLEST_BUDGET = 250
"""Below it, a descent would end before it got further than plain random sampling."""
FEWEST_CHAINS, MOST_CHAINS = 24, 4096
FEWEST_SWEEPS = 4
FEWEST_SURVIVORS = 8
SETTLED = 2
"""After this many times its planned sweeps, a level no longer shows where its chains began."""
CROWDED_LEVELS, CROWD = 4, 4
"""Islands mostly part in the first levels, where chains mix easily. These get more chains and twice the effort."""


def chains_for(effort: float, dimension: int, crowd: int = 1) -> int:
    """For so many evaluations per level. Mixing comes first, then chains and sweeps both grow."""
    sweeps = max(dimension + 8, math.sqrt(effort * dimension / 500))
    return max(int(crowd * min(effort / sweeps, MOST_CHAINS)), FEWEST_CHAINS)


def sweeps_for(effort: float, chains: int) -> int:
    return max(int(effort / chains), FEWEST_SWEEPS)


def is_common(draws: Tally) -> bool:
    return draws.valid >= max(2, COMMON * draws.states)


def scouting_is_needed(budget: int, draws: Tally) -> bool:
    """For a run that has not reached the region by a descent. A region that only seemed common is found out here."""
    return budget >= SMALLEST_BUDGET and draws.valid <= COMMON / 3 * draws.states


def scouting_shape(budget: int, dimension: int, failures: int) -> tuple[int, int]:
    """Chains and sweeps per level while the depth is unknown: at first, a tenth of the budget for 20 decades."""
    least = min(FEWEST_CHAINS * (dimension + 4), max(budget / 40, FEWEST_CHAINS * 6))
    effort = min(max(budget / 400, least) * 4 ** min(failures, 8), budget / 8)
    chains = chains_for(effort, dimension)
    return chains, sweeps_for(effort, chains)


def measuring_shape(budget: int, guide: Descent, known: Estimate, descent: Descent | None) -> tuple[int, int]:
    """Chains and sweeps for the next level of a descent, or the first of a new one.

    They get it to the region, as `guide` found it, with some of the budget left for the sample.
    """
    level, depth = (math.inf, 0) if descent is None else (descent.target or 0.0, descent.depth + 1)
    passed = int(np.count_nonzero(np.array(guide.levels) >= level)) - 1
    levels = min((known.log - guide.log_volumes[passed]) / math.log(KEPT), guide.depth - passed + 1)
    crowded = min(max(CROWDED_LEVELS - depth, 0), levels + 1)
    effort = budget / (1.1 * levels + 1 + crowded)
    if descent is None:
        chains = chains_for(effort, guide.dimension, CROWD)
    else:
        chains = max(descent.chains // CROWD, FEWEST_CHAINS) if depth == CROWDED_LEVELS else descent.chains
    return chains, sweeps_for(2 * effort if crowded else effort, chains)


def drawing_is_better(budget: int, guide: Descent, known: Estimate) -> bool:
    """Whether plain random sampling would give a smaller error than a descent, even if the volume is at its lowest."""
    volume = 10 ** known.interval[0]
    return volume * budget > 30 and volume * known.variance * guide.cost > 0.5


def is_misaimed(descent: Descent, budget: int) -> bool:
    """Whether the next level was set far too low, as by copies of one lucky point that have since moved on."""
    if descent.target is None or descent.sweeps % (SETTLED * descent.planned):
        return False
    low = np.sort(descent.height)[int(ARRIVED * descent.chains)]
    # A level just below a plateau is as high as it can be.
    return bool(np.nextafter(low, 0) > descent.target) and budget > descent.sweeps * descent.chains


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
    if descent.depth <= span or descent.islands.levels.max() > descent.levels[-1]:
        return False
    earlier, latest = descent.levels[-1 - span], descent.levels[-1]
    return earlier - latest < 1e-3 * (latest % 1)  # the whole part of a height counts skipped stages
