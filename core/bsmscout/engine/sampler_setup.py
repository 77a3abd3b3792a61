"""Building a plan's sampler, with all that it may know of the scan."""

import numpy as np

from bsmscout.engine.novelty import coordinates
from bsmscout.engine.runs import Runs
from bsmscout.engine.scoring import make_loss
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.special_maps import Periodic
from bsmscout.plugin import Columns, Floats, SamplerContext, Seeds


def run_batch(plan: Plan) -> int:
    """Each run's share of `run.batch`."""
    return -(-(plan.run.batch or 1) // plan.run.runs)


def make_sampler(plan: Plan, seeds: Columns | None, *stream: int) -> Runs:
    """With a `stream`, it gets other random numbers than the scan's first sampler."""
    starts = None
    if seeds is not None:
        unit = seed_unit(plan, seeds)
        names = [name for name in dict.fromkeys(sum(plan.planes, ())) if name in seeds]
        starts = Seeds(unit, dict(zip(names, coordinates([plan.axes[n] for n in names], seeds, unit), strict=True)))
    box = [plan.axes[name] for name in plan.model.box.names]
    context = SamplerContext(
        parameters=plan.model.box.names,
        budgets=plan.budgets,
        seed=plan.seed(0, *stream),
        batch=run_batch(plan),
        bounds=plan.model.bounds,
        axes=plan.axes,
        planes=plan.planes,
        seeds=starts,
        loss=make_loss(plan.model, plan.loss),
        novelty=bool(plan.novelty),
        terms=plan.terms,
        steps={dimension: axis.steps for dimension, axis in enumerate(box) if axis.steps},
        unordered=frozenset(dimension for dimension, axis in enumerate(box) if axis.choices),
        periodic=frozenset(free.dimension for free in plan.model.box.free if isinstance(free.map, Periodic)),
    )
    return Runs(plan.sampler.plugin, plan.sampler.options, context)


def seed_unit(plan: Plan, seeds: Columns) -> Floats:
    return np.ascontiguousarray(np.clip(plan.model.box.to_unit(seeds), 0, 1).T)
