"""A table's separator and header, by the two rules in docs/tables.md, and the rows that follow from them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import accumulate, chain, islice, takewhile

from bsmscout.errors import InputError
from bsmscout.tables.block import Block
from bsmscout.tables.cells import MISSING, is_number, split
from bsmscout.tables.lines import COMMENT, Numbered
from bsmscout.tables.names import folded

SAMPLE = 100
"""The layout is judged from this many records at the top."""
_RIVALS = 4
"""This many possible headers are kept. Each later comment is compared with them."""
_UNIT = re.compile(r"|-|\[.*\]|\(.*\)|([kMGT]?eV(/c)?|[pf]b|cm)(\^?-?\d)?|rad|deg")
_AMOUNT = re.compile(r"\W{0,2}\d\S*( \S+)?")
"""Such as `1 GeV` and `<0.9`, which are no numbers, but no names either."""
_SENTENCE = re.compile(r"[A-Z][a-z]+([,:]? [a-z\d]+)+[.:]?")
"""Such as `Scan of 2024, by me`. It is the header only if no line below it can be."""
_HASHES = re.compile(r"\s*##+\s*")


class Layout:
    """How one table is written. Its rows are the records from line `start` on."""

    def __init__(self, records: Numbered, comments: Numbered, source: str, expected: Collection[str]) -> None:
        self.source, self.expected = source, set(map(folded, expected))
        sample = {line: text for line, text in islice(records.items(), SAMPLE) if not re.fullmatch(r"sep=.|\s*", text)}
        if not sample:
            raise InputError(f"{source}: there is no table in it, only empty lines or comments")
        if "\0" in (joined := "".join(sample.values())):
            raise UnicodeError
        near = list(takewhile(max(sample).__gt__, comments))[-10 * SAMPLE :]
        remarks = {line: COMMENT.sub("", comments[line], 1) for line in near}
        usable = [separator for separator in "\t;, " if separator in joined + " "]
        self.separator = max(usable, key=partial(_fit, sample, remarks)) if len(usable) > 1 else " "
        body = _body([split(text, self.separator) for text in sample.values()])
        kinds = [Counter(map(_kind, column)) for column in zip(*body, strict=True)]
        self.width = len(kinds)
        self.numeric = [place for place, kind in enumerate(kinds) if kind["number"] >= max(kind["text"], 1)]
        self.worded = [place for place, kind in enumerate(kinds) if kind["text"] and not kind["number"]]
        self.labelled = 0 in self.worded and self.width > 1
        rows = {line: [cell.strip() for cell in self._cells(text)] for line, text in sample.items()}
        regular = (row for row in rows.values() if len(row) == self.width and any(map(is_number, row)))
        filled = max(map(_filled, chain(body, regular)))
        first = next((line for line, row in rows.items() if self._is_row(row)), max(rows) + 1)
        self._detached = {line for line in sample if line + 1 not in sample and line + 1 not in comments}
        """The lines above an empty one."""
        self._labels = {_without_digits(row[place]) for row in body for place in self.worded}
        self.headers = self._headers(sample, remarks, first, filled)
        self.top, names = next(iter(self.headers.items()), (0, [""] * filled))
        below = [line for line in rows if line > self.top]
        if self.top not in sample:  # Titles may stand directly above the rows.
            titles = list(takewhile(lambda line: line < first and self._is_title(line, rows[line]), below))
            below = below[len(titles) :]
            if not self.top and titles and self.separator != " " and _filled(rows[titles[-1]]) > 1:
                self.top, names = titles[-1], rows[titles[-1]]  # A header of another width: its rows are refused.
        if self.top and below and below[0] < first and _are_units(rows[below[0]]):
            del below[0]
        self.start, self.heading = below[0] if below else max(rows) + 1, sample.get(self.top)
        self.names = [name or str(place + 1) for place, name in enumerate(_grouped(names, rows.get(self.top - 1, [])))]
        self._words = set(re.findall(r"\w+", " ".join(chain(*self.headers.values())).lower()))

    def _headers(self, sample: Numbered, remarks: Numbered, first: int, filled: int) -> dict[int, list[str]]:
        """The lines above the first row of numbers that could be the header, the best first."""
        above = {line: text for line, text in (sample | remarks).items() if line < first and text[:2] != ": "}
        headers = {line: names for line, text in above.items() if (names := self._names(text, filled))}

        def rank(line: int) -> tuple[int, ...]:
            names, text = headers[line], above[line]
            wanted = len(self.expected.intersection(map(folded, names)))
            whole = MISSING.isdisjoint(names[place] for place in self.numeric if place) and not _are_units(names)
            unlabelled = self._labels.isdisjoint(_without_digits(names[at]) for at in self.worded if at < len(names))
            written = line in sample and not _SENTENCE.fullmatch(text)
            # The first line wins, so that no row is lost. But in a table of numbers, a line of prose is a title.
            spaced = self.separator not in text.replace(" ", "") or (", " in text and ", " not in sample.get(first, ""))
            firm = written and (bool(self.worded) or (line + 1 in sample and not spaced))
            return wanted, whole, unlabelled, written, len(set(names)) > 1, firm, -line if firm else line

        return {line: headers[line] for line in sorted(headers, key=rank, reverse=True)[:_RIVALS]}

    def _cells(self, record: str) -> list[str]:
        """Tabs and blanks look alike in an editor, so either may part the numbers of a row."""
        row = split(record, self.separator)
        mixed = len(row) != self.width and self.separator == "\t" and all(map(is_number, record.split()))
        return record.split() if mixed else row

    def _is_row(self, row: list[str]) -> bool:
        """Whether it has amounts, and nothing else, in the columns of numbers."""
        cells = [row[place] for place in self.numeric if row[place] not in MISSING] if len(row) == self.width else []
        if not any(map(is_number, cells)) and len(cells) + len(self.worded) < sum(cell not in MISSING for cell in row):
            return False  # a header with names such as 2HDM, which also names a column that is empty in typical rows
        return bool(cells) and all(map(self._is_amount, cells))

    def _is_amount(self, cell: str) -> bool:
        return is_number(cell) or (_AMOUNT.fullmatch(cell) is not None and folded(cell) not in self.expected)

    def _is_title(self, line: int, row: list[str]) -> bool:
        """Whether the line cannot be a damaged row, such as a label without its numbers."""
        labelled = self.labelled and (line not in self._detached or _without_digits(row[0]) in self._labels)
        if len(row) == self.width and (labelled or _filled(row) == self.width):
            return False
        worded = re.search(r"[^\W\deE]", "".join(row)) or not re.search(r"\d", "".join(row))
        return bool(worded) and not any(map(self._is_amount, row[: min(self.numeric, default=0) + 1]))

    def _names(self, text: str, filled: int) -> list[str] | None:
        """The line as a name for each column, if it can be that."""
        for names in _readings(text, self.separator):
            if filled <= len(names) and _filled(names) <= self.width and re.search(r"[^\W\d_]", text):
                named = any(names[place] not in MISSING for place in self.numeric or range(filled))
                if named and not any(map(is_number, names)) and not self._is_amount(names[0]):
                    return names[: max(filled, _filled(names))]
        return None

    def rows(self, records: Numbered, comments: Numbered) -> Numbered:
        """Without titles and repeated headers, and with the rows that only look like comments."""
        if hidden := {line: text for line, text in comments.items() if line > self.top and self._hides(line, text)}:
            records = dict(sorted((records | hidden).items()))
        start, heading = self.start, self.heading
        return {line: text for line, text in records.items() if (line >= start or line in hidden) and text != heading}

    def _hides(self, line: int, comment: str) -> bool:
        """Whether it is a row that starts with a label such as #1, or with a spreadsheet's #### for a wide number."""
        mentions = not self._words.isdisjoint(re.findall(r"\w+", comment.lower()))
        for words in _readings(COMMENT.sub("", comment, 1), self.separator) if mentions else ():
            if words == self.names:
                return False
            for origin, header in self.headers.items() if line > self.start or self.heading else ():
                if _contradicts(words, header, self.expected):
                    cause = f"{comment[:60]!r} seems to name other columns than line {origin}, or another order"
                    raise InputError(f"{self.source}, line {line}: {cause}. Make the parts alike, or reword it")
        cells = split(comment, self.separator)
        if not len(cells) >= len(self.names) >= _filled(cells):
            return False
        if not _HASHES.fullmatch(cells[0]):
            return self.labelled and comment[1:2].strip() != "" and (line > self.start or self._is_row(cells))
        rest = [is_number(cell) or _HASHES.fullmatch(cell) or self.separator in ",;" for cell in cells[1:] if cell]
        return any(rest) or (len(cells) == 1 and self.heading is not None)

    def block(self, rows: Numbered) -> Block:
        width, cells = len(self.names), list[str]()
        for line, record in rows.items():
            row = self._cells(record)
            if len(row) < width or (len(row) > width and _filled(row) > width):
                hint = " Is a comma inside a number or a text?" * (self.separator == "," and len(row) > width)
                cause = f"expected {width} cells, found {len(row)} in {record[:60]!r}"
                raise InputError(f"{self.source}, line {line}: {cause}.{hint}")
            cells += row[:width]
        columns = [cells[place::width] for place in range(width)]
        return Block(self.source, self.names, columns, list(rows), list(self.headers.values()))


