"""Efficiency and loss in a rolling window. They come from the history, which holds every evaluation."""

from dataclasses import dataclass

import numpy as np

from bsmscout.metrics.bootstrap import average
from bsmscout.plugin.arrays import Floats
from bsmscout.reader import Scan


@dataclass(frozen=True)
class Band:
    """A mean over runs and its 95% interval, against the evaluations of one run."""

    evaluations: Floats
    mean: Floats
    low: Floats
    high: Floats


def rolling(scan: Scan, window: int = 50, steps: int = 200) -> dict[str, Band]:
    """The "efficiency" and the "loss" over each run's last `window` evaluations, at up to `steps` places.

    A generation that lies partly in the window counts by that part. Unphysical and failed points have no loss.
    """
    history = scan.history_columns()
    order = np.argsort(history["run"], kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(history["run"][order])) + 1)
    longest = max(int(history["evaluations"][rows].sum()) for rows in runs)
    ends = np.unique(np.linspace(min(window, longest), longest, steps).round())
    scored = np.where(np.isfinite(history["mean_loss"]), history["valid"] + history["excluded"], 0)
    amounts = [history["valid"], scored, np.where(scored, history["mean_loss"], 0.0) * scored]

    sums = np.empty((len(amounts), len(runs), len(ends)))
    for run, rows in enumerate(runs):
        done = np.append(0, history["evaluations"][rows].cumsum())
        for kind, amount in enumerate(amounts):
            # Summed from the end, so that the huge losses of the start do not round away the small ones.
            left = np.append(amount[rows][::-1].cumsum()[::-1], 0)
            sums[kind, run] = np.interp(ends - window, done, left) - np.interp(ends, done, left, right=np.nan)
    with np.errstate(all="ignore"):
        curves = {"efficiency": sums[0] / np.minimum(ends, window), "loss": sums[2] / sums[1]}
    return {name: Band(ends, *average(values)) for name, values in curves.items()}
