"""Text in which {m0} becomes the value of that column."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bsmscout.plugin import InputError, PointFailed
from bsmscout.slha import card_line

MAX_BYTES = 16 * 2**20
_NAME = r"[^\W\d]\w*"
_FIELD = re.compile(
    rf"\{{(\{{ *{_NAME}(?:\.real|\.imag)? *(?::[^{{}}\n]*)?\}})\}}"  # escaped
    rf"|\{{ *({_NAME})(?:\.(real|imag))? *(?::([^{{}}\n]*))?\}}"
)
_FORMAT = re.compile(r"[-+ ]?0?[0-9]{0,3}(?:(?:\.[0-9]{1,2})?[eEfFgG]|d)|slha|list")


@dataclass(frozen=True)
class _Field:
    text: str
    name: str
    part: str | None
    form: str

    def fill(self, point: Mapping[str, Any]) -> str:
        value = point[self.name]
        if isinstance(value, str):
            if self.form or self.part:
                raise PointFailed(f"{self.text}: {self.name} is text. Write {{{self.name}}}")
            return value
        if self.part:
            value = getattr(value, self.part)
        if self.form in ("slha", "list"):
            return self._whole_array(np.asarray(value))
        if isinstance(value, np.ndarray):
            return "\n".join(" ".join(map(self._number, row)) for row in value.reshape(-1, value.shape[-1]).tolist())
        return self._number(value)

    def _whole_array(self, array: Any) -> str:
        if np.iscomplexobj(array):
            raise PointFailed(f"{self.text}: {self.name} is complex. Write {self.name}.real, and {self.name}.imag")
        if self.form == "list":
            return str(array.tolist())
        entries = (([index + 1 for index in place], value) for place, value in np.ndenumerate(array))
        return "".join(card_line(indices, value, self.name) for indices, value in entries).rstrip("\n")

    def _number(self, value: complex) -> str:
        if isinstance(value, complex):  # as Fortran and C++ read it
            return f"({self._number(value.real)},{self._number(value.imag)})"
        if not self.form.endswith("d"):
            return format(value, self.form)
        if not float(value).is_integer():
            raise PointFailed(f"{self.text} needs a whole number")
        return format(int(value), self.form)


class Template:
    """{m0} keeps every digit, {m0:.8E} and {n:d} choose a form, and {{m0}} is {m0} itself. Other braces are text."""

    def __init__(self, text: str) -> None:
        self.parts: list[str | _Field] = []
        end = 0
        for field in _FIELD.finditer(text):
            escaped, name, part, form = field.groups()
            if form is not None and not _FORMAT.fullmatch(form):
                raise InputError(
                    f"{field[0]} has no format for a number. Write, say, {{{name}:.8E}}, or {{{field[0]}}}"
                )
            self.parts += [text[end : field.start()], escaped or _Field(field[0], name, part, form or "")]
            end = field.end()
        self.parts.append(text[end:])
        self.names = [part.name for part in self.parts if isinstance(part, _Field)]

    @classmethod
    def read(cls, path: Path) -> "Template":
        """Line ends become those of Unix. Bytes that are not UTF-8, in a comment say, pass unchanged."""
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB. Name it under `copies`")
        text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
        if "\0" in text:
            raise InputError(f"{path} is not text in UTF-8. Save it so, or name it under `copies`")
        return cls(text)

    def fill(self, point: Mapping[str, Any]) -> str:
        return "".join(part if isinstance(part, str) else part.fill(point) for part in self.parts)
