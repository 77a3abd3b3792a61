"""How a table is laid out in its lines: the separator, the header and the decimal mark."""

import io
import re
from bisect import bisect
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from bsmscout.errors import InputError
from bsmscout.tables.block import Block
from bsmscout.tables.cells import MISSING, decimal_mark, is_number, split
from bsmscout.tables.header import Heading, are_units, contradicts, grouped, ranked, readings
from bsmscout.tables.lines import COMMENT, Text, reading

T = TypeVar("T")
HEAD = 1000
"""The layout is judged from this many records at the top: the first `_SAMPLE`, and as many spread over the rest."""
_SAMPLE = 100
_HASHES = re.compile(r"\s*##+\s*")


@dataclass(frozen=True)
class Layout:
    source: str
    names: list[str]
    separator: str
    decimal_mark: str
    heading: str | None
    """The header's line, which comes again where files were joined."""
    headings: list[Heading]
    """The header, and then the other lines that could be it."""
    expected: Collection[str]
    top: int
    """The line after which a comment may be a row, or another header."""
    labelled: bool
    """Whether the first column holds text. Then a row may start with a label such as #1."""

    def block(self, text: Text) -> Block:
        """The rows among lines that lie below the header."""
        records, lines = text.records, text.lines
        for line, comment in text.comments.items():
            if line > self.top and self._mention.search(comment) and self._repeats_header(line, comment):
                continue
            if (self.labelled or "##" in comment) and self._is_row(line, comment):
                records.insert(place := bisect(lines, line), comment)
                lines.insert(place, line)
        if self.heading in records:
            lines = [line for line, record in zip(lines, records, strict=True) if record != self.heading]
            records = [record for record in records if record != self.heading]
        qualifiers = [re.match(r"#: ([^:,]*),+(.*)", comment) for comment in text.comments.values()]
        title = "; ".join(f"{match[1]} = {match[2]}" for match in qualifiers if match)
        headers = [heading.names for heading in self.headings]
        return Block(self.source, self.names, records, lines, self.separator, self.decimal_mark, title, headers)

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        """A word of a header, which most comments lack."""
        words = re.findall(r"\w+", " ".join(name for heading in self.headings for name in heading.names))
        return re.compile(rf"\b(?:{'|'.join(words) or '(?!)'})\b", re.IGNORECASE)

    def _repeats_header(self, line: int, comment: str) -> bool:
        """Files that were joined must have the same columns."""
        ways = readings(COMMENT.sub("", comment, count=1), self.separator)
        if self.names in ways:
            return True
        for heading in self.headings:
            if any(contradicts(words, heading.names, self.expected) for words in ways):
                cause = f"{comment[:60]!r} seems to name other columns than line {heading.line}, or another order"
                raise InputError(f"{self.source}, line {line}: {cause}. Make the parts alike, or reword the comment")
        return False

    def _is_row(self, line: int, comment: str) -> bool:
        """Whether it starts with a label, or with the #### that a spreadsheet shows for a number too wide."""
        label = self.labelled and line > self.top and re.match(r"\S\S", comment)
        if self.headings and line <= self.headings[0].line:
            return False
        cells = split(comment, self.separator)
        if len(cells) < len(self.names) or _filled(cells) > len(self.names):
            return False
        if label and len(cells) == len(self.names):
            return True
        if not _HASHES.fullmatch(cells[0]):
            return False
        if self.separator in ",;":
            return _filled(cells) > 1
        alone = len(cells) == 1 and self.heading is not None
        return alone or any(is_number(cell) or _HASHES.fullmatch(cell) for cell in cells[1:])


def parse_blocks(data: bytes, name: str, expected: Collection[str] = ()) -> list[Block]:
    """Every table in a text file. `name` is for messages, and `expected` names tell the header from like lines."""
    with reading(io.BytesIO(data), name) as lines:
        return [take_layout(text, name, expected).block(text) for text in lines.texts()]


def parse_block(data: bytes, name: str, expected: Collection[str] = ()) -> Block:
    """The only table in a text file: the light form of `parse_table`."""
    return only(parse_blocks(data, name, expected), name)


def only(tables: list[T], name: str) -> T:
    if len(tables) > 1:
        raise InputError(f"{name}: it holds {len(tables)} tables. Keep one, and delete the others")
    return tables[0]


