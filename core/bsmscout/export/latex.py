"""Points as a LaTeX table, whose printed parameters are valid points themselves."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bsmscout.errors import InputError, ScanError
from bsmscout.evaluation import evaluate
from bsmscout.export.benchmarks import MAX_PICKED
from bsmscout.export.rerun import SAME_PROGRAMS, refuse_other_results
from bsmscout.expression import Expression
from bsmscout.figures.labels import axis_label, escaped
from bsmscout.metrics.cells import names_of
from bsmscout.plugin import CHI2_TOTAL, Axis, Interval, as_floats
from bsmscout.reader import Scan
from bsmscout.store.folder import MANIFEST

_DIGITS = ((4, 17), (5, 6, 7, 8), (10, 12, 14))
"""The significant digits that are tried, in groups that are each evaluated together. 17 give the stored point."""
_SAME_CHI2 = 0.01
"""Rounding may change a point's chi2 by this much."""
_ACROSS, _DOWN = 5, 40
"""The points and the rows of one tabular, so that it fits a page."""
_CONSTRAINED = 12
"""By default, the constrained columns are printed only if there are no more than this."""


def _rounded(points: pd.DataFrame, scan: Scan, digits: int) -> pd.DataFrame:
    real = [name for name in scan.parameters if scan.axes[name].kind == "real" and not scan.axes[name].steps]
    changed = {name: [float(f"{value:.{digits}g}") for value in points[name]] for name in real}
    return points[["point", *scan.parameters]].assign(**changed)


def _values(text: str, rows: pd.DataFrame) -> Any:
    """A column or an expression of evaluated rows."""
    if text in rows:
        return rows[text]
    expression = Expression(text)
    return pd.Series(expression({name: as_floats(rows[name]) for name in expression.names}), rows.index, dtype=float)


def _printable(scan: Scan, stored: pd.DataFrame, where: str | None, options: dict[str, Any]) -> pd.DataFrame:
    """Each point at the fewest digits that keep it valid, in its box and true to `where`, with its values there."""
    found: list[tuple[int, int, pd.Series]] = []
    manifest, left = scan.members[0].folder.path / MANIFEST, stored
    for group in _DIGITS:
        trials = pd.concat([_rounded(left, scan, digits) for digits in group], ignore_index=True)
        rows = evaluate(manifest, trials, quiet=True, **options)
        before = stored.set_index("point").loc[trials["point"]].reset_index()
        rows = rows.assign(**{name: before[name] for name in before if name not in rows})
        digits = np.repeat(group, len(left))
        for _, row in rows[(digits == 17) & (rows["status"] != "valid")].iterrows():
            change = f"is now {row['status']}: {row['reason']}"
            raise ScanError(f"the valid point {row['point']} of {scan.name} {change}. {SAME_PROGRAMS}")
        refuse_other_results(scan, before[digits == 17], rows[digits == 17], scan.axes)
        unit = scan.saved.space.box.to_unit({name: as_floats(rows[name]) for name in scan.parameters})
        good = (rows["status"] == "valid").to_numpy() & (np.abs(unit - 0.5) <= 0.5).all(axis=0)
        if where and set(Expression(where).names) <= set(rows):
            good &= (_values(f"({where})", rows).abs() > 0).to_numpy()
        if CHI2_TOTAL in stored:
            good &= ((rows[CHI2_TOTAL] - before[CHI2_TOTAL]).abs() <= _SAME_CHI2).to_numpy()
        found += [(rows["point"][row], digits[row], rows.iloc[row]) for row in np.flatnonzero(good | (digits == 17))]
        if (left := left[~left["point"].isin([point for point, n, _ in found if n < 17])]).empty:
            break
    fewest = {point: row for point, _, row in sorted(found, key=lambda each: -each[1])}
    return pd.DataFrame([fewest[point] for point in stored["point"]]).reset_index(drop=True)


def _number(value: float, digits: int) -> str:
    factor, _, exponent = f"{value + 0:#.{digits}g}".partition("e")
    factor = factor.rstrip(".") if value else "0"
    if exponent and 0 < int(exponent) < 6:
        return f"${float(f'{factor}e{exponent}'):.0f}$"
    return rf"${factor} \times 10^{{{int(exponent)}}}$" if exponent else f"${factor}$".replace("inf", r"\infty")


def _cells(scan: Scan, name: str, axis: Axis, values: Any) -> Iterator[str]:
    """A parameter has all its digits. Another number has four, or more if four would seem to break a bound."""
    bounds = [bound.constraint for bound, enforced in scan.saved.bounds if enforced and bound.on == (name,)]
    intervals = [each for each in bounds if isinstance(each, Interval)]
    for value in values:
        if pd.isna(value):
            yield "--"
        elif isinstance(value, str | bool | np.bool_):
            yield escaped(value) if isinstance(value, str) else "yes" if value else "no"
        elif axis.kind == "integer" or name == "point":
            yield f"${int(value)}$"
        elif axis.choices:
            yield f"${value!r}$"
        else:
            roundings = ((digits, float(f"{value:.{digits}g}")) for digits in range(4, 18))
            exact = name in scan.parameters
            enough = (
                n
                for n, near in roundings
                if near == value or (not exact and all(i.low <= near <= i.high for i in intervals))
            )
            yield _number(value, next(enough))


def latex_table(scan: Scan, columns: Sequence[str], where: str | None, **options: Any) -> tuple[str, int]:
    """The text, and the number of points: the valid ones of `scan`. `options` are those of `evaluate`.

    The table has the free parameters, and `columns` or else the most telling other ones.
    """
    count = sum(len(block["point"]) for block in scan.blocks("point", status="valid"))
    if not 1 <= count <= MAX_PICKED:
        raise InputError(f"a LaTeX table takes 1 to {MAX_PICKED} points, not {count:,}. Choose with --pick or --where")
    constrained = [text for bound, enforced in scan.saved.bounds if enforced for text in bound.on if text in scan.axes]
    usual = [
        *names_of(scan.planes),
        *(constrained if len(constrained) <= _CONSTRAINED else ()),
        *scan.axes.keys() & {CHI2_TOTAL},
    ]
    others = [name for name in dict.fromkeys(columns or usual) if name not in scan.parameters]
    scan.points(others, status="valid")  # a wrong name is refused before any calculator runs
    rows = _printable(scan, scan.points(status="valid"), where, options)

    def lines(names: Sequence[str]) -> list[list[str]]:
        axes = [scan.axes.get(name, Axis(name)) for name in names]
        return [[axis_label(a, for_latex=True), *_cells(scan, a.name, a, _values(a.name, rows))] for a in axes]

    body = [*lines(scan.parameters), *lines(others)]
    text = [
        "% Each point has been evaluated as it is printed, and is valid. Its results stand below its parameters.",
        f"% They are rounded from the scan's points {', '.join(map(str, rows['point']))}.",
    ]
    for start in range(0, count, _ACROSS):
        points = range(start + 1, min(start + _ACROSS, count) + 1)
        for top in range(0, len(body), _DOWN):
            text += [rf"\begin{{tabular}}{{l{'r' * len(points)}}}", r"\hline"]
            text += ["".join(f" & BP{point}" for point in points) + r" \\", r"\hline"]
            for place, line in enumerate(body[top : top + _DOWN], top):
                text += [r"\hline"] * (top < place == len(scan.parameters))
                text.append(" & ".join([f"{{{line[0]}}}", *(line[point] for point in points)]) + r" \\")
            text += [r"\hline", r"\end{tabular}", ""]
    return "\n".join(text), count
