"""What `profile` says: `fit` in the summary, the closing lines, and the table of cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bsmscout.plugin import Findings, Floats, SamplerContext
from bsmscout_plugins.samplers.archive import cell_table
from bsmscout_plugins.samplers.profile.cells import picture, plane_cells
from bsmscout_plugins.samplers.profile.coordinate import Coordinate
from bsmscout_plugins.samplers.profile.global_search import GlobalSearch
from bsmscout_plugins.samplers.profile.intervals import End, pieces
from bsmscout_plugins.samplers.profile.minimum import Minimum
from bsmscout_plugins.samplers.profile.pool import CHI2, POINT
from bsmscout_plugins.samplers.profile.profile_map import ProfileMap
from bsmscout_plugins.samplers.profile.settings import BETTER, LEVELS, NOISES, SAME

LISTED = 6
"""The most intervals or names in the closing lines."""
UNREACHED = 1e-9
"""Refining does not reach a value below this share of the linear part of an axis."""


@dataclass
class Fit:
    """What one run knows."""

    search: GlobalSearch
    minimum: Minimum
    maps: Sequence[ProfileMap]
    blockers: list[str]
    noise: float
    constant: list[str]
    """The columns that had one value at all valid points."""

    @property
    def context(self) -> SamplerContext:
        return self.search.context

    @property
    def coordinates(self) -> list[Coordinate]:
        return list(dict.fromkeys(axis for each in self.maps for axis in each.axes))

    def has_converged(self, profile: ProfileMap, best: float) -> bool:
        """No step can move a column that has no slope, so its map shows only the values that were met by chance."""
        each = zip(profile.axes, profile.sloped, strict=True)
        return all(sloped or a.steps or a.name in self.constant for a, sloped in each) and profile.converged(best)

    def converged(self) -> bool:
        if self.minimum.descents < self.search.needed or not self.minimum.converged(self.noise):
            return False
        return all(self.has_converged(each, self.minimum.chi2) for each in self.maps)

    def pulls(self) -> dict[str, float]:
        """By the term's name, or for a term with several measurements by the name of each."""
        columns, pulls = dict(zip(self.minimum.names, self.minimum.values[:, None], strict=True)), {}
        names = {term.name for term in self.context.terms}
        for term in self.context.terms:
            found = term.pulls(columns)[:, 0].tolist()
            for label, pull in zip([term.name] if len(found) == 1 else term.likelihood.on, found, strict=False):
                taken = label in pulls or (label != term.name and label in names)
                pulls[f"{term.name}: {label}" if taken else label] = pull
        return pulls

    def on_bound(self) -> list[str]:
        context, unit = self.context, self.minimum.unit
        holding = [self.blockers[index] for index in self.minimum.blockers]
        ends = [
            j for j in np.flatnonzero((unit < 1e-9) | (unit > 1 - 1e-9)) if j not in {*context.periodic, *context.steps}
        ]
        return [*(name for name in holding if name != "box"), *(context.parameters[j] for j in ends)]

    def limit(self, end: End, profile: ProfileMap, converged: bool) -> str:
        """What sets an end of an interval; "" if it is the rise of chi2."""
        axis = profile.axes[0]
        if not converged:
            return "open"
        if math.isnan(end.outer):
            return "box" if axis.dimension >= 0 and not (axis.periodic or axis.unordered) else ""
        names = [self.blockers[index] for index in end.stopped.blockers] if end.stopped else []
        return ", ".join(name for name in names if name != "box" or len(names) == 1)


def _intervals(fit: Fit, rows: Floats, sure: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    intervals: dict[str, Any] = {}
    limits: dict[str, Any] = {}
    best = fit.minimum.chi2
    for profile in (each for each in fit.maps if len(each.axes) == 1):
        axis, grid, converged = profile.axes[0], picture(profile, rows, best), sure and fit.has_converged(profile, best)
        intervals[axis.name], limits[axis.name] = {}, {}
        for name, level in LEVELS.items():
            found = pieces(grid, rows, best, level)
            ends = axis.values(np.array([[low.at, high.at] for low, high in found]).reshape(-1, 2))
            intervals[axis.name][name] = [[axis.axis.show(value) for value in piece] for piece in ends.tolist()]
            limits[axis.name][name] = [[fit.limit(end, profile, converged) for end in piece] for piece in found]
    return intervals, limits


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED} more" if len(names) > LISTED else "")


def _interval_line(name: str, value: Any, found: dict[str, list[list[Any]]]) -> str:
    """With enough digits to show the narrowest piece."""
    ends = [piece for each in found.values() for piece in each if isinstance(piece[0], float) and piece[1] > piece[0]]
    digits = max((math.ceil(math.log10(max(-low, high) / (high - low))) + 3 for low, high in ends), default=4)

    def text(number: Any) -> str:
        return f"{number:.{digits}g}" if isinstance(number, float) else str(number)

    def span(piece: list[Any]) -> str:
        return text(piece[0]) if piece[0] == piece[1] else f"{text(piece[0])} to {text(piece[1])}"

    return f"{name} = {text(value)}; " + "; ".join(
        f"{level}%: {_listed([*map(span, each)])}" for level, each in found.items()
    )


