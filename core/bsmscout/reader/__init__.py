"""Reading scan folders, finished or not. It runs no calculator and disturbs no live scan."""

from bsmscout.reader.scan import Block, Folders, Scan

__all__ = ["Block", "Folders", "Scan"]
