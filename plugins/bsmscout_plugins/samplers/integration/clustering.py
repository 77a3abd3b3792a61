"""Fitting a mixture to weighted points. A point is a row of its coordinates, followed by their probits."""

import math
from dataclasses import replace

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints
from bsmscout_plugins.samplers.integration.mixture import UNIFORM_WIDTH, Component, Mixture, probit
from bsmscout_plugins.samplers.integration.population import effective_size

MOST_COMPONENTS = 64
"""The time to weigh a draw grows with their number."""
REFINEMENTS = 2
"""Steps of expectation-maximisation, which smooth the joints between clusters."""
NARROWEST = 1e-13
"""A narrower component would not have its own density, because coordinates are rounded."""
STRAY = 2.0
"""Per dimension, the cost of leaving points without a shape. Only a far better fit of the rest pays for it."""
TIED = 3.0
"""A coordinate that the others fix so much better than its own spread does stays plain: a probit would bend the tie."""


def component_of(points: Floats, weights: Floats) -> Component:
    """A weight of 1 stands for one independent point."""
    weight, dimension = float(weights.sum()), points.shape[1] // 2
    count = max(min(effective_size(weights), 4 * weight), 2.0)
    centre = weights @ points / weight
    scaled = (points - centre) * np.sqrt(weights / weight)[:, None]
    spread = np.sqrt(np.einsum("ij,ij->j", scaled, scaled)) + NARROWEST
    scaled /= spread
    squares = centre[dimension:] ** 2 + spread[dimension:] ** 2
    near = np.minimum(centre[:dimension], 1 - centre[:dimension]) < 2.5 * spread[:dimension]
    idle = curved = near
    if near.any():
        values, vectors = _cleaned(scaled[:, dimension:], count)
        tie = np.sqrt(vectors**2 @ (1 / values))
        gain = (squares - 1) / 2 - np.log(spread[dimension:] / tie)  # over a uniform distribution, in ln(density)
        idle = near & (gain < 4 / count + 0.005) & (spread[:dimension] > 0.6 * UNIFORM_WIDTH) & (tie < 1.5)
        curved = near & ~idle & (tie < TIED)
    chosen = np.arange(dimension) + dimension * curved
    values, vectors = _cleaned(scaled[:, chosen[~idle]], count)
    spread, root, active = spread[chosen[~idle]], np.eye(dimension) * UNIFORM_WIDTH, len(values)
    least = (NARROWEST / spread) ** 2 @ vectors**2
    flat, values = (values < 4 * least).any(), np.maximum(values, least)  # as the states of a chain that hardly moved
    root[np.ix_(~idle, ~idle)] = (vectors * np.sqrt(values)).T * spread
    entropy = np.log(2 * math.pi * math.e * spread**2 * values).sum() / 2
    entropy -= (squares[curved] + math.log(2 * math.pi)).sum() / 2
    penalty = (active * (active + 3) / 2 + 1) / max(count - active - 2, 0.5)  # Akaike's, for few points
    cost = math.inf if flat else weight * (entropy + penalty - math.log(weight))
    return Component(weight, centre[chosen], root, idle, curved, cost)


def _cleaned(scaled: Floats, count: float) -> tuple[Floats, Floats]:
    """The eigenvalues and vectors of the correlations. Those within the noise (Marchenko and Pastur) are averaged."""
    vectors = np.linalg.eigh(scaled.T @ scaled)[1]
    # The points themselves keep a direction that is 1e-12 wide, where the matrix rounds it away.
    projected = scaled @ vectors
    values, noise = np.einsum("ij,ij->j", projected, projected), math.sqrt(len(vectors) / count)
    if (band := (values >= 0.8 * max(1 - noise, 0) ** 2) & (values < (1 + noise) ** 2)).any():
        values[band] = values[band].mean()
    return np.maximum(values, NARROWEST**2), vectors


