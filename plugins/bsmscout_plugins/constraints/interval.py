"""A lower bound, an upper bound, or both."""

from math import inf

from bsmscout.plugin import Interval, Number, OptionError, Options


class BetweenOptions(Options):
    """The ends of the interval. One may be left out."""

    min: Number | None = None
    """The lowest value that passes."""
    max: Number | None = None
    """The highest value that passes."""


class Between(Interval):
    """A value from `min` to `max`, both ends included."""

    options_model = BetweenOptions

    def __init__(self, options: BetweenOptions) -> None:
        super().__init__(options)
        if options.min is None and options.max is None:
            raise OptionError("min", "this constraint has no bound", "Give min, max or both.")
        self.low = -inf if options.min is None else options.min
        self.high = inf if options.max is None else options.max
        if self.low == inf or self.high == -inf:
            option, end = ("min", "inf") if self.low == inf else ("max", "-inf")
            raise OptionError(option, f"no number passes {option} = {end}", f"Leave {option} out for no bound.")
        if self.low > self.high:
            raise OptionError("min", f"{self.low!r} is above max = {self.high!r}, so no point can pass", "Swap them.")
