"""A mixture of Student distributions in the unit cube, as the proposal of importance sampling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, ndtr, ndtri

from bsmscout.plugin import Bools, Floats, Ints, State, StateFields
from bsmscout_plugins.samplers.integration.saved import Saved

DEFENSIVE = 0.02
"""The share of the draws that come from the whole box, which bounds every weight (Hesterberg 1995)."""
SPARE_FREEDOM = 8
"""A component has this many more degrees of freedom than dimensions. Fewer would waste draws in the tails."""
UNIFORM_WIDTH = 1 / math.sqrt(12)
"""The standard deviation of a uniform coordinate."""
_CHUNK = 2**16
"""Numbers that fit into the processor's cache."""


def probit(unit: Floats) -> Floats:
    """The coordinate in which a uniform distribution is a Gaussian, and the faces of the cube are infinitely far."""
    return np.asarray(ndtri(np.clip(unit, 1e-15, 1 - 1e-15)))


@dataclass
class Component:
    """It is uniform in its idle dimensions. In the others it is a Student distribution, of the probit where curved."""

    weight: float
    centre: Floats
    root: Floats
    """root.T @ root is the scale matrix. Idle dimensions have `UNIFORM_WIDTH` and no correlations."""
    idle: Bools
    curved: Bools
    cost: float = 0.0
    """If it was fitted: the weight times the -ln(density) that is expected at a new point."""


