"""From the columns of one point to HiggsTools' `Predictions`."""

import math
from itertools import chain
from typing import Any

import numpy as np

from bsmscout.plugin import Columns, Expression, PointFailed

from .installation import module
from .options import HiggsToolsOptions
from .particles import Particle, Values
from .scalar import Source, sources
from .tables import Tables


class ScalarInputs:
    """The numbers, columns and expressions in the options. This needs no HiggsTools."""

    def __init__(self, options: HiggsToolsOptions) -> None:
        given = dict.fromkeys(sources(options.described, options.pairs))
        parsed = {text: Expression(text) for text in given if isinstance(text, str)}
        self.columns = tuple(dict.fromkeys(name for expression in parsed.values() for name in expression.names))
        self.expressions = {text: expression for text, expression in parsed.items() if expression.names != (text,)}
        self.numbers = {number: number for number in (0.0, *given) if isinstance(number, float)}
        rates = [(s.widths, s.total_width, s.cross_sections, s.mass_uncertainty) for s in options.described.values()]
        self.rates = [*sources(*chain(*rates), options.pairs)]

    def worked_out(self, columns: Columns, n: int) -> list[dict[str, float]]:
        """The expressions at each point of a batch, which is far quicker than point by point."""
        table = np.empty((n, len(self.expressions)))
        for k, expression in enumerate(self.expressions.values()):
            table[:, k] = expression(columns)
        return [dict(zip(self.expressions, row, strict=True)) for row in table.tolist()]

    def at(self, point: dict[str, float]) -> Values:
        """Each one's value. HiggsTools would allow a point with a NaN, and accepts a negative cross section."""
        values: dict[Source, float] = {**point, **self.numbers}  # type: ignore[dict-item]
        values |= {text: float(each(point)) for text, each in self.expressions.items() if text not in point}
        if not all(map(math.isfinite, values.values())):
            raise PointFailed(f"{next(key for key, value in values.items() if not math.isfinite(value))} is not finite")
        if min(map(values.__getitem__, self.rates)) < 0:
            raise PointFailed(f"{min(self.rates, key=values.__getitem__)} is negative")
        return values


class ManifestModel:
    """The scalars that the manifest describes in tables."""

    def __init__(self, options: HiggsToolsOptions) -> None:
        self.options, self.hp = options, module("predictions")
        self.particles = [Particle(name, scalar, options.reference) for name, scalar in options.described.items()]
        self.pairs = [
            (self.hp.Collider(collider), *key.split(), value)
            for collider, table in (options.pairs or {}).items()
            for key, value in table.items()
        ]
        self.with_w = [
            (name, partner, scalar.mass, options.described[partner].mass, value)
            for name, scalar in options.described.items()
            for partner, value in scalar.w_couplings.items()
        ]

    def predictions(self, values: Values, tables: Tables) -> Any:
        """A new object for each point, as a reused one keeps old cross sections."""
        predictions, lhc13 = self.hp.Predictions(), self.hp.Collider.LHC13
        for particle in self.particles:
            stable = particle.add_to(predictions, values, tables).totalWidth() == 0
            if stable and any(values[value] for value in self.options.producers(particle.name)):
                raise PointFailed(f"{particle.name} is produced but has no prompt decays, so no limit tests it")
        for collider, first, second, value in self.pairs:
            predictions.setBsmPairCxn(collider, first, second, values[value])
        for charged, neutral, mass, partner_mass, coupling in self.with_w:
            rate = tables.joint(charged, neutral, (values[mass], values[partner_mass]), values[coupling])
            predictions.setBsmPairCxn(lhc13, charged, neutral, rate)
        if predictions.brTopWb() <= 0:
            raise PointFailed("the new decays of the top quark add up to 1 or more")
        return predictions
