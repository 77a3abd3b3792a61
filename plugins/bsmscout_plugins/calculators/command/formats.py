"""The forms that a program's output may take. Each parses the address of a value, and finds it in a file."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import Any, NamedTuple

from bsmscout.plugin import InputError, OptionError, Unphysical
from bsmscout.slha import Document, Entry

Finder = Callable[[Any], float | None]


class Format(NamedTuple):
    address: Callable[[str], Any]
    open: Callable[[bytes, str, Iterable[Any]], Finder]
    """From the file's contents, its name and all addresses."""


def _open_slha(data: bytes, name: str, _: Iterable[Entry]) -> Finder:
    document = Document(data, name)
    if problems := document.texts("SPINFO", 4):  # the accord's sign that the point has no spectrum
        raise Unphysical(problems[0] or f"{name} has SPINFO 4")
    return document.__getitem__


def _open_json(data: bytes, name: str, _: Iterable[str]) -> Finder:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not JSON: {error}") from error

    def find(path: str) -> float | None:
        value = document
        whole = isinstance(value, dict) and path in value
        for step in [path] if whole else re.findall(r"[^.\[\]]+", path):
            if isinstance(value, dict):
                value = value.get(step)
            elif isinstance(value, list) and re.fullmatch(r"-?[0-9]+", step) and -len(value) <= int(step) < len(value):
                value = value[int(step)]
            else:
                return None
        if value is not None and not isinstance(value, int | float):
            raise InputError(f"{path} in {name} is not a number")
        return None if value is None else float(value)

    return find


def _cell(text: str) -> tuple[str, int | None]:
    row = re.fullmatch(r"(.+)\[(-?[0-9]+)\]", text)
    return (row[1], int(row[2])) if row else (text, None)


def _open_table(data: bytes, name: str, cells: Iterable[tuple[str, int | None]]) -> Finder:
    from bsmscout.tables import find_columns, parse_block

    wanted = [column for column, _ in cells]
    table = parse_block(data, name, wanted)
    own = find_columns(table.names, wanted, name)

    def find(cell: tuple[str, int | None]) -> float | None:
        column, row = cell
        if row is None and len(table) > 1:
            raise InputError(f"{name} has several rows. Write {column}[0] for the first, or {column}[-1] for the last")
        return float(table.numbers(own[column])[row or 0]) if -len(table) <= (row or 0) < len(table) else None

    return find


FORMATS = {
    "slha": Format(Entry.parse, _open_slha),
    "json": Format(str, _open_json),
    "table": Format(_cell, _open_table),
}
_SUFFIXES = {".slha": "slha", ".spc": "slha", ".lha": "slha", ".json": "json", ".csv": "table", ".tsv": "table"}


def format_of(file: str, addresses: Iterable[str]) -> str:
    """The format that the file's suffix tells, as in out.json or SPheno.spc.MSSM, or else the addresses."""
    suffixes = [suffix.lower() for suffix in PurePath(file).suffixes]
    if known := [_SUFFIXES[suffix] for suffix in suffixes if suffix in _SUFFIXES]:
        return known[-1]
    if any(re.match(r"(?i:MASS|DECAY|BR) *\[ *[1-9]", address) for address in addresses):
        return "slha"
    if suffixes[-1:] in ([".txt"], [".dat"]):
        return "table"
    raise OptionError("format", f"the name '{file}' does not tell it", 'Set it to "slha", "json" or "table"')
