"""flavio's measurements and theory errors as one Gaussian: its "fast likelihood" (arXiv:1810.08132)."""

import contextlib
import fcntl
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bsmscout.plugin import Floats, OptionError

_SMALLEST_EIGENVALUE = 1e-10
"""Of the correlation matrix. Below this, rounding would decide the chi2."""


class JointGaussian:
    """chi2 = d^T V^-1 d, where d is the prediction minus `mean`, and V is `covariance`."""

    def __init__(self, mean: Floats, covariance: Floats) -> None:
        self.mean, self.errors = mean, np.sqrt(np.diag(covariance))
        if not (np.isfinite(mean).all() and np.isfinite(covariance).all() and self.errors.all()):
            raise OptionError("measurements", "flavio gives no finite, positive errors for these observables")
        weights, axes = np.linalg.eigh(covariance / np.outer(self.errors, self.errors))
        if weights[0] < _SMALLEST_EIGENVALUE:
            raise OptionError("observables", "they are fully correlated", "Remove one that follows from the others")
        self.decorrelation = (axes / np.sqrt(weights)) @ axes.T  # C^(-1/2) keeps each residual close to its pull

    def pulls(self, predictions: Floats) -> Floats:
        return (predictions - self.mean) / self.errors

    def residuals(self, pulls: Floats) -> Floats:
        """Their squares add up to chi2."""
        return np.asarray(self.decorrelation @ pulls)

    def checksum(self) -> str:
        """Rounded, so that the last digits of another processor do not change it."""
        digits = " ".join(f"{value:.3e}" for value in (*self.mean, *self.errors))
        return hashlib.sha256(digits.encode()).hexdigest()[:12]


def remembered(key: object, compute: Callable[[], Floats]) -> Floats:
    """An array from the user's cache folder. The first worker to ask computes it, and the others wait for that."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bsmscout"
    path = folder / f"flavio-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.npy"
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(path.open("a+b", buffering=0))
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError:  # the result is the same without a cache
            return compute()
        with contextlib.suppress(EOFError, ValueError):  # it is new, or its writer was interrupted
            return np.asarray(np.load(path))
        array = compute()
        file.truncate(0)
        np.save(file, array)
        return array
