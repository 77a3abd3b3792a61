"""Numbers in free text, each found by the label before it: `Omega=1.18e-01`, `proton SI 2.1E-10` or `201 2e-10`."""

import difflib
import re
from dataclasses import dataclass
from typing import TypeVar

from bsmscout import slha
from bsmscout.plugin import InputError

_NUMBER = r"""[-+]?(?: (?:[0-9]++\.?[0-9]*+|\.[0-9]++) (?:[eEdD][-+]?[0-9]++|[-+][0-9]{3})? | (?i:nan|inf(?:inity)?)\b )
    | \*{3,}"""
_SEPARATOR = r"[ \t]*+(?:[=:][ \t]*+)?"
_VALUE = re.compile(rf"{_SEPARATOR}(?P<number>{_NUMBER})(?![ \t]*=)", re.VERBOSE)
_REST = re.compile(rf"{_SEPARATOR}(?P<text>\S.*)")
_GOES_ON = re.compile(r"[.,/:][0-9]|[ \t]*[*x\N{MULTIPLICATION SIGN}][ \t]*(?:10|\^)|\^|[eEdD][-+]?(?!\w)")
"""What shows that the digits before it are only part of a value, as in 1,18 or 1.2*10^-3."""
_LABELLED = re.compile(rf"(?:^|(?<=\s))(\S+?(?:[ ][^\s\d=:]\S*?)?)(?=[ \t=:]){_SEPARATOR}(?:{_NUMBER})", re.VERBOSE)
LAST_PLACE = 999
"""The most numbers that can be read after one label."""
_ADDRESS = re.compile(r"(?P<label>.+?)(?:\[(?P<occurrence>-?[0-9]+)\])?(?::(?P<place>[1-9][0-9]{0,2}))?")
_MAX_HINT_TEXT = 2**16
"""So much of the end of an output is searched for a hint."""
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Label:
    """Such as `Omega`, `proton * SD`, `201`, `Omega[-1]` for its last occurrence, or `201:2` for the second number."""

    text: str
    words: list[re.Pattern[str]]
    """The parts between the stars, which must follow each other on one line."""
    occurrence: int | None
    place: int

    @classmethod
    def parse(cls, text: str) -> "Label":
        form = _ADDRESS.fullmatch(text.strip())
        parts = [part.split() for part in re.split(r"\s\*\s", form["label"].rstrip("=: "))] if form else []
        if not form or not all(parts):
            raise InputError(f"'{text}' is not a label. Write the words before the number, such as Omega")
        patterns = [r"[ \t]+".join(map(re.escape, words)) + r"(?![\w.])" * words[-1][-1].isalnum() for words in parts]
        # A key that is a number must start its line, or it could be somebody's value.
        start = r"^[ \t]*+" if slha.number(parts[0][0]) is not None else r"(?<!\w)"
        words = [re.compile((r"(?<!\w)" if i else start) + each, re.MULTILINE) for i, each in enumerate(patterns)]
        return cls(text, words, int(form["occurrence"]) if form["occurrence"] else None, int(form["place"] or 1))


class LabelledText:
    """A program's output as plain text."""

    def __init__(self, data: bytes, name: str) -> None:
        self.text, self.name = slha.plain_text(data).replace("\r", "\n").replace("\xa0", " "), name

    def __getitem__(self, label: Label) -> float | None:
        return self._only(label, [self._number(label, each) for each in self._matches(label, _VALUE)])

    def text_at(self, label: Label) -> str | None:
        """The rest of the label's line."""
        return self._only(label, [each["text"].rstrip() for each in self._matches(label, _REST)])

    def _matches(self, label: Label, value: re.Pattern[str]) -> list[re.Match[str]]:
        """Where the label stands with such a value after it."""
        found, line_end = [], -1
        for start in label.words[0].finditer(self.text):
            if start.end() > line_end:
                line_end = end if (end := self.text.find("\n", start.end())) >= 0 else len(self.text)
            elif len(label.words) > 1 or value is _REST:
                continue
            if match := self._value(label, value, start.end(), line_end):
                found.append(match)
        if label.occurrence is None:
            return found
        return found[label.occurrence :][:1] if label.occurrence >= -len(found) else []

    def _only(self, label: Label, values: list[_Value]) -> _Value | None:
        if len(set(map(repr, values))) > 1:
            advice = f"Write more of the label, or {label.text}[0] for the first, or {label.text}[-1] for the last"
            raise InputError(f"{self.name} has several values for {label.text}. {advice}")
        return values[0] if values else None

    def nearest(self, label: Label) -> str:
        lines = self.text[-_MAX_HINT_TEXT:].split("\n")
        labels = {found.lower(): found for line in lines for found in _LABELLED.findall(line[:300])}
        return "".join(labels[close] for close in difflib.get_close_matches(label.text.lower(), labels, 1, 0.4))

    def is_closed(self, label: Label) -> bool:
        return False

    def _value(self, label: Label, value: re.Pattern[str], position: int, end: int) -> re.Match[str] | None:
        """The value that follows the rest of the label on this line."""
        found = None
        for step in (*(word.search for word in label.words[1:]), *[_VALUE.match] * (label.place - 1), value.match):
            if not (found := step(self.text, position, end)):
                return None
            position = found.end()
        return found

    def _number(self, label: Label, value: re.Match[str]) -> float:
        number = slha.number(value["number"])
        if number is None or _GOES_ON.match(self.text, value.end()):
            shown = self.text[value.start("number") :][:30].partition("\n")[0]
            raise InputError(f"{label.text} in {self.name} is not a plain number: {shown!r}")
        return number
