"""The likelihood term `flavio`. It reads the calculator's columns, so it does not load flavio."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bsmscout.plugin import Floats, Likelihood, OptionError, Options

from . import PULL, RESIDUAL, Flavio


class FlavioTermOptions(Options):
    """Whose measurements the term takes."""

    calculator: str | None = None
    """The name of a calculator `flavio`. It is needed only if several have `measurements`."""


class FlavioTerm(Likelihood):
    """The `measurements` of a calculator `flavio`, with theory errors and all correlations."""

    options_model = FlavioTermOptions
    citations = Flavio.citations

    @classmethod
    def predictions(cls, name: str, on: Sequence[str], options: Any, calculators: Mapping[str, Any]) -> Sequence[str]:
        if on:
            cause = "the observables are correlated, so this term takes all of them"
            raise OptionError("on", cause, "Remove `on`, and choose them in the calculator.")
        tables = {key: table for key, table in calculators.items() if isinstance(table, dict)}
        offered = [key for key, table in tables.items() if table.get("use") == "flavio" and table.get("measurements")]
        if not offered:
            raise OptionError("use", 'no calculator has use = "flavio" and `measurements`', "See docs/flavio.md.")
        chosen = options.calculator or (offered[0] if len(offered) == 1 else None)
        if chosen not in offered:
            raise OptionError("calculator", f"expected one of {', '.join(offered)}")
        observables = tables[chosen].get("observables")
        if not isinstance(observables, dict) or not observables:
            raise OptionError("calculator", f"{chosen} has no table of `observables`")
        return [column for column, observable in observables.items() if observable is not False]

    def __init__(self, options: FlavioTermOptions, on: tuple[str, ...]) -> None:
        super().__init__(options, on)
        self.size = len(on)
        self.needs = [form.format(name) for form in (PULL, RESIDUAL) for name in on]

    def residuals(self, *columns: Floats) -> Floats:
        return np.array(columns[2 * self.size :])

    def pulls(self, *columns: Floats) -> Floats:
        return np.array(columns[self.size : 2 * self.size])
