"""Users' text and numbers, in forms that are safe to draw and easy to read."""

import functools
import re

from matplotlib.mathtext import MathTextParser

from bsmscout.plugin import Axis

_LONGEST = 200
_POWER = re.compile(r"\^[{(]?(-?\d+)[})]?")


def literal(text: str) -> str:
    """Text that matplotlib draws as it is."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return (text if len(text) <= 44 else text[:43] + "…").replace("$", r"\$")


@functools.cache
def drawable(text: str) -> str:
    """LaTeX that matplotlib can set, or else the text itself."""
    dollars = len(re.findall(r"(?<!\\)\$", text))
    if dollars and dollars % 2 == 0 and len(text) <= _LONGEST and text.isprintable():
        latex = re.sub(r"\\(?:textrm|mbox)\b", r"\\mathrm", text)
        try:
            MathTextParser("path").parse(latex)
        except (ValueError, RecursionError):
            return literal(text)
        return latex
    return literal(text)


def axis_label(axis: Axis) -> str:
    label = drawable(axis.label) if axis.label else literal(axis.name)
    unit = axis.unit if "$" in axis.unit else _POWER.sub(r"$^{\1}$", axis.unit)
    return f"{label} [{drawable(unit)}]" if unit else label


def number(value: float | None, digits: int = 4) -> str:
    if value is None or value != value:
        return "\N{EN DASH}"
    text = f"{value + 0:.{digits}g}"
    if "e+" in text and abs(value) < 1e6:
        text = f"{float(text):.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", text).replace("-", "\N{MINUS SIGN}")


def span(low: float, high: float) -> tuple[str, str]:
    """The two ends, with enough digits to tell them apart."""
    digits = next((n for n in range(4, 16) if number(low, n - 1) != number(high, n - 1)), 4)
    return number(low, digits), number(high, digits)


def percent(share: float) -> str:
    """Never rounded to 100%, unless it is."""
    digits = next((n for n in range(3, 12) if number(100 * share, n) != "100"), 3)
    return f"{number(100 * share, digits)}%"


def raised(unit: str) -> str:
    """A unit for the page, with GeV^2 as GeV²."""
    return _POWER.sub(
        lambda power: power[1].translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")), unit.replace("$", "")
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
