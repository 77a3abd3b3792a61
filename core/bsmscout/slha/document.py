"""An SLHA file. Only its headings are found at first; a block is parsed when it is asked for."""

import difflib
import math
import re
from collections.abc import Iterator
from functools import cached_property
from os import PathLike

from bsmscout.errors import InputError
from bsmscout.slha import channels, rows
from bsmscout.slha.entry import BRANCHING_RATIOS, Entry
from bsmscout.slha.particles import WEAK_BOSONS
from bsmscout.slha.rows import Key, Row, number
from bsmscout.slha.text import MAX_BYTES, plain_text, read_bytes

SCALE_TOLERANCE = 0.01

# The look-ahead leaves a line of numbers at its first digit, which makes the search three times as fast.
_HEADING = re.compile(r"\n[^\S\n]*+(?=[BDXbdx])((?i:block|decay(?:1l)?|xsection))[^\S\n]++([^\n#]*)")
_SCALE = re.compile(r"\bQ\s*=\s*(\S*)")
_NEGATIVE_CODE = re.compile(r"[ \t](-[0-9]+)(?!\S)")

_Table = dict[Key, list[list[str]]]
"""For each key, the words of the value on every line that has that key."""
_Section = tuple[str, str]
"""What follows the keyword or the name of a block, and the lines below it."""


