"""The SUSY Les Houches Accord (hep-ph/0311123, arXiv:0801.0045): one reader for all calculators, and cards."""

from bsmscout.slha.card import write_card
from bsmscout.slha.document import Document, read
from bsmscout.slha.entry import Entry

__all__ = ["Document", "Entry", "read", "write_card"]
