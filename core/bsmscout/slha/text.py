"""From a file to plain text."""

import re
from os import PathLike
from pathlib import Path

from bsmscout.errors import InputError

MAX_BYTES = 64 * 2**20
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")  # from programs that print for a terminal
_PASTED = {0x200B: None, 0xFEFF: None, 0x2212: "-"}  # zero-width spaces and the minus sign of web pages


def plain_text(data: bytes) -> str:
    text = data.decode("utf-8", errors="replace")
    if not text.isascii():
        text = text.translate(_PASTED)
    return _COLOUR.sub("", text) if "\x1b" in text else text


def read_bytes(path: str | PathLike[str]) -> bytes:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB")
    return data
