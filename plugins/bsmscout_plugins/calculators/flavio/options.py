"""The options of the calculator `flavio`."""

import re
from collections import Counter
from typing import Annotated, Any, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, StrictFloat, StrictInt, model_validator

from bsmscout.plugin import Options
from bsmscout_plugins.option_parts import without_dropped

Observable: TypeAlias = str | tuple[Any, ...]
"""As flavio writes it: a name, or a name with its arguments."""


def _column(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(f"'{name}' cannot name a column. Write, say, Bsmumu = \"BR(Bs->mumu)\"")
    return name


def _observable(given: Any) -> Any:
    if isinstance(given, list | tuple) and given and isinstance(given[0], str):
        return list(given) if len(given) > 1 else given[0]
    if not isinstance(given, str):
        raise ValueError(f'expected a name, or a list such as ["<P5p>(B0->K*mumu)", 4, 6], found {given!r}')
    return given


_Written = Annotated[str | list[str | StrictInt | StrictFloat], BeforeValidator(_observable)]


class FlavioOptions(Options):
    """The Wilson coefficients, the observables to predict, and the measurements to compare them with."""

    coefficients: Annotated[dict[str, StrictFloat | str], BeforeValidator(without_dropped)] = Field(min_length=1)
    """For each Wilson coefficient, its new-physics part: a number, a column or an expression. The others are 0."""
    scale: Annotated[StrictFloat, Field(gt=0)] | str
    """At which the coefficients are given, in GeV."""
    eft: str = "WET"
    """The effective theory, by its name in WCxf, such as "SMEFT"."""
    basis: str = "flavio"
    """The basis of operators, by its name in WCxf, such as "Warsaw"."""
    observables: Annotated[
        dict[Annotated[str, AfterValidator(_column)], _Written], BeforeValidator(without_dropped)
    ] = Field(min_length=1)
    """For each new column, flavio's name of an observable, or a list of that name and its arguments."""
    measurements: list[str] = Field([])
    """flavio's names of the measurements that make up the likelihood."""
    samples: int = Field(500, ge=100, le=100_000)
    """The number of random sets of flavio's parameters from which the theory covariance is estimated."""

    def wanted(self) -> dict[str, Observable]:
        """The observable of each column."""
        return {name: given if isinstance(given, str) else tuple(given) for name, given in self.observables.items()}

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        for what, items in (("measurement", self.measurements), ("observable", list(self.wanted().values()))):
            if repeated := [item for item, count in Counter(items).items() if count > 1]:
                raise ValueError(f"the {what} {repeated[0]!r} is listed twice")
        return self
