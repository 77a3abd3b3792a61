"""The samplers whose points are fixed beforehand."""

import itertools

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bsmscout.plugin import InputError
from bsmscout_plugins.samplers.grid import Grid
from bsmscout_plugins.samplers.random import Random
from bsmscout_plugins.samplers.sobol import Sobol
from samplers.stepping import Stepper, constant, feedback


def test_each_sobol_run_is_a_net_of_its_own():
    unit, _ = Stepper(Sobol, 2, runs=2, batch=12).steps(constant(0), 22, reload_every=5)
    runs = unit.reshape(22, 2, 12, 2).swapaxes(0, 1).reshape(2, -1, 2)[:, :256]
    for points in runs:
        assert len(np.unique((points * 16).astype(int), axis=0)) == 256  # one point in every cell
    assert len(np.unique(runs)) == runs.size


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 4), st.integers(5, 1500), st.integers(1, 5), st.integers(20, 200))
@example(3, 1000, 1, 64)  # 1000 ** (1 / 3) rounds below 10
@example(3, 999, 4, 64)
def test_the_runs_share_the_largest_full_grid(dimension, budget, runs, batch):
    stepper = Stepper(Grid, dimension, runs, batch, budget)
    proposals = [stepper.plugin.ask(np.arange(runs)) for _ in range(budget // batch + 2)]
    side = next(n for n in itertools.count(1) if (n + 1) ** dimension > budget)
    expected = list(itertools.product((np.arange(side) + 0.5) / side, repeat=dimension))
    assert sorted(tuple(point) for proposal in proposals for point in proposal.unit) == expected
    used = np.bincount(np.concatenate([proposal.run for proposal in proposals]), minlength=runs)
    assert (used <= stepper.context.budgets).all()


def test_the_first_points_of_a_grid_are_spread_over_the_box():
    unit, _ = Stepper(Grid, 3, batch=200, budget=10**6).step(constant(0))
    assert len(np.unique((unit * 2).astype(int), axis=0)) == 8


def test_a_grid_of_one_point_says_so():
    assert "centre alone. The next finer one needs 2^16" in Stepper(Grid, 16).sampler.advice(1.0)[0]


@pytest.mark.parametrize("kind", [Grid, Sobol])
def test_refuses_a_budget_beyond_its_limit(kind):
    with pytest.raises(InputError, match="at most"):
        Stepper(kind, 2, budget=10**10)


@pytest.mark.parametrize("kind", [Random, Sobol, Grid])
def test_points_do_not_depend_on_being_told(kind):
    told, untold = (Stepper(kind, 2, runs=2, batch=5) for _ in range(2))
    asked = []
    for _ in range(4):
        asked.append(untold.sampler.ask(np.arange(2), np.full(2, 5)).unit)
        untold.reload()
    assert not kind.adaptive
    assert np.array_equal(np.concatenate(asked), told.steps(constant(1), 4)[0])


def all_points(stepper):
    """Asks as the core does, until every run has proposed nothing."""
    runs, units, owners = np.arange(stepper.context.runs), [], []
    while len(runs):
        proposal = stepper.plugin.ask(runs)
        runs = np.unique(proposal.run)
        units.append(proposal.unit)
        owners.append(proposal.run)
    return np.concatenate(units), np.concatenate(owners)


@pytest.mark.parametrize(("steps", "sides"), [({0: 4, 2: 3}, (4, 8, 3)), ({0: 2, 1: 1, 2: 5}, (2, 1, 5))])
def test_a_grid_takes_each_discrete_value_once(steps, sides):
    unit, _ = all_points(Stepper(Grid, 3, runs=2, batch=7, budget=100, kinds={"steps": steps}))
    assert sorted(map(tuple, unit)) == list(itertools.product(*((np.arange(n) + 0.5) / n for n in sides)))


def test_a_grid_refuses_a_budget_below_its_discrete_values():
    with pytest.raises(InputError, match="at least 120 evaluations"):
        Stepper(Grid, 3, budget=100, kinds={"steps": {0: 4, 1: 30}})


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 3), st.integers(1, 9), st.integers(0, 100), st.sampled_from([0, 0.3, 0.95, 1]))
def test_a_grid_proposes_exactly_the_points_that_are_not_stored(runs, batch, first, share):
    whole, resumed = (Stepper(Grid, 2, runs, batch, budget=110) for _ in range(2))
    unit, run = all_points(whole)
    stored = (np.arange(100) < first) | (np.random.default_rng(first).random(100) < share)
    for piece in np.array_split(np.flatnonzero(stored), 3):
        resumed.plugin.learn(feedback(constant(0), unit[piece] + 1e-12, run[piece]))
    resumed.reload()
    assert sorted(map(tuple, all_points(resumed)[0])) == sorted(map(tuple, unit[~stored]))
    assert not resumed.sampler.findings().unsettled


def test_a_grid_says_when_other_stored_points_have_used_its_budget():
    stepper = Stepper(Grid, 2, budget=110)
    stepper.plugin.learn(feedback(constant(0), np.random.default_rng(0).uniform(-1, 2, (30, 2))))
    findings = stepper.sampler.findings()
    assert findings.unsettled
    assert "will lack 20 points" in findings.lines[1]
