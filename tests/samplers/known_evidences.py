"""Likelihoods on the unit cube whose evidences are known, exactly or by quadrature."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import integrate, special, stats


@dataclass(frozen=True)
class Fit:
    dimension: int
    log_evidence: float
    residuals: Callable[[np.ndarray], np.ndarray] | None = None
    """From points of shape (n, dimension) to shape (m, n)."""
    chi2: Callable[[np.ndarray], np.ndarray] | None = None
    """In place of the residuals: one column."""
    loss: Callable[[np.ndarray], np.ndarray] | None = None
    """The violations of hard constraints."""
    island: Callable[[np.ndarray], np.ndarray] | None = None
    """Which points belong to a part whose share of the posterior is `share`."""
    share: float = 0.0
    kinds: dict = field(default_factory=dict)
    limits: Sequence[tuple[float, float]] = ()
    """If given, `loss` gives quantities in place of violations, and each must lie within its limits."""

    def opaque(self):
        return replace(self, residuals=None, chi2=lambda x: (self.residuals(x) ** 2).sum(axis=0))


def log_gaussian(dimension, width):
    return dimension * math.log(math.sqrt(2 * math.pi) * width)


def ring(dimension):
    """A ring in the first two parameters, and a narrow, winding valley in the others."""

    def plane(x, y):
        return [(np.hypot(x - 0.5, y - 0.5) - 0.3) / 0.04, (x - 0.6) / 0.3]

    def residuals(x):
        u = x.T
        valley = u[2:] - 0.5 - 0.3 * np.sin(3 * u[1:-1] + 2 * u[0] + np.arange(2, dimension)[:, None])
        return np.vstack([*plane(u[0], u[1]), valley / 0.01])

    x, y = np.meshgrid(*[(np.arange(400) + 0.5) / 400] * 2)
    density = np.exp(-np.square(plane(x, y)).sum(axis=0) / 2)
    log = math.log(density.mean()) + log_gaussian(dimension - 2, 0.01)
    return Fit(dimension, log, residuals, island=lambda x: x[:, 0] < 0.4, share=density[x < 0.4].sum() / density.sum())


def gaussian(dimension, narrowest, widest=0.05, free=0):
    """Correlated, with widths from `narrowest` to `widest`."""
    widths = np.geomspace(narrowest, widest, dimension)
    shape = np.linalg.qr(np.random.default_rng(dimension).standard_normal((dimension, dimension)))[0] / widths
    log = sum(log_gaussian(1, width) for width in widths)
    return Fit(dimension + free, log, lambda x: ((x[:, :dimension] - 0.45) @ shape).T)


def funnel(dimension):
    """Neal's funnel: v has the width 1 in [-5, 5], and the others have the width exp(v) in [-10, 10]."""

    def chi2(x):
        v, rest = 10 * x[:, 0] - 5, 20 * x[:, 1:] - 10
        return v**2 + (rest**2).sum(axis=1) * np.exp(-2 * v) + 2 * (dimension - 1) * v

    def mass(high):
        inside = lambda v: math.exp(-(v**2) / 2) * special.erf(10 * math.exp(-v) / math.sqrt(2)) ** (dimension - 1)  # noqa: E731
        return integrate.quad(inside, -5, high)[0]

    log = math.log(mass(5) / 10) + log_gaussian(dimension - 1, 1 / 20)
    return Fit(dimension, log, chi2=chi2, island=lambda x: x[:, 0] < 0.35, share=mass(-1.5) / mass(5))


def modes(dimension, widths, shares, seed=0):
    """Gaussians at random places, as one chi2 column. The last is watched."""
    centres = np.random.default_rng(seed).uniform(0.2, 0.8, (len(widths), 1, dimension))
    widths, peaks = (
        np.c_[widths],
        np.c_[[math.log(s) - log_gaussian(dimension, w) for s, w in zip(shares, widths, strict=True)]],
    )

    def each(x):
        return peaks - ((x - centres) ** 2).sum(axis=2) / widths**2 / 2

    def watched(x):
        return each(x).argmax(axis=0) == len(shares) - 1

    return Fit(dimension, 0.0, chi2=lambda x: -2 * np.logaddexp.reduce(each(x)), island=watched, share=shares[-1])


