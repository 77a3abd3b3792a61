"""Checking a manifest, trying a few points, and estimating what the scan will cost."""

import math
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bsmscout.engine.guard import Guard
from bsmscout.engine.pipeline import Pipeline
from bsmscout.engine.tally import Tally
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.reading import ManifestLike, Settings
from bsmscout.session import open_session
from bsmscout.wording import duration
from bsmscout.workers.crew import Crew

_SIZES = (1, 3, 12, 48, 192, 768, 1024)
_SECONDS = 3.0


@dataclass
class Check:
    """What `check` found in a manifest that has no mistake."""

    parameters: list[str]
    stages: list[str]
    constraints: int
    sampler: str
    evaluations: int
    versions: dict[str, str]
    trial: dict[str, Any]
    """Counts and reasons of a few random points, as in summary.json."""
    seconds_per_point: dict[str, float]
    """For each calculator that a point reached."""
    seconds: float
    """The estimate for the calculators, on `workers` workers."""
    workers: int
    disk_bytes: int
    """If every point is stored."""
    keep: str
    advice: list[str]


def check(
    manifest: ManifestLike,
    *,
    set: Settings = (),
    workers: int | None = None,
    quiet: bool = False,
    plugins: Iterable[object] = (),
) -> Check:
    """Raises `ManifestError` with every mistake, or `ScanError` if all the trial points fail."""
    with open_session(manifest, set, workers, quiet, plugins) as session:
        crew, plan = session.crew, session.plan()
        search = session.search(plan)
        width = (plan.cluster and plan.cluster.workers) or crew.width
        crew.width = 1
        tally, costs, shares = _try_points(plan, crew)
    cost = sum(costs[name] * shares[name] for name in costs)
    proposed = search.next()
    step = len(proposed[1]) if proposed else 1
    advice = [*search.sampler.advice(cost), *_advice(plan, costs, step, width)]
    width = min(step, width) if cost * step > 0.01 else 1
    return Check(
        parameters=list(plan.model.box.names),
        stages=[stage.name for stage in plan.model.stages],
        constraints=len(plan.model.bounds),
        sampler=plan.sampler.core.use,
        evaluations=plan.run.evaluations,
        versions=plan.model.versions,
        trial=tally.summary(),
        seconds_per_point=costs,
        seconds=cost * plan.run.evaluations / width,
        workers=width,
        disk_bytes=plan.run.evaluations * 8 * (len(plan.model.columns) + 2),
        keep=plan.run.keep,
        advice=advice,
    )


def _try_points(plan: Plan, crew: Crew) -> tuple[Tally, dict[str, float], dict[str, float]]:
    """Also gives each stage's seconds per point, and the share of the points that reached it."""
    pipeline, tally, guard = Pipeline(plan.model, plan.loss, crew.dispatchers), Tally(plan), Guard()
    reached: Counter[str] = Counter()
    pipeline.watcher = lambda stage, outcome: reached.update({stage: outcome.values.shape[1] if outcome else 0})
    rng, spent, costs = np.random.default_rng(0), 0.0, dict[str, float]()
    for size in _SIZES:
        if tally.evaluations > 1:  # the first point may have compiled something
            size = min(size, math.floor((_SECONDS - spent) * tally.evaluations / spent))
        if size < 1:
            break
        began, seconds, before = time.monotonic(), dict(pipeline.seconds), reached.copy()
        batch = pipeline.from_unit(rng.random((size, len(plan.model.box.names))))
        pipeline.memo.clear()
        spent += time.monotonic() - began if tally.evaluations else 0.0
        tally.add(batch, np.zeros(size, dtype=np.int64))
        if plan.run.fail_fast:
            guard.see_batch(batch)
        costs.update(
            (name, (pipeline.seconds[name] - seconds.get(name, 0)) / n) for name, n in (reached - before).items()
        )
    if plan.run.fail_fast:
        guard.conclude(tally)
    return tally, costs, {name: reached[name] / tally.evaluations for name in costs}


def _advice(plan: Plan, costs: dict[str, float], step: int, workers: int) -> list[str]:
    advice = []
    if workers > 1 and step < 4 * workers and sum(costs.values()) > 1e-3:
        advice.append(
            f"The sampler's batch of {step} points is too small to keep {workers} workers busy. "
            f"Raise run.runs or run.batch until a step has {8 * workers} points."
        )
    for stage in plan.model.stages:
        block = min(step, stage.interface.block or 1)
        if stage.name not in costs:
            advice.append(
                f"No trial point reached '{stage.name}', so it was not run and its time is not in the estimate."
            )
        elif stage.gated:
            advice.append(f"'{stage.name}' will cost more than estimated once the search finds points that reach it.")
        if block > 1 and (seconds := costs.get(stage.name, 0.0) * block) > 5:
            advice.append(
                f"One call of '{stage.name}' takes {duration(seconds)}, which a kill loses. Lower its `block`."
            )
    return advice
