"""The numbers that `cover` reads from each point: the bounded quantities, then the observables on the planes."""

from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import Feedback, Floats, Interval, SamplerContext


class Readout:
    """An interval shows its column, which also tells how much room is left. Any other bound shows its violation."""

    def __init__(self, context: SamplerContext, axes: Sequence[str]) -> None:
        self.sources: list[str | int] = []
        limits = []
        for row, bound in enumerate(context.bounds):
            if not isinstance(bound.constraint, Interval):
                self.sources.append(row)
                limits.append((-np.inf, 0.0, bound.weight))
            elif bound.constraint.low > -np.inf or bound.constraint.high < np.inf:
                self.sources.append(bound.on[0])
                limits.append((bound.constraint.low, bound.constraint.high, bound.weight))
        self.low, self.high, self.weight = np.array(limits, dtype=float).reshape(-1, 3).T.copy()
        self.bounds = len(limits)

        dimensions = {name: context.axes[name].dimension for name in axes}
        self.observables = [name for name, dimension in dimensions.items() if dimension is None]
        self.width = self.bounds + len(self.observables)
        places = [self.bounds + self.observables.index(name) if i is None else ~i for name, i in dimensions.items()]
        self.places = np.array(places, dtype=np.int64)
        """For each axis its column among the values, or ~i for the parameter i."""

    def values(self, feedback: Feedback) -> Floats:
        """Shape (n, width). What is missing or infinite is NaN."""
        columns = feedback.columns
        rows = [columns[key] if isinstance(key, str) else feedback.violations[key] for key in self.sources]
        rows += [feedback.coordinates(name) for name in self.observables]
        values = np.array(rows, dtype=float).reshape(self.width, len(feedback.unit)).T.copy()
        values[np.isinf(values)] = np.nan
        return values

    def coordinates(self, unit: Floats, values: Floats) -> Floats:
        """Shape (n, axes)."""
        observed = self.places >= 0
        coordinates = np.empty((len(unit), len(self.places)))
        coordinates[:, observed] = values[:, self.bounds :]
        coordinates[:, ~observed] = unit[:, ~self.places[~observed]]
        return coordinates

    def violations(self, values: Floats) -> Floats:
        """Shape (n, bounds): 0 where a bound holds or was not evaluated."""
        bounded = values[:, : self.bounds]
        return np.fmax(np.maximum(self.low - bounded, bounded - self.high), 0.0)
