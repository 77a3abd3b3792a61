"""How to spend a budget on a region whose depth and shape are not known beforehand."""

import math

COMMON = 0.01
"""A region that holds this share of the box is measured by plain random sampling."""
SMALLEST_BUDGET = 250
"""Below it, subset simulation would end before it got further than plain random sampling."""
FEWEST_CHAINS, MOST_CHAINS = 24, 4096
FEWEST_STEPS = 4
FIRST_SEARCH, WHOLE_SEARCH = 0.06, 0.4
"""The share of the budget for the search for islands: at first, and at most."""
ISLANDS = 0.25
"""The most that the first simulations of the islands may take of the budget."""
TRIAL = 0.2
"""The share of the budget after which importance sampling is given up, unless it works."""
ENOUGH = 20_000
"""With an effective sample of this size, evaluations are better spent on the search for islands."""
GROWTH = 1.2, 1.4
"""Each round of importance sampling is so much larger than the last: before it works, and after."""
SMALLEST_ROUND, LARGEST_ROUND = 60, 400_000


def first_draws(budget: int) -> int:
    return max(budget // 200, 150)


def length_for(effort: float, chains: int) -> int:
    return max(int(effort / chains), FEWEST_STEPS)


def shape_for(effort: float, dimension: int, workers: int) -> tuple[int, int]:
    """Chains and their steps, for so many evaluations per level. Mixing comes first, then both grow.

    Many workers need more chains, which may cost up to half of the steps.
    """
    steps = max(dimension + 8, math.sqrt(effort * dimension / 500))
    chains = max(effort / steps, min(3 * workers, 2 * effort / (dimension + 8)))
    chains = max(int(min(chains, MOST_CHAINS)), FEWEST_CHAINS)
    return chains, length_for(effort, chains)


def scouting_effort(budget: int, dimension: int, workers: int, failures: int = 0) -> float:
    """Evaluations per level while the depth is unknown: at first, a tenth of the budget for 20 decades."""
    least = min(FEWEST_CHAINS * (dimension + 4), max(budget / 40, FEWEST_CHAINS * 6))
    busy = min(1.5 * workers * (dimension + 8), budget / 60)
    return min(max(budget / 400, least, busy) * 4 ** min(failures, 8), max(budget / 8, least))


def effort_for(budget: int, levels: int) -> float:
    """Evaluations per level that pass so many more levels, and leave some for the sample."""
    return budget / (1.1 * levels + 2)


def round_shape(size: float, left: int, dimension: int, workers: int, poor: bool) -> tuple[int, int, int]:
    """The draws, the chains and their steps for a round of about this size. The last round ends with the budget."""
    size = min(max(size, 8 * workers, SMALLEST_ROUND), LARGEST_ROUND)
    size = left if left < 1.6 * size else size
    effort = size * (0.4 if poor else 0.12)
    chains = int(min(max(effort / (dimension + 8), min(FEWEST_CHAINS, effort / FEWEST_STEPS), 1), MOST_CHAINS / 2))
    length = int(effort / chains)
    return int(size) - chains * length, chains, length
