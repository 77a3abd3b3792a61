"""How a column is laid along the side of a figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.scale import SymmetricalLogTransform
from matplotlib.ticker import LogFormatter, MaxNLocator, NullLocator

from bsmscout.metrics.cells import bin_of, spans_decades
from bsmscout.plugin import Axis, Floats, Ints
from bsmscout.report.labels import axis_label

_ZOOM = 0.2
"""Points that fill less than this share of their box are shown close up."""


@dataclass(frozen=True)
class Scale:
    label: str
    low: float
    high: float
    kind: Literal["linear", "log", "symlog"] = "linear"
    least: float = 1.0
    """Under "symlog", the size below which the scale is linear."""

    def _functions(self) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
        if self.kind == "symlog":
            transform = SymmetricalLogTransform(10, self.least, 0.5)
            return transform.transform_non_affine, transform.inverted().transform_non_affine
        return (np.log10, lambda exponent: 10**exponent) if self.kind == "log" else (np.asarray, np.asarray)

    def share(self, values: Floats) -> Floats:
        """0 to 1 from `low` to `high`."""
        forward = self._functions()[0]
        with np.errstate(all="ignore"):
            start, end = forward(np.array([self.low, self.high]))
            return (forward(values) - start) / (end - start)

    def values(self, share: Floats) -> Floats:
        forward, back = self._functions()
        start, end = forward(np.array([self.low, self.high]))
        return back(start + share * (end - start))

    def bins(self, values: Floats, count: int) -> Ints:
        return bin_of(self.share(values), 0.0, 1.0, count)

    def apply(self, axes: Axes, side: Literal["x", "y"]) -> None:
        axis = axes.xaxis if side == "x" else axes.yaxis
        options = {"linthresh": self.least, "linscale": 0.5} if self.kind == "symlog" else {}
        (axes.set_xscale if side == "x" else axes.set_yscale)(self.kind, **options)
        axes.set(**{f"{side}lim": (self.low, self.high), f"{side}label": self.label})
        if self.kind == "linear" or (self.kind == "log" and self.high < 8 * self.low):
            axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10], min_n_ticks=3))
            if self.kind == "log":
                axis.set_major_formatter("{x:g}")
                axis.set_minor_locator(NullLocator())
            elif not 1e-2 < max(-self.low, self.high) < 1e5:  # only for a power of ten: typesetting each tick is slow
                axes.ticklabel_format(axis=side, useMathText=True)
        elif self.kind == "log":
            axis.set_minor_formatter(LogFormatter(minor_thresholds=(1, 0.4)))
        elif self.low < 0 < self.high:
            first, last = int(np.ceil(np.log10(self.least))) + 1, int(np.log10(max(-self.low, self.high)))
            sizes = 10.0 ** np.arange(last, min(first, last) - 1, -max(1, -((first - last - 1) // 2)))
            axis.set_ticks([tick for tick in (*-sizes, 0, *sizes[::-1]) if self.low <= tick <= self.high])


def choose(axes: Sequence[Axis], ends: tuple[float, float], sample: Floats) -> Scale:
    """The scale of a column's box or `[axes]` entry; where it has none, one that suits values between `ends`.

    `axes` has the column's axis in each scan. Where they differ, the scale is wide enough for all the points.
    """
    axis = axes[0]
    if any((other.range, other.map_name) != (axis.range, axis.map_name) for other in axes):
        axis = replace(axis, range=None)
    label, (low, high) = axis_label(axis), ends if ends[0] <= ends[1] else (0.0, 1.0)
    sizes = np.abs(sample[np.isfinite(sample) & (sample != 0)])
    least = float(sizes.min()) if len(sizes) else 1.0
    skewed = len(sizes) > 0 and spans_decades(low, high, lambda size: float(np.mean(sizes < size)))
    if axis.range is not None and axis.map is not None:
        box = axis.map.from_unit(np.array([0.0, 0.5, 1.0]), *map(np.asarray, axis.range))
        least = float(np.abs(box).min()) or least
        scale = Scale(label, float(box[0]), float(box[2]), _kind(axis.map_name, box[0]), least)
        filled = np.diff(scale.share(np.array([low, high])))[0]
        if axis.dimension is None or ends[0] >= ends[1] or not filled < _ZOOM:
            return scale
    elif axis.map_name == "log" and ends[0] > ends[1]:
        return Scale(label, 1.0, 10.0, "log")
    elif axis.map_name == "log" and low <= 0 < high:
        low = least
        scale = Scale(label, low, high, "log")
    else:
        scale = Scale(label, low, high, "log" if skewed and not axis.map_name else _kind(axis.map_name, low), least)
    if high - low <= 1e-12 * abs(high):
        return Scale(label, low - (0.1 * abs(low) or 1), high + (0.1 * abs(low) or 1))
    low, high = replace(scale, low=low, high=high).values(np.array([-0.04, 1.04]))
    return replace(scale, low=float(low), high=float(high))


def _kind(map_name: str | None, low: float) -> Literal["linear", "log", "symlog"]:
    if map_name in ("log", "signed-log"):
        return "log" if low > 0 else "symlog"
    return "linear"