class Document:
    """`Document(data)["MASS[25]"]` is a float, or None if the file has no such entry.

    Raises `InputError` for what is not SLHA, for a value that is not a number, and for an entry that is ambiguous.
    """

    def __init__(self, data: bytes, name: str = "the SLHA file") -> None:
        if len(data) > MAX_BYTES:
            raise InputError(f"{name} is larger than {MAX_BYTES >> 20} MiB")
        self.name = name
        parts = _HEADING.split("\n" + plain_text(data).replace("\r", "\n"))
        self._headings = parts[2::3]
        self._sections: dict[str, list[_Section]] = {}
        self._parsed: dict[str, list[tuple[float | None, _Table]]] = {}
        for keyword, heading, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            block, heading = keyword.upper(), heading.upper()
            if block == "BLOCK":
                block, _, heading = " ".join(heading.split()).partition(" ")
            self._sections.setdefault(block, []).append((heading, body))
        if not self._sections:
            raise InputError(f"{name} has no BLOCK or DECAY line. Is it SLHA, in ASCII or UTF-8?")

    def __contains__(self, block: str) -> bool:
        return block.upper() in self._sections

    def __getitem__(self, entry: Entry | str) -> float | None:
        if isinstance(entry, str):
            entry = Entry.parse(entry)
        if entry.block in BRANCHING_RATIOS and entry.indices and entry.place is None and entry.scale is None:
            return self._branching_ratio(entry, entry.indices[0], tuple(sorted(entry.indices[1:])))
        if not (tables := self._at_scale(entry)):
            return None
        if entry.indices is None:
            return self._only(entry, [(scale, scale) for scale, _ in tables if scale is not None])
        key = rows.canonical(entry.block, entry.indices)
        found = [(scale, words) for scale, table in tables for words in table.get(key, ())]
        if not found and entry.block in BRANCHING_RATIOS.values():  # an antiparticle has its particle's width
            found = [(scale, words) for scale, table in tables for words in table.get((-key[0],), ())]
        if not found:
            self._check_rank(entry, len(key), tables)
        if entry.place is None:
            return self._only(entry, [(scale, self._number(entry, words[0])) for scale, words in found])
        by_scale: dict[float | None, list[str]] = {}
        for scale, words in found:
            by_scale.setdefault(scale, []).extend(words)
        chosen = [(scale, words[entry.place - 1]) for scale, words in by_scale.items() if len(words) >= entry.place]
        return self._only(entry, [(scale, self._number(entry, word)) for scale, word in chosen])

    def block(self, name: str) -> dict[Key, float]:
        """Every number of a block that is given once, such as MASS. A value that is no number is NaN."""
        values = {}
        for _, table in self._tables(name.upper()):
            for key, given in table.items():
                if key in values or len(given) > 1:
                    self[f"{name}{list(key)}"]  # raises unless they agree
                value = number(given[0][0])
                values[key] = math.nan if value is None else value
        return values

    def rows(self, name: str) -> dict[Key, list[float]]:
        """All the numbers on each key's first line, for a block that has several. What is no number is NaN."""
        return {
            key: [math.nan if (value := number(word)) is None else value for word in given[0]]
            for _, table in self._tables(name.upper())
            for key, given in table.items()
        }

    def texts(self, block: str, index: int) -> list[str]:
        """The text of each line with this index, in a block such as SPINFO. Where there is none, the comment."""
        texts = []
        for _, body in self._sections.get(block.upper(), ()):
            for line in body.split("\n"):
                content, _, comment = line.partition("#")
                words = content.split()
                if words[:1] == [str(index)]:
                    texts.append(" ".join(words[1:] or comment.split()))
        return texts

    def problems(self) -> str | None:
        """All the messages of SPINFO 4, the accord's sign that the point has no spectrum. None if there is none."""
        texts = self.texts("SPINFO", 4)
        return ("; ".join(dict.fromkeys(filter(None, texts))) or f"{self.name} has SPINFO 4") if texts else None

    def decays(self, parent: int, block: str = "BR") -> dict[Key, float]:
        """Each channel's branching ratio, by its sorted daughters. Lines with the same daughters are added.

        An antiparticle without a table has the charge conjugate of its particle's. "BR1L" gives the one-loop table.
        """
        return {key: sum(values) for key, values in self._channels(parent, block).items()}

    def is_closed(self, entry: Entry) -> bool:
        """Whether the masses forbid this decay. A W or Z may be virtual, so they never do where it takes part."""
        if entry.block not in BRANCHING_RATIOS or not entry.indices or not WEAK_BOSONS.isdisjoint(entry.indices[1:]):
            return False
        parent, *daughters = (self[f"MASS[{abs(code)}]"] for code in entry.indices)
        return parent is not None and abs(parent) <= sum(abs(mass or 0) for mass in daughters)

    def nearest(self, entry: Entry) -> str:
        """The address of the entry of this file that is most like `entry`, or "" if there is none."""
        names = {name.upper(): name for heading in self._headings for name in heading.split()[:1]}
        known = [*self._sections, *(block for block, keyword in BRANCHING_RATIOS.items() if keyword in self)]
        for block in difflib.get_close_matches(entry.block, known, n=1):
            keys = (key for _, table in self._tables(block) for key in table)
            if (key := channels.nearest(entry.indices or (), keys)) is not None:
                return f"{names.get(block, block)}{list(key) or ''}"
        return ""

    @cached_property
    def _antiparticles(self) -> set[int]:
        tables = [section for keyword in BRANCHING_RATIOS.values() for section in self._sections.get(keyword, ())]
        return {int(code) for heading, body in tables for code in _NEGATIVE_CODE.findall(f" {heading} {body}")}

    @cached_property
    def _decay_tables(self) -> dict[tuple[str, Key | None], list[str]]:
        """The text of the tables, by their keyword and their particle."""
        bodies: dict[tuple[str, Key | None], list[str]] = {}
        for keyword in BRANCHING_RATIOS.values():
            for heading, body in self._sections.get(keyword, ()):
                bodies.setdefault((keyword, rows.integers(*heading.split()[:1])), []).append(body)
        return bodies

    def _channels(self, parent: int, block: str) -> dict[Key, list[float]]:
        """The values on the lines of each channel."""
        for code in (parent, -parent):
            bodies = self._decay_tables.get((BRANCHING_RATIOS[block], (code,)), [])
            tables = [table for body in bodies if (table := list(rows.decay_rows(code, body)))]
            if any(sorted(table) != sorted(tables[0]) for table in tables[1:]):
                raise InputError(f"{self.name} has several different decay tables for the particle {code}")
            found: dict[Key, list[float]] = {}
            for particles, (word,) in tables[0] if tables else ():
                if (value := number(word)) is None:
                    raise InputError(f"BR{list(particles)} in {self.name} is not a number: {word[:30]!r}")
                key = rows.canonical(block, particles)[1:]
                key = key if code == parent else channels.conjugate(key, self._antiparticles)
                found.setdefault(key, []).append(value)
            if bodies:
                return found
        return {}

    def _branching_ratio(self, entry: Entry, parent: int, daughters: Key) -> float | None:
        try:
            table = self._channels(parent, entry.block)
        except InputError as error:
            raise InputError(f"{entry.text}: {error}") from error
        if not entry.inclusive and not entry.conjugate:
            return self._only(entry, [(None, value) for value in table.get(daughters, ())])
        states = {daughters, channels.conjugate(daughters, self._antiparticles) if entry.conjugate else daughters}
        matches = channels.contains if entry.inclusive else tuple.__eq__
        values = [sum(each) for key, each in table.items() if any(matches(key, state) for state in states)]
        return sum(values) if values else None

    def _tables(self, block: str) -> list[tuple[float | None, _Table]]:
        if block not in self._parsed:
            tables: dict[float | None, _Table] = {}
            ordered = rows.canonical(block, (0, 2, 1)) == (0, 2, 1)
            for scale, entries in self._rows(block):
                table = tables.setdefault(scale, {})
                for key, words in entries:
                    table.setdefault(key if ordered else rows.canonical(block, key), []).append(words)
            self._parsed[block] = list(tables.items())
        return self._parsed[block]

    def _rows(self, block: str) -> Iterator[tuple[float | None, Iterator[Row]]]:
        keyword = BRANCHING_RATIOS.get(block, block)
        for heading, body in self._sections.get(keyword, ()):
            given = _SCALE.search(heading) if "Q" in heading else None
            words = (_SCALE.sub("", heading) if given else heading).split()
            particle = rows.integers(*words[:1])
            if keyword == "XSECTION":
                yield None, rows.cross_section_rows(words, body)
            elif keyword not in ("DECAY", "DECAY1L"):
                entries = rows.block_rows(block, body)
                if particle and block == "QNUMBERS":
                    entries = ((particle + key, value) for key, value in entries)
                scale = number(given[1]) if given else None
                yield math.nan if given and scale is None else scale, entries
            elif particle and block != keyword:
                yield None, rows.decay_rows(particle[0], body)
            elif particle and len(words) > 1:
                yield None, iter([(particle, words[1:2])])

    def _at_scale(self, entry: Entry) -> list[tuple[float | None, _Table]]:
        tables = self._tables(entry.block)
        scales = [scale for scale, _ in tables if scale is not None]
        if entry.scale is None or not tables:
            return tables
        if not scales:
            raise InputError(f"{self.name} gives no scale Q for {entry.text}")
        if any(map(math.isnan, scales)):
            raise InputError(f"{entry.text}: a scale Q of that block in {self.name} is not a number")
        if isinstance(entry.scale, str):
            chosen = min(scales) if entry.scale == "LOW" else max(scales)
        else:
            wanted = entry.scale
            chosen = min(scales, key=lambda scale: abs(scale - wanted))
            if not math.isclose(chosen, wanted, rel_tol=SCALE_TOLERANCE):
                return []
        return [(scale, table) for scale, table in tables if scale == chosen]

    def _check_rank(self, entry: Entry, rank: int, tables: list[tuple[float | None, _Table]]) -> None:
        """`AU[3]` is a mistake for `AU[3, 3]`, not an absent entry."""
        if entry.block in ("BR", "BR1L", "XSECTION") or "HIGGSCOUPLINGS" in entry.block:
            return
        ranks = {len(key) for _, table in tables for key in table}
        if len(ranks) == 1 and rank not in ranks:
            raise InputError(f"{entry.text}: the entries of that block in {self.name} have {ranks.pop()} indices")

    def _number(self, entry: Entry, word: str) -> float:
        value = number(word)
        if value is None:
            raise InputError(f"{entry.text} in {self.name} is not a number: {word[:30]!r}")
        return value

    def _only(self, entry: Entry, found: list[tuple[float | None, float]]) -> float | None:
        if len(found) > 1 and len({repr(value + 0.0) for _, value in found}) > 1:  # as text, so that NaN equals NaN
            if len({scale for scale, _ in found}) > 1:
                raise InputError(f"{self.name} has {entry.text} at several scales. Add @low, @high or, say, @1000")
            raise InputError(f"{self.name} has several values for {entry.text}. Add :1 for the first, or :2")
        return found[0][1] if found else None


def read(path: str | PathLike[str]) -> Document:
    """The SLHA file at `path`."""
    return Document(read_bytes(path), str(path))
