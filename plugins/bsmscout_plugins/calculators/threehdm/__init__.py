"""The Type-I three-Higgs-doublet model with a softly broken Z3, as in arXiv:2402.07661. See docs/3hdm.md."""

from pydantic import Field

from bsmscout.plugin import Floats, Options

from .base import ThreeHDMCalculator
from .block import columns_of, rows_of

BOUNDED = (
    *(f"kappa_{k}" for k in "WZUDL"),
    *columns_of("bfb", "ellipse", "U", "uni", "mu", "bsgamma", "y_top"),
)
DERIVED = (
    *columns_of("S", "T", "quartic", "quadratic", "g_hCC", "loop_ratio", "width_h"),
    *("xi_C1", "xi_C2"),
    *columns_of("misalignment"),
)
_ROWS = rows_of(BOUNDED + DERIVED)


class ThreeHDMOptions(Options):
    bfb_factor: float = Field(2.0, ge=1, allow_inf_nan=False)
    """The weight of |lambda10|, |lambda11| and |lambda12| in the test for boundedness from below. Any value from 1 up
    is a sufficient condition; 1 passes the most potentials, and 2 is the choice of the paper's authors."""


class ThreeHDM(ThreeHDMCalculator):
    """The Z3 three-Higgs-doublet model: theory bounds, S, T, U, Higgs signal strengths and B -> Xs gamma."""

    options_model = ThreeHDMOptions
    provides = BOUNDED + DERIVED
    citations = (
        """@article{Grimus:2008nb,
  author = {Grimus, W. and Lavoura, L. and Ogreid, O. M. and Osland, P.},
  title = {The oblique parameters in multi-Higgs-doublet models},
  eprint = {0802.4353}, archivePrefix = {arXiv}, year = {2008}
}""",
        """@article{Borzumati:1998tg,
  author = {Borzumati, Francesca and Greub, Christoph},
  title = {Two Higgs doublet model predictions for {$\\bar B \\to X_s \\gamma$} in {NLO} {QCD}},
  eprint = {hep-ph/9802391}, archivePrefix = {arXiv}, year = {1998}
}""",
    )

    def fill(self, parameters: Floats, values: Floats) -> None:
        from .driver import new_block
        from .kernel import observables

        observables(parameters, *new_block(), _ROWS, values, self.options.bfb_factor)
