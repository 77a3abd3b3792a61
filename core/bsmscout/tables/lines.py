"""From bytes to lines: those that may be rows, and comments."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from bsmscout.errors import InputError

COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|%|!|//)+")  # #DIV/0! and #N/A are a spreadsheet's cells.
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t]) *"(?:[^"]|"")*+$')
_EMPTY = ' \t,;"\N{NO-BREAK SPACE}\x1a\n'
_SUSPECT = frozenset(_EMPTY + "-#%!/\ufeff")

Numbered = dict[int, str]
"""Texts, by the line on which each starts."""


class Lines:
    """A text file that is read from the top, with the number of lines that have been dealt with."""

    def __init__(self, stream: io.TextIOBase, source: str, count: int = 0) -> None:
        self.stream, self.source, self.count = stream, source, count

    def sift(self, lines: Iterable[str], most: int = -1) -> tuple[Numbered, Numbered]:
        """The next records, up to `most`, and the comments among them. Empty lines and rules are neither."""
        records, comments, lines = {}, {}, iter(lines)
        for line in lines:
            number = self.count = self.count + 1
            if line[0] in _SUSPECT:
                line = line.lstrip("\ufeff")  # Joining files leaves these.
                if COMMENT.match(line):
                    comments[number] = line.rstrip("\n")
                    continue
                if not line.strip(_EMPTY + "-" * ("---" in line)):
                    continue
            if '"' in line and line.count('"') % 2 and _OPEN_QUOTE.search(line):
                line += self._rest_of_cell(chain(lines, self.stream))
            records[number] = line.rstrip("\n")
            if len(records) == most:
                break
        return records, comments

    def _rest_of_cell(self, lines: Iterator[str]) -> str:
        parts = []
        for line in lines:
            parts.append(line)
            if line.count('"') % 2:
                self.count += len(parts)
                return "".join(parts)
        raise InputError(f"{self.source}, line {self.count}: a quotation mark is never closed")


@contextmanager
def reading(file: BinaryIO, source: str) -> Iterator[Lines]:
    """Within the block, text that cannot be decoded or split is an `InputError`. The file stays open."""
    stream = io.TextIOWrapper(file, encoding="utf-8-sig")
    try:
        yield Lines(stream, source)
    except UnicodeError:
        raise InputError(f"{source}: this is not UTF-8 text. Save it as CSV in UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{source}: {error}") from None
    finally:
        stream.detach()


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
