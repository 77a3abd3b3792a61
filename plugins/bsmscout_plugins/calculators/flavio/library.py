"""Every call of the package flavio (arXiv:1810.08132)."""

import contextlib
import hashlib
import importlib
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from bsmscout.plugin import Floats, InputError

from .options import Observable

MEASUREMENT_SAMPLES = 20_000
"""Draws from each measurement. They give its mean to 0.007 standard deviations."""
SEED = 1


@contextlib.contextmanager
def _fast_yaml() -> Iterator[None]:
    """Most of flavio's import is spent in reading its measurements with PyYAML's slow parser."""
    import yaml

    slow = yaml.safe_load
    yaml.safe_load = lambda stream: yaml.load(stream, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    try:
        yield
    finally:
        yaml.safe_load = slow


@contextlib.contextmanager
def _seeded() -> Iterator[None]:
    """flavio draws from NumPy's global generator. Every worker must get the same likelihood."""
    before = np.random.get_state()  # noqa: NPY002
    np.random.seed(SEED)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(before)  # noqa: NPY002


@contextlib.contextmanager
def _fresh_hashes() -> Iterator[None]:
    """wilson draws the hash of its coefficients from Python's global generator. A user's seed must not repeat one."""
    before = random.getstate()
    random.seed()
    try:
        yield
    finally:
        random.setstate(before)


class FlavioLibrary:
    """flavio, with its default parameters at their central values."""

    def __init__(self) -> None:
        try:
            with _fast_yaml():
                self.flavio = importlib.import_module("flavio")
        except Exception as error:  # with too new a `particle`, its import fails in other ways
            advice = 'Install it with: pip install flavio "particle<0.25"'
            raise InputError(f"this needs the package flavio ({error}). {advice}") from error
        self.wilson = importlib.import_module("wilson")
        self.parameters = self.flavio.default_parameters.get_central_all()

    def versions(self) -> dict[str, str]:
        """With a checksum of its parameters and measurements, which users do edit."""
        files = sorted((Path(str(self.flavio.__file__)).parent / "data").glob("*.yml"))
        checksum = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
        return {"flavio": self.flavio.__version__, "flavio data": checksum, "wilson": self.wilson.__version__}

    def bases(self) -> dict[tuple[str, str], list[str]]:
        """The coefficients of each effective theory and basis."""
        return {name: basis.all_wcs for name, basis in self.wilson.wcxf.Basis.instances.items()}

    def arguments(self) -> dict[str, list[str]]:
        """The names of each observable's arguments."""
        known = self.flavio.Observable.instances
        return {name: list(each.arguments or ()) for name, each in known.items() if each.prediction}

    def measured(self) -> dict[str, list[Observable]]:
        """The observables of each measurement."""
        return {name: each.all_parameters for name, each in self.flavio.Measurement.instances.items()}

    @_fresh_hashes()
    def predict(
        self, observables: Sequence[Observable], coefficients: Mapping[str, complex], scale: float, eft: str, basis: str
    ) -> list[Any]:
        given = self.wilson.Wilson(dict(coefficients), scale, eft, basis)
        running = self.flavio.WilsonCoefficients.from_wilson(given, self.parameters)  # once for all observables
        calls = ((each,) if isinstance(each, str) else each for each in observables)
        return [self.flavio.Observable[name].prediction_par(self.parameters, running, *more) for name, *more in calls]

    def experiment(self, observables: Sequence[Observable], measurements: Sequence[str]) -> tuple[Floats, Floats]:
        """The mean and the covariance of the measurements together, as in flavio's `FastLikelihood`."""
        chosen = SimpleNamespace(observables=list(observables), get_measurements=sorted(measurements))
        kind = importlib.import_module("flavio.statistics.likelihood").MeasurementCovariance
        with _seeded():
            mean, covariance = kind(chosen).compute(MEASUREMENT_SAMPLES)
        return np.atleast_1d(mean), np.atleast_2d(covariance)

    def theory(self, observables: Sequence[Observable], samples: int) -> Floats:
        """The covariance of the SM predictions, from all of flavio's parameters."""
        with _seeded():
            return np.atleast_2d(self.flavio.sm_covariance(list(observables), N=samples))
