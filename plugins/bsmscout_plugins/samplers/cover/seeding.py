"""Choosing which of an earlier scan's points to evaluate again."""

import numpy as np

from bsmscout.plugin import Floats, SamplerContext
from bsmscout_plugins.samplers.cover import settings


def spread_seeds(rng: np.random.Generator, context: SamplerContext) -> Floats:
    """Seeds from all over the planes, for at most a tenth of the budget: one from each cell of ever finer grids."""
    if context.seeds is None:
        return np.zeros((0, context.dimension))
    count = len(context.seeds.unit)
    rows = rng.choice(count, min(count, settings.SEEDS_LOOKED_AT), replace=False)
    unit = context.seeds.unit[rows].clip(0, 1)
    columns = dict(zip(context.parameters, unit.T, strict=True))
    columns |= {name: values[rows] for name, values in context.seeds.coordinates.items()}
    pairs = zip(context.parameters[::2], (*context.parameters[1::2], context.parameters[0]), strict=False)
    planes = [plane for plane in [*context.planes, *pairs] if set(plane) <= set(columns)]

    coarsest = np.full(len(unit), np.inf)  # the first grid on which a seed stands for its cell
    for plane in planes if len(unit) else []:
        x, y = (_stretch(columns[name]) for name in plane)
        for side in (64, 32, 16, 8, 4, 2):
            chosen = np.full(side * side, -1)
            chosen[(x * side).astype(np.int64) * side + (y * side).astype(np.int64)] = np.arange(len(unit))
            chosen = chosen[chosen >= 0]
            coarsest[chosen] = np.minimum(coarsest[chosen], side)
    return unit[
        np.argsort(coarsest, kind="stable")[
            : min(max(int(settings.SEEDS_SHARE * context.budgets[0]), 1), settings.SEEDS_MOST)
        ]
    ]


def _stretch(values: Floats) -> Floats:
    """From 0 to just under 1."""
    values = np.where(np.isfinite(values), values, 0.0)
    return (values - values.min()) / (np.ptp(values) or 1.0) * 0.999
