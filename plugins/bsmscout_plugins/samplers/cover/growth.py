"""How far the map can be trusted: the cells filled on each plane, and whether they are still growing."""

from collections.abc import Sequence
from typing import Any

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


def findings(atlases: Sequence[Atlas], growths: Sequence[Growth]) -> Findings:
    first = atlases[0]
    if not any(len(atlas.stock) for atlas in atlases):
        return Findings(["No valid point yet, so no empty area is known to be excluded."], {"cover": []})
    own = np.array([atlas.filled for atlas in atlases])
    shares = np.minimum(sum(growth.recent() for growth in growths) / np.maximum(own.sum(axis=0), 1), 1.0)
    planes: list[dict[str, Any]] = []
    for p in range(first.requested or len(first.names)):
        # Runs that fit their own axes share no grid, so the best of them stands for all.
        shared = len(atlases) > 1 and not first.fitted[p]
        cells = np.count_nonzero(sum(atlas.hits[p] for atlas in atlases)) if shared else own[:, p].max()
        recent = {"recent_share": round(float(shares[p]), 4), "growing": bool(shares[p] > GROWING)}
        planes.append({"plane": list(first.names[p]), "cells": int(cells), **recent})

    settled = shares[: len(planes)].max() <= GROWING
    if first.requested:
        names = [", ".join(plane["plane"]) + " (fitted axes)" * bool(first.fitted[p]) for p, plane in enumerate(planes)]
        lines = [_line(names[p], f"{plane['cells']:,}", shares[p], settled) for p, plane in enumerate(planes)]
    else:
        cells = f"{sum(plane['cells'] for plane in planes):,} of {len(planes) * CELLS**2:,}"
        lines = [_line("Pairs of parameters", cells, shares.max(), settled)]
    legend = f"Cells filled, of {CELLS} x {CELLS} on each plane (share that is new in the last quarter):"
    verdict = [] if settled else ["An empty area is not yet known to be excluded. More evaluations will fill more."]
    return Findings([legend, *lines, *verdict], {"cover": planes}, unsettled=not settled)


def _line(name: str, cells: str, share: float, settled: bool) -> str:
    """A plane that has stopped may start again as long as the search finds new parts of the region on others."""
    trend = "still growing" if share > GROWING else "levelled off" if settled else "paused"
    return f"{name}: {cells}, {trend} ({share:.1%})"