@dataclass
class Mixture(Saved):
    """The first index of each array but `origin` is the component."""

    shares: Floats
    centres: Floats
    roots: Floats
    idle: Bools
    curved: Bools
    origin: Floats
    """Coordinates count from here: 0, or for a periodic dimension the place at which the circle is cut open."""

    FIELDS = StateFields("shares", "centres", "roots", "idle", "curved", "origin")

    @classmethod
    def of(cls, components: Sequence[Component], origin: Floats) -> "Mixture":
        # Small components get more than their share, so that one that was underestimated can grow.
        shares = np.array([each.weight for each in components]) ** 0.8
        rest = [np.array([getattr(each, name) for each in components]) for name in ("centre", "root", "idle", "curved")]
        return cls(shares / shares.sum(), rest[0], rest[1], rest[2], rest[3], origin)

    def __post_init__(self) -> None:
        active = (~self.idle).sum(axis=1)
        self._freedom, self._power = active + SPARE_FREEDOM, active + SPARE_FREEDOM / 2
        whitening = (np.linalg.inv(self.roots) * ~self.idle[:, None, :])[:, :, ~self.idle.all(axis=0)]
        self._offsets = np.einsum("ki,kij->jk", self.centres, whitening).ravel()
        # One matrix takes the plain coordinates and the probits to the white coordinates of all components.
        kinds = ~self.idle & ~self.curved, self.curved
        self._plain, self._probits = (np.flatnonzero(kind.any(axis=0)) for kind in kinds)
        rows = np.concatenate([(whitening * kind[:, :, None])[:, kind.any(axis=0)] for kind in kinds], axis=1)
        self._whitening = rows.transpose(1, 2, 0).reshape(rows.shape[1], len(self._offsets))
        log_size = np.linalg.slogdet(self.roots)[1] - self.idle.sum(axis=1) * math.log(UNIFORM_WIDTH)
        log_norm = gammaln(self._power) - gammaln(self._freedom / 2) - active / 2 * np.log(self._freedom * math.pi)
        stretch = self.curved.sum(axis=1) * math.log(2 * math.pi) / 2
        self._log_peaks = np.log((1 - DEFENSIVE) * self.shares) + log_norm - log_size + stretch

    def restore(self, state: State) -> None:
        super().restore(state)
        self.__post_init__()

    def joined(self, other: "Mixture", share: float) -> "Mixture":
        """With the components of another, which get this share of the draws."""
        names = ("centres", "roots", "idle", "curved")
        arrays = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names}
        return replace(self, shares=np.append((1 - share) * self.shares, share * other.shares), **arrays)

    def first(self, count: int) -> "Mixture":
        arrays = {name: getattr(self, name)[:count] for name in ("centres", "roots", "idle", "curved")}
        return replace(self, shares=self.shares[:count] / self.shares[:count].sum(), **arrays)

    def typical(self) -> Floats:
        """How well each component serves as a model of an island. One that spans several islands has a low peak."""
        return np.asarray(self.shares**2 * np.exp(np.minimum(self._log_peaks - np.median(self._log_peaks), 1)))

    def copied(self, each: int, unit: Floats) -> Component:
        """One of the components, moved to this point."""
        centre = np.where(self.curved[each], probit(self._shifted(unit)).clip(-2.5, 2.5), self._shifted(unit))
        return Component(1.0, centre, self.roots[each], self.idle[each], self.curved[each])

    def _shifted(self, unit: Floats) -> Floats:
        shifted = unit - self.origin
        return shifted + (shifted < 0)

    def _squares(self, unit: Floats) -> tuple[Floats, Floats]:
        shifted, count = self._shifted(unit), len(self.shares)
        probits = probit(shifted[:, self._probits])
        coordinates = np.hstack([shifted[:, self._plain], probits])
        squares, rows = np.empty((len(unit), count)), _CHUNK // max(len(self._offsets), 1) + 1
        for start in range(0, len(unit), rows):
            white = coordinates[start : start + rows] @ self._whitening
            white -= self._offsets
            white = white.reshape(len(white), len(self._offsets) // count, count)
            np.einsum("ijk,ijk->ik", white, white, out=squares[start : start + rows])
        return squares, probits

    def squares(self, unit: Floats) -> Floats:
        """Shape (n, components): the squared Mahalanobis distances."""
        return self._squares(unit)[0]

    def weigh(self, unit: Floats) -> tuple[Floats, Floats]:
        """ln of the density at each point, and the part that each component has in it."""
        squares, probits = self._squares(unit)
        parts = self._log_peaks - self._power * np.log1p(squares / self._freedom)
        parts += probits**2 / 2 @ self.curved[:, self._probits].T
        largest = parts.max(axis=1, keepdims=True)
        parts = np.exp(parts - largest)
        total = parts.sum(axis=1, keepdims=True)
        return np.logaddexp(largest + np.log(total), math.log(DEFENSIVE))[:, 0], parts / total

    def _shaped(self, white: Floats, components: Ints) -> Floats:
        for each in np.unique(components):
            rows = np.flatnonzero(components == each)
            white[rows] = white[rows] @ self.roots[each]
        return white

    def stepped(self, unit: Floats, components: Ints, white: Floats) -> tuple[Floats, Floats]:
        """The points after steps with the shapes of these components, and ln of the Jacobian of each step."""
        shifted, curved, steps = self._shifted(unit), self.curved[components], self._shaped(white, components)
        moved, probits = shifted + steps, np.zeros_like(steps)
        probits[curved] = probit(shifted[curved])
        moved[curved] = ndtr(probits[curved] + steps[curved])
        return (moved + self.origin) % 1, -(curved * steps * (probits + steps / 2)).sum(axis=1)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, int]:
        """So many points within the cube, and the number of draws that it took. Those outside cost no evaluation."""
        found, tries, wanted = [], 0, count
        while count:
            size = min(int(1.1 * count * (tries + 1) / (wanted - count + 1)) + 2, _CHUNK)
            chosen = np.searchsorted(np.cumsum(self.shares[:-1]), rng.random(size))
            stretch = np.sqrt(self._freedom[chosen] / rng.chisquare(self._freedom[chosen]))
            white = stretch[:, None] * rng.standard_normal((size, len(self.origin)))
            unit, curved = self.centres[chosen] + self._shaped(white, chosen), self.curved[chosen]
            unit[curved] = ndtr(unit[curved])
            flat = self.idle[chosen] | (rng.random((size, 1)) < DEFENSIVE)
            unit[flat] = rng.random(np.count_nonzero(flat))
            inside = np.flatnonzero(((unit > 1e-15) & (unit < 1 - 1e-15)).all(axis=1))[:count]
            count -= len(inside)
            tries += size if count else int(inside[-1]) + 1
            found.append(unit[inside])
        unit = np.concatenate(found) + self.origin
        return unit - (unit >= 1), tries
