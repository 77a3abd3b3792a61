"""Adaptive importance sampling: each round's mixture is fitted to the points of the rounds before it."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, StateFields
from bsmscout_plugins.samplers.integration import clustering, plan
from bsmscout_plugins.samplers.integration.estimate import LARGEST_SAMPLE, Estimate, pooled
from bsmscout_plugins.samplers.integration.importance import TRAINING, ImportanceRound
from bsmscout_plugins.samplers.integration.laplace import Linearisations
from bsmscout_plugins.samplers.integration.mixture import Component, Mixture
from bsmscout_plugins.samplers.integration.peaks import with_peaks
from bsmscout_plugins.samplers.integration.population import Population, resampled, thinned
from bsmscout_plugins.samplers.integration.saved import Saved

FADING = 0.7
"""The weights of the training points shrink by this factor from one round to the next."""
HEAVIEST_TAIL, FEWEST_EFFECTIVE = 0.25, 50
"""A round is sound if at most this share of its weight is in the tail, and its effective sample has this size."""
RARE = 4.0
"""A point is missed if ln(L / q) there is this much above the usual, and 1/2 more for each dimension."""
APART = 9.0
"""Beyond 3 times the usual distance from a component, a point is not at the edge of the sample."""
MOST_MISSED = 0.05
"""Importance sampling does not work while it misses more than this share of the points that the search found."""
CAUTION = 1.6
"""The factor on the variance. Rounds are not quite independent, and their largest weights are rarely seen."""
JUMP = 4.0
"""A round that is so many errors below the later ones lacked a part of the region. It is left out, with all before."""
CREEP = 2.0
"""The error has this multiple of a steady rise. A mixture that creeps along a valley lacks far more than it gains."""
MOST_COPIES = 16
"""So many missed points get a component of their own in one round."""
MOST_DIMENSIONS = 150
"""With more parameters, no budget would give enough points to fit the correlations."""
LEAST_LINEAR, MOST_LINEAR = 0.1, 0.8
"""The range of the share of the draws that the components from slopes get. Below it they are dropped."""


class AdaptiveSampling(Saved):
    """Rounds of importance sampling (Cappe et al., arXiv:0710.4242), and the points that train their mixtures."""

    FIELDS = StateFields(
        *("started", "first", "size", "step_size", "cost", "weights", "shares", "floor"),
        *("clusters", "fitted", "linear", "missed"),
    )
    PARTS: ClassVar = {
        "rounds": ImportanceRound,
        "estimates": Estimate,
        "training": Population,
        "latest": Population,
        "mixture": Mixture,
        "drawn": Mixture,
        "parabola": Linearisations,
    }

    def __init__(self, dimension: int) -> None:
        self.rounds: list[ImportanceRound] = []
        """Those with open points. Only the last proposes."""
        self.estimates: list[Estimate] = []
        """Of the rounds from the number `first` on. Those before it lacked a part of the region."""
        self.started = self.first = self.cost = 0
        self.size, self.step_size = 0.0, 1 / math.sqrt(dimension)
        self.training, self.weights = Population.unevaluated(0, dimension), np.zeros(0)
        self.latest, self.shares = Population.unevaluated(0, dimension), np.zeros(0)
        """The best sample that there is, with each point's share of the integral. The chains start from it."""
        self.floor = -math.inf
        """ln of the least integral that subset simulation allows."""
        self.mixture: Mixture | None = None
        self.drawn: Mixture | None = None
        """That of the last round, with its copies."""
        self.parabola: Linearisations | None = None
        self.missed = 0.0
        """The share of the search's valid points that it misses."""
        self.clusters = self.fitted = 0
        """The numbers of the mixture's first components: those of clusters, and with them those of peaks."""
        self.linear = 0.0
        """The share of the other components, which come from slopes or a parabola."""

    def begin(self, states: Population, shares: Floats, training: Floats, floor: float) -> None:
        """Start anew with this sample, whose weights for the fit are `training`."""
        if self.is_hopeless:
            self.training, self.weights = states[:0], self.weights[:0]
        self.training, self.weights = Population.joined([states, self.training]), np.append(training, self.weights)
        self.latest, self.shares, self.floor, self.mixture = states, shares, floor, None
        self.estimates, self.first, self.size, self.linear = [], self.started, self.size / 4, MOST_LINEAR

    def fit(self, periodic: Bools, slopes: Linearisations) -> None:
        patience = 1 + math.ceil(math.log2(self.clusters) / 2) if self.is_sound else 4
        clusters = clustering.fitted(self.training.unit, self.weights, periodic, patience, self.drawn)
        self.mixture = with_peaks(clusters, self.training, self.weights)
        self.clusters, self.fitted = len(clusters.shares), len(self.mixture.shares)
        slopes = slopes if len(slopes.unit) or self.parabola is None else self.parabola
        if len(slopes.unit) and self.linear > LEAST_LINEAR:
            self.mixture = self.mixture.joined(slopes.mixture(self.mixture.origin), self.linear)

    def islands(self, found: Floats) -> tuple[Floats, Ints]:
        """Of each island: its share of the sample, and how many of these points it holds.

        An island is a group of clusters that overlap at training points.
        """
        if self.mixture is None:
            return np.ones(1), np.array([len(found)])
        mixture, rows = self.mixture.first(self.clusters), slice(None, None, len(self.training) // 1500 + 1)
        parts = mixture.weigh(self.training.unit[rows])[1]
        shared = (parts > 0.01).astype(float)
        linked = (shared.T @ shared > 0) | np.eye(self.clusters, dtype=bool)
        group = np.unique(np.linalg.matrix_power(linked, self.clusters).argmax(axis=1), return_inverse=True)[1]
        shares = np.bincount(group, self.weights[rows] @ parts) / self.weights[rows].sum()
        owners = mixture.weigh(self._inwards(found))[1].argmax(axis=1)
        return shares, np.bincount(group[owners], minlength=len(shares))

    def _inwards(self, unit: Floats) -> Floats:
        """The solver ends on the faces of the cube, where probits are infinite. Go half way to the nearest value."""
        nearest = np.where(unit == 0, self.training.unit.min(axis=0), self.training.unit.max(axis=0))
        return np.where(unit % 1 == 0, (unit + nearest) / 2, unit)

    def misses(self, points: Population) -> tuple[Bools, Bools]:
        """Which valid points the mixture hardly ever draws, and which of those are not at the edge of the sample.

        A point with a high chi2 does not matter.
        """
        if self.mixture is None:
            return np.ones(len(points), dtype=bool), np.ones(len(points), dtype=bool)
        inside = self._inwards(points.unit)
        typical = self.latest[np.searchsorted(np.cumsum(self.shares), (np.arange(300) + 0.5) / 300 * self.shares.sum())]
        active = int((~self.mixture.idle).sum(axis=1).max())
        usual = np.median(-typical.chi2 / 2 - self.mixture.weigh(typical.unit)[0])
        excess = -points.chi2 / 2 - self.mixture.weigh(inside)[0] - usual
        rare = (excess > RARE + active / 2) & (points.chi2 <= self.latest.chi2.max())
        squares = self.mixture.squares(inside).min(axis=1)
        return rare, rare & ((squares > APART * (active + 3)) | (excess > 2 * RARE + active))

    def start_round(self, missed: Floats, budget: int, left: int, workers: int, rng: np.random.Generator) -> None:
        """Some missed points get a copy of a typical component, as islands often have similar shapes."""
        mixture, dimension = self.mixture, missed.shape[1]
        assert mixture is not None
        copies: list[Component] = []
        for each in resampled(mixture.typical(), MOST_COPIES, rng)[rng.permutation(MOST_COPIES)]:
            if len(missed):
                copies.append(mixture.copied(each, missed[0]))
                missed = missed[1:][Mixture.of(copies[-1:], mixture.origin).squares(missed[1:])[:, 0] > dimension]
        if copies:
            mixture = mixture.joined(Mixture.of(copies, mixture.origin), min(0.1 * len(copies), 0.4))
        growth = plan.GROWTH[self.works]
        self.size = max(self.size * growth, min(100 * (dimension + 2), budget / 30), budget / 200)
        draws, count, length = plan.round_shape(self.size, left, dimension, workers, not self.works)
        chains = self.latest[resampled(self.shares, count, rng)]
        self.rounds.append(ImportanceRound(self.started, mixture, draws, chains, length, self.step_size))
        self.started, self.cost = self.started + 1, self.cost + self.rounds[-1].cost

    def learn_from(self, ended: ImportanceRound, rng: np.random.Generator) -> None:
        """Take up the points of a round whose last few draws may still be open."""
        estimate, points, shares = ended.outcome()
        rows, self.shares = thinned(shares, TRAINING // 2, rng)
        self.latest, self.step_size, self.drawn = points[rows], ended.step_size, ended.mixture
        if self.mixture and self.fitted < len(self.mixture.shares):
            parts = self.mixture.weigh(self.latest.unit)[1]
            self.linear = min(float(self.shares @ parts[:, self.fitted :].sum(axis=1)), MOST_LINEAR)
        if self.linear > LEAST_LINEAR and len(points) > 1 and np.ptp(points.chi2) > 0:
            self.parabola = Linearisations.of_parabola(points.unit, points.chi2)
        weights = np.append(self.shares * min(estimate.effective, len(rows)), FADING * self.weights)
        rows, self.weights = thinned(weights * (weights > 1e-3), TRAINING, rng)
        self.training = Population.joined([self.latest, self.training])[rows]

    def close(self, ended: ImportanceRound, budget: int, rng: np.random.Generator) -> None:
        self.rounds.remove(ended)
        if ended.number >= self.first and ended.size >= FEWEST_EFFECTIVE:
            estimate = ended.outcome()[0]
            ((points, weights, _),) = estimate.parts
            rows, weights = thinned(weights, math.ceil(LARGEST_SAMPLE * ended.cost / budget), rng)
            self.estimates.append(replace(estimate, parts=[(points[rows], weights, 1.0)]))

    def _is_sound(self, each: Estimate) -> bool:
        return each.doubt <= HEAVIEST_TAIL and each.effective >= FEWEST_EFFECTIVE and each.log > self.floor

    @property
    def is_sound(self) -> bool:
        """Whether two of the last three rounds were."""
        return sum(map(self._is_sound, self.estimates[-3:])) >= 2

    @property
    def works(self) -> bool:
        return self.is_sound and self.missed <= MOST_MISSED

    @property
    def is_hopeless(self) -> bool:
        """Whether the draws missed most of the region for some rounds, as for a thin, curved sheet."""
        lost = sum(each.doubt > 0.95 or each.log < self.floor - 3 for each in self.estimates[-2:]) == 2
        return (
            lost
            or self.training.unit.shape[1] > MOST_DIMENSIONS
            or sum(each.doubt > 0.6 for each in self.estimates[-4:]) == 4
        )

    @property
    def is_improving(self) -> bool:
        last = self.estimates[-4:]
        return len(last) == 4 and last[-1].doubt < min(0.5, last[0].doubt) and last[-1].log > last[0].log

    @property
    def efficiency(self) -> float:
        return self.estimates[-1].effective / self.estimates[-1].cost

    def estimate(self) -> Estimate | None:
        """From the rounds since the mixture became about as good as it is. A rise among them adds to the error."""
        rounds = [each for each in self.estimates if each.log > self.floor]
        if len(rounds) < 2 - any(map(self._is_sound, rounds)) or self.is_hopeless:
            return None
        # A round counts by the best efficiency up to it, as its own is correlated with its result.
        best = np.maximum.accumulate([each.effective / each.cost for each in rounds])
        worth = best * [each.cost for each in rounds]
        first = min(int(np.searchsorted(np.cumsum(worth), 0.1 * worth.sum())), max(len(rounds) - 2, 0))
        for k in reversed(range(first + 1, len(rounds) * self._is_sound(rounds[-1]))):
            before, after = rounds[k - 1], pooled(rounds[k:], worth[k:])
            if after.log - before.log > JUMP * math.sqrt(before.variance + after.variance):
                first = k
                break
        rounds, worth, rise = rounds[first:], worth[first:], 0.0
        if len(rounds) > 1:
            half = int(np.clip(np.searchsorted(np.cumsum(worth), worth.sum() / 2), 1, len(worth) - 1))
            early, late = pooled(rounds[:half], worth[:half]), pooled(rounds[half:], worth[half:])
            rise = max(late.log - early.log, 0.0) ** 2 - CAUTION * (early.variance + late.variance)
        whole = pooled(rounds, worth)
        # For each part in the tail, or missed, as much again may be unseen in proportion to what was seen.
        unseen = sum((share / max(1 - share, 0.1)) ** 2 for share in (whole.doubt, self.missed))
        doubt = math.sqrt(unseen + CREEP**2 * max(rise, 0.0))
        return replace(whole, variance=CAUTION * whole.variance, doubt=doubt)
