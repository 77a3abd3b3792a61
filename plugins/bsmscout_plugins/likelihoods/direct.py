"""Terms that a calculator gives whole."""

from typing import Any

from bsmscout.plugin import Floats, Likelihood, OptionError


class Chi2(Likelihood):
    """A column that is a chi2 already."""

    takes_infinity = True
    factor = 1.0

    def __init__(self, options: Any, on: tuple[str, ...]) -> None:
        super().__init__(options, on)
        if len(on) != 1:
            raise OptionError("on", f"expected one column, found {len(on)}", "Write one term for each.")

    def chi2(self, *columns: Floats) -> Floats:
        return self.factor * columns[0]


class LogLike(Chi2):
    """A column that is ln L, the natural logarithm of a likelihood. The term is -2 ln L."""

    factor = -2.0
