"""Sharing the evaluations among the searches: by what each has lately gained, and by what a verdict still lacks."""

import numpy as np

from bsmscout.plugin import Floats
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.challenge import Challenge
from bsmscout_plugins.samplers.cover.growth import Growth
from bsmscout_plugins.samplers.cover.tasks import AIM, DESCEND, END, TASKS
from bsmscout_plugins.samplers.searches import Allocator

CHOICES = (*TASKS, "moves", "population", "sweeps", "screening", "guide")
"""What the allocator chooses among: each task of the climbs, and the other searches."""
MOVES, POPULATION, SWEEPS, SCREENING, GUIDE = range(len(TASKS), len(CHOICES))
FRESH = [DESCEND, AIM, SWEEPS, SCREENING]
"""In the order of `Attempts`."""


def least_shares(found: bool, guided: bool, sweeping: bool) -> Floats:
    least = np.array([settings.LEAST_SHARES[choice][found] for choice in CHOICES])
    least[[SWEEPS, GUIDE]] *= np.array([sweeping, guided])
    return least


def shares(least: Floats, allocator: Allocator, challenge: Challenge, growth: Growth) -> Floats:
    """The share of each choice, once a point is valid."""
    climbs = challenge.climbs
    archive, ends, closed = climbs.archive, climbs.ends, climbs.edges.closed_share
    least = np.append(least[: len(TASKS)] * climbs.ample, least[len(TASKS) :])
    least[MOVES] *= climbs.ample if least[GUIDE] else 1.0  # the guide makes the same moves, and screens them
    if ends.untried().any():
        least[END] += settings.OUTLINE_SHARE * (1 - climbs.ample)
    if (ends.asked & ~ends.closed() & (ends.odds() > 0)).any():
        least[END] = settings.EXTREMES_SHARE

    # Fresh starts take over once the edge is closed or has stopped moving; less so when enough have been made.
    recent = growth.recent(archive.opened, settings.RECENT).sum()
    still = np.exp(-recent / (settings.STILL_SOON * archive.filled.sum() + settings.STILL_CELLS))
    still *= 2 * recent < archive.filled.sum()  # a region that was just found has few cells too
    fresh = max(settings.FRESH_CLOSED * closed**4, settings.FRESH_STILL * still)
    lacking = np.array(challenge.lacking(challenge.to_hold if climbs.awaited else challenge.to_settle)) > 0
    fresh = max(fresh, settings.FRESH_WAITING * climbs.ample * climbs.awaited)
    fresh *= 1 if lacking.any() or closed == 1 else settings.FRESH_AFTERWARDS
    kinds = np.zeros(len(CHOICES))
    kinds[FRESH] = np.where(lacking, *np.transpose([settings.FRESH_ODDS[CHOICES[kind]] for kind in FRESH]))
    kinds[[SWEEPS, SCREENING]] *= np.array([least[SWEEPS] > 0, closed * (not climbs.awaited)])
    kinds[END] = settings.FRESH_ENDS * ends.pending().any()
    return (1 - fresh) * allocator.shares(least, settings.POWER) + fresh * kinds / kinds.sum()
