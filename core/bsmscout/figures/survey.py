"""What figures keep of one scan's valid points: their extremes, and a sample of bounded size."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from bsmscout.errors import InputError
from bsmscout.figures.scale import NOTHING, Ends
from bsmscout.metrics.cells import extent
from bsmscout.metrics.spread import scrambled
from bsmscout.plugin import CHI2_TOTAL, Axis, Floats
from bsmscout.reader import Scan
from bsmscout.reader.selection import listed

_SAMPLE_ROWS, _SAMPLE_CELLS = 200_000, 8_000_000
_MOST_TEXTS = 1000
_NEAR_BEST = 12
"""A fit is shown up to this Delta chi2, twice that of its outer contour."""
_TAIL = 2e-4
"""A posterior is shown without this share of its weight at each end, which is beyond 3.5 sigma."""


class Survey:
    """The extremes and a sample of some columns of a scan's valid points. The sample has about `rows` at most."""

    def __init__(self, scan: Scan, columns: Iterable[str], name: str = "", rows: int = _SAMPLE_ROWS) -> None:
        self.scan, self.name = scan, name
        self.summary: dict[str, Any] = scan.summary
        columns = listed(list(columns), ())
        for column in {"status", "reason"}.intersection(columns):
            raise InputError(f"figures show only the valid points, so '{column}' cannot be an axis")
        self.axes = {column: scan.axes.get(column, Axis(column)) for column in columns}
        self.valid = 0
        self.ends: dict[str, Ends] = dict.fromkeys(self.axes, NOTHING)
        """The least and the greatest value of each column."""
        self.texts: dict[str, set[float]] = {column: set() for column, axis in self.axes.items() if axis.kind == "text"}
        """The codes that each text column takes."""
        self.weight = scan.weight_column if scan.has_sample and len(scan.weights[0]) else None
        """The column of the weights, if there is a weighted sample."""
        self.fair = bool(self.summary["unbiased"] or self.weight)
        """Whether `sample` and `weights` follow the box's own measure or the posterior, not the sampler's habits."""
        self.is_posterior = bool(self.weight) and "log_evidence" in self.summary

        rows = min(rows, _SAMPLE_CELLS // len(self.ends))
        valid = self.summary["counts"]["valid"]
        if scan.condition and valid > rows:
            valid = sum(len(block["point"]) for block in scan.blocks("point", status="valid"))
        chance = rows / max(valid, 1)
        # A heavy point is always kept, and a light one by chance with its weight raised, so that no weight is lost.
        heavy = 0.0
        if self.weight and valid > rows:
            heavy = sum(block[self.weight].sum() for block in scan.valid_floats([self.weight])) / rows
        parts, weights = defaultdict(list), [np.empty(0)]
        for block in scan.valid_floats(["point", *self.ends, *filter(None, [self.weight])]):
            self.valid += len(block["point"])
            luck = scrambled(block["point"])
            kept = np.flatnonzero(block[self.weight] > luck * heavy if self.weight else luck < chance)
            weights.append(np.maximum(block[self.weight][kept], heavy) if self.weight else np.ones(len(kept)))
            for column in self.ends:
                self.ends[column] = extent(block[column], self.ends[column])
                parts[column].append(block[column][kept])
            for column, codes in self.texts.items():
                codes.update(np.unique(block[column][block[column] > 0])[: _MOST_TEXTS - len(codes)].tolist())
        self.sample: dict[str, Floats] = {
            name: np.concatenate([np.empty(0), *parts.pop(name, ())]) for name in self.ends
        }
        self.weights = np.concatenate(weights)

    def varies(self, name: str) -> bool:
        return name in self.ends and self.ends[name][0] < self.ends[name][1]

    @cached_property
    def best(self) -> dict[str, float]:
        """The valid point of the least chi2, with its `point`. Empty outside a fit."""
        best: dict[str, float] = {}
        for block in self.scan.valid_floats(["point", CHI2_TOTAL, *self.ends]) if CHI2_TOTAL in self.scan.axes else ():
            row = block[CHI2_TOTAL].argmin()
            if block[CHI2_TOTAL][row] < best.get(CHI2_TOTAL, np.inf):
                best = {name: float(values[row]) for name, values in block.items()}
        return best

    @cached_property
    def _near_best(self) -> "Survey":
        return Survey(self.scan.select(f"{CHI2_TOTAL} <= {self.best[CHI2_TOTAL] + _NEAR_BEST!r}"), self.ends)

    def quantiles(self, name: str, shares: list[float]) -> Floats:
        """Of the weighted sample; NaN if it has no value."""
        known = np.isfinite(self.sample[name])
        if not known.any():
            return np.full(len(shares), np.nan)
        return np.quantile(self.sample[name][known], shares, weights=self.weights[known], method="inverted_cdf")

    def likely(self, name: str) -> tuple[Ends, Floats]:
        """The ends and a sample of a column where a posterior has its weight, or else near the best fit."""
        if self.is_posterior and np.isfinite(ends := self.quantiles(name, [_TAIL, 1 - _TAIL])).all():
            return (float(ends[0]), float(ends[1])), self.quantiles(name, np.linspace(0.001, 0.999, 500).tolist())
        part = self._near_best if self.best else self
        return part.ends[name], part.sample[name]
