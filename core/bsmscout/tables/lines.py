"""From bytes to the lines that may be rows: without comments, empty lines and rules."""

import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from bsmscout.errors import InputError

COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|%|!|//)+")  # #DIV/0! and #N/A are a spreadsheet's cells
_HEPDATA = re.compile(r"\W{0,4}#: (table_doi|name):")
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t]) *"(?:[^"]|"")*$')
_FILLER = ' \t,;"-\N{NO-BREAK SPACE}\x1a\n'
_SUSPECT = frozenset(_FILLER + "#%!/\ufeff")


@dataclass
class Text:
    """The lines of one table."""

    records: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    """Where each record starts. A quoted cell may hold line breaks."""
    comments: dict[int, str] = field(default_factory=dict)


class Lines:
    """A text file, read from the top."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.stream, self.name = io.TextIOWrapper(file, encoding="utf-8-sig"), name
        self.count = 0
        """How many lines have been dealt with."""

    def texts(self, most: float = math.inf) -> list[Text]:
        """The first records, or all of them. A HEPData file is always read whole, as it may hold several tables."""
        first = self.stream.readline()
        hepdata = _HEPDATA.match(first) is not None
        texts = self._sift(chain(filter(None, [first]), self.stream), math.inf if hepdata else most, hepdata)
        if any("\0" in record for record in texts[0].records[:100]):
            raise UnicodeError
        if not (texts := [text for text in texts if text.records]):
            raise InputError(f"{self.name}: there is no table in it, only empty lines or comments")
        return texts

    def chunk(self, size: int) -> str:
        """The next whole lines, unexamined. The caller then counts them, or has them sifted."""
        return self.stream.read(size) + self.stream.readline()

    def sift(self, chunk: str) -> Text:
        return self._sift(io.StringIO(chunk), math.inf, hepdata=False)[0]

    def _sift(self, lines: Iterator[str], most: float, hepdata: bool) -> list[Text]:
        texts, described = [text := Text()], 0
        for line in lines:
            number = self.count = self.count + 1
            if line[0] in _SUSPECT:
                line = line.lstrip("\ufeff")  # left by joining files
                comment = COMMENT.match(line)
                if comment or not line.strip(_FILLER):
                    if hepdata and line.startswith("#: description"):
                        described = len(texts) - 1
                    elif hepdata and line.startswith("#: data_file"):  # any text in between continued the description
                        texts[described:] = [text := Text()]
                    elif hepdata and text.records and not comment and "-" not in line:
                        texts.append(text := Text())
                    elif comment:
                        text.comments[number] = line.rstrip("\n")
                    continue
            if '"' in line and line.count('"') % 2 and _OPEN_QUOTE.search(line):
                line += self._rest_of_cell(chain(lines, self.stream))
            text.records.append(line.rstrip("\n"))
            text.lines.append(number)
            if len(text.lines) >= most:
                break
        return texts

    def _rest_of_cell(self, lines: Iterator[str]) -> str:
        parts = []
        for line in lines:
            parts.append(line)
            if line.count('"') % 2:
                self.count += len(parts)
                return "".join(parts)
        raise InputError(f"{self.name}, line {self.count}: a quotation mark is never closed")


@contextmanager
def reading(file: BinaryIO, name: str) -> Iterator[Lines]:
    """Within the block, text that cannot be decoded or split is an `InputError`. The file stays open."""
    lines = Lines(file, name)
    try:
        yield lines
    except UnicodeError:
        raise InputError(f"{name}: this is not UTF-8 text. Save it as CSV in UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{name}: {error}") from None
    finally:
        lines.stream.detach()


@contextmanager
def opened(path: str | Path) -> Iterator[BinaryIO]:
    try:
        with Path(path).open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None


def read_bytes(path: str | Path) -> bytes:
    """The contents of a file, or an `InputError`."""
    with opened(path) as file:
        return file.read()
