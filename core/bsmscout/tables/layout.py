"""How a table is laid out in its lines: the separator, the header and the decimal mark."""

import io
import re
from bisect import bisect
from collections import Counter
from dataclasses import dataclass
from typing import TypeVar

from bsmscout.errors import InputError
from bsmscout.tables.block import Block
from bsmscout.tables.cells import MISSING, decimal_mark, is_number, split
from bsmscout.tables.lines import COMMENT, Text, reading

T = TypeVar("T")
HEAD = 1000
"""The layout is judged from this many records at the top: the first `_SAMPLE`, and as many spread over the rest."""
_SAMPLE = 100
_UNIT = re.compile(r"|-|\[.*\]|\(.*\)|([kMGT]?eV|[pf]b|cm)(\^?-?\d)?|rad|deg")


@dataclass(frozen=True)
class Layout:
    source: str
    names: list[str]
    separator: str
    decimal_mark: str
    heading: str | None
    """The header's line, which comes again where files were joined."""
    top: int
    """The line after which a comment may be a row."""
    labelled: bool
    """Whether the first column holds text. Then a row may start with a label such as #1."""

    def block(self, text: Text) -> Block:
        """The rows among lines that lie below the header."""
        records, lines = text.records, text.lines
        for line, comment in text.comments.items() if self.labelled else ():
            if (
                line > self.top
                and re.match(r"\S\S", comment)
                and len(split(comment, self.separator)) == len(self.names)
            ):
                records.insert(place := bisect(lines, line), comment)
                lines.insert(place, line)
        if self.heading in records:
            lines = [line for line, record in zip(lines, records, strict=True) if record != self.heading]
            records = [record for record in records if record != self.heading]
        qualifiers = [re.match(r"#: ([^:,]*),+(.*)", comment) for comment in text.comments.values()]
        title = "; ".join(f"{match[1]} = {match[2]}" for match in qualifiers if match)
        return Block(self.source, self.names, records, lines, self.separator, self.decimal_mark, title)


def parse_blocks(data: bytes, name: str) -> list[Block]:
    """Every table in a text file. `name` is for messages."""
    with reading(io.BytesIO(data), name) as lines:
        return [take_layout(text, name).block(text) for text in lines.texts()]


def parse_block(data: bytes, name: str) -> Block:
    """The only table in a text file: the light form of `parse_table`."""
    return only(parse_blocks(data, name), name)


def only(tables: list[T], name: str) -> T:
    if len(tables) > 1:
        raise InputError(f"{name}: it holds {len(tables)} tables. Keep one, and delete the others")
    return tables[0]


def take_layout(text: Text, source: str) -> Layout:
    """Find the layout, and remove the titles and the header from the text."""
    records, lines = text.records, text.lines
    hint = int(re.fullmatch(r"sep=.", records[0]) is not None)  # for Excel
    head = records[hint:HEAD]
    del records[:hint], lines[:hint]
    if not head:
        raise InputError(f"{source}: there is no table in it")
    sample = _sample(head)
    joined = "".join(sample)
    readings = [_reading(text, sample, separator) for separator in "\t;, " if separator in joined + " "]
    best = max(readings, key=lambda reading: reading.score)
    names = [name or str(place + 1) for place, name in enumerate(best.names)]
    heading = records[best.start - 1] if best.start and any(best.names) else None
    top = lines[best.start - 1] if best.start else lines[0]
    del records[: best.start], lines[: best.start]
    mark = "."
    spread = _sample(records)
    if any(("," if best.separator != "," else '"') in record for record in spread):
        mark = decimal_mark(cell for record in spread for cell in split(record, best.separator))
    return Layout(source, names, best.separator, mark, heading, top, best.text_first and len(names) > 1)


