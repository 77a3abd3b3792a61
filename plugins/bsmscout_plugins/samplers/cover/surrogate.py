"""A model of the calculators, learnt from valid and invalid points: how likely is a point to pass, and where?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from bsmscout.plugin import Floats, Ints
from bsmscout_plugins.samplers.cover.part import Part
from bsmscout_plugins.samplers.cover.process import Process, first_settings
from bsmscout_plugins.samplers.cover.readout import Readout
from bsmscout_plugins.samplers.cover.warps import Warp, candidates

SINGLED_OUT = 2
"""The bounds that fail most often get a process each. The other bounds share one, and so do the observables."""
MODELLED = 40
"""The most bounds that are modelled."""


@dataclass(frozen=True)
class Group:
    """Columns that share a process, with their limits after warping."""

    key: int
    """Its row of `Surrogate.settings`."""
    columns: Ints
    warps: list[Warp]
    low: Floats
    high: Floats
    process: Process


class Surrogate(Part):
    saved = ("unit", "values", "settings", "steps")

    def __init__(self, readout: Readout, dimension: int) -> None:
        self.readout = readout
        free = np.full(readout.width - readout.bounds, np.inf)
        self.low, self.high = np.r_[readout.low, -free, 0.0], np.r_[readout.high, free, np.inf]
        self.unit, self.values = np.zeros((0, dimension)), np.zeros((0, readout.width + 1))
        """The training points. The last column is 1 for a physical point and -1 for any other."""
        self.settings = np.tile(first_settings(dimension), (readout.width + 3, 1))
        self.steps = np.zeros_like(self.settings)
        """The last change of each setting."""

    def learn(self, unit: Floats, values: Floats) -> None:
        """Replace the training points. The settings improve by a step of Rprop each time, or several while cheap."""
        for _ in range(3 if len(unit) < 200 else 1):
            for group in self.groups:
                sign, last = np.sign(group.process.gradient), self.steps[group.key]
                size = np.where(last == 0, 0.15, np.abs(last) * np.where(sign * last > 0, 1.3, 0.5))
                self.steps[group.key] = sign * size.clip(0.03, 0.4)
            self.settings[:, :-1] = (self.settings + self.steps)[:, :-1].clip(-5, 4.5)
            self.settings[:, -1] = (self.settings + self.steps)[:, -1].clip(-12, 0)
            self.steps[np.setdiff1d(np.arange(len(self.steps)), [group.key for group in self.groups])] = 0
            self.unit, self.values = unit, values
            del self.groups

    @cached_property
    def groups(self) -> list[Group]:
        values, bounds, width = self.values, self.readout.bounds, self.readout.width
        known = np.isfinite(values).sum(axis=0) >= 4
        failures = ((values < self.low) | (values > self.high)).sum(axis=0) * known
        binding = [int(i) for i in np.argsort(-failures[:bounds], kind="stable") if failures[i]]
        sets = {i: [i] for i in binding[:SINGLED_OUT]}
        sets[width] = [width] if failures[width] else []
        sets[width + 1] = binding[SINGLED_OUT:MODELLED]
        sets[width + 2] = [i for i in range(bounds, width) if known[i]]
        return [self._group(key, np.array(columns)) for key, columns in sets.items() if columns]

    def _group(self, key: int, columns: Ints) -> Group:
        rows = np.isfinite(self.values[:, columns]).any(axis=1)
        process = Process(self.unit[rows], self.settings[key])
        warps, targets, limits = [], [], []
        for column in columns:
            values, ends = self.values[rows, column], np.array([self.low[column], self.high[column]])
            values = np.where(np.isnan(values), np.nanmedian(values), values)
            if column < self.readout.bounds and isinstance(self.readout.sources[column], int):
                values = np.where(values == 0, -np.quantile(values[values > 0], 0.2), values)  # its margin is hidden
            choices = candidates(values, ends, thorough=len(columns) <= 3)
            warped = np.array([warp(values) for warp in choices])
            likelihood = process.likelihood(warped.T) + [warp.log_slope(values).sum() for warp in choices]
            best = likelihood.argmax()
            warps.append(choices[best])
            targets.append(warped[best])
            limits.append(choices[best](ends))
        process.fit(np.transpose(targets))
        low, high = np.transpose(limits)
        return Group(key, columns, warps, low, high, process)

    def _is_bound(self, group: Group) -> bool:
        return group.key != self.readout.width + 2

    def lengths(self) -> Floats:
        """How far each parameter may move for a like effect on the bounds; the shortest is 1."""
        inverse = np.full(self.unit.shape[1], 1e-3)
        for group in filter(self._is_bound, self.groups):
            inverse = np.maximum(inverse, group.process.inverse_lengths / group.process.inverse_lengths.max())
        return inverse.max() / inverse

    def repair(self, unit: Floats) -> Floats:
        """Move points towards where the bounds should hold."""
        for group in self.groups:
            if self._is_bound(group) and group.key != self.readout.width:
                margin = np.minimum(0.3 * (group.high - group.low), 0.3)
                moved = unit + group.process.newton(unit, group.low + margin, group.high - margin)
                unit = np.where(moved < 0, 0.3 * unit, np.where(moved > 1, 0.7 + 0.3 * unit, moved))
        return unit

    def predict(self, unit: Floats) -> tuple[Floats, Floats]:
        """The logarithm of each point's chance to be valid, and its values as `Readout` has them (observables only)."""
        chance, values = np.zeros(len(unit)), np.full((len(unit), self.readout.width), np.nan)
        for group in self.groups:
            mean, deviation = group.process.predict(unit)
            if self._is_bound(group):
                above, below = (mean - group.low) / deviation, (group.high - mean) / deviation
                near, far = log_ndtr(np.minimum(above, below)), log_ndtr(-np.maximum(above, below))
                part = (near + np.log1p(-np.exp(np.minimum(far - near, -1e-9)))).sum(axis=1)
                # Far tails are not to be believed: they would send the search to where nothing is physical.
                chance += part if group.key == self.readout.width else -0.5 * np.log1p(-2 * part)
            else:
                for column, warp, warped in zip(group.columns, group.warps, mean.T, strict=True):
                    values[:, column] = warp.undo(warped)
        return chance, values
