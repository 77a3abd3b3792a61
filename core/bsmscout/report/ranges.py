"""The answer: the values that each quantity takes at valid points, and whether the box is what stops them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bsmscout.report.labels import number, span
from bsmscout.report.survey import Survey

_NEAR = 0.01


@dataclass(frozen=True)
class Stretch:
    """The lowest and the highest valid value, each with whether it lies at the edge of the box."""

    low: str
    high: str
    low_at_box: bool = False
    high_at_box: bool = False


def stretches(survey: Survey, name: str) -> list[Stretch]:
    """One; or for a parameter of either sign, one for each sign that was found."""
    low, high = survey.ends.get(name, (1, 0))
    if low > high:
        return []
    if name not in survey.cube:
        return [Stretch(*span(low, high))]
    first, last = survey.cube[name]
    # n points leave about 1/n of their span empty at each end, however far the region goes on.
    near = float(np.clip(3 * (last - first) / survey.valid, _NEAR, 10 * _NEAR))
    if name not in survey.gaps:
        return [Stretch(*span(low, high), first < near, last > 1 - near)]
    (below, above), (before, after) = survey.gaps[name], survey.cube_gaps[name]
    negative = [Stretch(*span(low, below), first < near, before > 0.5 - near)] if first < 0.5 else []
    positive = [Stretch(*span(above, high), after < 0.5 + near, last > 1 - near)] if last >= 0.5 else []
    return negative + positive


def ending_at_box(survey: Survey) -> list[str]:
    return [name for name in survey.cube if any(s.low_at_box or s.high_at_box for s in stretches(survey, name))]


def _written(value: Any) -> str:
    return value if isinstance(value, str) else number(value, 6)


def box_text(survey: Survey, name: str) -> str:
    table = survey.result.manifest["parameters"][name]
    text = " to ".join(map(_written, table["range"]))
    text = f"±({text})" if name in survey.gaps else text
    return text if table["map"] in ("linear", "signed") else f"{text}, {table['map'].removeprefix('signed-')}"


def bounds_by_column(survey: Survey) -> dict[str, str]:
    """What the enforced constraints ask of each column that they name directly."""
    found: dict[str, list[str]] = {}
    for name, table in survey.result.manifest.get("constraints", {}).items():
        if not table.get("enforce", True):
            continue
        on = table.get("on", name)
        ends = [f"{sign} {_written(table[end])}" for end, sign in (("min", "≥"), ("max", "≤")) if end in table]
        if {"value", "error", "n_sigma"} <= set(table):
            error = table["error"]
            sizes = (
                f"+{number(error['plus'])} -{number(abs(error['minus']))}"
                if isinstance(error, dict)
                else f"± {number(error)}"
            )
            ends = [f"{_written(table['value'])} {sizes}, at {number(table['n_sigma'])} sigma"]
        for column in [on] if isinstance(on, str) else on:
            found.setdefault(column, []).extend(ends or [f"{table['use']} {name}"])
    return {column: ", ".join(texts) for column, texts in found.items()}
