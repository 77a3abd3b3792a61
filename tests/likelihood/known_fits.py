"""Fits with known answers, on the unit cube, and the means to run them quickly."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import bsmscout
from bsmscout.plugin import Calculator, Outcome, Status
from bsmscout.testing import offering
from bsmscout_plugins.samplers.profile import Profile


@dataclass
class Fit:
    """`residuals` maps points of shape (dimension, n) to shape (m, n). A point with a NaN there is unphysical."""

    residuals: Callable
    dimension: int
    tables: dict = field(default_factory=dict)
    """Further tables of the manifest, or entries of them."""
    summed: bool = False
    """If true, the scan sees only chi2."""
    blur: Callable = lambda values, u: values
    """Applied to what the scan sees."""

    def chi2(self, unit):
        return (self.residuals(unit[:, None]) ** 2).sum()

    def run(self, folder, evaluations, seed=1, settings=None, **sampler):
        fit, names = self, [f"u{k}" for k in range(self.dimension)]
        outputs = [f"r{k}" for k in range(1 if self.summed else len(self.residuals(np.full((self.dimension, 1), 0.5))))]

        class Model(Calculator):
            runs_in = "thread"
            needs, provides = names, outputs

            def evaluate(self, columns, n):
                u = np.array([columns[name] for name in names], dtype=float)
                values = np.array(fit.residuals(u))
                outcome = Outcome(fit.blur((values**2).sum(axis=0)[None] if fit.summed else values, u))
                for row in np.flatnonzero(np.isnan(values).any(axis=0)):
                    outcome.rejected[int(row)] = (Status.UNPHYSICAL, "no model")
                return outcome

        term = {"use": "chi2"} if self.summed else {"value": [0] * len(outputs), "error": [1] * len(outputs)}
        manifest = {
            "parameters": {name: {"range": [0, 1]} for name in names},
            "calculators": {"model": {"use": "model"}},
            "likelihood": {"data": {"on": outputs, **term}},
            "sampler": {"use": "fit", **sampler},
            "run": {"evaluations": evaluations, "seed": seed},
        }
        for name, table in self.tables.items():
            manifest[name] = manifest.get(name, {}) | table
        self.plugins = [offering(calculators={"model": Model}, samplers={"fit": Profile})]
        return bsmscout.run(manifest, folder, set=settings or {}, workers=1, quiet=True, plugins=self.plugins)


def ring(u):
    """A ring in the plane, with a narrow winding valley in the other parameters. The profile is its first two terms."""
    valley = [(u[k] - 0.5 - 0.3 * np.sin(3 * u[k - 1] + 2 * u[0] + k)) / 0.01 for k in range(2, len(u))]
    return np.array([(np.hypot(u[0] - 0.5, u[1] - 0.5) - 0.3) / 0.04, (u[0] - 0.6) / 0.3, *valley])


def ring_profile(x, y):
    return (ring(np.array([x, y])) ** 2).sum(axis=0)


def seesaw(u):
    """Two right-handed neutrinos: six sizes and three phases against oscillation data, normal ordering."""
    sizes = np.array([0.1, 0.2, 0.2])
    a, b = sizes * u[:3].T, sizes * u[3:6].T * np.exp(2j * np.pi * u[6:9].T)
    m = a[:, :, None] * a[:, None, :] + b[:, :, None] * b[:, None, :]  # eV
    m2, mix = np.linalg.eigh(m @ m.conj().transpose(0, 2, 1))
    m2, mix = m2.T, mix.transpose(1, 2, 0)
    p = np.abs(mix) ** 2
    c13 = np.maximum(1 - p[0, 2], 1e-12)
    jarlskog = (mix[0, 1] * mix[1, 2] * np.conj(mix[0, 2] * mix[1, 1])).imag
    predicted = np.array([m2[1], m2[2], p[0, 1] / c13, p[0, 2], p[1, 2] / c13, jarlskog]).T
    measured = [7.41e-5, 2.507e-3, 0.303, 0.02225, 0.451, -0.026]
    return ((predicted - measured) / [0.21e-5, 0.027e-3, 0.012, 0.00058, 0.019, 0.012]).T
