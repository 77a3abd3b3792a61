"""The samplers on Optuna and `cma`, beyond the contract suite."""

import numpy as np
import pytest

from bsmscout_plugins.samplers.nsga2 import NSGA2
from bsmscout_plugins.samplers.pycma import PyCMA
from bsmscout_plugins.samplers.tpe import TPE
from samplers.stepping import Stepper, ball, constant


@pytest.mark.parametrize(
    ("kind", "steps", "options"),
    [(TPE, 100, {}), (TPE, 25, {"batch": 4}), (TPE, 100, {"multivariate": False}), (NSGA2, 12, {}), (PyCMA, 40, {})],
)
def test_finds_a_ball_far_more_often_than_chance(kind, steps, options):
    _, score = Stepper(kind, 2, **options).steps(ball, steps)
    assert (score[len(score) // 2 :] == 0).mean() > 4 * np.pi * 0.1**2


@pytest.mark.parametrize(("kind", "steps"), [(TPE, 300), (NSGA2, 6)])
def test_samples_at_random_until_a_point_is_physical(kind, steps):
    unit, _ = Stepper(kind, 3).steps(constant(np.inf), steps)
    assert len(np.unique(unit)) == unit.size
    assert np.abs(np.sort(unit, axis=0) - np.linspace(0, 1, 300)[:, None]).max() < 0.12


def test_tpe_says_when_it_will_cost_more_than_the_model():
    assert not Stepper(TPE, 4, budget=2000).sampler.advice(1.0)
    assert "from the start" in Stepper(TPE, 4, budget=2000).sampler.advice(1e-6)[0]
    assert "after about" in Stepper(TPE, 16, budget=50_000).sampler.advice(0.01)[0]
    assert not Stepper(TPE, 16, budget=50_000).sampler.advice(0.05)


def test_tpe_forgets_all_but_the_latest_and_the_best_and_resumes_exactly():
    def bowl(unit):
        return np.abs(unit[:, 0] - 0.3)

    whole, broken = (Stepper(TPE, 1, batch=20, memory=500, startup=500) for _ in range(2))
    unit, score = whole.steps(bowl, 26)
    assert set(whole.plugin.history[:, 1]) == {*score[-375:], *np.sort(score)[:25]}
    assert np.array_equal([*unit, *whole.step(bowl)[0]], broken.steps(bowl, 27, reload_every=25)[0])


def test_optunas_logging_is_left_as_it_was(capfd):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.INFO)
    Stepper(NSGA2, 2).steps(ball, 2)
    assert (optuna.logging.get_verbosity(), capfd.readouterr().err) == (optuna.logging.INFO, "")


@pytest.mark.parametrize(
    ("options", "distinct"), [({}, True), ({"repeats": True}, False), ({"mutation": 0, "crossover": 0}, False)]
)
def test_nsga2_repeats_no_point_unless_asked_or_forced_to(options, distinct):
    unit, _ = Stepper(NSGA2, 2, population=10, **options).steps(ball, 12, reload_every=5)
    assert (len(np.unique(unit, axis=0)) == 120) == distinct


def test_nsga2_selects_in_one_parameter():
    _, score = Stepper(NSGA2, 1, population=20, repeats=True).steps(ball, 10)
    assert (score[100:] == 0).mean() > 2 * 0.2


def test_nsga2_keeps_the_whole_front_of_a_vector_loss():
    def opposed(unit):
        return np.column_stack([unit[:, 0], 1 - unit[:, 0]]) + unit[:, 1:].sum(axis=1, keepdims=True)

    stepper = Stepper(NSGA2, 3, population=20)
    stepper.steps(opposed, 30, reload_every=10)
    parents = stepper.plugin.parents
    assert np.ptp(parents[:, 0]) > 0.85
    assert np.median(parents[:, 1:]) < 0.1


def test_pycma_starts_as_the_paper_does():
    unit, _ = Stepper(PyCMA, 4, population=500).step(ball)
    assert unit.mean() == pytest.approx(0.5, abs=0.02)
    assert unit.std() == pytest.approx(1 / 6, rel=0.06)


@pytest.mark.parametrize("score", [0, np.inf])
def test_pycma_doubles_its_population_only_after_a_long_flat_stretch(score):
    stepper = Stepper(PyCMA, 4)
    sizes = [len(stepper.step(constant(score))[0]) for _ in range(44)]
    assert sizes == [8] * 25 + [16] * 18 + [32]  # 10 + 30 d / population generations each


@pytest.mark.parametrize(("dimension", "steps"), [(1, 120), (3, 200), (40, 30), (300, 9)])
def test_pycma_resumes_exactly_across_restarts(dimension, steps):
    def pitted(unit):
        return np.where(unit[:, 0] > 0.6, np.inf, 1 + ((unit - 0.3) ** 2).sum(axis=1))

    whole, broken = Stepper(PyCMA, dimension), Stepper(PyCMA, dimension)
    assert np.array_equal(whole.steps(pitted, steps)[0], broken.steps(pitted, steps, reload_every=7)[0])
    assert whole.restarts > 0 or dimension >= 40


def test_tpe_as_in_the_paper_spreads_its_valid_points_and_resumes_exactly():
    def slab(unit):
        return np.maximum(0, np.abs(unit[:, 0] - 0.5) - 0.2)

    paper, _ = Stepper(TPE, 3, paper=True).steps(slab, 120)
    assert paper[60:, 1:].std(axis=0).min() > 0.27  # nearly the 0.29 of uniform points
    assert np.array_equal(Stepper(TPE, 3, paper=True).steps(slab, 24, reload_every=7)[0], paper[:24])
