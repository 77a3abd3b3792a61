"""Flavour and precision observables from Wilson coefficients, with flavio. See docs/flavio.md."""

import cmath
from collections.abc import Mapping
from typing import Any

import numpy as np

from bsmscout.plugin import CalculatorContext, Floats, PointCalculator, PointFailed

from ..inputs import InputValue
from . import names
from .gaussian import JointGaussian, remembered
from .library import FlavioLibrary
from .options import FlavioOptions

PULL, RESIDUAL = "{}_pull", "{}_residual"
_ROUNDING = 1e-9
"""Some predictions are complex numbers whose imaginary part is only rounding."""


class Flavio(PointCalculator):
    """Predictions of flavio for any Wilson coefficients, and their distance from its measurements."""

    options_model = FlavioOptions
    default_timeout = 600.0
    citations = (
        """@article{Straub:2018kue,
  author = {Straub, David M.},
  title = {{flavio: a Python package for flavour and precision phenomenology in the Standard Model and beyond}},
  eprint = {1810.08132}, archivePrefix = {arXiv}, year = {2018}
}""",
        """@article{Aebischer:2018bkb,
  author = {Aebischer, Jason and Kumar, Jacky and Straub, David M.},
  title = {{Wilson: a Python package for the running and matching of Wilson coefficients above and below the
            electroweak scale}},
  eprint = {1804.05033}, archivePrefix = {arXiv}, year = {2018}
}""",
    )
    options: FlavioOptions

    def __init__(self, options: FlavioOptions, context: CalculatorContext) -> None:
        super().__init__(options, context)
        given = options.coefficients
        self.coefficients = {name: InputValue(f"coefficients.{name}", value) for name, value in given.items()}
        self.scale = InputValue("scale", options.scale)
        self.observables = list(options.wanted().values())
        self.needs = list(dict.fromkeys(c for each in (*self.coefficients.values(), self.scale) for c in each.columns))
        forms = ("{}", PULL, RESIDUAL) if options.measurements else ("{}",)
        self.provides = [form.format(name) for form in forms for name in options.observables]
        self.gaussian: JointGaussian | None = None

    def setup(self) -> Mapping[str, str]:
        options = self.options
        self.library = library = FlavioLibrary()
        versions, arguments = library.versions(), library.arguments()
        names.check_coefficients(options, library.bases())
        names.check_observables(options, arguments)
        if not options.measurements:
            return versions
        names.check_measurements(options, library.measured(), arguments)
        key = versions, self.observables
        theory = remembered((*key, options.samples), self._theory)
        mean, *experiment = remembered((*key, sorted(options.measurements)), self._experiment)
        self.gaussian = JointGaussian(mean, np.array(experiment) + theory)
        return versions | {f"likelihood of {self.context.name}": self.gaussian.checksum()}

    def _theory(self) -> Floats:
        with self.context.preparing(f"estimating flavio's theory errors from {self.options.samples} samples, once"):
            return self.library.theory(self.observables, self.options.samples)

    def _experiment(self) -> Floats:
        return np.vstack(self.library.experiment(self.observables, self.options.measurements))

    def evaluate_point(self, point: dict[str, Any]) -> Mapping[str, Any]:
        coefficients = {name: each.number(point) for name, each in self.coefficients.items()}
        if (scale := self.scale.real_number(point)) <= 0:
            raise PointFailed(f"the scale {self.scale.given} is not positive")
        found = self.library.predict(self.observables, coefficients, scale, self.options.eft, self.options.basis)
        for name, value in zip(self.options.observables, found, strict=True):
            if not cmath.isfinite(value) or abs(value.imag) > _ROUNDING * abs(value):
                raise PointFailed(f"flavio's prediction of {name} is not a finite real number")
        values = np.real(found)
        if self.gaussian:
            pulls = self.gaussian.pulls(values)
            values = np.concatenate([values, pulls, self.gaussian.residuals(pulls)])
        return dict(zip(self.provides, values, strict=True))
