"""Limits that are tabulated as functions of another quantity: one curve, or a band between two."""

from typing import ClassVar, Literal

import numpy as np

from bsmscout.plugin import Bools, Floats, Number, OptionError
from bsmscout_plugins.constraints.row_order import along_x
from bsmscout_plugins.constraints.tabulated import Tabulated, TabulatedOptions
from bsmscout_plugins.table_files import Place

_LARGEST = np.finfo(float).max


class CurveOptions(TabulatedOptions):
    """A table of x and y, and the side of its line that passes."""

    allow: Literal["below", "above"]
    """The side of the curve that passes. The curve itself passes too."""
    beyond: Literal["unknown", "allow", "exclude", "flat", "extrapolate"] = "unknown"
    """For an x beyond the table's ends. "unknown" counts the point as failed, with that reason; "allow" and "exclude"
    decide; "flat" holds the last value; "extrapolate" continues the last segment."""
    no_limit: Number | None = None
    """A value that the file has in place of `inf`, such as DarkCast's 1e5."""
    sort: bool = False
    """Sort the rows by x, even if in the file's order they could be a contour."""
    may_miss: bool = False
    """Accept it if all points lie beyond one end of the table. That is more often a sign of wrong columns or units."""


class Curve(Tabulated):
    """y below or above a tabulated curve y(x). The violation is the signed distance in y, in decades on a log axis."""

    options_model: ClassVar[type[CurveOptions]] = CurveOptions
    undefined = "beyond the ends of its curve; set `beyond` to decide such points"
    domain_advice = (
        "Check the order of the file's columns (`columns`) and their units. If both are right, set may_miss = true."
    )

    def __init__(self, options: CurveOptions) -> None:
        super().__init__(options)
        values, lines = self.read()
        if len(np.unique(values[0])) < 2:
            raise OptionError("file", f"{options.file} needs at least two rows with different x")
        if not options.may_miss:
            self.domain = float(values[0].min()), float(values[0].max())
        values[1:][values[1:] == options.no_limit] = np.inf
        values = along_x(self.scaled_rows(values, lines), lines, options.file, options.sort, self.logarithmic[0])
        self.x, self.edges = values[0], values[1:]
        self._limiting = self._rows_with_a_limit()
        if not self._limiting.any():
            raise OptionError("file", f"no row of {options.file} sets a limit", "Check the order of its columns.")
        finite = self.edges[np.isfinite(self.edges)]
        self._y_per_x = (np.ptp(finite) or abs(finite[0]) or 1.0) / np.ptp(self.x) if len(finite) else 1.0

    def _rows_with_a_limit(self) -> Bools:
        return np.isfinite(self.edges[0])

    def _margin(self, y: Floats, edges: list[Floats]) -> Floats:
        """The signed distance to the limit. It is -inf where there is none."""
        return np.where(np.isfinite(edges[0]), y - edges[0] if self.options.allow == "below" else edges[0] - y, -np.inf)

    def outline(self) -> tuple[Floats, Floats]:
        drawn = np.where(np.isfinite(self.edges), self.edges, np.nan)
        return self.unscaled_lines([(self.x, edge) for edge in drawn])

    def violation(self, *columns: Floats) -> Floats:
        x, y, beyond = self.scaled(0, columns[0]), self.scaled(1, columns[1]), self.options.beyond
        with np.errstate(over="ignore", invalid="ignore"):
            past = x - np.clip(x, self.x[0], self.x[-1])
            margin = self._margin(y, [self._edge_at(x, edge, past) for edge in self.edges])
            free = (margin == -np.inf) | ((past != 0) & (beyond == "allow"))
            if free.any():
                margin[free] = self._margin_without_limit(x[free], y[free])
            if beyond == "exclude":
                inward = np.minimum(x - self.x[0], self.x[-1] - x) * self._y_per_x
                margin = np.where(past != 0, np.maximum(margin, 0) + np.abs(past), np.maximum(margin, -inward))
        if beyond == "unknown":
            margin[past != 0] = np.nan
        return margin.clip(-_LARGEST, _LARGEST)

    def _edge_at(self, x: Floats, edge: Floats, past: Floats) -> Floats:
        """Between a finite row and an infinite one, it is infinite."""
        values = np.interp(x, self.x, edge)
        if np.isinf(edge).any():  # At a vertical step to infinity, the finite row counts.
            row = np.searchsorted(self.x, x).clip(max=len(edge) - 1)
            values = np.where((self.x[row] == x) & np.isfinite(edge[row]), edge[row], values)
        if self.options.beyond == "extrapolate":
            sloped = np.diff(self.x) > 0
            slopes = np.nan_to_num(np.diff(edge)[sloped] / np.diff(self.x)[sloped], posinf=0, neginf=0)
            values += past * np.where(past < 0, slopes[0], slopes[-1])
        return values

    def _margin_without_limit(self, x: Floats, y: Floats) -> Floats:
        """Negative, and equal to the margin of the allowed points where the limit begins again."""
        rows = np.flatnonzero(self._limiting)
        after = np.searchsorted(self.x[rows], x)
        neighbours = rows[np.clip([after - 1, after], 0, len(rows) - 1)]
        left, right = (np.minimum(self._margin(y, list(self.edges[:, row])), 0) for row in neighbours)
        gaps = np.abs(x - self.x[neighbours])
        share = np.nan_to_num(gaps[0] / gaps.sum(axis=0))
        return (1 - share) * left + share * right - gaps.min(axis=0) * self._y_per_x


class BandOptions(CurveOptions):
    """A table of x and two edges, and the side of them that passes."""

    columns: tuple[Place, Place, Place] | None = None  # type: ignore[assignment]
    """The file's x, lower edge and upper edge, by name or by place from 1. Needed if it has more than three columns."""
    allow: Literal["outside", "inside"]  # type: ignore[assignment]
    """The side of the band that passes. Its edges pass too."""


class CurveBand(Curve):
    """y outside or inside the band between two tabulated curves. The violation is the signed distance to the nearer."""

    options_model = BandOptions
    roles = ("x", "the lower edge", "the upper edge")
    undefined = "beyond the ends of its band; set `beyond` to decide such points"

    def _rows_with_a_limit(self) -> Bools:
        lower, upper = self.edges
        if self.options.allow == "inside" and (lower == np.inf).any():
            raise OptionError("file", f"a lower edge in {self.options.file} is inf, so the band is empty there")
        if 2 * np.count_nonzero(lower > upper) > np.count_nonzero(lower != upper):
            cause = f"in most rows of {self.options.file}, the lower edge lies above the upper edge"
            raise OptionError("columns", cause, "List x, the lower edge and the upper edge, in this order.")
        return (lower < np.inf) & (upper > -np.inf)

    def _margin(self, y: Floats, edges: list[Floats]) -> Floats:
        depth = np.nan_to_num(np.minimum(y - edges[0], edges[1] - y), nan=-np.inf, neginf=-np.inf)
        return depth if self.options.allow == "outside" else -depth
