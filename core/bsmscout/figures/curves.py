"""Drawing one column: its distribution, or its profile likelihood. Each gives its caption."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bsmscout.errors import InputError
from bsmscout.figures.pixels import cells_of
from bsmscout.figures.scale import Scale
from bsmscout.figures.style import OPEN
from bsmscout.figures.survey import Survey
from bsmscout.plugin import CHI2_TOTAL, Bools, Floats

_TOP = 9.5
"""Delta chi2 is shown up to just above three standard deviations."""
_PROFILE_BINS = 40
_GAP = 8
"""A curve breaks where its points are this many times as far apart as on either side. Nothing is known there."""


def bin_count(survey: Survey) -> int:
    """As many bins as the sample can fill."""
    size = survey.weights.sum() ** 2 / ((survey.weights**2).sum() or 1)
    return int(np.clip(2 * min(size, survey.summary.get("effective_sample") or size) ** (1 / 3), 10, 48))


def histogram(survey: Survey, name: str, scale: Scale, count: int) -> Floats:
    """The share of the valid points in each bin. A discrete column has a bin for each value."""
    count = scale.steps or count
    shares = np.bincount(scale.bins(survey.sample[name], count) + 1, survey.weights, count + 1)
    return shares[1:] / (shares.sum() or 1.0)


def draw_histogram(axes: Axes, survey: Survey, name: str, scale: Scale, style: dict[str, Any], bins: int = 0) -> str:
    shares = histogram(survey, name, scale, bins or bin_count(survey))
    edges = scale.places(np.linspace(0, 1, len(shares) + 1))
    axes.stairs(shares, edges, fill=True, color=style["color"], alpha=0.2, linewidth=0)
    axes.stairs(shares, edges, **{"linewidth": 1, **style})
    what = (
        "posterior probability"
        if survey.is_posterior
        else "share of the allowed region"
        if survey.fair
        else "share of the points found"
    )
    top = 1.06 * max(patch.get_data().values.max() for patch in axes.patches if hasattr(patch, "get_data"))
    axes.set(ylabel=what, ylim=(0, top or 1))
    return "" if survey.fair else "The histogram reflects the sampler, not the model."


def _profile(survey: Survey, name: str, scale: Scale) -> tuple[Floats, Floats, Bools | None]:
    """Places in rising order, the least chi2 at each, and which have not converged. None if it was not profiled."""
    if (cells := cells_of(survey, name, "")) is not None:
        place = (scale.place(cells["x_low"]) + scale.place(cells["x_high"])) / 2
        order = np.lexsort((cells["chi2"], place))
        order = order[np.diff(place[order], prepend=-np.inf) > 0]
        return place[order], cells["chi2"][order], cells["state"][order] == "open"
    count = scale.steps or _PROFILE_BINS
    place, chi2 = np.full((2, count + 1), np.nan)
    for block in survey.scan.valid_floats([name, CHI2_TOTAL]):
        bins = scale.bins(block[name], count)
        np.fmin.at(chi2, bins, block[CHI2_TOTAL])
        best = block[CHI2_TOTAL] == chi2[bins]
        place[bins[best]] = scale.place(block[name][best])
    return place[:-1], chi2[:-1], None


def _smooth(scale: Scale, place: Floats, rise: Floats) -> Floats:
    """Cubic pieces through the points, which add no minimum of their own. NaN lifts the pen."""
    from scipy.interpolate import PchipInterpolator

    share, pieces = scale.share(place), [np.empty((2, 0))]
    for rows in np.ma.clump_unmasked(np.ma.masked_invalid(share + rise)):
        x, y = share[rows], rise[rows]
        if len(x) > 2 and (np.diff(x) > 0).all():
            fine = np.interp(np.arange(6 * len(x) - 5) / 6, np.arange(len(x)), x)
            x, y = fine, PchipInterpolator(x, y)(fine)
        pieces += [np.array([scale.places(x), y]), np.full((2, 1), np.nan)]
    return np.hstack(pieces)[:, :-1]


def draw_profile(axes: Axes, survey: Survey, name: str, scale: Scale, style: dict[str, Any]) -> str:
    if not survey.best:
        raise InputError(f"{survey.scan.name} has no valid point with a {CHI2_TOTAL}. That needs a [likelihood]")
    place, chi2, unconverged = _profile(survey, name, scale)
    rise = (chi2 - survey.best[CHI2_TOTAL]).clip(0, 1e6)
    if scale.steps:
        axes.plot(place, rise, **{"marker": "o", "markersize": 4, "linestyle": "", **style})
    else:
        steps = np.diff(scale.share(place))
        beside = np.fmax(np.append(steps[1:], np.nan), np.append(np.nan, steps[:-1])) if len(steps) else steps
        gaps = np.flatnonzero((steps > _GAP * beside) & (steps > 0.05)) + 1
        dashes: dict[str, Any] = {"linestyle": "--", "label": "not profiled"} if unconverged is None else {}
        axes.plot(*_smooth(scale, np.insert(place, gaps, np.nan), np.insert(rise, gaps, np.nan)), **dashes | style)
    if unconverged is not None and (unconverged := unconverged & (rise < _TOP)).any():
        axes.plot(place[unconverged], rise[unconverged], "v", color=OPEN, markersize=3, label="not converged")
    for level in (1, 4):
        axes.axhline(level, color="#888888", linewidth=0.5, linestyle=":", zorder=0)
    axes.set(ylabel=r"$\Delta\chi^2$", ylim=(-0.3 * bool(scale.steps), _TOP), yticks=[0, 1, 4, 9])
    if unconverged is None:
        return "A dashed curve was not profiled: it comes from the stored points, and may be too high."
    return "At a triangle the true χ² may be lower." if unconverged.any() else ""
