"""The one place where tables are read and written. See docs/tables.md. pandas and pyarrow load on first use."""

from bsmscout.tables.block import Block
from bsmscout.tables.files import parse_block, parse_blocks
from bsmscout.tables.frames import numbers, parse_table, read_table
from bsmscout.tables.lines import read_bytes
from bsmscout.tables.names import find_columns
from bsmscout.tables.totals import refuse_totals, sums_up
from bsmscout.tables.writing import SUFFIXES, write_table

__all__ = [
    "SUFFIXES",
    "Block",
    "find_columns",
    "numbers",
    "parse_block",
    "parse_blocks",
    "parse_table",
    "read_bytes",
    "read_table",
    "refuse_totals",
    "sums_up",
    "write_table",
]
