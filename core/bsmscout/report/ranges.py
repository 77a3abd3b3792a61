"""The values that each quantity takes at valid points, and what stops them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bsmscout.figures.labels import number, shown, span
from bsmscout.figures.scale import NOTHING, Ends, shape_of
from bsmscout.figures.survey import Survey
from bsmscout.manifest.special_maps import NORMAL_WIDTH
from bsmscout.metrics.cells import extent
from bsmscout.plugin import Axis, Interval
from bsmscout.reader import Scan
from bsmscout.text_codes import decode_text

_NEAR = 0.01
"""An end within this share of the box from its edge is at the box."""
_LISTED = 12


@dataclass(frozen=True)
class RangeEnd:
    """The lowest or the highest valid value."""

    text: str
    at_box: bool = False
    pushed: bool = False
    """Whether the sampler has tried to move it."""
    held_by: str = ""
    """For a pushed end, the constraints that hold it, or "box". Without any it is open."""


Stretch = tuple[RangeEnd, RangeEnd]


def held(end: RangeEnd, causes: str | Sequence[str], axis: Axis) -> RangeEnd:
    """A pushed end, with the constraints that hold it, or "box". It is open if there are none."""
    names = causes.split(", ") if isinstance(causes, str) else causes
    if axis.normal:  # the user has given it no box that could be widened
        names = [f"{NORMAL_WIDTH}\N{GREEK SMALL LETTER SIGMA}" if name == "box" else name for name in names]
    return replace(end, at_box=end.at_box or "box" in names, pushed=True, held_by=", ".join(names))


def pushed_ends(summary: dict[str, Any]) -> dict[str, Any]:
    """By column, the `low` and the `high` end that the sampler has tried to move."""
    return summary.get("ranges", {}) | summary.get("extremes", {})


class Ranges:
    """The range of each column of a survey. That of a signed parameter or a phase may have two parts."""

    def __init__(self, survey: Survey) -> None:
        self.survey, scan = survey, survey.scan
        self.boxes = scan.saved.space.axes()
        splits = {name: 0.0 for name, axis in self.boxes.items() if shape_of(axis)[0]}
        splits |= {
            name: gap for name, axis in survey.axes.items() if axis.periodic and (gap := self._gap(axis)) is not None
        }
        self.parts: dict[str, list[Ends]] = {name: [ends] for name, ends in survey.ends.items()}
        self.parts |= {name: [NOTHING, NOTHING] for name in splits}
        for block in scan.valid_floats(splits) if splits else ():
            for name, values in block.items():
                sides = values[values < splits[name]], values[values >= splits[name]]
                self.parts[name] = list(map(extent, sides, self.parts[name]))
        self.cube: dict[str, Any] = {
            name: [(axis.coordinates(np.array(ends)) if ends[0] <= ends[1] else ends) for ends in self.parts[name]]
            for name, axis in self.boxes.items()
        }
        """The same parts in the unit cube."""
        # A map keeps the ends as ends. A box that depends on other parameters needs every point.
        moving = {name: [NOTHING] * len(self.parts[name]) for name, axis in self.boxes.items() if axis.range is None}
        for block in scan.coordinates(list(moving), in_box=True) if moving else ():
            for name, parts in moving.items():
                unit = block[name]
                moving[name] = list(
                    map(extent, (unit[unit < 0.5], unit[unit >= 0.5]) if name in splits else [unit], parts)
                )
        self.cube |= moving

    def _margin(self, filled: float) -> float:
        """n points leave about 1/n of their span empty at each end, however far the region goes on."""
        return float(np.clip(3 * filled / self.survey.valid, _NEAR, 10 * _NEAR))

    def _gap(self, axis: Axis) -> float | None:
        """The middle of a phase's widest gap, unless that is at the period's end, or no wider than chance makes it."""
        values = np.sort(self.survey.sample[axis.name])
        if len(values := values[np.isfinite(values)]) < 2 or axis.range is None:
            return None
        gaps, period = np.diff(values), axis.range[1] - axis.range[0]
        chance = period * max(2 * _NEAR, (np.log(len(values)) + 5) / len(values))  # exceeded once in e^5 samples
        return values[gaps.argmax()] + gaps.max() / 2 if gaps.max() > max(chance, period - np.ptp(values)) else None

    def listing(self, name: str) -> str:
        """For text or choices, the values that occur. Otherwise ""."""
        survey = self.survey
        if name not in survey.axes or not (survey.axes[name].choices or name in survey.texts):
            return ""
        if name in survey.texts:
            found = sorted(str(decode_text(code)) for code in survey.texts[name])
        else:
            values = {value for block in survey.scan.valid_floats([name]) for value in np.unique(block[name]).tolist()}
            found = [shown(survey.axes[name], value, 6) for value in sorted(values)]
        return ", ".join(found[:_LISTED]) + ", and more" * (len(found) > _LISTED)

    def stretches(self, name: str) -> list[Stretch]:
        if name not in self.parts or (axis := self.survey.axes[name]).choices or axis.kind == "text":
            return []
        found, count = [], len(self.parts[name])
        for place, (low, high) in enumerate(self.parts[name]):
            if low > high:
                continue
            texts = (shown(axis, low), shown(axis, high)) if axis.kind == "integer" else span(low, high)
            at_box = (False, False)
            if name in self.cube and not (self.boxes[name].periodic or self.boxes[name].normal):
                (first, last), steps = self.cube[name][place], self.boxes[name].steps
                near = max(self._margin(last - first) * (not 0 < steps <= 1 / _NEAR), 0.75 / steps if steps else 0)
                at_box = first < place / count + near, last > (place + 1) / count - near
            found.append([RangeEnd(text, bool(marked)) for text, marked in zip(texts, at_box, strict=True)])
        if found and not self.survey.scan.condition and not axis.periodic:
            extremes = pushed_ends(self.survey.summary).get(name) or {}
            for side, key in ((0, "low"), (-1, "high")):
                if extremes.get(key):
                    found[side][side] = held(found[side][side], extremes[key]["limited_by"] or "", axis)
        return [(low, high) for low, high in found]

    def ending_at_box(self) -> list[str]:
        return [name for name in self.boxes if any(end.at_box for ends in self.stretches(name) for end in ends)]

    def box_text(self, name: str) -> str:
        axis = self.boxes[name]
        if axis.choices:
            return ", ".join(map(str, axis.choices))
        if axis.normal:
            return f"{number(axis.normal[0], 6)} ± {number(axis.normal[1])}"
        free = self.survey.scan.saved.space.box.free[axis.dimension or 0]
        ends = [shown(axis, end, 6) for end in axis.range] if axis.range else [free.low.text, free.high.text]
        signed, logarithmic = shape_of(axis)
        notes = [
            note for note, holds in (("log", logarithmic), ("periodic", axis.periodic), ("whole", axis.steps)) if holds
        ]
        return ", ".join([("±({} to {})" if signed else "{} to {}").format(*ends), *notes])


def bounds_by_column(scan: Scan) -> dict[str, str]:
    """What the enforced constraints ask of each column that they name directly."""
    found: dict[str, list[str]] = {}
    for bound, enforced in scan.saved.bounds:
        texts = [bound.name]
        if isinstance(interval := bound.constraint, Interval):
            texts = [
                f"{sign} {number(end, 6)}"
                for sign, end in (("≥", interval.low), ("≤", interval.high))
                if np.isfinite(end)
            ]
        for column in bound.on if enforced else ():
            found.setdefault(column, []).extend(texts)
    return {column: ", ".join(texts) for column, texts in found.items()}
