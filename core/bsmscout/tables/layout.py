"""Where the table is in a text file: its blocks, separator, header and rows."""

import csv
import io
import re
from bisect import bisect
from collections import Counter
from dataclasses import dataclass, field

from bsmscout.errors import InputError
from bsmscout.tables.block import Block
from bsmscout.tables.cells import MISSING, decimal_mark, is_number, split

_SAMPLE = 200
"""The layout is judged from this many rows at the top, and as many spread over the rest."""
_COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|%|!|//)+")  # #DIV/0! and #N/A are a spreadsheet's cells
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t]) *"(?:[^"]|"")*$')
_FILLER = ' \t,;"-\N{NO-BREAK SPACE}\x1a'
_SUSPECT = frozenset(_FILLER + "#%!/\n\ufeff")


@dataclass
class _Text:
    """The lines of one block, without the empty ones."""

    records: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    comments: dict[int, str] = field(default_factory=dict)


def parse_blocks(data: bytes, name: str) -> list[Block]:
    """Every table in a text file. `name` is for messages."""
    try:
        blocks = [_block(text, name) for text in _texts(data, name) if text.records]
    except UnicodeDecodeError:
        raise InputError(f"{name}: this is not UTF-8 text. Save it as CSV in UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{name}: {error}") from None
    if not blocks:
        raise InputError(f"{name}: there is no table in it, only empty lines or comments")
    return blocks


def parse_block(data: bytes, name: str) -> Block:
    """The only table in a text file: the light form of `parse_table`."""
    first, *others = parse_blocks(data, name)
    if others:
        raise InputError(f"{name}: it holds {len(others) + 1} tables. Keep one, and delete the others")
    return first


def _texts(data: bytes, name: str) -> list[_Text]:
    if b"\0" in data[:4096]:
        raise UnicodeDecodeError("utf-8", b"", 0, 0, "binary")
    hepdata = re.match(rb"\W{0,4}#: (table_doi|name):", data) is not None
    texts, described = [text := _Text()], 0
    stream = enumerate(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig"), 1)
    for number, line in stream:
        if line[0] in _SUSPECT:
            line = line.lstrip("\ufeff")  # left by joining files
            comment = _COMMENT.match(line)
            if comment or not line.strip(_FILLER + "\n"):
                if hepdata and line.startswith("#: description"):
                    described = len(texts) - 1
                elif hepdata and line.startswith("#: data_file"):  # any text in between continued the description
                    texts[described:] = [text := _Text()]
                elif hepdata and text.records and not comment and "-" not in line:
                    texts.append(text := _Text())
                elif comment:
                    text.comments[number] = line.rstrip("\n")
                continue
        if '"' in line and line.count('"') % 2 and _OPEN_QUOTE.search(line):
            parts = [line]
            for _, more in stream:
                parts.append(more)
                if more.count('"') % 2:
                    break
            else:
                raise InputError(f"{name}, line {number}: a quotation mark is never closed")
            line = "".join(parts)
        text.records.append(line.rstrip("\n"))
        text.lines.append(number)
    return texts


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


def _reading(text: _Text, sample: list[str], separator: str) -> _Reading:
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
    share = sum(counts) / sum(map(len, rows[body[0] :]))

    def header(record: str) -> list[str] | None:
        for names in _headings(record, separator):
            words = [name for name in names if name not in MISSING]
            if filled <= len(names) and _filled(names) <= width and words and not any(map(is_number, words)):
                return names[: max(filled, _filled(names))]
        return None

    for place in reversed(range(first)):
        if names := header(sample[place]):
            if place and len(set(names)) < len(names) and len(rows[place - 1]) >= len(names) - 1:
                names = _grouped(names, rows[place - 1])
            undivided = width == 1 and "," in names[0]  # x,y over 1,5 is two columns
            return _Reading(separator, names, place + 1, 0.0 if undivided else share + 0.5, not counts[0])

    # No plain header. A line is a title only if it cannot be a damaged row.
    start = 0
    while start < first and not any(numeric[start][: None if len(rows[start]) == width else 1]):
        start += 1
    above = [comment for line, comment in text.comments.items() if line < text.lines[start] and comment[:2] != "#:"]
    for comment in reversed(above):
        if re.search(r"[^\W\d_]", comment) and (names := header(_COMMENT.sub("", comment, count=1))):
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


def _block(text: _Text, source: str) -> Block:
    records, lines = text.records, text.lines
    if re.fullmatch(r"sep=.", records[0]):  # a hint for Excel
        del records[0], lines[0]
        if not records:
            raise InputError(f"{source}: there is no table in it")
    sample = records[:_SAMPLE] + records[_SAMPLE :: len(records) // _SAMPLE + 1]
    joined = "".join(sample)
    readings = [_reading(text, sample, separator) for separator in "\t;, " if separator in joined + " "]
    best = max(readings, key=lambda reading: reading.score)
    names = [name or str(place + 1) for place, name in enumerate(best.names)]
    heading = records[best.start - 1] if best.start and any(best.names) else None
    top = lines[best.start - 1] if best.start else lines[0]
    del records[: best.start], lines[: best.start]

    if best.text_first and len(names) > 1:  # then a row may start with a label such as #1
        for line, comment in text.comments.items():
            if line > top and re.match(r"\S\S", comment) and len(split(comment, best.separator)) == len(names):
                records.insert(place := bisect(lines, line), comment)
                lines.insert(place, line)
    if heading in records:  # files that were joined, each with its header
        lines = [line for line, record in zip(lines, records, strict=True) if record != heading]
        records = [record for record in records if record != heading]

    mark = "."
    if "," in joined and (best.separator != "," or '"' in joined):
        mark = decimal_mark(cell for record in sample[best.start :] for cell in split(record, best.separator))
    qualifiers = [re.match(r"#: ([^:,]*),+(.*)", comment) for comment in text.comments.values()]
    title = "; ".join(f"{match[1]} = {match[2]}" for match in qualifiers if match)
    return Block(source, names, records, lines, best.separator, mark, title)
