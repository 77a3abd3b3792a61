"""An upper limit as a term of the likelihood."""

from statistics import NormalDist
from typing import Annotated

from pydantic import Field

from bsmscout.plugin import Floats, Likelihood, Number, OptionError, Options


class LimitOptions(Options):
    """A published upper limit."""

    max: Annotated[Number, Field(gt=0, allow_inf_nan=False)]
    """The published upper limit."""
    cl: Number
    """Its confidence level, such as 0.9 or 0.95."""


class Limit(Likelihood):
    """An upper limit on a size: a Gaussian around zero, with the share `cl` of its area within the limit."""

    options_model = LimitOptions
    size = 1

    def __init__(self, options: LimitOptions, on: tuple[str, ...]) -> None:
        super().__init__(options, on)
        if len(on) != 1:
            raise OptionError("on", f"a limit is on one column, not {len(on)}", "Write one term for each.")
        if not 0.5 <= options.cl < 1:
            raise OptionError("cl", f"expected a level from 0.5 to below 1, found {options.cl:g}", "Write 90% as 0.9.")
        # At the limit, chi2 is the quantile for one degree of freedom: 2.71 for 90%, and 3.84 for 95%.
        self._deviation = options.max / NormalDist().inv_cdf((1 + options.cl) / 2)

    def residuals(self, *columns: Floats) -> Floats:
        return columns[0][None] / self._deviation
