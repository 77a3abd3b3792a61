"""Lock-step CMA-ES: against the `cma` package on standard functions, and on landscapes that stall a plain CMA-ES."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bsmscout.plugin import OptionError
from bsmscout_plugins.samplers.cmaes import LockStepCMAES
from samplers.stepping import Stepper, ball, constant

D = 8
TURN = np.linalg.qr(np.random.default_rng(0).normal(size=(D, D)))[0]


def quadratic(curvatures):
    return lambda unit: ((unit - 0.4) @ TURN) ** 2 @ curvatures


def rosenbrock(unit):
    x = 10 * unit - 5
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


STANDARD = {
    "sphere": quadratic(np.ones(D)),
    "ellipsoid": quadratic(np.logspace(0, 6, D)),
    "discus": quadratic(np.array([1e6] + [1] * (D - 1))),  # twice as slow without the active update
    "rosenbrock": rosenbrock,
}


def generations_to_solve(stepper, function):
    """For half of the runs."""
    solved = np.zeros(stepper.context.runs, dtype=bool)
    for generation in range(1500):
        solved |= stepper.step(function)[1].reshape(len(solved), -1).min(axis=1) < 1e-9
        if solved.mean() >= 0.5:
            return generation
    return np.inf


@pytest.mark.parametrize("name", STANDARD)
def test_converges_as_fast_as_cma(name):
    cma, function = pytest.importorskip("cma"), STANDARD[name]

    def reference(seed):
        rng = np.random.default_rng(seed)
        options = {"seed": np.nan, "randn": lambda *shape: rng.standard_normal(shape), "verbose": -9}
        strategy = cma.CMAEvolutionStrategy([0.5] * D, 0.1, options)
        while strategy.best.f >= 1e-9 and strategy.countiter < 800:
            points = strategy.ask()
            strategy.tell(points, list(function(np.array(points))))
        return strategy.countiter

    ours = generations_to_solve(Stepper(LockStepCMAES, D, runs=15, seeds=[[0.5] * D], step=0.1), function)
    assert ours < 1.25 * np.median([reference(seed) for seed in range(3)])


def test_converges_into_a_corner_of_the_box():
    assert generations_to_solve(Stepper(LockStepCMAES, 10, runs=8), lambda unit: unit.sum(axis=1)) < 450


def test_a_step_of_one_shrinks_in_many_dimensions():
    assert generations_to_solve(Stepper(LockStepCMAES, 60, runs=2), ball) < 400


@pytest.mark.parametrize("score", [0, 1, np.inf])
def test_thousands_of_flat_generations_still_fill_the_box(score):
    unit, _ = Stepper(LockStepCMAES, 4).steps(constant(score), 3000)
    late = unit[-4000:]
    assert np.isfinite(unit).all()
    assert np.abs(np.sort(late, axis=0) - np.linspace(0, 1, 4000)[:, None]).max() < 0.15


def test_widening_spreads_a_run_over_its_valid_region():
    def cells(widen):
        unit, score = Stepper(LockStepCMAES, 3, widen=widen).steps(ball, 1500)
        return len(np.unique((unit[score == 0][-2000:] * 50).astype(int), axis=0))

    assert cells(True) > max(350, 2 * cells(False))  # the ball holds about 520 cells


def test_parameters_that_do_not_matter_stay_spread():
    unit, _ = Stepper(LockStepCMAES, 5).steps(lambda unit: ball(unit[:, :2]), 3000)
    assert unit[-4000:, 2:].std(axis=0).min() > 0.15


def test_stays_with_a_thin_physical_slab():
    def slab(unit):
        return np.where(np.abs(unit[:, 0] - 0.3) < 5e-4, 0, np.inf)

    _, score = Stepper(LockStepCMAES, 5).steps(slab, 1500)
    assert (score[-2000:] == 0).mean() > 0.5


def test_restarts_from_the_bottom_of_an_invalid_minimum():
    stepper = Stepper(LockStepCMAES, 3)
    stepper.steps(lambda unit: 1 + ((unit - 0.3) ** 2).sum(axis=1), 500)
    assert stepper.restarts >= 2


def test_patience_restarts_only_runs_without_valid_points():
    barren, fertile = (Stepper(LockStepCMAES, 3, runs=2, patience=10) for _ in range(2))
    barren.steps(constant(1), 35)
    fertile.steps(constant(0), 35)
    assert (barren.restarts, fertile.restarts) == (6, 0)


def test_a_stalled_run_restarts_ever_more_rarely_and_a_slow_one_never():
    rng, falling = np.random.default_rng(0), iter(0.997 ** np.arange(1000))
    stalled, slow = Stepper(LockStepCMAES, 3), Stepper(LockStepCMAES, 3)
    stalled.steps(lambda unit: 1 + 1e-3 * rng.random(len(unit)), 700, reload_every=50)
    slow.steps(lambda unit: 1e-30 * next(falling) * (1 + 1e-3 * rng.random(len(unit))), 700, reload_every=50)
    assert (stalled.restarts, slow.restarts) == (2, 0)  # after 132 and 264 generations, and next after 528


def test_each_run_starts_close_to_a_seed():
    unit, _ = Stepper(LockStepCMAES, 2, runs=40, seeds=[[0.2, 0.2], [0.7, 0.7]]).step(ball)
    by_run = unit.reshape(40, -1)
    seed = np.where(by_run[:, :1] < 0.45, 0.2, 0.7)
    assert len(np.unique(seed)) == 2
    assert (by_run - seed).std() == pytest.approx(0.01, rel=0.15)


def test_refuses_more_state_than_it_can_checkpoint():
    with pytest.raises(OptionError, match="limit is 20,000,000"):
        Stepper(LockStepCMAES, 100, runs=5000)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 6), st.integers(4, 40), st.lists(st.floats(min_value=0), min_size=1, max_size=50))
def test_any_scores_leave_a_sound_gaussian(dimension, population, scores):
    stepper, rng = Stepper(LockStepCMAES, dimension, runs=2, population=population), np.random.default_rng(0)
    unit, _ = stepper.steps(lambda unit: rng.choice(scores, len(unit)), 150)
    assert ((unit >= 0) & (unit <= 1)).all()
    assert np.linalg.eigvalsh(stepper.plugin.covariance).min() > -1e-12
