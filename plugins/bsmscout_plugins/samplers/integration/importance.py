"""One round of importance sampling, with Markov chains that measure what the draws miss."""

import math
from typing import ClassVar

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, StateFields
from bsmscout_plugins.samplers.integration.estimate import Estimate
from bsmscout_plugins.samplers.integration.mixture import Mixture
from bsmscout_plugins.samplers.integration.moves import ACCEPTANCE
from bsmscout_plugins.samplers.integration.population import Buffer, Population, effective_size, log_sum
from bsmscout_plugins.samplers.integration.saved import Saved

TRAINING = 12_000
"""So many points are kept with their coordinates, to fit the next mixture to."""
SHAPED, ALONG_COMPONENT, ALONG_CUBE = range(3)
TURNS = np.array([SHAPED, ALONG_COMPONENT, SHAPED, ALONG_CUBE, SHAPED])
"""Each chain takes the kinds of step in this order."""
HEAVY = 0.2
"""The weight beyond this share of the cut counts as poorly covered."""
SNAPSHOTS = 4
"""So many states of each chain count."""


class ImportanceRound(Saved):
    """Draws from a fixed mixture q have the weights w = L / q, whose mean is the integral Z.

    Where q is far too low, a few rare draws would carry much of Z, and a run without them would be too low and not
    know it. So weights are cut at c, and chains that sample the integrand itself measure what the cut leaves out:
    Z = E_q[min(w, c)] / E_chains[min(1, c / w)]. This is bridge sampling (Meng and Wong, Stat. Sinica 6 (1996) 831).
    At the chosen c, a draw weighs at most as much as one chain.
    """

    FIELDS = StateFields(
        *("number", "size", "asked", "told", "tries", "failed", "length", "steps", "waiting", "component"),
        *("log_part", "step_size", "used"),
    )
    PARTS: ClassVar = {
        "mixture": Mixture,
        "chains": Population,
        "snapshots": Population,
        "points": Buffer,
        "log_weights": Buffer,
        "units": Buffer,
        "chi2": Buffer,
    }

    def __init__(
        self, number: int, mixture: Mixture, size: int, chains: Population, length: int, step_size: float
    ) -> None:
        count, dimension = chains.unit.shape
        self.number, self.mixture, self.size = number, mixture, size
        self.asked = self.told = self.tries = self.failed = 0
        self.used = False
        """Whether the next mixture has learnt from it."""
        self.points, self.log_weights = Buffer(dtype=np.int64), Buffer()
        """These are of the valid draws. The first of them also have their `units` and `chi2` kept."""
        self.units, self.chi2 = Buffer(dimension), Buffer()
        self.chains, self.length, self.step_size = chains, length, step_size
        self.steps, self.waiting = np.zeros(count, dtype=np.int64), np.zeros(count, dtype=bool)
        self.component, self.log_part = np.zeros(count, dtype=np.int64), np.zeros(count)
        self.snapshots = chains[np.repeat(np.arange(count), SNAPSHOTS)]

    @property
    def cost(self) -> int:
        return self.size + self.length * len(self.chains)

    def has_ended(self, stragglers: int = 0) -> bool:
        """Whether all results but those of so many draws are in."""
        return self.asked == self.size <= self.told + stragglers and bool(self.steps.min() >= self.length)

    def ask(self, count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """A draw has the number after that of the last chain."""
        rows = np.flatnonzero(~self.waiting & (self.steps < self.length))
        rows = rows[np.argsort(self.steps[rows], kind="stable")[:count]]
        units = [self._step(rows, rng) if len(rows) else self.chains.unit[:0]]
        if draws := min(count - len(rows), self.size - self.asked):
            unit, tries = self.mixture.draw(draws, rng)
            self.asked, self.tries = self.asked + draws, self.tries + tries
            units.append(unit)
        return np.concatenate(units), np.append(rows, np.full(draws, len(self.chains)))

    def _step(self, rows: Ints, rng: np.random.Generator) -> Floats:
        """A step has the shape of a component, which is chosen by its part in the density where the chain is.

        Some steps are long and along one axis, of that component or of the cube. They find where the mixture is too
        narrow.
        """
        unit, each = self.chains.unit[rows], np.arange(len(rows))
        parts = self.mixture.weigh(unit)[1]
        chosen = (np.cumsum(parts, axis=1)[:, :-1] < rng.random((len(rows), 1))).sum(axis=1)
        kind, axis = TURNS[(rows + self.steps[rows]) % len(TURNS)], rng.integers(unit.shape[1], size=len(rows))
        white, size = rng.standard_normal(unit.shape), 10 ** rng.random(len(rows))
        white[kind != SHAPED] *= np.arange(unit.shape[1]) == axis[kind != SHAPED, None]
        straight = (unit + white * size[:, None] ** 2 / 100) % 1
        white *= np.where(kind == SHAPED, self.step_size / 3 * size, size)[:, None]
        moved, log_jacobian = self.mixture.stepped(unit, chosen, white)
        self.waiting[rows], self.component[rows] = True, chosen
        self.log_part[rows] = np.log(parts[each, chosen]) - log_jacobian
        return np.where((kind == ALONG_CUBE)[:, None], straight, moved)

    def tell(self, rows: Ints, results: Population, failed: Bools, rng: np.random.Generator) -> None:
        drawn, valid = rows == len(self.chains), results.valid
        self.told += int(np.count_nonzero(drawn))
        self.failed += int(np.count_nonzero(failed & drawn))
        if len(found := results[drawn & valid]):
            self.points.extend(found.point)
            self.log_weights.extend(-found.chi2 / 2 - self.mixture.weigh(found.unit)[0])
            room = TRAINING - len(self.units)
            self.units.extend(found.unit[:room])
            self.chi2.extend(found.chi2[:room])
        if not drawn.all():
            self._move(rows[~drawn], results[~drawn], rng)

    def _move(self, rows: Ints, candidates: Population, rng: np.random.Generator) -> None:
        """The rule of Metropolis and Hastings, as the way back would choose its component with another chance."""
        accepted, kind = candidates.valid, TURNS[(rows + self.steps[rows]) % len(TURNS)]
        back = self.mixture.weigh(candidates.unit[accepted])[1]
        chains = rows[accepted]
        back = np.log(np.maximum(back[np.arange(len(back)), self.component[chains]], 1e-300))
        rise = (candidates.chi2[accepted] - self.chains.chi2[chains]) / 2
        rise += (self.log_part[chains] - back) * (kind[accepted] != ALONG_CUBE)
        accepted[accepted] = rise <= rng.standard_exponential(len(chains))
        self.chains[rows[accepted]] = candidates[accepted]
        surplus = (accepted[kind == SHAPED] - ACCEPTANCE).sum()
        self.step_size = min(self.step_size * math.exp(2 * surplus / len(self.chains)), 2.0)
        self.waiting[rows] = False
        self.steps[rows] += 1
        # The last state of each fifth of the steps but the first is kept.
        place = np.maximum((self.steps[rows] - 1) * (SNAPSHOTS + 1) // self.length - 1, 0)
        self.snapshots[rows * SNAPSHOTS + place] = self.chains[rows]

    def _shares(self) -> tuple[float, Floats, Floats]:
        """ln Z, and the share of it that each valid draw and each snapshot has."""
        draws = self.log_weights.rows - math.log(self.tries * self.told / self.asked)
        states = -self.snapshots.chi2 / 2 - self.mixture.weigh(self.snapshots.unit)[0] - math.log(self.tries)
        log = log_sum(draws)
        if not len(draws):
            return log, draws, np.full(len(states), 1 / len(states))
        for _ in range(8):
            cut = log - math.log(len(self.chains))
            covered = np.minimum(cut - states, 0)
            log = log_sum(np.minimum(draws, cut)) - log_sum(covered) + math.log(len(states))
        return log, np.exp(np.minimum(draws, cut) - log), -np.expm1(covered) / len(states)

    def outcome(self) -> tuple[Estimate, Population, Floats]:
        """The estimate, and points with their shares for the next round."""
        log, draws, states = self._shares()
        covered, count = max(1 - float(states.sum()), 1e-6), len(self.chains)
        of_chains = states.reshape(count, SNAPSHOTS).sum(axis=1)
        # Chains that all lie among the draws still leave room for a part that would hold half a chain.
        variance = (draws @ draws + count * of_chains.var() + 0.25 / count**2) / covered**2 - 1 / self.tries
        effective = effective_size(np.append(draws, of_chains))
        left_out = np.flatnonzero(states)
        sample = np.append(self.points.rows, self.snapshots.point[left_out]), np.append(draws, states[left_out]), 1.0
        failure = self.failed / max(len(draws), 1)
        # As much may be missing as lies in the tail of the weights.
        tail = 1 - covered + float(np.maximum(draws - HEAVY / count, 0).sum())
        estimate = Estimate(log, max(float(variance), 0.0), 0.0, self.cost, effective, failure, [sample], tail)
        kept = len(self.units)
        drawn = Population(self.units.rows, np.zeros(kept), self.chi2.rows, self.points.rows[:kept])
        shares = draws[:kept] * covered / max(draws[:kept].sum(), 1e-300)
        return estimate, Population.joined([drawn, self.snapshots]), np.append(shares, states)
