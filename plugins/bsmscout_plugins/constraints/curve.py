"""A limit that is tabulated as a function of another quantity."""

from typing import Literal

import numpy as np

from bsmscout.plugin import Floats, OptionError
from bsmscout_plugins.constraints.tabulated import Tabulated, TabulatedOptions


class CurveOptions(TabulatedOptions):
    allow: Literal["below", "above"]
    """The side of the curve that passes. The curve itself passes too."""
    beyond: Literal["unknown", "allow", "exclude", "flat", "extrapolate"] = "unknown"
    """For an x beyond the table's ends. "unknown" counts the point as failed, with that reason; "allow" and "exclude"
    decide; "flat" holds the last value; "extrapolate" continues the last segment."""


class Curve(Tabulated):
    """y below or above a tabulated curve y(x). The violation is the distance in y, in decades if y is logarithmic."""

    options_model = CurveOptions
    undefined = "beyond the ends of its curve; set `beyond` to decide such points"

    def __init__(self, options: CurveOptions) -> None:
        super().__init__(options)
        x, y, lines = self.read()
        if len(np.unique(x)) < 2:
            raise OptionError("file", f"{options.file} needs at least two rows with different x")
        if np.all(np.diff(x) <= 0):
            x, y = x[::-1], y[::-1]
        elif np.any(np.diff(x) < 0):
            order = np.argsort(x, kind="stable")
            # Sorting smooths a shuffled curve, but turns a contour into a zigzag between its branches.
            zigzag = np.abs(np.diff(y[order])).sum() > 2 * np.abs(np.diff(y)).sum()
            x, y, lines = x[order], y[order], lines[order]
            twice = (np.diff(x) == 0) & (np.diff(y) != 0)
            if zigzag or twice.any():
                where = f" (line {lines[1:][twice][0]})" if twice.any() else ""
                cause = f"the line in {options.file} turns back, so that one x has several y{where}"
                raise OptionError("file", cause, 'For a contour, write use = "region"; for a curve, sort the rows.')
        self.x, self.y = x, y

    def outline(self) -> tuple[Floats, Floats]:
        return self.unscaled_line(self.x, self.y)

    def violation(self, *columns: Floats) -> Floats:
        x, y = self.scaled(0, columns[0]), self.scaled(1, columns[1])
        limit, beyond = np.interp(x, self.x, self.y), self.options.beyond
        past = x - np.clip(x, self.x[0], self.x[-1])
        with np.errstate(over="ignore"):
            if beyond == "extrapolate":
                sloped = np.diff(self.x) > 0
                slopes = np.diff(self.y)[sloped] / np.diff(self.x)[sloped]
                limit += past * np.where(past < 0, slopes[0], slopes[-1])
            distance = np.maximum(0.0, y - limit if self.options.allow == "below" else limit - y)
            if beyond == "exclude":
                distance += np.abs(past)
        if beyond in ("unknown", "allow"):
            distance[past != 0] = np.nan if beyond == "unknown" else 0.0
        return np.minimum(distance, np.finfo(float).max)
