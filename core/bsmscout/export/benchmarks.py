"""Choosing benchmark points: valid points that are well apart and, where possible, safely inside the bounds."""

from collections.abc import Iterator

import numpy as np

from bsmscout.errors import InputError
from bsmscout.figures.study import Study
from bsmscout.figures.survey import Survey
from bsmscout.metrics.cells import names_of
from bsmscout.metrics.spread import separation
from bsmscout.plugin import CHI2_TOTAL, Floats, Interval
from bsmscout.reader import Scan

MAX_PICKED = 100
_CANDIDATES = 50_000
_GOOD_FIT = 4
"""A fit's benchmarks have at most this Delta chi2, which is two standard deviations."""
_SAFE = 0.3
"""A point is safe from a bound if its margin is this share of the margin that a quarter of the points exceed."""
_RISKY = 0.03
"""The distance of a point on a bound counts by this factor, so that it is taken only from a part with no safe point."""


def _margins(survey: Survey, unit: Floats) -> Iterator[Floats]:
    """For each end of each bound and of the box, how far each point is inside."""
    for bound, enforced in survey.scan.saved.bounds:
        columns = [survey.sample[text] for text in bound.on]
        if enforced and isinstance(interval := bound.constraint, Interval):
            yield from (columns[0] - interval.low, interval.high - columns[0])
        elif enforced:
            yield -np.asarray(bound.constraint.violation(*columns), dtype=float)
    for axis, values in zip(survey.scan.saved.space.axes().values(), unit, strict=True):
        if not (axis.steps or axis.periodic):
            yield from (3 * values + _SAFE / 3, 3 * (1 - values) + _SAFE / 3)  # the box's edge is a smaller risk


def _safety(survey: Survey, unit: Floats) -> Floats:
    """From 0 for a point on a bound, to 1 for one that is far from all. It does not depend on the bounds' units."""
    safety = np.ones(len(survey.weights))
    for margin in _margins(survey, unit):
        if np.isfinite(margin).all() and (usual := np.quantile(margin, 0.75)) > 0:
            safety = np.minimum(safety, margin.clip(0) / usual)
    return safety


def pick(scan: Scan, count: int) -> list[int]:
    """The `point` of each benchmark, in rising order. Each next one is the farthest from those before it.

    The first is the safest, or in a fit the best. Distances are taken over the parameters and the planes' columns.
    """
    if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MAX_PICKED:
        raise InputError(f"--pick takes a whole number from 1 to {MAX_PICKED}, not {count!r}")
    best = Survey(scan, ["point"]).best if scan.summary.get("fit") else {}
    scan = scan.select(f"{CHI2_TOTAL} <= {best[CHI2_TOTAL] + _GOOD_FIT!r}" if best else None)
    shown = list(dict.fromkeys([*scan.parameters, *names_of(scan.planes)]))
    subjects = [text for bound, _ in scan.saved.bounds for text in bound.on]
    survey = Survey(scan, ["point", *shown, *subjects, *scan.axes.keys() & {CHI2_TOTAL}], rows=_CANDIDATES)
    if len(survey.weights) < count:
        which = " in its sample" * bool(survey.weight) + (f" with {scan.condition}" if scan.condition else "")
        raise InputError(
            f"{scan.name} has only {len(survey.weights):,} valid points{which}, so {count} cannot be picked"
        )
    if best and best["point"] not in survey.sample["point"]:
        for name, values in survey.sample.items():
            values[0] = survey.best[name]
    safety = _safety(survey, scan.saved.space.box.to_unit(survey.sample))
    worth = _RISKY + np.minimum(safety / _SAFE, 1)
    if survey.is_posterior:  # only its better half
        worth *= np.where(survey.sample[CHI2_TOTAL] <= survey.quantiles(CHI2_TOTAL, [0.5])[0], 1, _RISKY**2)

    study, places = Study([survey]), {}
    for name in shown:
        share = (scale := study.scale(name)).share(scale.place(survey.sample[name]))
        share = np.where(np.isfinite(share), share, 0)
        places[name] = share if scale.periodic else share / (np.ptp(share) or 1)

    def distances(row: int) -> Floats:
        each = ((share, study.scale(name)) for name, share in places.items())
        return np.sqrt(sum(separation(u, u[row], bool(scale.choices), scale.periodic) ** 2 for u, scale in each))

    rows = [int(survey.sample[CHI2_TOTAL].argmin() if best else (safety * worth).argmax())]
    nearest = distances(rows[0])
    while len(rows) < count:
        nearest[rows] = -1
        rows.append(int((nearest * worth).argmax()))
        nearest = np.minimum(nearest, distances(rows[-1]))
    return sorted(survey.sample["point"][rows].astype(np.int64).tolist())
