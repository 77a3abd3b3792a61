"""The parts that `uniform` and `posterior` share, each against a property that it must have."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bsmscout_plugins.samplers.integration.adaptation import AdaptiveSampling
from bsmscout_plugins.samplers.integration.clustering import fitted
from bsmscout_plugins.samplers.integration.estimate import Z95, Estimate
from bsmscout_plugins.samplers.integration.families import Families
from bsmscout_plugins.samplers.integration.gaps import Groups
from bsmscout_plugins.samplers.integration.importance import ImportanceRound
from bsmscout_plugins.samplers.integration.moves import DifferentialMoves
from bsmscout_plugins.samplers.integration.population import Population, thinned

few = settings(max_examples=8, derandomize=True, deadline=None)


@few
@given(st.integers(1, 12), st.floats(1e-3, 1), st.floats(0, 1), st.integers(0, 1000))
def test_moves_are_as_likely_as_their_reverses(dimension, size, correlation, seed):
    """Then, whatever the guides, they keep uniform points uniform: in the cube, and in any part of it."""
    rng, count = np.random.default_rng(seed), 20_000
    guides = correlation * rng.random((count, 1)) + (1 - correlation) * rng.random((count, dimension))
    sizes, kinds = size * rng.uniform(0.1, 1, (3, 3 + dimension)), rng.random((2, dimension)) < 0.3
    moves, unit = DifferentialMoves(guides, sizes, np.array([0, 3, 9000, count]), *kinds), rng.random(guides.shape)
    moved = moves.propose(unit, np.arange(count), *rng.integers(3, size=(2, count)), 100, rng)[0]
    assert moved.min() >= 0 and moved.max() <= 1
    for part in (lambda x: x[:, 0] < 0.1, lambda x: x[:, 0] + x[:, -1] < 0.5, lambda x: x[:, 0] - x[:, -1] > 0.5):
        entering, leaving = np.sum(part(moved) & ~part(unit)), np.sum(part(unit) & ~part(moved))
        assert abs(entering - leaving) <= 4 * np.sqrt(entering + leaving)


def some_mixture(rng, dimension):
    """With idle, curved and plain dimensions, and a cluster across the end of a period."""
    scales = rng.choice([0.03, 0.1, 5], (2, 1, dimension))
    unit = (rng.random((2, 1, dimension)) ** 3 + scales * rng.standard_normal((2, 150, dimension))).reshape(300, -1) % 1
    return fitted(unit, np.ones(300), rng.random(dimension) < 0.5, 1, None)


@few
@given(st.integers(1, 4), st.integers(0, 1000))
def test_a_mixture_draws_with_its_own_density(dimension, seed):
    """The mean of min(1, 1 / q) over its draws is that of min(q, 1) over the cube."""
    rng = np.random.default_rng(seed)
    mixture = some_mixture(rng, dimension)
    unit, tries = mixture.draw(20_000, rng)
    drawn, plain = mixture.weigh(unit)[0], mixture.weigh(rng.random(unit.shape))[0]
    assert np.exp(-drawn.clip(0)).sum() / tries == pytest.approx(np.exp(plain.clip(max=0)).mean(), abs=0.012)


@few
@given(st.integers(1, 4), st.integers(0, 1000))
def test_the_chains_of_a_round_keep_uniform_points_uniform_and_correct_a_poor_mixture(dimension, seed):
    rng, count = np.random.default_rng(seed), 3000

    def valid(unit):
        return Population(unit, np.zeros(len(unit)), np.zeros(len(unit)), np.arange(len(unit)))

    own = ImportanceRound(0, some_mixture(rng, dimension), count, valid(rng.random((count, dimension))), 10, 1.0)
    while not own.has_ended():
        unit, rows = own.ask(2 * count, rng)
        own.tell(rows, valid(unit), np.zeros(len(rows), dtype=bool), rng)
    assert np.abs(np.sort(own.chains.unit, axis=0) - np.linspace(0, 1, count)[:, None]).max() < 0.04
    assert abs(own.outcome()[0].log) < 0.12


def estimate_after(logs, costs):
    """Of rounds in which a fifth of the evaluations are effective."""
    sampling = AdaptiveSampling(2)
    sampling.estimates = [
        Estimate(log, 5 / cost, cost=cost, effective=cost / 5) for log, cost in zip(logs, costs, strict=True)
    ]
    return sampling.estimate()


def test_the_error_of_rounds_that_still_rise_reaches_their_limit():
    costs = 800 * 1.4 ** np.arange(9)
    found = estimate_after(-45 / np.sqrt(np.cumsum(costs)), costs)
    assert -Z95 * found.error < found.log < -0.2


def test_rounds_before_an_island_was_found_are_left_out():
    found = estimate_after([-0.7, -0.7, -0.7, 0, 0, 0], [5000] * 6)
    assert found.log == pytest.approx(0) and found.error < 0.03


def test_thinning_keeps_the_means():
    rng = np.random.default_rng(0)
    weights = rng.lognormal(0, 2, 20_000)
    rows, kept = thinned(weights, 2000, rng)
    assert len(rows) <= 2000 and kept.sum() == pytest.approx(weights.sum(), rel=0.02)
    assert kept[weights[rows] < 1].sum() == pytest.approx(weights[weights < 1].sum(), rel=0.3)


def test_a_gap_is_found_among_idle_parameters_and_only_where_there_is_one():
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.standard_normal((12, 12)))[0]
    unit, before = rng.random((2, 400, 12)) * np.append(1e-3, np.ones(11))
    travel = (unit - before) @ turn
    assert not Groups.among(unit @ turn, travel, 1.25).group.any()
    unit[:2, 0] += 0.02
    group = Groups.among(unit @ turn, travel, 1.25).of(unit @ turn)
    assert group[0] == group[1] and (group[2:] == 1 - group[0]).all()


def test_the_error_sees_chains_that_do_not_mix():
    """Over four levels, luck that lasts adds up as 4^2, and fresh luck as 4."""
    rng = np.random.default_rng(0)
    lasting, fresh, luck = Families.separate(2000), Families.separate(2000), rng.poisson(20, (4, 2000))
    for level in range(4):
        lasting, fresh = lasting.credited(luck[0]), fresh.credited(luck[level])
    assert fresh.moments()[0] == pytest.approx(4 / luck[0].sum(), rel=0.1)
    assert lasting.moments()[0] == pytest.approx(16 / luck[0].sum(), rel=0.1)
