"""Users' text and numbers, in forms that are safe to draw and easy to read."""

import functools
import math
import re
import unicodedata

from matplotlib import rcParams
from matplotlib.mathtext import MathTextParser

from bsmscout.plugin import CHI2_TOTAL, Axis

_LONGEST = 200
_CHI2 = r"$\chi^2$"
_ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    **{character: f"${character}$" for character in "<>|"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': "''"},
    **{"\N{MINUS SIGN}": "$-$", "\N{MICRO SIGN}": r"$\mu$", "…": r"\dots{}", "°": r"$^\circ$", "±": r"$\pm$"},
    **{"²": "$^2$", "³": "$^3$", "→": r"$\to$", **{character: "?" for character in "ÐÞðþ"}},
}
_POWER = re.compile(r"\^[{(]?(-?\d+)[})]?")


def literal(text: str) -> str:
    """Text that matplotlib draws as it is."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    text = text if len(text) <= 44 else text[:43] + "…"
    return escaped(text) if rcParams["text.usetex"] else text.replace("$", r"\$")


def escaped(text: str) -> str:
    """Text that LaTeX sets as it is, with no package."""

    def letter(character: str) -> str:
        if character in _ESCAPES or character.isascii() or "À" <= character <= "ÿ":
            return _ESCAPES.get(character, character if character.isprintable() else " ")
        if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, "")):
            name = greek[2].replace("LAMDA", "LAMBDA")
            command = name.lower() if greek[1] == "SMALL" else name.title()
            return f"$\\{command}$" if command != "omicron" and _is_mathematics(f"$\\{command}$") else command
        return "?"

    return "".join(map(letter, text))


@functools.cache
def _is_mathematics(text: str) -> bool:
    """Whether it has formulas between dollar signs, and matplotlib can set them. That rules out all other commands."""
    dollars = len(re.findall(r"(?<!\\)\$", text))
    if not dollars or dollars % 2 or len(text) > _LONGEST or not text.isprintable():
        return False
    try:
        MathTextParser("path").parse(text)
    except (ValueError, RecursionError):
        return False
    return True


def _mathematics(text: str) -> str | None:
    text = re.sub(r"\\(?:textrm|mbox)\b", r"\\mathrm", text)
    return text if _is_mathematics(text) else None


def drawable(text: str) -> str:
    """LaTeX that matplotlib can set, or else the text itself."""
    return latex(text) if rcParams["text.usetex"] else _mathematics(text) or literal(text)


def latex(text: str) -> str:
    """A label for a LaTeX document. Its formulas are kept if they are plain mathematics, and all else is escaped."""
    pieces = re.split(r"(?<!\\)\$", _mathematics(text) or "")
    if len(pieces) == 1 or any(not each.strip() or re.search(r"(?<!\\)[%#&]|[^ -~]", each) for each in pieces[1::2]):
        return escaped(text)
    return "".join(f"${each}$" if place % 2 else escaped(each) for place, each in enumerate(pieces))


def axis_label(axis: Axis, for_latex: bool = False) -> str:
    """Its label or its name, and its unit in brackets."""
    marked, plain = (latex, escaped) if for_latex else (drawable, literal)
    label = marked(axis.label) if axis.label else marked(_CHI2) if axis.name == CHI2_TOTAL else plain(axis.name)
    unit = axis.unit if "$" in axis.unit else _POWER.sub(r"$^{\1}$", axis.unit)
    return f"{label} [{marked(unit)}]" if unit else label


def number(value: float | None, digits: int = 4) -> str:
    if value is None or value != value:
        return "\N{EN DASH}"
    text = f"{value + 0:.{digits}g}"
    if "e+" in text and abs(value) < 1e6:
        text = f"{float(text):.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", text).replace("-", "\N{MINUS SIGN}")


def shown(axis: Axis, value: float | str | None, digits: int = 4) -> str:
    """A value of a column: text as it is, and a whole number with all its digits."""
    plain = value if value is None or isinstance(value, str) else axis.show(value)
    return plain if isinstance(plain, str) else number(plain, 17 if isinstance(plain, int) else digits)


def digits_for(low: float, high: float) -> int:
    """Enough significant digits to tell two ends well apart."""
    return next((n for n in range(4, 16) if number(low, n - 1) != number(high, n - 1)), 4)


def span(low: float, high: float) -> tuple[str, str]:
    return number(low, digits_for(low, high)), number(high, digits_for(low, high))


def with_error(value: float, error: float | None) -> str:
    """The value and its error, both up to the error's second digit."""
    if not error:
        return number(value)
    places = max(0, 1 - math.floor(math.log10(error)))
    return f"{value:.{places}f} ± {error:.{places}f}".replace("-", "\N{MINUS SIGN}")


def percent(share: float) -> str:
    """The share in percent. It is rounded to 100% only if it is exactly 1."""
    digits = next((n for n in range(3, 12) if number(100 * share, n) != "100"), 3)
    return f"{number(100 * share, digits)}%"


def raised(unit: str) -> str:
    """A unit for the page, with GeV^2 as GeV²."""
    return _POWER.sub(
        lambda power: power[1].translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")), unit.replace("$", "")
    )
