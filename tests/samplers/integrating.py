"""Drives `uniform` or `posterior` on a known problem. Many seeds are affordable without a scan folder."""

import heapq
import itertools
from dataclasses import dataclass

import numpy as np

from bsmscout.expression import Expression
from bsmscout.plugin import CHI2_TOTAL, Bound, Feedback, Interval, Likelihood, Options, SamplerContext, Status, Term
from bsmscout.store.packing import pack, unpack
from bsmscout_plugins.samplers.posterior import Posterior
from bsmscout_plugins.samplers.uniform import Uniform


class Residuals(Likelihood):
    def residuals(self, *columns):
        return np.array(columns)


@dataclass
class Exploration:
    samplers: list
    unit: np.ndarray
    """Of every point."""
    busy: float = 1.0
    """The share of the time in which simulated workers had a point."""

    @property
    def findings(self):
        return type(self.samplers[0]).findings(self.samplers)


def columns_of(problem, unit):
    columns = {f"v{k}": row for k, row in enumerate(np.atleast_2d(problem.loss(unit)) if problem.loss else [])}
    if getattr(problem, "residuals", None):
        residuals = problem.residuals(unit)
        columns |= {f"r{k}": row for k, row in enumerate(residuals)} | {CHI2_TOTAL: (residuals**2).sum(axis=0)}
    elif hasattr(problem, "chi2"):
        columns[CHI2_TOTAL] = problem.chi2(unit)
    return columns


def limits_of(problem):
    return problem.limits or itertools.repeat((-np.inf, 0.0))


def context_of(problem, evaluations, seed, runs=1):
    columns = columns_of(problem, np.full((2, problem.dimension), 0.3))
    likelihood, bounds = Residuals(None, ()), []
    for name, limits in zip([name for name in columns if name[0] == "v"], limits_of(problem), strict=False):
        bounds.append(Bound(name, (name,), Interval(None)))
        bounds[-1].constraint.low, bounds[-1].constraint.high = limits
    residuals = tuple(Expression(name) for name in columns if name[0] == "r")
    likelihood.size = len(residuals)
    return SamplerContext(
        tuple(map(str, range(problem.dimension))),
        np.full(runs, evaluations // runs),
        np.random.SeedSequence(seed),
        Uniform.default_batch(evaluations, runs, problem.dimension),
        bounds,
        terms=[Term("all", likelihood, residuals)] * (CHI2_TOTAL in columns),
        **problem.kinds,
    )


def feedback_on(problem, unit, first, tags=()):
    columns, n = columns_of(problem, unit), len(unit)
    bounded = zip([row for name, row in columns.items() if name[0] == "v"], limits_of(problem), strict=False)
    violations = np.array([abs(row - row.clip(*limits)) for row, limits in bounded]).reshape(-1, n)
    loss, zeros = violations.sum(axis=0), np.zeros(n, dtype=int)
    status = np.select([np.isnan(loss), np.isinf(loss)], [Status.UNPHYSICAL, Status.FAILED], loss > 0).astype(np.int8)
    violations[:, ~np.isfinite(loss)], score = np.nan, np.where(np.isnan(loss), np.inf, loss)
    return Feedback(
        unit, zeros, first + np.arange(n), status, score, violations, zeros, columns, {}, tag=np.array(tags)
    )


def sampler_for(context):
    return (Posterior if context.terms else Uniform)(Options(), context)


def explore(problem, evaluations, seed, runs=1, reload_every=0):
    """In fixed order. With `reload_every`, a new sampler takes over between every so many asks and their tells."""
    context, samplers, units, count = context_of(problem, evaluations, seed, runs), [], [], 0
    for run in range(runs):
        sampler, end = sampler_for(context.for_run(run)), count + evaluations // runs
        while count < end:
            unit, tags = sampler.ask(min(context.batch, end - count))
            if reload_every and len(units) % reload_every == 0:
                saved, sampler = pack(sampler.state()), sampler_for(context.for_run(run))
                sampler.restore(unpack(saved))
            sampler.tell(feedback_on(problem, unit, count, tags))
            units.append(unit)
            count += len(unit)
        samplers.append(sampler)
    return Exploration(samplers, np.concatenate(units))


def explore_with_workers(problem, evaluations, seed, workers, slowness=lambda unit: 1.0, tick=0.0):
    """In order of arrival, with log-normal times (sigma 1). Results within `tick` of each other arrive together."""
    sampler, rng = sampler_for(context_of(problem, evaluations, seed).for_run(0)), np.random.default_rng(seed)
    running, units, now, worked, asked, told = [], [], 0.0, 0.0, 0, 0
    while told < evaluations:
        if count := min(workers - len(running), evaluations - asked):
            unit, tags = sampler.ask(count)
            for row, tag, time in zip(unit, tags, rng.lognormal(size=len(tags)) * slowness(unit), strict=True):
                heapq.heappush(running, (now + time, asked, tag, row))
                asked, worked = asked + 1, worked + time
        now, done = running[0][0] + tick, []
        while running and running[0][0] <= now:
            done.append(heapq.heappop(running))
        units.append(np.array([each[3] for each in done]))
        sampler.tell(feedback_on(problem, units[-1], told, [each[2] for each in done]))
        told += len(done)
    return Exploration([sampler], np.concatenate(units), worked / now / workers)