def _unresolved(fit: Fit, rows: Floats) -> list[str]:
    """The observables whose interval ends so deep in the linear part of their axis that the end is not found.

    Where the profile is flat at such small values, as below an upper limit, the interval simply reaches 0.
    """
    good, names = rows[rows[:, CHI2] <= fit.minimum.chi2 + LEVELS["95"]], []
    for curve in (each for each in fit.maps if len(each.axes) == 1):
        (axis,), nodes = curve.axes, [node for node in curve.grid.nodes.values() if curve.is_at_zero(node)]
        if np.ptp([node.chi2 for node in nodes if node.held] or [0.0]) > BETTER:
            sizes = np.abs(good[:, axis.place])
            linear = min(np.fmax.reduce(sizes), 1.0 if axis.knee else math.inf)
            if 0 < np.fmin.reduce(sizes) < UNREACHED * linear or not all(node.held for node in nodes):
                names.append(axis.name)
    return names


def _rows_as_in(fit: Fit, run: Fit) -> Floats:
    """The good points of a run, in the coordinates of `fit`. Each run chooses its own scales."""
    rows = run.minimum.pool.rows.copy()
    for own, wanted in zip(run.coordinates, fit.coordinates, strict=True):
        if own.knee != wanted.knee:
            values = own.values(rows[:, own.place])
            rows[:, own.place] = np.arcsinh(values / wanted.knee) if wanted.knee else values
    return rows


def _lines(summary: dict[str, Any], noise: float) -> list[str]:
    lines = [f"best fit: chi2 = {summary['chi2_min']:.3f} at point {summary['point']}"]
    if summary["descents"]:
        lines[0] += (
            f", reached by {summary['descents_at_minimum']:,} of {summary['descents']:,} descents from random points"
        )
    lines += [
        _interval_line(n, summary["values"][n], found) for n, found in list(summary["intervals"].items())[:LISTED]
    ]
    if summary["on_bound"]:
        lines.append(f"the best fit lies on a bound ({_listed(summary['on_bound'])}), where Wilks' theorem can fail")
    lines.append("intervals and contours assume Wilks' theorem")
    if summary["descents"]:
        share = 100 * summary["missed_basin"]
        lines.append(f"the descents could have missed a minimum whose slopes cover under {share:.2g}% of the box")
    if noise > SAME:
        lines.append(f"chi2 has a noise of about {noise:.1g}, which lowers the minimum and blurs the contours")
    return [*lines, f"not converged: {_listed(summary['open'])}" if summary["open"] else "the fit has converged"]


def findings(runs: Sequence[Fit]) -> Findings:
    """The maps are those of the best run. The points of the other runs can widen its intervals."""
    fit = min(runs, key=lambda run: run.minimum.chi2)
    minimum, best = fit.minimum, fit.minimum.chi2
    if best == math.inf:
        return Findings(["no valid point yet, so there is no fit"], unsettled=True)
    rows = np.concatenate([minimum.row[None], *(_rows_as_in(fit, run) for run in runs)])
    sure, descents = minimum.converged(fit.noise), sum(run.minimum.descents for run in runs)
    intervals, limits = _intervals(fit, rows, sure)
    unsettled = [] if sure else ["the minimum"]
    if descents < fit.search.needed:
        unsettled.append(f"the search for other minima ({descents:,} of {fit.search.needed:,} descents)")
    unsettled += [" / ".join(a.name for a in each.axes) for each in fit.maps if not fit.has_converged(each, best)]
    unsettled += [f'the low end of {name}, until it has map = "log"' for name in _unresolved(fit, rows)]
    values = dict(zip(minimum.names, minimum.values.tolist(), strict=True))
    shown = dict.fromkeys([*fit.context.parameters, *(axis.name for axis in fit.coordinates)])
    summary = {
        "chi2_min": best,
        "point": int(minimum.row[POINT]),
        "values": {name: fit.context.axes[name].show(values[name]) for name in shown},
        "terms": {term.name: values[term.column] for term in fit.context.terms},
        "pulls": fit.pulls(),
        "intervals": intervals,
        "limited_by": limits,
        "on_bound": fit.on_bound(),
        "descents": descents,
        "descents_at_minimum": sum(run.minimum.hits(best + SAME + NOISES * fit.noise) for run in runs),
        "missed_basin": fit.search.missed_basin(descents),
        "open": unsettled,
        "converged": not unsettled,
    }

    def table() -> dict[str, Any]:
        texts, planes = {"": 0}, []
        for each in fit.maps:
            trusted = sure and each.unchallenged and not each.overflow
            whole = trusted and each.converged(best)
            planes.append(plane_cells(picture(each, rows, best), trusted, whole, fit.blockers, texts))
        return cell_table(planes, list(texts))

    tables = {"cells": table} if fit.maps else {}
    lines = _lines(summary, fit.noise)
    return Findings(lines, {"fit": summary}, unsettled=not summary["converged"], tables=tables)
