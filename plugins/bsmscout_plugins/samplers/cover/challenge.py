"""The attempts from fresh starts that a verdict needs. Climbs alone can all end at one local limit."""

import math
from typing import NamedTuple

import numpy as np

from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.climbs import Climbs
from bsmscout_plugins.samplers.cover.screening import Screening
from bsmscout_plugins.samplers.cover.sweeps import Sweeps


class Attempts(NamedTuple):
    descents: int
    """From random points to the region, which look for separate parts of it."""
    aimed: int
    """Descents from random points that were kept inside an empty cell, and failed."""
    sweeps: int
    screened: int
    """Random points among which starts were chosen."""


class Challenge:
    """Compares the attempts made with those needed to call an edge held, and to call the map settled."""

    def __init__(self, climbs: Climbs, sweeps: Sweeps, screening: Screening) -> None:
        self.climbs, self.sweeps, self.screening, archive = climbs, sweeps, screening, climbs.archive
        dimension, swept = archive.kept.shape[1], sweeps.swept
        self.to_hold = Attempts(0, settings.AIMED, min(settings.SWEEPS_TO_HOLD * len(swept), settings.SWEEPS_MOST), 0)

        # The volume of a ball in this many dimensions.
        radius = settings.BASIN_RADIUS * math.sqrt(math.pi)
        ball = math.exp(dimension * math.log(radius) - math.lgamma(dimension / 2 + 1))
        descents = int(np.clip(settings.BASIN_HITS / max(ball, 1e-99), settings.DESCENTS_LEAST, settings.DESCENTS_MOST))
        planes = archive.binning.dimensions[archive.axes[: climbs.edges.judged]]
        hidden = max(len(np.setdiff1d(swept, shown)) for shown in planes)
        swept_often = min(self.to_hold.sweeps + settings.SWEEPS_TO_SETTLE * hidden**3, settings.SWEEPS_MOST)
        self.to_settle = Attempts(descents, settings.AIMED, swept_often, settings.SCREENED_PER_DESCENT * descents)

    @property
    def made(self) -> Attempts:
        return Attempts(self.climbs.descents, self.climbs.aimed, self.sweeps.finished, self.screening.compared)

    def lacking(self, needed: Attempts, other_descents: int = 0) -> Attempts:
        """How many more of each kind are needed. Where every cell is filled, none can be aimed at."""
        more = Attempts(*np.subtract(needed, np.add(self.made, (other_descents, 0, 0, 0))).clip(0).tolist())
        return more if len(self.climbs.edges.rim) else more._replace(aimed=0, sweeps=0, screened=0)

    @property
    def edges_may_hold(self) -> bool:
        return not any(self.lacking(self.to_hold))

    @property
    def awaited(self) -> bool:
        """Whether only these attempts keep the edge, or the ends that were asked for, from being called held."""
        ends = self.climbs.ends
        inner = ends.asked & ~ends.certain()
        closed = self.climbs.edges.closed_share > settings.MOSTLY or (inner.any() and ends.closed()[inner].all())
        return bool(closed) and not self.edges_may_hold
