"""Gaussian-process regression with a Matern 5/2 kernel and one length for each parameter."""

import numpy as np
from numpy.typing import NDArray

from bsmscout.plugin import Floats

SMALL_BLOCK = 32
"""A matrix with more rows is inverted in halves."""


def first_settings(dimension: int) -> Floats:
    """The logarithms of the inverse lengths, and last that of the noise variance."""
    return np.append(np.full(dimension, np.log(3 / np.sqrt(dimension))), np.log(1e-3))


def squared_distances(a: NDArray, b: NDArray) -> NDArray:
    squares = a @ (-2 * b.T)
    squares += (a * a).sum(axis=1)[:, None]
    squares += (b * b).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


def _kernel(a: NDArray, b: NDArray) -> tuple[NDArray, NDArray]:
    """k(r), and -k'(r) / r."""
    squares = squared_distances(a, b)
    r = np.sqrt(squares)
    decay = np.negative(r)
    np.exp(decay, out=decay)
    r += 1
    r *= decay
    squares *= decay
    squares *= 1 / 3
    squares += r
    r *= 1 / 3
    return squares, r


def _whitener(kernel: Floats) -> Floats:
    """The inverse of the Cholesky factor. NumPy cannot invert a triangle quickly, and SciPy is slow to load."""
    if len(kernel) <= SMALL_BLOCK:
        return np.linalg.inv(np.linalg.cholesky(kernel))
    half, whitener = len(kernel) // 2, np.zeros_like(kernel)
    first = whitener[:half, :half] = _whitener(kernel[:half, :half])
    below = kernel[half:, :half] @ first.T
    second = whitener[half:, half:] = _whitener(kernel[half:, half:] - below @ below.T)
    whitener[half:, :half] = -second @ (below @ first)
    return whitener


class GaussianProcess:
    """Models several columns with shared lengths. Predictions are made in single precision."""

    def __init__(self, unit: Floats, settings: Floats) -> None:
        self.settings = settings.copy()
        self.inverse_lengths, self.noise = np.exp(settings[:-1]), np.exp(settings[-1])
        self.x: NDArray = (unit - 0.5) * self.inverse_lengths
        kernel, self.slope = _kernel(self.x, self.x)
        kernel[np.diag_indices(len(unit))] += self.noise
        self.whitener: NDArray = _whitener(kernel)

    def likelihood(self, y: Floats) -> Floats:
        """The log likelihood of each column at its best variance, up to a constant."""
        return -0.5 * len(y) * np.log(((self.whitener @ (y - y.mean(axis=0))) ** 2).sum(axis=0) + 1e-300)

    def fit(self, y: Floats) -> None:
        """Learn the columns of `y`, once. Sets `gradient`, that of the log likelihood by the settings."""
        x, self.offset = self.x, y.mean(axis=0)
        weights = self.whitener.T @ (self.whitener @ (y - self.offset))
        self.variance = np.maximum((weights * (y - self.offset)).mean(axis=0), 1e-12)

        # Rasmussen and Williams, Gaussian Processes for Machine Learning, eq. (5.9).
        excess = np.dot(weights / (self.variance * y.shape[1]), weights.T)
        excess -= self.whitener.T @ self.whitener
        by_noise = 0.5 * self.noise * np.trace(excess)
        excess *= self.slope
        by_lengths = (x * (excess @ x)).sum(axis=0) - excess.sum(axis=1) @ x**2
        # A weak prior pulls the lengths towards each other and towards their first values.
        lengths = self.settings[:-1]
        pull = 0.5 * (lengths.mean() - lengths) + 0.2 * (first_settings(len(lengths))[:-1] - lengths)
        self.gradient = np.append(by_lengths + pull, by_noise)
        self.x, self.weights, self.whitener = (array.astype(np.float32) for array in (x, weights, self.whitener))
        del self.slope

    def _scaled(self, unit: Floats) -> NDArray[np.float32]:
        return ((unit - 0.5) * self.inverse_lengths).astype(np.float32)

    def mean(self, unit: Floats) -> Floats:
        """Shape (n, m)."""
        return _kernel(self._scaled(unit), self.x)[0] @ self.weights + self.offset

    def predict(self, unit: Floats) -> tuple[Floats, Floats]:
        """Means and standard deviations, each of shape (n, m)."""
        kernel = _kernel(self._scaled(unit), self.x)[0]
        whitened = self.whitener @ kernel.T
        left = np.maximum(1 - np.einsum("ij,ij->j", whitened, whitened), 0).astype(float) + self.noise
        return kernel @ self.weights + self.offset, np.sqrt(left[:, None] * self.variance)

    def newton(self, unit: Floats, low: Floats, high: Floats) -> Floats:
        """For each point, the step that should bring its worst column between the limits."""
        x = self._scaled(unit)
        kernel, slope = _kernel(x, self.x)
        mean = kernel @ self.weights + self.offset
        change = mean.clip(low, high) - mean
        worst = np.abs(change).argmax(axis=1)
        slope *= self.weights.T[worst]
        gradient = (slope @ self.x - slope.sum(axis=1)[:, None] * x) * self.inverse_lengths
        size = np.sqrt((gradient**2).sum(axis=1)) + 1e-12
        return gradient * ((change[np.arange(len(x)), worst] / size).clip(-0.4, 0.4) / size)[:, None]