def signs(dimension, flipped):
    """The data fix only the squares of the first parameters, which gives 2^flipped equal modes."""

    def residuals(x):
        return np.vstack([np.abs(x[:, :flipped].T - 0.5) - 0.25, x[:, flipped:].T - 0.4]) / 0.01

    log = log_gaussian(dimension, 0.01) + flipped * math.log(2)
    return Fit(dimension, log, residuals, island=lambda x: x[:, 0] < 0.5, share=0.5)


def plateau(dimension, width=0.03, depth=16.0):
    """A Gaussian peak on a constant floor, which is `depth` higher in chi2 and holds a part of the evidence."""
    peak = math.exp(log_gaussian(dimension, width)) * stats.chi2.cdf(depth, dimension)
    ball = (math.pi * depth * width**2) ** (dimension / 2) / math.gamma(dimension / 2 + 1)
    total = peak + math.exp(-depth / 2) * (1 - ball)

    def chi2(x):
        return np.minimum(((x - 0.5) ** 2).sum(axis=1) / width**2, depth)

    return Fit(dimension, math.log(total), chi2=chi2, island=lambda x: chi2(x) < depth, share=peak / total)


def cut(dimension):
    """A Gaussian whose peak is excluded: the first parameter lies 2 widths above it, the second in a narrow window."""
    log = log_gaussian(dimension, 0.02) + math.log(stats.norm.sf(2) * (2 * stats.norm.cdf(0.01) - 1))

    def loss(x):
        return np.maximum([0.54 - x[:, 0], np.abs(x[:, 1] - 0.5) - 0.0002], 0)

    share = stats.norm.sf(2.5) / stats.norm.sf(2)
    return Fit(dimension, log, lambda x: (x.T - 0.5) / 0.02, loss=loss, island=lambda x: x[:, 0] > 0.55, share=share)


def roots(log10_share, count):
    """A Gaussian in two parameters. A limit on |sin| leaves narrow roots of the third, of which one is watched."""
    return Fit(
        3,
        log_gaussian(2, 0.02) + log10_share * math.log(10),
        lambda x: (x[:, :2].T - 0.5) / 0.02,
        loss=lambda x: np.abs(np.sin(count * np.pi * (x[:, 2] + 0.07))),
        island=lambda x: x[:, 2] < 1 / count,
        share=1 / count,
        limits=[(-np.inf, math.sin(math.pi / 2 * 10**log10_share))],
    )


def kinds():
    """A choice of 3 with a peak for each, an integer below 50, a phase that peaks at its end, and a real number."""
    offsets, widths = np.array([0.0, 1.0, 2.0]), np.array([0.02, 0.002, 0.01])

    def residuals(x):
        choice, whole = np.minimum(x[:, 0] * 3, 2).astype(int), np.floor(x[:, 1] * 50)
        real = (x[:, 3] - 0.2 - 0.3 * choice) / widths[choice]
        return np.array([offsets[choice], (whole - 20.3) / 1.5, ((x[:, 2] + 0.5) % 1 - 0.5) / 0.02, real])

    each = np.exp(-(offsets**2) / 2) * widths
    wholes = np.exp(-(((np.arange(50) - 20.3) / 1.5) ** 2) / 2).mean()
    log = math.log(each.mean() * wholes) + log_gaussian(1, 1) + log_gaussian(1, 0.02)
    described = {"steps": {0: 3, 1: 50}, "unordered": frozenset([0]), "periodic": frozenset([2])}
    return Fit(4, log, residuals, island=lambda x: x[:, 0] >= 2 / 3, share=each[2] / each.sum(), kinds=described)
