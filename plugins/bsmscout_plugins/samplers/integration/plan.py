"""How to spend a budget on a region whose depth and shape are not known beforehand."""

import math

COMMON = 0.01
"""A region that holds this share of the box is measured by plain random sampling."""
SMALLEST_BUDGET = 250
"""Below it, subset simulation would end before it got further than plain random sampling."""
FEWEST_CHAINS, MOST_CHAINS = 24, 4096
"""Fewer chains die out by chance. More would leave too few steps for each."""
FEWEST_STEPS = 4
"""In each level. The first quarter of the steps chooses the next level."""
CROWDED_LEVELS, CROWD = 4, 4
"""Islands mostly part in the first levels, where chains mix easily. These get more chains and twice the effort."""
FIRST_SEARCH, IDLE_SEARCH, WHOLE_SEARCH = 0.06, 0.33, 0.45
"""The share of the budget for the search for islands: at first, to keep idle workers busy, and at most."""
EARLY_SEARCH, ENOUGH_FOUND = 0.15, 100
"""Before the first mixture is fitted, the search may take this share to find so many valid points, if it can
find a quarter of them."""
ISLANDS = 0.25
"""The most that the first simulations of the islands may take of the budget."""
TRIAL = 0.2
"""The share of the budget after which importance sampling is given up, unless it works."""
SECOND_OPINION = 0.3
"""The most that large simulations take of the budget where importance sampling works."""
SCOUTING = 0.15
"""The most that small simulations take of the budget if the slopes already show the posterior."""
ENOUGH = 10_000
"""With an effective sample of this size, evaluations are better spent on the search for islands."""
GROWTH = 1.2, 1.4
"""Each round of importance sampling is so much larger than the last: before it works, and after."""
SMALLEST_ROUND, LARGEST_ROUND = 60, 400_000
"""The evaluations of a round. A smaller one shows nothing, and a larger one would fill the checkpoint."""


def first_draws(budget: int) -> int:
    return max(budget // 200, 150)


def early_search(budget: int, cost: int, found: int) -> int:
    """The evaluations for a search that has so far found so many valid points at this cost."""
    needed, most = ENOUGH_FOUND * cost / max(found, 1), EARLY_SEARCH * budget
    return int(min(needed, most)) if needed < 4 * most else 0


def _length(effort: float, chains: int) -> int:
    return max(int(effort / chains), FEWEST_STEPS)


def _chains(effort: float, dimension: int, workers: int) -> int:
    """For so many evaluations per level. Mixing comes first. Many workers may cost up to half of the steps."""
    steps = max(dimension + 8, math.sqrt(effort * dimension / 500))
    chains = max(effort / steps, min(3 * workers, 2 * effort / (dimension + 8)))
    return int(min(chains, MOST_CHAINS))


def scouting_shape(effort: float, dimension: int, workers: int) -> tuple[int, int]:
    """The chains of a small simulation, and their steps in each level."""
    chains = max(_chains(effort, dimension, workers), FEWEST_CHAINS)
    return chains, _length(effort, chains)


def _effort(budget: int, levels: int, depth: int) -> float:
    """Evaluations for a level, so that the budget passes so many more, and leaves some for the sample."""
    crowded = min(max(CROWDED_LEVELS - depth, 0), levels + 1)
    return budget / (1.1 * levels + 1.5 + crowded) * (2 if crowded else 1)


def first_shape(budget: int, levels: int, dimension: int, workers: int) -> tuple[int, int]:
    """The chains of a large simulation, and their steps in its first level."""
    effort = _effort(budget, levels, 0)
    chains = max(CROWD * _chains(effort / 2, dimension, workers), FEWEST_CHAINS)
    return chains, _length(effort, chains)


def next_shape(budget: int, levels: int, depth: int, chains: int) -> tuple[int, int]:
    chains = max(chains // CROWD, FEWEST_CHAINS) if depth == CROWDED_LEVELS else chains
    return chains, _length(_effort(budget, levels, depth), chains)


def scouting_effort(budget: int, dimension: int, workers: int, failures: int = 0) -> float:
    """Evaluations per level while the depth is unknown: at first, a tenth of the budget for 20 decades."""
    least = min(FEWEST_CHAINS * (dimension + 4), max(budget / 40, FEWEST_CHAINS * 6))
    busy = min(1.5 * workers * (dimension + 8), budget / 60)
    return min(max(budget / 400, least, busy) * 4 ** min(failures, 8), max(budget / 8, least))


def round_shape(size: float, left: int, dimension: int, workers: int, poor: bool) -> tuple[int, int, int]:
    """The draws, the chains and their steps for a round of about this size. The last round ends with the budget."""
    size = min(max(size, 8 * workers, SMALLEST_ROUND), LARGEST_ROUND)
    size = left if left < 1.6 * size else size
    effort = size * (0.4 if poor else 0.12)
    chains = int(min(max(effort / (dimension + 8), min(FEWEST_CHAINS, effort / FEWEST_STEPS), 1), MOST_CHAINS / 2))
    length = int(effort / chains)
    return int(size) - chains * length, chains, length
