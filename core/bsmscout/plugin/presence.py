"""How often a program's output held the entry that should fill a column."""

from dataclasses import dataclass


@dataclass
class Presence:
    """Counts for one column, over the points at which the program's output could be read.

    The core adds them up over the whole scan, and reports a column whose entry has never occurred.
    """

    entry: str
    """As the manifest writes it, such as "BR[37, -15, 16]"."""
    replaced: bool = False
    """Whether a default value stands in where the entry is absent."""
    found: int = 0
    """Points whose output had the entry."""
    closed: int = 0
    """Points whose output lacked it for a known reason, such as a decay into heavier particles."""
    lacking: int = 0
    """Points whose output lacked it for no known reason."""
    nearest: str = ""
    """The most similar entry that did occur, if any."""

    def __add__(self, other: "Presence") -> "Presence":
        counts = (self.found + other.found, self.closed + other.closed, self.lacking + other.lacking)
        return Presence(self.entry, self.replaced, *counts, self.nearest or other.nearest)
