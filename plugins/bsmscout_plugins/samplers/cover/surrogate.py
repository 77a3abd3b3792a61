"""A model of the calculators, learnt from valid and invalid points: how likely is a point to pass, and where?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, State, StateFields
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.gaussian_process import GaussianProcess, first_settings
from bsmscout_plugins.samplers.cover.transforms import Transform, candidates
from bsmscout_plugins.samplers.solver import Quantities

PHYSICAL, OBSERVABLES, BOUNDS = range(3)
"""The groups of columns. Each has one process. A bound that is singled out has the key BOUNDS + 1 + its column."""
SINGLED_OUT, MODELLED = 2, 40
"""Of the bounds that fail most: so many get a process of their own, and so many are modelled at all."""
FIELDS = StateFields("unit", "values", "misses", "tuning", "changes")


def log_ndtr(z: Floats) -> Floats:
    """The logarithm of the normal distribution function, within 0.005. SciPy's takes longer to load than a small scan.

    Borjesson and Sundberg, IEEE Trans. Commun. 27 (1979) 639, with their b moved so that the value at 0 is exact.
    """
    a = 0.339
    tail = -0.5 * z * z - np.log((1 - a) * np.sqrt(2 * np.pi) * np.abs(z) + np.sqrt(2 * np.pi * (a * z) ** 2 + 4))
    return np.where(z < 0, tail, np.log1p(-np.exp(tail)))


@dataclass(frozen=True)
class Group:
    """Columns that share a process, with their limits after the transforms."""

    columns: Ints
    transforms: list[Transform]
    low: Floats
    high: Floats
    process: GaussianProcess


class Surrogate:
    """Gaussian processes for the bounds that fail most, for the observables, and for whether a point is physical."""

    def __init__(self, quantities: Quantities, dimension: int, budget: int) -> None:
        self.quantities, self.fewest = quantities, max(60, settings.THOROUGHNESS // budget)
        """So many points are fitted even where no bound fails."""
        free = np.full(quantities.width - quantities.bounds, np.inf)
        self.low, self.high = np.r_[quantities.low, -free, 0.0], np.r_[quantities.high, free, np.inf]
        self.unit, self.values = np.zeros((0, dimension)), np.zeros((0, quantities.width + 1))
        """The training points, most wanted first. The last column is 1 for a physical point and -1 for any other."""
        self.misses = np.zeros(quantities.width + 1)
        """The share of recent points that failed in each column."""
        self.tuning = np.tile(first_settings(dimension), (BOUNDS + 1 + quantities.bounds, 1))
        """The settings of each group's process."""
        self.changes = np.zeros_like(self.tuning)
        """The last change of each setting."""

    def learn(self, unit: Floats, values: Floats, recent: Floats) -> None:
        """Replace the training points. The settings improve by a step of Rprop each time, or several while cheap."""
        for _ in range(3 if len(unit) < 200 else 1):
            for key, group in self.groups.items():
                sign, last = np.sign(group.process.gradient), self.changes[key]
                size = np.where(last == 0, 0.15, np.abs(last) * np.where(sign * last > 0, 1.3, 0.5))
                self.changes[key] = sign * size.clip(0.03, 0.4)
                moved = self.tuning[key] + self.changes[key]
                self.tuning[key] = np.append(moved[:-1].clip(-5, 4.5), moved[-1].clip(-12, 0))
            self.unit, self.values, self.misses = unit, values, self._failed(recent).mean(axis=0)
            del self.groups

    def _failed(self, values: Floats) -> Bools:
        return (values < self.low) | (values > self.high)

    @cached_property
    def groups(self) -> dict[int, Group]:
        bounds, width = self.quantities.bounds, self.quantities.width
        known = np.isfinite(self.values).sum(axis=0) >= 4
        failures = self._failed(self.values).sum(axis=0) * known
        binding = [int(i) for i in np.argsort(-failures[:bounds], kind="stable") if failures[i]]
        columns = {
            **{BOUNDS + 1 + i: [i] for i in binding[:SINGLED_OUT]},
            BOUNDS: binding[SINGLED_OUT:MODELLED],
            PHYSICAL: [width] if failures[width] else [],
            OBSERVABLES: [i for i in range(bounds, width) if known[i]],
        }
        return {key: self._group(key, np.array(each)) for key, each in columns.items() if each}

    def _group(self, key: int, columns: Ints) -> Group:
        # A fit costs the cube of its points, so a model gets many only while its failures cost evaluations.
        size = max(self.fewest, 150 if key == OBSERVABLES else int(60 + 1500 * self.misses[columns].sum()))
        rows = np.flatnonzero(np.isfinite(self.values[:, columns]).any(axis=1))[:size]
        process = GaussianProcess(self.unit[rows], self.tuning[key])
        transforms, targets, limits = [], [], []
        for column in columns:
            values, ends = self.values[:, column], np.array([self.low[column], self.high[column]])
            if key >= BOUNDS and ends[1] == 0 == np.nanmin(values):
                values = np.where(values == 0, -np.quantile(values[values > 0], 0.2), values)  # its margin is hidden
            if np.isnan(values[rows]).any():
                values = np.where(np.isnan(values), np.nanmedian(values), values)
            values = values[rows]
            choices = candidates(values, ends, thorough=len(columns) <= 3)
            mapped = np.array([transform(values) for transform in choices])
            likelihood = process.likelihood(mapped.T) + [transform.log_slope(values).sum() for transform in choices]
            best = likelihood.argmax()
            transforms.append(choices[best])
            targets.append(mapped[best])
            limits.append(choices[best](ends))
        process.fit(np.transpose(targets))
        low, high = np.transpose(limits)
        return Group(columns, transforms, low, high, process)

    def lengths(self) -> Floats:
        """How far each parameter may move for a like effect on the bounds; the shortest is 1."""
        inverse = np.full(self.unit.shape[1], 1e-3)
        for process in (group.process for key, group in self.groups.items() if key != OBSERVABLES):
            inverse = np.maximum(inverse, process.inverse_lengths / process.inverse_lengths.max())
        return inverse.max() / inverse

    def repair(self, unit: Floats) -> Floats:
        """Move points towards where the bounds should hold."""
        for group in (group for key, group in self.groups.items() if key >= BOUNDS):
            margin = np.minimum(0.3 * (group.high - group.low), 0.3)
            moved = unit + group.process.newton(unit, group.low + margin, group.high - margin)
            unit = np.where(moved < 0, 0.3 * unit, np.where(moved > 1, 0.7 + 0.3 * unit, moved))
        return unit

    def chance(self, unit: Floats) -> Floats:
        """The logarithm of each point's chance to be valid."""
        # Far tails of the bounds are not to be believed: they would send the search to where nothing is physical.
        bounds = (np.log1p(-2 * self._passes(key, unit)) for key in self.groups if key >= BOUNDS)
        return self._passes(PHYSICAL, unit) - 0.5 * sum(bounds, 0.0)

    def _passes(self, key: int, unit: Floats) -> Floats:
        if not (group := self.groups.get(key)):
            return np.zeros(len(unit))
        mean, deviation = group.process.predict(unit)
        above, below = (mean - group.low) / deviation, (group.high - mean) / deviation
        near, far = log_ndtr(np.minimum(above, below)), log_ndtr(-np.maximum(above, below))
        return (near + np.log1p(-np.exp(np.minimum(far - near, -1e-9)))).sum(axis=1)

    def observables(self, unit: Floats) -> Floats:
        """Shape (n, observables): where each point should lie on the axes that are no parameters."""
        values = np.full((len(unit), self.quantities.width), np.nan)
        if group := self.groups.get(OBSERVABLES):
            for column, transform, mapped in zip(
                group.columns, group.transforms, group.process.mean(unit).T, strict=True
            ):
                values[:, column] = transform.undo(mapped)
        return values[:, self.quantities.bounds :]

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
