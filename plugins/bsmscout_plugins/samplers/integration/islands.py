"""Valid points that the sample lacks: telling them from its own edge, and drawing a box round them."""

import math
from collections.abc import Iterator

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, SamplerContext
from bsmscout_plugins.samplers.integration.adaptation import AdaptiveSampling
from bsmscout_plugins.samplers.integration.box import SubBox, outside
from bsmscout_plugins.samplers.integration.population import Population
from bsmscout_plugins.samplers.integration.strata import TRIES, Stratum

GAP = 1.5
"""A separate point is so many times further from the sample than most of its chains are from each other."""
SLIGHT = 0.02
"""An island below this share of the largest is no sign of others. It may be a few stray points."""


class IslandCheck:
    """The valid points that the search found, beside the sample as it is now."""

    def __init__(
        self, found: Population, sampling: AdaptiveSampling, strata: list[Stratum], context: SamplerContext
    ) -> None:
        self._found, self._context = found, context
        self._islands = [each for each in strata if each.seed is not None]
        mixture = sampling.mixture
        idle = mixture.shares @ mixture.idle > 0.7 if mixture else np.zeros(context.dimension, dtype=bool)
        self._idle = idle & ~idle.all()
        self._known = _some(np.concatenate([sampling.latest.unit, *(each.ends.unit for each in strata)]), 1500)

        self.rare, apart = sampling.misses(found)
        """Those that the mixture hardly ever draws."""
        matter = found.unit[~apart & (found.chi2 <= sampling.latest.chi2.max(initial=0))]
        self.unseen = _unseen(*sampling.islands(matter), len(strata) - len(self._islands))
        """As a share of the known integral, what the islands may hold that no descent has reached."""
        unmeasured = outside([each.box for each in self._islands if each.estimates], found.unit)
        self.missed_share = float(np.count_nonzero(self.rare & unmeasured) / max(len(found), 1))
        self.separate: Ints = np.flatnonzero(apart & unmeasured)
        """Those that lie in a region of their own, which no box has measured."""
        chains = _some(max((each.ends.unit for each in strata), key=len, default=found.unit[:0]), 300)
        if len(chains) > 1 and len(self.separate) and not sampling.is_sound:
            # A poor mixture misses much of the known region. The gaps between the chains then say what is far.
            usual = np.quantile(np.sort(self._separations(chains, chains), axis=1)[:, 1], 0.9)
            nearest = self._separations(found.unit[self.separate], self._known).min(axis=1)
            self.separate = self.separate[nearest > GAP * usual]

    def new_strata(self) -> Iterator[Stratum]:
        """Boxes round the separate points, those that may hold the most first.

        A box ends half way to the sample, so that its loss leads to its own point. After a failure it is smaller.
        """
        points = self._found[self.separate]
        points = points[np.argsort(points.chi2, kind="stable")[:500]]
        gaps = self._separations(points.unit, self._known).min(axis=1, initial=0.5) + 1e-12
        boxes: list[SubBox] = []
        for each in np.argsort(points.chi2 / 2 - np.count_nonzero(~self._idle) * np.log(gaps), kind="stable"):
            seed = points.unit[each]
            tries = sum(island.box.holds(seed[None])[0] for island in self._islands)
            if tries < TRIES and outside(boxes, seed[None])[0]:
                boxes.append(_box_round(seed, gaps[each] / 2 / 4**tries, self._idle, self._context))
                yield Stratum(boxes[-1], seed)

    def _separations(self, points: Floats, known: Floats) -> Floats:
        """Shape (points, known): the largest difference of a coordinate that is not idle. Categories are 1 apart."""
        largest, context = np.zeros((len(points), len(known))), self._context
        for each in np.flatnonzero(~self._idle).tolist():
            own, others = points[:, each, None], known[:, each]
            if values := context.steps.get(each):
                own, others = (np.minimum(np.floor(unit * values), values - 1) / values for unit in (own, others))
            apart = np.abs(own - others)
            apart = np.minimum(apart, 1 - apart) if each in context.periodic else apart
            np.maximum(largest, np.ceil(apart) if each in context.unordered else apart, out=largest)
        return largest


def _unseen(shares: Floats, hits: Ints, categories: int) -> float:
    """From each known island's share of the integral, and how often the search found it."""
    if np.count_nonzero(shares > SLIGHT * shares.max()) <= categories:
        return 0.0
    # An island that was found k times stands for 1 / (exp(k) - 1) like it that were not (Horvitz and Thompson 1952).
    missed = np.exp(-np.maximum(hits, 1))
    # Others have far smaller basins. Their share is about the islands per descent (Boender and Rinnooy Kan 1987).
    further = max(1 / float(shares @ shares) / max(categories, 1) - 1, 0.0)
    return float(shares @ (missed / (1 - missed)) + further / (hits.sum() + 1))


def _some(rows: Floats, most: int) -> Floats:
    return rows[:: len(rows) // most + 1]


def _box_round(seed: Floats, reach: float, idle: Bools, context: SamplerContext) -> SubBox:
    """It keeps to the seed's categories, and holds the whole interval of each of its integers."""
    low, high = seed - reach, seed + reach
    for each, values in context.steps.items():
        own = min(math.floor(seed[each] * values), values - 1)
        start, end = own / values + 1e-12, (own + 1) / values - 1e-12
        low[each], high[each] = (
            (start, end) if each in context.unordered else (min(low[each], start), max(high[each], end))
        )
    periodic = np.isin(np.arange(len(seed)), list(context.periodic))
    low, high = np.where(periodic, low, low.clip(0, 1)), np.where(periodic, high, high.clip(0, 1))
    return SubBox(np.where(idle, 0.0, low % 1), np.where(idle, 1.0, np.minimum(high - low, 1.0)))