def take_layout(text: Text, source: str, expected: Collection[str]) -> Layout:
    """Find the layout, and remove the titles and the header from the text."""
    records, lines = text.records, text.lines
    hint = int(re.fullmatch(r"sep=.", records[0]) is not None)  # for Excel
    head = records[hint:HEAD]
    del records[:hint], lines[:hint]
    if not head:
        raise InputError(f"{source}: there is no table in it")
    sample = _sample(head)
    joined = "".join(sample)
    ways = [_reading(text, sample, separator, expected) for separator in "\t;, " if separator in joined + " "]
    best = max(ways, key=lambda reading: reading.score)
    names = [name or str(place + 1) for place, name in enumerate(best.names)]
    place = lines.index(best.headings[0].line) if best.headings and not best.headings[0].commented else None
    heading = None if place is None else records[place]
    top = lines[best.start if place is None else place]
    del records[: best.start], lines[: best.start]
    mark, comma = ".", re.compile(r'" *\S?\d+,\d' if best.separator == "," else r",\d")
    if marked := list(filter(comma.search, records)):
        spread = dict.fromkeys(_sample(records) + _sample(marked))
        mark = decimal_mark(cell for record in spread for cell in split(record, best.separator))
    labelled = best.text_first and len(names) > 1
    return Layout(source, names, best.separator, mark, heading, best.headings, expected, top, labelled)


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
    headings: list[Heading] = field(default_factory=list)


def _filled(cells: list[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)


def _reading(text: Text, sample: list[str], separator: str, expected: Collection[str]) -> _Reading:
    rows = [split(record, separator) for record in sample]
    numeric = [[is_number(cell) for cell in row] for row in rows]
    body = [place for place, flags in enumerate(numeric) if any(flags)]
    if not body:  # a header alone, or nothing but text
        even = len(rows[0]) > 1 and separator != " " and all(len(row) == len(rows[0]) for row in rows)
        words = [name.strip() for name in rows[0][: _filled(rows[0])]]
        return _Reading(separator, words, 1, 0.2 * even, True, [Heading(words, text.lines[0], commented=False)])

    width = Counter(len(rows[place]) for place in reversed(body)).most_common(1)[0][0]
    regular = [place for place in body if len(rows[place]) == width]
    filled = max(_filled(rows[place]) for place in regular)
    counts = [sum(flags) for flags in zip(*(numeric[place] for place in regular), strict=True)]
    columns = [column for column, count in enumerate(counts) if 2 * count > len(regular)]
    first = next((place for place in regular if all(numeric[place][column] for column in columns)), regular[0])
    first = min(first, _SAMPLE)
    share = sum(counts) / sum(map(len, rows[body[0] :])) * len(regular) / len(rows)

    def header(record: str) -> list[str] | None:
        for names in readings(record, separator):
            words = [name for name in names if name not in MISSING]
            if filled <= len(names) and _filled(names) <= width and words and not any(map(is_number, words)):
                return names[: max(filled, _filled(names))]
        return None

    def title(place: int) -> bool:
        """Whether the line cannot be a damaged row."""
        telling = numeric[place][: None if len(rows[place]) == width else min(columns, default=0) + 1]
        return not any(telling) and not re.fullmatch(r"[\WeE]*\d[\W\deE]*", sample[place])

    headings = [
        Heading(grouped(names, rows[place - 1]) if place else names, text.lines[place], commented=False)
        for place in range(first)
        if (names := header(sample[place]))
    ]
    start = next((place for place in range(first) if not title(place)), first)
    for line, comment in text.comments.items():
        worded = line < text.lines[start] and comment[:2] != "#:" and re.search(r"[^\W\d_]", comment)
        if worded and (names := header(COMMENT.sub("", comment, count=1))):
            headings.append(Heading(names, line, commented=True))
    if headings := ranked(headings, [column for column, count in enumerate(counts) if count], expected):
        best, below = headings[0], bisect(text.lines, headings[0].line)
        if best.commented:  # what follows it is a title only if it has not the cells of a row
            below = next((place for place in range(below, start) if len(rows[place]) == width), max(below, start))
            score = share + 0.5 * (width > 1)
        else:
            score = 0.0 if width == 1 and "," in best.names[0] else share + 0.5  # x,y over 1,5 is two columns
        if below < first and are_units(rows[below]):
            below += 1
        return _Reading(separator, best.names, below, score, not counts[0], headings)
    if start and separator != " " and _filled(rows[start - 1]) > 1 and not any(numeric[start - 1]):
        # A header of another width: the rows will be refused, with their line.
        other = Heading([name.strip() for name in rows[start - 1]], text.lines[start - 1], commented=False)
        return _Reading(separator, other.names, start, share, False, [other])
    return _Reading(separator, [""] * filled, start, share, not counts[0])