def _kind(cell: str) -> str:
    return "number" if is_number(cell) else "gap" if cell.strip() in MISSING else "text"


def _without_digits(cell: str) -> str:
    """What labels such as BP1 and BP12 have in common."""
    return re.sub(r"\d+", "0", cell.strip())


def _body(rows: list[list[str]]) -> list[list[str]]:
    """The typical rows. They are in the lower half, below any title, and have numbers and the usual width."""
    lower = rows[len(rows) // 2 :]
    rows = next(filter(None, ([row for row in part if any(map(is_number, row))] for part in (lower, rows))), lower)
    width = Counter(sorted(map(len, rows), reverse=True)).most_common(1)[0][0]
    return [row for row in rows if len(row) == width]


def _fit(sample: Numbered, remarks: Numbered, separator: str) -> tuple[int, ...]:
    """How well a separator fits. First count its rows of numbers, then little text, a possible header and few gaps."""
    records = sample.values()
    body = _body([split(record, separator) for record in records])
    kinds, width = Counter(_kind(cell) for row in body for cell in row), len(body[0])
    others = (row for text in chain(records, remarks.values()) for row in _readings(text, separator))
    headed = any(len(row) == width and not any(map(is_number, row)) for row in others)
    commas = any("," in text and not (is_number(text) or _SENTENCE.fullmatch(text)) for text in records)
    if width == 1 and (separator != " " or commas):  # x,y over 1,5 is two columns
        return (0, 0, separator == " ")
    numbers = bool(kinds["number"])
    reaches_end = any(len(split(record, separator)) == width for record in list(records)[len(records) // 2 :])
    rows = len(body) * (reaches_end and (width > 1 or numbers))
    return numbers, rows, -kinds["text"] * numbers, headed, kinds["number"], -kinds["gap"]


def _filled(cells: list[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)


def _readings(line: str, separator: str) -> list[list[str]]:
    """The ways to take a line as names. Among blanks, a name may have a space of its own, as in `m [GeV]`."""
    ways = [split(line, separator)]
    if separator in " \t":
        ways += [re.split(r"\s{2,}|\t", line.strip()), re.split(r"\s+(?![\s\[(])", line.strip())]
    return [[name.strip() for name in names] for names in ways]


def _are_units(cells: Sequence[str]) -> bool:
    return all(map(_UNIT.fullmatch, cells))


def _grouped(names: list[str], above: list[str]) -> list[str]:
    """WebPlotDigitizer writes X,Y,X,Y under a line that names each dataset. Other names stay as they are."""
    if len(set(names)) == len(names) or not all(names) or not len(names) - 1 <= len(above) or all(above):
        return names
    groups: Iterable[str] = accumulate([*above, ""], lambda group, name: name or group)
    return [f"{group} {name}".strip() for group, name in zip(groups, names, strict=False)]


def _contradicts(words: Sequence[str], header: Sequence[str], expected: Collection[str]) -> bool:
    """Whether the words are the header in another order, or another header that is half made of expected names."""
    fold = folded if len(set(map(folded, header))) == len(header) else str  # mh is not mH.
    new, old = list(map(fold, words)), list(map(fold, header))
    shared = [word for word in set(new) & set(old) if folded(word) in expected]
    return len(new) == len(old) and new != old and (sorted(new) == sorted(old) or 2 * len(shared) >= len(old))
