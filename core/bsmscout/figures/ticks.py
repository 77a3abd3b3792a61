"""Putting a scale on a side of matplotlib's axes, with ticks that do not overlap."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Side
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullFormatter, NullLocator

from bsmscout.figures.labels import literal
from bsmscout.figures.scale import Scale
from bsmscout.plugin import Floats

_STEPS = [1, 2, 2.5, 5, 10]
_STRIDES = (1, 2, 3, 4, 5, 10, 20, 25, 50, 100, 200)
"""Decades from one tick to the next."""
_DECADES = (-307, 307)


def _powers(low: float, high: float, stride: int = 1, factors: tuple[int, ...] = (1,)) -> Floats:
    """Round sizes between two positive ones."""
    first, last = np.clip(np.floor(np.log10([low, high])), *_DECADES).astype(int)
    exponents = np.arange(first, last + 2)
    sizes = np.outer(10.0 ** exponents[exponents % stride == 0].clip(*_DECADES), factors).ravel()
    return sizes[(sizes >= low * (1 - 1e-9)) & (sizes <= high * (1 + 1e-9))]


def round_values(scale: Scale, most: int, minor: bool = False) -> Floats:
    """At most so many major ticks of a logarithmic scale of any sign, or the minor ticks between them."""
    low, high = scale.low, scale.high
    small, large = sorted((abs(low), abs(high)))
    crosses = low <= 0 <= high
    if large < 4 * (small := max(scale.least, small * (not crosses)) if scale.kind == "symlog" else small):
        return (
            np.zeros(0)
            if minor
            else np.asarray(
                MaxNLocator(most - 1 if 0.009 < large < 9999 else max(most // 3 + 1, 2), steps=_STEPS).tick_values(
                    low, high
                )
            )
        )

    def signed(stride: int, factors: tuple[int, ...] = (1,)) -> Floats:
        sizes = _powers(small, large, stride, factors)
        ticks = np.concatenate([-sizes[::-1], sizes])
        return ticks[(ticks >= low - 1e-9 * abs(low)) & (ticks <= high + 1e-9 * abs(high))]

    def major(stride: int, factors: tuple[int, ...] = (1,)) -> Floats:
        ticks = signed(stride, factors)
        if not crosses:
            return ticks
        apart = np.abs(scale.share(ticks) - scale.share(np.zeros(1))) > 0.75 / most  # from the tick at zero
        return np.sort(np.append(ticks[apart], 0.0))

    def fits(ticks: Floats) -> bool:
        return len(ticks) <= most and np.diff(scale.share(ticks)).min(initial=1) > 0.75 / most

    stride = next((stride for stride in _STRIDES if fits(major(stride))), _STRIDES[-1])
    if minor:
        return signed(1, tuple(range(1, 10))) if stride == 1 else signed(1) if stride <= 5 else np.zeros(0)
    if stride == 1 and len(major(1)) < 3:
        return next((ticks for factors in ((1, 2, 5), (1, 3)) if fits(ticks := major(1, factors))), major(1))
    return major(stride)


def tick_label(value: float, ticks: Any) -> str:
    """As a plain number if all the ticks are short that way, and otherwise with a power of ten."""
    if not value or all(not tick or 0.009 < abs(tick) < 9999 for tick in ticks):
        return f"${value + 0:.6g}$"
    factor, exponent = f"{value:.5e}".split("e")
    factor = factor.rstrip("0").rstrip(".")
    start = factor.removesuffix("1") if factor in ("1", "-1") else rf"{factor}{{\times}}"
    return f"${start}10^{{{int(exponent)}}}$"


class _Decades(Locator):
    """Ticks for the range that is in view. Matplotlib's own overlap on negative axes, and overflow near 1e300."""

    def __init__(self, scale: Scale, side: Side, minor: bool = False) -> None:
        self.scale, self.side, self.minor = scale, side, minor

    def __call__(self) -> Any:
        low, high = sorted(self.side.get_view_interval())
        room = self.side.get_tick_space() * (1.1 if self.side.axis_name == "x" else 0.9)  # type: ignore[attr-defined]
        return round_values(replace(self.scale, low=low, high=high), int(np.clip(room, 3, 9)), self.minor)


def _of_pi(turns: float) -> str:
    share = Fraction(turns).limit_denominator(8)
    start = {0: "0", 1: r"\pi", -1: r"-\pi"}.get(share.numerator, rf"{share.numerator}\pi")
    return f"${start}$" if share.denominator == 1 else f"${start}/{share.denominator}$"


def set_ticks(side: Side, scale: Scale) -> None:
    halves = np.array([scale.low, scale.high]) / (math.pi / 2)
    if scale.choices:
        named = range(0, len(scale.choices), 1 if scale.steps else len(scale.choices) // 4)
        side.set_ticks(named, [literal(scale.choices[place][1]) for place in named])
    elif scale.periodic and np.allclose(halves, halves.round(), atol=1e-4) and 1 <= halves[1] - halves[0] < 8.5:
        places = np.linspace(scale.low, scale.high, 5 if side.get_tick_space() >= 5 else 3)
        side.set_ticks(places, [_of_pi(place / math.pi) for place in places])
    elif scale.kind == "linear":
        bins: Any = "auto" if side.get_tick_space() >= 3 else 3
        side.set_major_locator(
            MaxNLocator(bins, steps=[1, 2, 5, 10] if scale.steps else _STEPS, integer=bool(scale.steps))
        )
        if not 1e-2 < max(-scale.low, scale.high) < 1e5:  # only for a power of ten: typesetting each tick is slow
            side.axes.ticklabel_format(axis=side.axis_name, useMathText=True)  # type: ignore[attr-defined]
    else:
        side.set_major_locator(major := _Decades(scale, side))
        side.set_major_formatter(FuncFormatter(lambda value, _: tick_label(value, major())))
        side.set_minor_locator(_Decades(scale, side, minor=True))
        side.set_minor_formatter(NullFormatter())
    if scale.steps:
        side.set_minor_locator(NullLocator())


def apply(scale: Scale, axes: Axes, name: Literal["x", "y"]) -> None:
    """Give a side its scale, range, ticks and label. If it shows this column already, it only widens its range."""
    side, ends = getattr(axes, f"{name}axis"), (scale.low, scale.high)
    if getattr(side, "bsmscout_label", None) == scale.label:
        start, end = side.get_view_interval()
        shown = scale.low > 0 or side.get_scale() != "log"
        axes.set(**{f"{name}lim": (min(start, ends[0]) if shown else start, max(end, ends[1]))})
        return
    side.bsmscout_label = scale.label
    if scale.kind in ("linear", "log"):
        axes.set(**{f"{name}scale": scale.kind})
    else:
        getattr(axes, f"set_{name}scale")("function", functions=(scale.forward, scale.back))
    set_ticks(side, scale)
    axes.set(**{f"{name}lim": ends, f"{name}label": scale.label})
