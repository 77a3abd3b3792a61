"""How a column is laid along the side of a figure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bsmscout.figures.labels import axis_label, number
from bsmscout.metrics.cells import bin_of, spans_decades
from bsmscout.plugin import Axis, Floats, Ints
from bsmscout.reader.selection import look_up

Ends = tuple[float, float]
NOTHING: Ends = (np.inf, -np.inf)
Kind = Literal["linear", "log", "negative-log", "symlog"]

_ZOOM = 0.2
"""Points that fill less than this share of their box are shown close up."""
_MARGIN = 0.04
_LARGEST = 1e300
"""No axis reaches beyond this size. Near the largest float, matplotlib's own arithmetic overflows."""
MOST_STEPS = 100
"""An integer or a choice with more values than this is drawn as a real number is, without a band for each."""


@dataclass(frozen=True)
class Scale:
    """An axis of a figure. A value's place on it is the value itself, or for a choice its index."""

    label: str
    low: float
    high: float
    kind: Kind = "linear"
    least: float = 1.0
    """Under "symlog", the size at which the scale turns from linear to logarithmic."""
    steps: int = 0
    """For a discrete column, its number of values. Each has a band of width 1."""
    choices: tuple[tuple[float, str], ...] = ()
    """Each choice as a float, with its name."""
    periodic: bool = False

    def forward(self, places: Floats) -> Floats:
        """The function in which the axis is linear."""
        with np.errstate(all="ignore"):
            if self.kind == "symlog":
                size = np.logaddexp(0, np.log(np.abs(places)) - np.log(self.least))  # ln(1 + |x| / least)
                return np.sign(places) * size
            if self.kind == "negative-log":
                return -np.log10(-places)
            return np.log10(places) if self.kind == "log" else places

    def back(self, lengths: Floats) -> Floats:
        with np.errstate(all="ignore"):
            if self.kind == "symlog":
                return np.sign(lengths) * (np.exp(np.abs(lengths) + np.log(self.least)) - self.least)
            if self.kind == "negative-log":
                return -(10.0**-lengths)
            return 10.0**lengths if self.kind == "log" else lengths

    def place(self, values: Floats) -> Floats:
        if not self.choices:
            return values
        codes = np.array([code for code, _ in self.choices])
        order = np.argsort(codes)
        return look_up(values, codes[order], order.astype(float))

    def share(self, places: Floats) -> Floats:
        """0 to 1 from `low` to `high`."""
        start, end = self.forward(np.array([self.low, self.high]))
        with np.errstate(all="ignore"):
            return (self.forward(places) - start) / (end - start)

    def places(self, share: Floats) -> Floats:
        """The inverse of `share`."""
        start, end = self.forward(np.array([self.low, self.high]))
        return self.back(start + share * (end - start))

    def bins(self, values: Floats, count: int) -> Ints:
        """Equal bins along the axis; -1 for a value that is beyond it or missing."""
        return bin_of(self.share(self.place(values)), 0.0, 1.0, count)


def shape_of(axis: Axis) -> tuple[bool, bool]:
    """Whether its map gives both signs, and whether it is nearer to even factors than to even steps."""
    if axis.map is None or axis.steps:
        return False, False
    low, high = axis.range or (1.0, 100.0)
    with np.errstate(all="ignore"):
        first, middle, upper = axis.map.from_unit(np.array([0.0, 0.5, 0.75]), np.asarray(low), np.asarray(high))
    signed = bool(first < low and first <= -high * (1 - 1e-9))
    size, sizes = abs(upper if signed else middle), np.abs([low, high])
    one_sign = low > 0 or high < 0
    return signed, bool(one_sign and abs(size - np.sqrt(sizes).prod()) < abs(size - (sizes / 2).sum()))


def _kind(low: float, high: float) -> Kind:
    """The logarithmic scale that holds these ends."""
    return "log" if low > 0 else "negative-log" if high < 0 else "symlog"


def _discrete(axis: Axis, texts: Sequence[float]) -> Scale | None:
    if axis.choices or axis.kind == "text":
        codes = list(texts)
        if axis.choices and axis.map and axis.range:
            centres = (np.arange(axis.steps) + 0.5) / axis.steps
            codes = axis.map.from_unit(centres, *map(np.asarray, axis.range)).tolist()
        shown = (axis.show(code) for code in codes)
        names = [each if isinstance(each, str) else number(each, 6) for each in shown]
        count, choices = max(len(codes), 1), tuple(zip(codes, names, strict=True))
        return Scale(axis_label(axis), -0.5, count - 0.5, steps=count if count <= MOST_STEPS else 0, choices=choices)
    if axis.range and 0 < axis.steps <= MOST_STEPS:
        return Scale(axis_label(axis), axis.range[0] - 0.5, axis.range[1] + 0.5, steps=axis.steps)
    return None


