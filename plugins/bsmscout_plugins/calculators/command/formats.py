"""The forms that a program's output may take. Each parses the address of a value, and finds it in a file."""

import difflib
import functools
import itertools
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from bsmscout.plugin import InputError, OptionError
from bsmscout.slha import Document
from bsmscout_plugins.calculators.command.labels import LAST_PLACE, Label, LabelledText
from bsmscout_plugins.calculators.outputs import SLHA, Addresses, ProgramOutput

_MAX_PATHS = 2000
"""How many entries of a JSON file are searched for a hint."""
TEXT_OR_ARRAY = "For a text or an array, describe the output, as in { text = true } or { shape = [3] }"


class JsonOutput:
    """A program's output as JSON. An address is a path such as `higgs.masses[0]`."""

    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        try:
            self.document = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is not JSON: {error}") from error

    def __getitem__(self, path: str) -> float | None:
        if (value := self._find(path)) is not None and not isinstance(value, int | float):
            raise InputError(f"{path} in {self.name} is not a number. {TEXT_OR_ARRAY}")
        return None if value is None else float(str(value)) if type(value) is int else float(value)

    def text_at(self, path: str) -> str | None:
        if isinstance(value := self._find(path), dict | list):
            raise InputError(f"{path} in {self.name} is not a text")
        return value if isinstance(value, str | None) else json.dumps(value)

    def _find(self, path: str) -> Any:
        value = self.document
        whole = isinstance(value, dict) and path in value
        for step in [path] if whole else re.findall(r"[^.\[\]]+", path):
            if isinstance(value, dict):
                value = value.get(step)
            elif isinstance(value, list) and re.fullmatch(r"-?[0-9]+", step) and -len(value) <= int(step) < len(value):
                value = value[int(step)]
            else:
                return None
        return value

    def nearest(self, path: str) -> str:
        paths = {each.lower(): each for each in itertools.islice(self._paths(), _MAX_PATHS)}
        return "".join(paths[close] for close in difflib.get_close_matches(path.lower(), paths, 1, 0.3))

    def is_closed(self, path: str) -> bool:
        return False

    def _paths(self) -> Iterator[str]:
        """Of the numbers, outermost first."""
        places = [("", self.document)]
        for path, value in places:
            if isinstance(value, dict):
                places += ((f"{path}.{key}".removeprefix("."), each) for key, each in value.items())
            elif isinstance(value, list):
                places += ((f"{path}[{index}]", each) for index, each in enumerate(value))
            elif isinstance(value, int | float):
                yield path


def _cell(text: str) -> tuple[str, int | None]:
    row = re.fullmatch(r"(.+)\[(-?[0-9]+)\]", text)
    return (row[1], int(row[2])) if row else (text, None)


class TableOutput:
    """A program's output as a table. An address is a column, with a row if there are several: `mh[-1]`."""

    def __init__(self, data: bytes, name: str, cells: Iterable[str]) -> None:
        from bsmscout.tables import find_columns, parse_block, sums_up

        wanted = [_cell(cell)[0] for cell in cells]
        self.name, self.table = name, parse_block(data, name, wanted)
        self._numbers = functools.cache(self.table.numbers)
        self.own_names = find_columns(self.table.names, wanted, name)
        self.entries = len(self.table) - (len(self.table) > 0 and sums_up(self.table.columns[0][-1]))
        """The rows that count from the top. If a decay is closed, the row of totals must not take its place."""

    def __getitem__(self, cell: str) -> float | None:
        column, row = self._find(cell)
        return None if row is None else float(self._numbers(column)[row])

    def text_at(self, cell: str) -> str | None:
        column, row = self._find(cell)
        return None if row is None else self.table.columns[column][row].strip()

    def _find(self, cell: str) -> tuple[int, int | None]:
        (column, row), rows = _cell(cell), len(self.table)
        if row is None and rows > 1:
            advice = f"Write {column}[0] for the first, or {column}[-1] for the last"
            raise InputError(f"{self.name} has several rows. {advice}")
        present = rows > 0 if row is None else -rows <= row < self.entries
        return self.table.names.index(self.own_names[column]), (row or 0) if present else None

    def nearest(self, cell: str) -> str:
        return f"{_cell(cell)[0]}[-1]" if len(self.table) else ""

    def is_closed(self, cell: str) -> bool:
        return False


class _LabelsAsColumns(LabelledText):
    def __getitem__(self, cell: Any) -> float | None:
        return super().__getitem__(Label.parse(cell))

    def text_at(self, cell: Any) -> str | None:
        return super().text_at(Label.parse(cell))

    def nearest(self, cell: Any) -> str:
        return super().nearest(Label.parse(cell))


def _open_table(data: bytes, name: str, cells: Collection[str]) -> ProgramOutput:
    """Text such as `Omega=0.118` is a table of one row, if it labels every wanted column."""
    try:
        return TableOutput(data, name, cells)
    except InputError:
        text = _LabelsAsColumns(data, name)
        if all(not cell[:1].isdigit() and text[cell] is not None for cell in cells):
            return text
        raise


def _table_element(column: str, indices: tuple[int, ...], place: int) -> str:
    return f"{column}[{place}]"


def _json_element(path: str, indices: tuple[int, ...], place: int) -> str:
    return path + "".join(f"[{index - 1}]" for index in indices)


def _label_element(label: str, indices: tuple[int, ...], place: int) -> str:
    if place >= LAST_PLACE:
        raise InputError(
            f"an array after a label may have {LAST_PLACE} numbers at most. Write it as a table, or as JSON"
        )
    return f"{label}:{place + 1}"


class Format(NamedTuple):
    """How entries are addressed, and how to open a file from its contents, its name and all parsed addresses."""

    addresses: Addresses
    open: Callable[[bytes, str, Collection[Any]], ProgramOutput]


def _own_text(output: Any, entry: Any) -> Any:
    return output.text_at(entry)


FORMATS = {
    "slha": Format(SLHA, lambda data, name, _: Document(data, name)),
    "json": Format(Addresses(str, _json_element, _own_text), lambda data, name, _: JsonOutput(data, name)),
    "table": Format(Addresses(str, _table_element, _own_text), _open_table),
    "text": Format(Addresses(Label.parse, _label_element, _own_text), lambda data, name, _: LabelledText(data, name)),
}
_SUFFIXES = {".slha": "slha", ".spc": "slha", ".lha": "slha", ".json": "json", ".csv": "table", ".tsv": "table"}


def format_of(file: str, addresses: Iterable[str]) -> str:
    """The format that the file's suffix tells, as in out.json or SPheno.spc.MSSM, or else the addresses."""
    suffixes = [suffix.lower() for suffix in PurePath(file).suffixes]
    if known := [_SUFFIXES[suffix] for suffix in suffixes if suffix in _SUFFIXES]:
        return known[-1]
    if any(re.match(r"(?i:MASS|DECAY|BR) *\[ *-?[1-9]", address) for address in addresses):
        return "slha"
    if suffixes[-1:] in ([".txt"], [".dat"]):
        return "table"
    raise OptionError("format", f"the name '{file}' does not tell it", 'Set it to "slha", "json", "table" or "text"')
