"""Components of a mixture from the slopes of the residuals."""

import math
from dataclasses import dataclass

import numpy as np

from bsmscout.plugin import Floats, StateFields
from bsmscout_plugins.samplers.integration.mixture import UNIFORM_WIDTH, Component, Mixture
from bsmscout_plugins.samplers.integration.saved import Saved

MOST_POINTS, MOST_NUMBERS = 256, 1_000_000
"""The most points whose slopes are kept, and the most slopes in all. Every checkpoint holds them."""
MOST_TERMS = 900
"""A fitted quadratic function has at most so many terms, which allows 40 parameters."""
NEIGHBOURS = 5
"""So many nearby points show how far the slopes at a point can be trusted."""
TRUST = 0.7
"""A component is at most this share of that distance wide."""


@dataclass
class Linearisations(Saved):
    """Points with their residuals r and the slopes J of those. The first index is the point."""

    unit: Floats
    chi2: Floats
    residuals: Floats
    slopes: Floats

    FIELDS = StateFields("unit", "chi2", "residuals", "slopes")

    @classmethod
    def of_parabola(cls, unit: Floats, chi2: Floats) -> "Linearisations | None":
        """Where chi2 has no residuals: those of the quadratic function that fits the lower of these values best."""
        dimension = unit.shape[1]
        terms = (dimension + 1) * (dimension + 2) // 2
        if terms > MOST_TERMS or len(unit) < 1.5 * terms:
            return None
        rows = np.argsort(chi2, kind="stable")[: max(len(unit) * 3 // 4, int(1.5 * terms))]
        rows = rows[:: len(rows) // (4 * terms) + 1]
        centre = unit[rows].mean(axis=0)
        white, sizes, axes = np.linalg.svd((unit[rows] - centre) / math.sqrt(len(rows)), full_matrices=False)
        white, pairs = white * math.sqrt(len(rows)), np.triu_indices(dimension)
        design = np.column_stack([np.ones(len(rows)), white, white[:, pairs[0]] * white[:, pairs[1]]])
        found = np.linalg.solve(design.T @ design + 1e-9 * np.eye(terms), design.T @ (chi2[rows] - chi2[rows[0]]))
        upper = np.zeros((dimension, dimension))
        upper[pairs] = found[dimension + 1 :]
        values, vectors = np.linalg.eigh((upper + upper.T) / 2)
        roots = np.sqrt(np.maximum(np.abs(values), 1e-4))  # a saddle is taken as a minimum of the same curvature
        slopes = (vectors * roots).T @ (axes / np.maximum(sizes, 1e-13)[:, None])
        residuals = found[1 : dimension + 1] @ vectors / roots / 2
        return cls(centre[None], chi2[rows[:1]], residuals[None], slopes[None]) if np.isfinite(slopes).all() else None

    def add(self, *new: Floats) -> None:
        """Take more points, in the order of the fields. If there is no room, those of a far higher chi2 go first."""
        arrays = [
            np.concatenate(both) for both in zip((self.unit, self.chi2, self.residuals, self.slopes), new, strict=True)
        ]
        chi2, (size, dimension) = arrays[1], self.slopes.shape[1:]
        kept = np.flatnonzero(chi2 < chi2.min() + 3 * dimension + 20)
        kept = kept[: min(MOST_POINTS, MOST_NUMBERS // (size * dimension) + 1)]
        self.unit, self.chi2, self.residuals, self.slopes = (array[kept] for array in arrays)

    def mixture(self, origin: Floats) -> Mixture:
        """Near each point, the Gaussian that exp(-|r + J step|^2 / 2) is within the distance where J holds."""
        found: list[Component] = []
        shifted = (self.unit - origin) % 1
        for unit, residuals, slopes in zip(shifted, self.residuals, self.slopes, strict=True):
            idle = ~slopes.any(axis=0)
            own = slopes[:, ~idle]
            radius = self._trust_radius((shifted - unit)[:, ~idle], residuals, own)
            values, vectors = np.linalg.eigh(own.T @ own)
            values = np.maximum(values, 0) + radius**-2
            centre, root = unit.copy(), np.eye(len(unit)) * UNIFORM_WIDTH
            centre[~idle] = np.clip(unit[~idle] - vectors @ (residuals @ own @ vectors / values), 0, 1)
            root[np.ix_(~idle, ~idle)] = (vectors / np.sqrt(values)).T
            apart = np.array([each.centre - centre for each in found]).reshape(-1, len(unit))[:, ~idle] @ vectors
            if (same := np.flatnonzero(apart**2 @ values < 0.3)).size:
                found[same[0]].weight += 1
            else:
                found.append(Component(1.0, centre, root, idle, np.zeros_like(idle)))
        return Mixture.of(found, origin)

    def _trust_radius(self, steps: Floats, residuals: Floats, slopes: Floats) -> float:
        """The length at which the residuals differ by about 1 from their linear model. That grows as its square."""
        squares = (steps**2).sum(axis=1)
        near = np.argsort(np.where(squares > 0, squares, np.inf))[: min(NEIGHBOURS, np.count_nonzero(squares))]
        if not len(near):
            return UNIFORM_WIDTH
        errors = np.linalg.norm(self.residuals[near] - residuals - steps[near] @ slopes.T, axis=1)
        return min(TRUST / math.sqrt(float(np.median(errors / squares[near])) + 1e-9), UNIFORM_WIDTH)
