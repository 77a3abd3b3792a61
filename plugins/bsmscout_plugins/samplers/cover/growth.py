"""How far the map can be trusted: the cells filled on each plane, and whether they are still growing."""

from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import Findings, Ints
from bsmscout_plugins.samplers.cover.atlas import Atlas
from bsmscout_plugins.samplers.cover.part import Part
from bsmscout_plugins.samplers.cover.rulers import CELLS

GROWING = 0.01
"""A plane is still growing if more than this share of its cells came in the last quarter of the evaluations."""


class Growth(Part):
    saved = ("evaluations", "opened", "log")

    def __init__(self, planes: int) -> None:
        self.evaluations = 0
        self.opened = np.zeros(planes, dtype=np.int64)
        """Cells ever opened. Unlike the cells filled, this does not fall when an axis widens."""
        self.log = np.zeros((1, 1 + planes), dtype=np.int64)
        """Evaluations and `opened`, at steps of 2%, over the last half of the run."""

    def note(self, evaluations: int, opened: Ints) -> None:
        self.evaluations += evaluations
        self.opened = self.opened + opened
        if self.evaluations > 1.02 * self.log[-1, 0]:
            self.log = np.vstack([self.log[-35:], [self.evaluations, *self.opened]])

    def recent(self) -> Ints:
        """Cells opened on each plane in the last quarter of the evaluations."""
        return self.opened - self.log[np.searchsorted(self.log[:, 0], 0.75 * self.evaluations, "right") - 1, 1:]

    def stillness(self, atlas: Atlas) -> float:
        """Near 0 while the map grows, and 1 once it has stopped."""
        return float(np.exp(-(self.recent() @ atlas.weights) / (2 * GROWING * atlas.filled @ atlas.weights + 1)))


def findings(atlases: Sequence[Atlas], growths: Sequence[Growth]) -> Findings:
    first = atlases[0]
    if not any(len(atlas.stock) for atlas in atlases):
        return Findings(["No valid point yet, so no empty area is known to be excluded."], {"cover": []})
    filled = np.sum([atlas.filled for atlas in atlases], axis=0)
    shares = np.minimum(sum(growth.recent() for growth in growths) / np.maximum(filled, 1), 1.0)
    shown = range(first.requested or len(first.names))
    # A fitted axis is the search's own, and moves. Such a plane has one count: that of the metrics.
    cells = [None if first.fitted[p] else int(np.count_nonzero(sum(a.hits[p] for a in atlases))) for p in shown]
    planes = [
        {"plane": list(name), "cells": count, "recent_share": round(share, 4), "growing": share > GROWING}
        for name, count, share in zip(first.names, cells, shares.tolist(), strict=False)
    ]
    settled = not any(plane["growing"] for plane in planes)
    if first.requested:
        counts = ["" if count is None else f"{count:,}, " for count in cells]
        lines = [f"{', '.join(first.names[p])}: {counts[p]}{_trend(shares[p], settled)}" for p in shown]
    else:
        total = f"{sum(filter(None, cells)):,} of {len(cells) * CELLS**2:,}"
        lines = [f"Pairs of parameters: {total}, {_trend(shares.max(), settled)}"]
    legend = f"Cells filled, of {CELLS} x {CELLS} on each plane (share that is new in the last quarter):"
    verdict = (
        "The search has stopped finding cells. To trust an empty area, see that another seed leaves it empty too."
        if settled
        else "No plane is known to be full while one grows, so an empty area may be allowed."
    )
    return Findings([legend, *lines, verdict], {"cover": planes}, unsettled=not settled)


def _trend(share: float, settled: bool) -> str:
    """A plane that has stopped may start again as long as the search finds new parts of the region on others."""
    trend = "still growing" if share > GROWING else "levelled off" if settled else "paused"
    return f"{trend} ({share:.1%})"
