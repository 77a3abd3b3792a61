"""The SUSY Les Houches Accord (hep-ph/0311123, arXiv:0801.0045): one reader for all calculators, and cards."""

from bsmscout.slha import particles
from bsmscout.slha.card import CardLine, card_line, read_card, write_card
from bsmscout.slha.document import Document, read
from bsmscout.slha.entry import Entry
from bsmscout.slha.rows import number
from bsmscout.slha.text import plain_text

__all__ = [
    "CardLine",
    "Document",
    "Entry",
    "card_line",
    "number",
    "particles",
    "plain_text",
    "read",
    "read_card",
    "write_card",
]