def _cuts(points: Floats, weights: Floats, idle: Bools) -> list[Bools]:
    """Two ways to halve a cluster: across its longest axis, and across the direction with the clearest gap."""
    some, dimension = slice(None, None, len(points) // 256 + 1), len(idle)
    shares = weights[some] / weights[some].sum()
    offsets = points[:, :dimension] - shares @ points[some, :dimension]
    active = (offsets[some] * (~idle | idle.all())) * np.sqrt(shares)[:, None]
    axes = np.hstack([np.eye(dimension), np.linalg.eigh(active.T @ active)[1]])
    order = np.argsort(along := offsets[some] @ axes, axis=0)
    values, shares = np.take_along_axis(along, order, axis=0), shares[order]
    # The share of the variance that lies between the two sides (Otsu 1979).
    below, moment = np.cumsum(shares, axis=0)[:-1], np.cumsum(shares * values, axis=0)[:-1]
    between = moment**2 / (np.maximum(below * (1 - below), 1e-6) * (shares * values**2).sum(axis=0) + 1e-300)
    places = between.argmax(axis=0)
    chosen = sorted({int(between.max(axis=0).argmax()), 2 * dimension - 1})
    return [offsets @ axes[:, axis] > values[places[axis] : places[axis] + 2, axis].mean() for axis in chosen]


def _part(points: Floats, weights: Floats, whole: Component) -> Component:
    """Too few points for a shape keep that of the whole. So a stray point does not prevent a cut."""
    if effective_size(weights) >= 4 and (own := component_of(points, weights)).cost < math.inf:
        return own
    share = float(weights.sum()) / whole.weight
    weight, stray = share * whole.weight, STRAY * len(whole.idle)
    return replace(whole, weight=weight, cost=share * whole.cost - weight * math.log(share) + stray * (1 + weight))


def _divided(
    points: Floats, weights: Floats, whole: Component, room: int, patience: int, barren: int = 0
) -> list[Component]:
    """At most `room` components. The first cut of a ring gains nothing, so `patience` such cuts in a row are made."""
    if room < 2 or len(points) < 12:
        return [whole]
    halvings = [
        [(rows, _part(points[rows], weights[rows], whole)) for rows in (np.flatnonzero(side), np.flatnonzero(~side))]
        for side in _cuts(points, weights, whole.idle)
        if 0 < np.count_nonzero(side) < len(side)
    ]
    if not halvings:
        return [whole]
    halves: list[tuple[Ints, Component]] = min(halvings, key=lambda pair: pair[0][1].cost + pair[1][1].cost)
    loss = float(sum(half.cost for _, half in halves)) - float(whole.cost)
    if (barren := 0 if loss < 0 else barren + 1) > patience:
        return [whole]
    (first, one), (second, other) = sorted(halves, key=lambda half: len(half[0]))
    parts = _divided(
        points[first], weights[first], one, max(round(room * len(first) / len(points)), 1), patience, barren
    )
    parts += _divided(points[second], weights[second], other, room - len(parts), patience, barren)
    return parts if sum(part.cost for part in parts) < whole.cost else [whole]


def _redivided(points: Floats, weights: Floats, whole: Component, labels: Ints) -> list[Component]:
    """Start from the clusters that these labels give."""
    clusters, components = [np.flatnonzero(labels == each) for each in np.unique(labels)], []
    if not 1 < len(clusters) <= MOST_COMPONENTS:
        return [whole]
    for rows in clusters:
        own, room = (points[rows], weights[rows]), 1 + (MOST_COMPONENTS - len(clusters)) * len(rows) // len(points)
        components += _divided(*own, _part(*own, whole), room, 0)
    return components


def points_of(unit: Floats, origin: Floats) -> Floats:
    shifted = unit - origin + (unit < origin)
    return np.hstack([shifted, probit(shifted)])


def fitted(unit: Floats, weights: Floats, periodic: Bools, patience: int, last: Mixture | None) -> Mixture:
    """Divide the points again and again, keep the cuts that pay, and let neighbouring components overlap.

    Among many thin sheets no first cut pays. So a second division starts from the components of the `last` mixture.
    """
    # A period is cut open in the middle of the widest gap between the points.
    ordered = np.sort(unit[:, periodic], axis=0)
    gaps, origin = np.diff(ordered, axis=0, append=ordered[:1] + 1), np.zeros(len(periodic))
    origin[periodic] = np.take_along_axis(ordered + gaps / 2, gaps.argmax(axis=0)[None], axis=0)[0] % 1
    points = points_of(unit, origin)
    whole = component_of(points, weights)
    divisions = [_divided(points, weights, whole, MOST_COMPONENTS, patience)]
    if last is not None:
        divisions.append(_redivided(points, weights, whole, last.weigh(unit)[1].argmax(axis=1)))
    components = min(divisions, key=lambda parts: sum(part.cost for part in parts))
    for _ in range(REFINEMENTS * (len(components) > 1)):
        for each, part in enumerate(Mixture.of(components, origin).weigh(unit)[1].T):
            rows = np.flatnonzero(part > 0.02)
            if effective_size(own := weights[rows] * part[rows]) > (~components[each].idle).sum() + 3:
                refined = component_of(points[rows], own)
                components[each] = refined if refined.cost < math.inf else components[each]
    return Mixture.of(components, origin)
