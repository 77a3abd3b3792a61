"""The table `cells.parquet`: one row for each cell of a plane that a sampler knows something about."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bsmscout.plugin import Floats, Ints

STATES = ("allowed", "blocked", "box", "open")


class PlaneCells(NamedTuple):
    """The rows of one plane. Each array has one entry for each cell."""

    x: str
    y: str
    x_low: Floats
    x_high: Floats
    y_low: Floats
    y_high: Floats
    state: Ints
    """An index into `STATES`."""
    blocked_by: Ints
    """An index into the texts that `cell_table` is given."""
    point: Ints
    chi2: Floats


def cell_table(planes: Sequence[PlaneCells], blockers: Sequence[str]) -> dict[str, Any]:
    """The columns, as `Findings.tables` takes them. There must be a plane."""
    table: dict[str, Any] = {}
    for side in ("x", "y"):
        names = list(dict.fromkeys(getattr(plane, side) for plane in planes))
        codes = [names.index(getattr(plane, side)) for plane in planes]
        table[side] = np.repeat(codes, [len(plane.state) for plane in planes]), names
    table |= {name: np.concatenate([getattr(plane, name) for plane in planes]) for name in PlaneCells._fields[2:]}
    return table | {"state": (table["state"], list(STATES)), "blocked_by": (table["blocked_by"], list(blockers))}
