"""The papers' samplers on discrete and periodic parameters, and going on from stored points."""

import numpy as np
import pytest

from bsmscout_plugins.samplers.cmaes import LockStepCMAES
from bsmscout_plugins.samplers.nsga2 import NSGA2
from bsmscout_plugins.samplers.pycma import PyCMA
from bsmscout_plugins.samplers.tpe import TPE
from samplers.stepping import Stepper, ball, constant, feedback

MIXED = {"steps": {0: 9, 1: 7, 2: 1}, "unordered": frozenset({1}), "periodic": frozenset({3})}
CATEGORY_COSTS = np.array([0.5, 3, 3, 3, 3, 3, 0])


def mixed(unit):
    """Least at the last whole number, in a category far from the second best, and at the end of the period."""
    number, category = (np.minimum(unit[:, axis] * k, k - 1).astype(int) for axis, k in [(0, 9), (1, 7)])
    return 1e-9 + (8 - number) / 8 + CATEGORY_COSTS[category] + np.sin(np.pi * unit[:, 3]) ** 2


@pytest.mark.parametrize("kind", [LockStepCMAES, PyCMA])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_narrow_gaussian_does_not_stall_on_steps(kind, seed):
    start = [[0.5 / 9, 0.5 / 7, 0.5, 0.01]]
    stepper = Stepper(kind, 4, seeds=start, kinds=MIXED, seed=seed, step=1e-3)
    assert stepper.steps(mixed, 70)[1].min() < 0.01


@pytest.mark.parametrize("kind", [LockStepCMAES, PyCMA])
def test_a_gaussian_crosses_the_end_of_a_period(kind):
    def beyond(unit):
        return 1e-9 + np.sin(np.pi * (unit[:, 0] - 0.1)) ** 2 + (unit[:, 1] - 0.5) ** 2

    unit, _ = Stepper(kind, 2, seeds=[[0.9, 0.5]], kinds={"periodic": frozenset({0})}).steps(beyond, 45)
    assert unit[-6:, 0] == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(("kind", "steps", "options"), [(TPE, 90, {}), (NSGA2, 15, {"population": 16})])
def test_optuna_sees_whole_numbers_and_categories(kind, steps, options):
    stepper = Stepper(kind, 4, kinds=MIXED, **options)
    unit, score = stepper.steps(mixed, steps)
    spaces = [type(each).__name__.removesuffix("Distribution") for each in stepper.plugin.space.values()]
    assert spaces == ["Int", "Categorical", "Int", "Float"]
    assert unit[:, :3] * [9, 7, 1] % 1 == pytest.approx(0.5)
    assert np.median(score[len(score) // 2 :]) < 1.5  # 3 by chance


@pytest.mark.parametrize("kind", [LockStepCMAES, PyCMA, TPE, NSGA2])
def test_goes_on_from_stored_points(kind):
    stepper = Stepper(kind, 3, batch=12)
    stored = np.random.default_rng(0).uniform(-0.2, 1.2, (3, 150, 3))
    stored[1, :60] = np.random.default_rng(1).normal(0.3, 0.02, (60, 3))
    for piece in (*stored, stored[0, :0], np.full((2, 3), 1.5)):
        stepper.sampler.learn(feedback(ball, piece))
    stepper.reload()
    unit, score = stepper.step(ball)
    assert ((unit >= 0) & (unit <= 1)).all()
    assert np.median(score) < 0.2  # 0.48 by chance


@pytest.mark.parametrize("kind", [LockStepCMAES, PyCMA, TPE, NSGA2])
@pytest.mark.parametrize(("count", "score"), [(1, 1.0), (20, np.inf)])
def test_bears_stored_points_of_no_use(kind, count, score):
    stepper = Stepper(kind, 2)
    stepper.sampler.learn(feedback(constant(score), np.random.default_rng(0).random((count, 2))))
    unit, _ = stepper.steps(ball, 2)
    assert len(np.unique(unit)) > 2
