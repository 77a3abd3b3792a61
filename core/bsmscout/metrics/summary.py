"""Every metric of a scan, from its history and its valid points."""

from typing import Any

import numpy as np

from bsmscout.metrics.bootstrap import average
from bsmscout.metrics.cells import Cells, grid
from bsmscout.metrics.spread import PairDistance, Wasserstein, portions
from bsmscout.plugin.arrays import Floats
from bsmscout.reader import Scan

_LISTED = ("efficiency", "first_valid_generation", "first_valid_seconds", "pair_distance", "wasserstein")


def _from_history(scan: Scan, runs: int) -> dict[str, Floats]:
    sums = {name: np.zeros(runs) for name in ("evaluations", "valid")}
    firsts = {name: np.full(runs, np.nan) for name in ("generation", "seconds")}
    for block in scan.history_blocks(["run", *sums, *firsts]):
        run, found = block["run"], block["valid"] > 0
        for name, total in sums.items():
            total += np.bincount(run, block[name], runs)
        for name, first in firsts.items():
            np.fmin.at(first, run[found], block[name][found].astype(float))
    with np.errstate(invalid="ignore"):
        efficiency = sums["valid"] / sums["evaluations"]
    return {**sums, "efficiency": efficiency, **{f"first_valid_{name}": first for name, first in firsts.items()}}


def _measure(scan: Scan) -> tuple[dict[str, Floats], Cells]:
    runs, parameters = scan.summary["runs"], list(scan.parameters)
    planes = scan.planes
    table = _from_history(scan, runs)
    cells = grid(scan, planes, runs)
    parts, boxes = portions(parameters, runs), scan.saved.space.axes()
    # One pass serves both, unless [axes] shows a parameter of a plane on another range than its box.
    apart = len(parts) > 1 or any(name in parameters and scan.axes[name].dimension is None for name in cells.ends)
    for block in scan.coordinates(list(cells.ends)) if apart else ():
        cells.add(block)
    pairs = PairDistance(table["valid"])
    terms: dict[str, Floats] = {}
    for names in parts:
        axes = [boxes[name] for name in names]
        wasserstein = Wasserstein(runs, axes)
        for block in scan.coordinates(names if apart else list(dict.fromkeys([*names, *cells.ends])), in_box=True):
            unit = [block[name] for name in names]
            wasserstein.add(block["run"], unit)
            pairs.add(block["run"], block["point"], unit)
            if not apart:
                cells.add(block)
        pairs.fold(axes)
        terms |= {f"wasserstein({name})": term for name, term in zip(names, wasserstein.distances().T, strict=True)}
    table |= {"pair_distance": pairs.distances(), "wasserstein": sum(terms.values(), np.zeros(runs)), **terms}
    table |= {f"cells({x}, {y})": cells.by_run((x, y)) for x, y in planes}
    return table, cells


def per_run(scan: Scan) -> dict[str, Floats]:
    """Each metric for each run, ready for `pandas.DataFrame`. NaN where a run has too few valid points."""
    return _measure(scan)[0]


def _json(values: Any) -> list[float | None]:
    return [value if value == value else None for value in np.asarray(values).tolist()]


def summarize(scan: Scan) -> dict[str, Any]:
    """The metrics as JSON values, for `summary.json`."""
    table, cells = _measure(scan)
    averages = {}
    for name, *estimate in zip(table, *average(np.stack(list(table.values()), axis=1)), strict=True):
        mean, low, high = _json(estimate)
        averages[name] = {"mean": mean, "interval": None if low is None else [low, high]}
    return {
        "runs": len(table["valid"]),
        "runs_converged": int(np.count_nonzero(table["valid"])),
        **{name: {**averages[name], "per_run": _json(table[name])} for name in _LISTED},
        "wasserstein_by_parameter": {name: averages[f"wasserstein({name})"] for name in scan.parameters},
        "coverage": [
            {
                "plane": [x, y],
                "cells": len(cells.arrivals((x, y))),
                "fixed_grid": scan.axes[x].bounded and scan.axes[y].bounded,
                "cells_per_run": averages[f"cells({x}, {y})"],
            }
            for x, y in cells.first
        ],
    }
