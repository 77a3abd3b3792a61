"""Components for the points of the lowest chi2. No cut separates a peak from its plateau, or a funnel's neck."""

import math
from dataclasses import replace

import numpy as np

from bsmscout.plugin import Bools, Floats
from bsmscout_plugins.samplers.integration.clustering import NARROWEST, component_of, points_of
from bsmscout_plugins.samplers.integration.mixture import Component, Mixture
from bsmscout_plugins.samplers.integration.population import Population, effective_size

PEAKS = 0.15, 0.05, 0.015
"""These shares of the weight with the lowest chi2 each get one more component, if that fits better."""
NECK_STEPS, NECK_SHARE = 3, 0.04
"""If one does, so many components go further the same way, to where no point has been. Each gets this share."""


def with_peaks(clusters: Mixture, sample: Population, weights: Floats) -> Mixture:
    """The mixture with more components after its own."""
    if np.ptp(sample.chi2) == 0:
        return clusters
    order, origin = np.argsort(sample.chi2, kind="stable"), clusters.origin
    unit, weights = sample.unit[order], weights[order]
    points, below = points_of(unit, origin), np.cumsum(weights) / weights.sum()
    mixture, density = clusters, clusters.weigh(unit)[0]
    for share in PEAKS:
        rows = below < share
        if rows.sum() < 4 or (peak := component_of(points[rows], weights[rows])).cost == math.inf:
            continue
        alone = Mixture.of([peak], origin)
        both = np.logaddexp(density + math.log1p(-share), alone.weigh(unit)[0] + math.log(share))
        if weights @ (both - density) > 0:
            mixture, density = mixture.joined(alone, share), both
    if mixture is not clusters and (neck := _extrapolated(points, weights, below < 0.5, below < PEAKS[0])):
        mixture = mixture.joined(Mixture.of(neck, origin), NECK_SHARE * len(neck))
    return mixture


def _extrapolated(points: Floats, weights: Floats, outer: Bools, inner: Bools) -> list[Component]:
    """Each component moves and shrinks once more by as much as the inner points differ from the outer ones."""
    whole, dimension = component_of(points[outer], weights[outer]), points.shape[1] // 2
    own = points[:, np.arange(dimension) + dimension * whole.curved]
    centre = np.average(own[inner], 0, weights[inner])
    spread, wider = (
        np.sqrt(np.average((own[rows] - middle) ** 2, 0, weights[rows])) + NARROWEST
        for rows, middle in ((inner, centre), (outer, whole.centre))
    )
    shift, factor = centre - whole.centre, np.where(whole.idle, 1.0, np.minimum(spread / wider, 1.0))
    shift[shift**2 * effective_size(weights[inner]) < 4 * spread**2] = 0  # within two errors, it is noise
    neck = [
        replace(whole, centre=centre + step * shift, root=whole.root * factor ** (step + 1))
        for step in range(1, NECK_STEPS + 1)
    ]
    return [each for each in neck if np.linalg.svd(each.root, compute_uv=False)[-1] > NARROWEST]
