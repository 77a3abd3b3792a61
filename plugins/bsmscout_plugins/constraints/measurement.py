"""A measured value with its uncertainty."""

from decimal import Decimal
from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from bsmscout.plugin import Interval, OptionError, Options
from bsmscout_plugins.option_parts import Finite


class Errors(Options):
    """An uncertainty with two sides."""

    plus: Finite
    """The uncertainty upwards."""
    minus: Finite
    """The uncertainty downwards, with or without its sign."""


def _form(error: Any) -> str:
    return "table" if isinstance(error, dict | Errors) else "number"


class MeasurementOptions(Options):
    """A measured value, its uncertainty, and how far from it a point still passes."""

    value: Finite
    """The central value."""
    error: Annotated[Annotated[Finite, Tag("number")] | Annotated[Errors, Tag("table")], Discriminator(_form)]
    """One standard deviation: a number, or `{ plus = ..., minus = ... }`."""
    n_sigma: Annotated[Finite, Field(gt=0)] = 2.0
    """How many standard deviations from the central value still pass."""


class Measurement(Interval):
    """A value within `n_sigma` standard deviations of a measurement, both ends included."""

    options_model = MeasurementOptions

    def __init__(self, options: MeasurementOptions) -> None:
        super().__init__(options)
        error = options.error
        plus, minus = (error.plus, abs(error.minus)) if isinstance(error, Errors) else (error, error)
        if plus < 0:
            raise OptionError("error", f"an uncertainty cannot be negative, found {plus!r}")
        if plus == minus == 0:
            raise OptionError("error", "the uncertainty is zero", "For one exact value, use min and max.")
        # In decimal, so that 0.12 + 2 * 0.01 is the same bound as max = 0.14.
        value, n_sigma, up, down = (Decimal(repr(x)) for x in (options.value, options.n_sigma, plus, minus))
        self.low, self.high = float(value - n_sigma * down), float(value + n_sigma * up)