def _around(scale: Scale, low: float, high: float) -> Scale:
    """The scale over these ends, with a margin."""
    low, high = np.clip([low, high], -_LARGEST, _LARGEST).tolist()
    if high - low <= max(1e-12 * abs(high), 1 / _LARGEST):
        margin = 0.1 * abs(low) if abs(low) > 10 / _LARGEST else 1.0
        return Scale(scale.label, low - margin, high + margin)
    ends = replace(scale, low=low, high=high).places(np.array([-_MARGIN, 1 + _MARGIN])).clip(-_LARGEST, _LARGEST)
    start, end = np.where(np.isfinite(scale.forward(ends)), ends, [low, high]).tolist()  # a margin may round to 0
    return replace(scale, low=min(start, low), high=max(end, high), periodic=False)


def choose(axes: Sequence[Axis], ends: Ends, sample: Floats, zoom: float = _ZOOM, texts: Sequence[float] = ()) -> Scale:
    """The scale of a column's box or `[axes]` entry; where it has none, one that suits values between `ends`.

    `axes` has the column's axis in each scan. Where they differ, the scale is wide enough for all the points.
    `texts` are the codes that a text output takes.
    """
    axis = axes[0]
    if any((other.range, other.map_name, other.choices) != (axis.range, axis.map_name, axis.choices) for other in axes):
        axis = replace(axis, range=None, choices=(), map=None if axis.steps else axis.map, steps=0)
    if discrete := _discrete(axis, texts):
        return discrete
    label, (low, high) = axis_label(axis), ends if ends[0] <= ends[1] else (0.0, 1.0)
    sizes = np.abs(sample[np.isfinite(sample) & (sample != 0)])
    least = float(sizes.min()) if len(sizes) else 1.0
    signed, logarithmic = shape_of(axis)
    if axis.range is not None:
        start, end = np.clip([-axis.range[1] if signed else axis.range[0], axis.range[1]], -_LARGEST, _LARGEST).tolist()
        kind = _kind(start, end) if logarithmic else "linear"
        box = Scale(label, start, end, kind, abs(axis.range[0]) or least, periodic=axis.periodic)
        filled = np.diff(box.share(np.array([low, high])))[0]
        if not start < end:
            return _around(box, start, end)
        if (axis.dimension is None and zoom == _ZOOM) or ends[0] >= ends[1] or not 0 < filled < zoom:
            return box
        close = _around(box, low, high)
        return (
            replace(close, low=max(close.low, start), high=min(close.high, end)) if low < end and high > start else box
        )
    if logarithmic and ends[0] > ends[1]:
        return Scale(label, 1.0, 10.0, "log")
    if logarithmic and not signed and low <= 0 < high:
        low = min(least, high)
    if axis.map_name is None and len(sizes):
        small, large = sorted((abs(low), abs(high)))
        logarithmic = (low > 0 or high < 0) and spans_decades(small, large, lambda size: float(np.mean(sizes < size)))
    return _around(Scale(label, low, high, _kind(low, high) if logarithmic else "linear", least), low, high)


def suited_to_cells(scale: Scale, ends: Ends, edges: Floats) -> Scale:
    """For a column with no `map`: the scale on which the widest of a sampler's cells is least wide.

    On any other, one cell could cover much of the axis. `edges` has the shape (2, cells).
    """
    edges = edges[:, (edges[1] > ends[0]) & (edges[0] < ends[1])].clip(*ends)
    if not edges.size:
        return scale
    size = max(-ends[0], ends[1])
    scales = [Scale(scale.label, *ends), *(Scale(scale.label, *ends, _kind(*ends), size / 10**k) for k in range(1, 30))]
    widths = np.array([np.diff(each.share(edges), axis=0).max() for each in scales])
    # The first is the plainest, and it will do if its cells are less than twice as wide as the best.
    return _around(scales[int(np.argmax(widths < 2 * np.nanmin(widths)))], *ends)
