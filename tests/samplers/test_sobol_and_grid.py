"""The samplers whose points are fixed beforehand."""

import itertools

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bsmscout.plugin import InputError
from bsmscout_plugins.samplers.grid import Grid
from bsmscout_plugins.samplers.sobol import Sobol
from samplers.stepping import Stepper, constant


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
