"""Checking a manifest, trying a few points, and estimating what the scan will cost."""

import functools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bsmscout.engine.evaluator import Evaluator
from bsmscout.engine.fail_fast import ENOUGH
from bsmscout.engine.remedies import with_remedies
from bsmscout.engine.tally import Tally
from bsmscout.engine.waiting import completed
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.reading import ManifestLike, Settings
from bsmscout.session import open_session
from bsmscout.status import Status
from bsmscout.store.watchlist import Watchlist
from bsmscout.wording import duration

_SIZES = (1, 3, 12, 48, 192, 768, 1024)
_SECONDS = 3.0
_JUMP = 3.0
"""A cost that is new, or has grown by this factor, may include compiling on first use. It is measured once more."""


@dataclass
class Check:
    """What `check` found in a manifest that has no mistake."""

    parameters: list[str]
    stages: list[str]
    constraints: int
    terms: list[str]
    """Of the likelihood, with those of nuisance parameters."""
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
        pools, plan = session.pools, session.plan()
        search = session.search(plan)
        width = (plan.cluster and plan.cluster.workers) or pools.width
        pools.width = 1
        tally, costs, shares = with_remedies(
            lambda: Evaluator(plan, pools, Watchlist(), plan.run.fail_fast), functools.partial(_try_points, plan)
        )
    cost = sum(costs[name] * shares[name] for name in costs)
    step = plan.run.batch or 1
    if not search.sampler.streams:  # it may have a population of its own
        step = len(search.ask(step).get("run", [0]))
    if not plan.sampler.plugin.adaptive or (search.sampler.streams and plan.run.order == "arrival"):
        step = max(step, 8 * width)  # no batch waits for another
    advice = [*search.sampler.advice(cost), *_advice(plan, costs, step, width)]
    width = min(step, width) if cost * step > 0.01 and not pools.isolation.serial else 1
    return Check(
        parameters=list(plan.model.box.names),
        stages=[stage.name for stage in plan.model.stages],
        constraints=len(plan.model.bounds),
        terms=[term.name for term in plan.terms],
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


def _try_points(plan: Plan, evaluator: Evaluator) -> tuple[Tally, dict[str, float], dict[str, float]]:
    """Also gives each stage's seconds per point, and the share of the points that reached it."""
    evaluator.domains.check_box()
    pipeline, tally, reached = evaluator.pipeline, Tally(plan), Counter[str]()
    rng, spent, costs = np.random.default_rng(0), 0.0, dict[str, float]()
    size, repeats, earlier = 0, 0, dict(costs)
    for wanted in (*_SIZES, 0):
        if tally.evaluations > 1:  # the first point may have compiled something
            wanted = min(wanted, math.floor((_SECONDS - spent) * tally.evaluations / max(spent, 1e-9)))
        if wanted < 1 and (repeats or not any(cost > _JUMP * earlier.get(name, 0.0) for name, cost in costs.items())):
            break
        size, repeats, earlier = wanted if wanted >= 1 else size, repeats + (wanted < 1), dict(costs)
        seconds, unit = dict(pipeline.seconds), rng.random((size, len(plan.model.box.names)))
        batch = completed(evaluator.evaluate(evaluator.steps.from_unit(unit, tally.evaluations + np.arange(size))))
        spent += sum(pipeline.seconds.values()) - sum(seconds.values()) if tally.evaluations else 0.0
        tally.add(batch, np.zeros(size, dtype=np.int64))
        for stage in plan.model.stages:
            outputs = batch.matrix[plan.model.rows_of(stage.interface.provides)]
            ran = ~np.isnan(outputs).all(axis=0) | (batch.skipped == 0) & (batch.status <= Status.EXCLUDED)
            ran |= np.array([*(text.startswith(f"{stage.name}:") for _, text in batch.reasons), False])[batch.cause]
            if n := int(ran.sum()):
                reached[stage.name] += n
                costs[stage.name] = (pipeline.seconds[stage.name] - seconds.get(stage.name, 0)) / n
    completed(evaluator.finish())
    evaluator.conclude(ENOUGH)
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
