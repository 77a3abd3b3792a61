"""Sharing the evaluations among the searches: by what each has lately gained, and by what a verdict still lacks."""

import numpy as np

from bsmscout.plugin import Floats
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.challenge import Challenge
from bsmscout_plugins.samplers.cover.growth import Growth
from bsmscout_plugins.samplers.cover.tasks import AIM, DESCEND, END, TASKS
from bsmscout_plugins.samplers.searches import Allocator

CHOICES = (*TASKS, "moves", "population", "sweeps", "guide")
"""What the allocator chooses among: each task of the climbs, and the other searches."""
SWEEPS, GUIDE = CHOICES.index("sweeps"), CHOICES.index("guide")


def least_shares(found: bool, guided: bool, sweeping: bool) -> Floats:
    least = np.array([settings.LEAST_SHARES[choice][found] for choice in CHOICES])
    least[[SWEEPS, GUIDE]] *= np.array([sweeping, guided])
    return least


def shares(least: Floats, budget: int, allocator: Allocator, challenge: Challenge, growth: Growth) -> Floats:
    """The share of each choice, once a point is valid."""
    climbs = challenge.climbs
    archive, ends, closed = climbs.archive, climbs.ends, climbs.edges.closed_share
    ample = min(budget / (settings.AMPLE_TURNS * climbs.turn), 1.0) ** 0.5
    least = np.append(least[: len(TASKS)] * ample, least[len(TASKS) :])
    if ends.untried().any():
        least[END] += settings.OUTLINE_SHARE * (1 - ample)
    if (ends.asked & ~ends.closed() & (ends.odds() > 0)).any():
        least[END] = settings.EXTREMES_SHARE

    # Fresh starts take over once the edge is closed or has stopped moving; less so when enough have been made.
    recent = growth.recent(archive.opened, settings.RECENT).sum()
    still = np.exp(-recent / (settings.STILL_SOON * archive.filled.sum() + settings.STILL_CELLS))
    fresh = max(settings.FRESH_CLOSED * closed**4, settings.FRESH_STILL * still)
    lacking = np.array(challenge.lacking(challenge.to_hold)) > 0
    if lacking.any() and (closed > settings.MOSTLY or (ends.asked.any() and ends.closed()[ends.asked].all())):
        fresh = max(fresh, settings.FRESH_WAITING)
    else:
        lacking = np.array(challenge.lacking(challenge.to_settle)) > 0
        fresh *= 1.0 if lacking.any() else settings.FRESH_AFTERWARDS
    kinds = np.zeros(len(CHOICES))
    kinds[[DESCEND, AIM, SWEEPS]] = np.where(lacking, 1.0, settings.FRESH_SPARE) * [1, 1, least[SWEEPS] > 0]
    kinds[END] = settings.FRESH_ENDS * ends.pending().any()
    return (1 - fresh) * allocator.shares(least, settings.POWER) + fresh * kinds / kinds.sum()
