"""Text in which {m0} becomes the value of that column."""

import re
from collections.abc import Mapping
from pathlib import Path

from bsmscout.plugin import InputError, PointFailed

MAX_BYTES = 16 * 2**20
_NAME = r"[^\W\d]\w*"
_FIELD = re.compile(rf"\{{(\{{ *{_NAME} *(?::[^{{}}\n]*)?\}})\}}|\{{ *({_NAME}) *(?::([^{{}}\n]*))?\}}")
_FORMAT = re.compile(r"[-+ ]?0?[0-9]{0,3}(?:(?:\.[0-9]{1,2})?[eEfFgG]|d)")


class Template:
    """{m0} keeps every digit, {m0:.8E} and {n:d} choose a form, and {{m0}} is {m0} itself. Other braces are text."""

    def __init__(self, text: str) -> None:
        self.parts: list[str | tuple[str, str]] = []
        end = 0
        for field in _FIELD.finditer(text):
            escaped, name, form = field.groups()
            if form is not None and not _FORMAT.fullmatch(form):
                raise InputError(
                    f"{field[0]} has no format for a number. Write, say, {{{name}:.8E}}, or {{{field[0]}}}"
                )
            self.parts += [text[end : field.start()], escaped or (name, form or "")]
            end = field.end()
        self.parts.append(text[end:])
        self.names = [part[0] for part in self.parts if isinstance(part, tuple)]

    @classmethod
    def read(cls, path: Path) -> "Template":
        """Line ends become those of Unix. Bytes that are not UTF-8, in a comment say, pass unchanged."""
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB. Name it under `copies`")
        text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
        if "\0" in text:
            raise InputError(f"{path} is not text in UTF-8. Save it so, or name it under `copies`")
        return cls(text)

    def fill(self, point: Mapping[str, float]) -> str:
        return "".join(part if isinstance(part, str) else _written(point[part[0]], *part) for part in self.parts)


def _written(value: float, name: str, form: str) -> str:
    if not form.endswith("d"):
        return format(value, form)
    if not value.is_integer():
        raise PointFailed(f"{{{name}:{form}}} needs a whole number")
    return format(int(value), form)
