"""Choosing columns and rows of a scan's table."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from bsmscout.errors import InputError, suggest
from bsmscout.expression import NAME, Expression
from bsmscout.plugin import Axis, Bools, Floats, Ints, as_floats
from bsmscout.status import STATUS_NAMES
from bsmscout.store.parquet import rows_with, to_arrow, to_numpy

Names = str | Sequence[str] | None


def listed(names: Names, everything: Sequence[str]) -> list[str]:
    """The names as a list without repeats. None stands for `everything`."""
    given = list(everything if names is None else [names] if isinstance(names, str) else names)
    for name in given:
        if not isinstance(name, str):
            raise InputError(f"expected the name of a column or an expression, found {name!r}")
    return list(dict.fromkeys(given))


def look_up(point: Ints | Floats, points: Ints, values: Floats, absent: float = np.nan) -> Floats:
    """The value of each point in a sorted list of them."""
    if not len(points):
        return np.full(len(point), absent)
    place = np.minimum(np.searchsorted(points, point), len(points) - 1)
    return np.where(points[place] == point, values[place], absent)


class Selection:
    """Columns or expressions, for the rows that have one of the `statuses` and satisfy all `conditions`.

    The scan called `scan` has the `known` columns, of which `texts` hold text. Any other name is an `InputError`.
    """

    def __init__(
        self,
        columns: Sequence[str],
        conditions: Iterable[str],
        statuses: Sequence[str],
        known: Collection[str],
        axes: Callable[[], Mapping[str, Axis]],
        texts: Collection[str],
        scan: str,
    ) -> None:
        present = set(known)
        self.columns, self.statuses = columns, statuses
        self.conditions = list(map(Expression, conditions))
        self.formulas = {text: Expression(text) for text in columns if text not in present and not NAME.fullmatch(text)}
        expressions = [*self.conditions, *self.formulas.values()]
        self.operands = list(dict.fromkeys(name for expression in expressions for name in expression.names))
        plain = [name for name in columns if name not in self.formulas]
        self.needs = list(dict.fromkeys([*plain, *self.operands, "status" if statuses else "point"]))
        """The columns to read."""
        for name in self.needs:
            if name not in present:
                raise InputError(f"{scan} has no column '{name}'. {suggest(name, known)}")
        for name in set(statuses) - set(STATUS_NAMES):
            raise InputError(f"there is no status '{name}'. {suggest(name, STATUS_NAMES)}")
        if statuses and (judged := {"status", "reason"}.intersection(self.operands)):
            hint = (
                "`export` and figures take the valid points only. In Python, choose by status with points(status=...)"
            )
            raise InputError(f"'{judged.pop()}' is text, and the status is already chosen. {hint}")
        bookkeeping = {"status": STATUS_NAMES, "reason": ()}
        choices = {
            name: bookkeeping[name] if name in bookkeeping else axes()[name].choices
            for name in self.operands
            if name in texts
        }
        for expression in expressions:
            expression.check_texts(choices)

    def apply(self, table: pa.Table) -> tuple[pa.Table, Bools | None]:
        """The wanted columns, with a mask of the wanted rows, or None for all."""
        values = {name: as_floats(to_numpy(table[name])) for name in self.operands}
        mask = rows_with(table["status"], self.statuses) if self.statuses else np.ones(len(table), dtype=bool)
        for condition in self.conditions:
            mask &= np.abs(condition(values)) > 0
        for text, formula in self.formulas.items():
            table = table.append_column(text, to_arrow(np.zeros(len(table)) + formula(values)))
        return table.select(self.columns), None if mask.all() else mask