def _sample(records: list[str]) -> list[str]:
    return records[:_SAMPLE] + records[_SAMPLE :: len(records) // _SAMPLE + 1]


@dataclass
class _Reading:
    """A block as it looks under one separator."""

    separator: str
    names: list[str]
    start: int
    """The first record that is a row."""
    score: float
    text_first: bool = False
    """Whether the first column holds text."""


def _filled(cells: list[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)


def _headings(record: str, separator: str) -> list[list[str]]:
    """The ways to take a line as names. Among blanks, a name may have a space of its own, as in `m [GeV]`."""
    ways = [split(record, separator)]
    if separator == " ":
        ways += [re.split(r"\s{2,}|\t", record.strip()), re.split(r"\s+(?![\s\[(])", record.strip())]
    return [[name.strip() for name in names] for names in ways]


def _reading(text: Text, sample: list[str], separator: str) -> _Reading:
    rows = [split(record, separator) for record in sample]
    numeric = [[is_number(cell) for cell in row] for row in rows]
    body = [place for place, flags in enumerate(numeric) if any(flags)]
    if not body:  # a header alone, or nothing but text
        even = len(rows[0]) > 1 and separator != " " and all(len(row) == len(rows[0]) for row in rows)
        return _Reading(separator, [name.strip() for name in rows[0][: _filled(rows[0])]], 1, 0.2 * even, True)

    width = Counter(len(rows[place]) for place in reversed(body)).most_common(1)[0][0]
    regular = [place for place in body if len(rows[place]) == width]
    filled = max(_filled(rows[place]) for place in regular)
    counts = [sum(flags) for flags in zip(*(numeric[place] for place in regular), strict=True)]
    columns = [column for column, count in enumerate(counts) if 2 * count > len(regular)]
    first = next((place for place in regular if all(numeric[place][column] for column in columns)), regular[0])
    first = min(first, _SAMPLE)
    share = sum(counts) / sum(map(len, rows[body[0] :])) * len(regular) / len(rows)

    def header(record: str) -> list[str] | None:
        for names in _headings(record, separator):
            words = [name for name in names if name not in MISSING]
            if filled <= len(names) and _filled(names) <= width and words and not any(map(is_number, words)):
                return names[: max(filled, _filled(names))]
        return None

    for place in reversed(range(first)):
        if names := header(sample[place]):
            if place and all(map(_UNIT.fullmatch, names)) and (above_units := header(sample[place - 1])):
                names = above_units
            elif place and len(set(names)) < len(names) and len(rows[place - 1]) >= len(names) - 1:
                names = _grouped(names, rows[place - 1])
            undivided = width == 1 and "," in names[0]  # x,y over 1,5 is two columns
            return _Reading(separator, names, place + 1, 0.0 if undivided else share + 0.5, not counts[0])

    def title(place: int) -> bool:
        """Whether the line cannot be a damaged row."""
        telling = numeric[place][: None if len(rows[place]) == width else min(columns, default=0) + 1]
        return not any(telling) and not re.fullmatch(r"[\WeE]*\d[\W\deE]*", sample[place])

    # No plain header: perhaps one in a comment.
    start = next((place for place in range(first) if not title(place)), first)
    above = [comment for line, comment in text.comments.items() if line < text.lines[start] and comment[:2] != "#:"]
    for comment in reversed(above):
        if re.search(r"[^\W\d_]", comment) and (names := header(COMMENT.sub("", comment, count=1))):
            return _Reading(separator, names, start, share + 0.5 * (width > 1), not counts[0])
    if start and separator != " " and _filled(rows[start - 1]) > 1 and not any(numeric[start - 1]):
        # A header of another width: the rows will be refused, with their line.
        return _Reading(separator, [name.strip() for name in rows[start - 1]], start, share)
    return _Reading(separator, [""] * filled, start, share, not counts[0])


def _grouped(names: list[str], above: list[str]) -> list[str]:
    """WebPlotDigitizer writes X,Y,X,Y under a line that names each dataset."""
    group, joined = "", []
    for name, over in zip(names, [*above, ""], strict=False):
        group = over.strip() or group
        joined.append(f"{group} {name}".strip())
    return joined
