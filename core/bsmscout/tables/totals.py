"""A last row that sums up the others. It is no point, no bin and no entry of an array."""

import re

from bsmscout.errors import InputError

_SUMMING_UP = re.compile(r"\s*((grand )?totals?|sum|mean|average):?\s*", re.IGNORECASE)


def sums_up(label: object) -> bool:
    """Whether the first cell of the last row says so."""
    return isinstance(label, str) and _SUMMING_UP.fullmatch(label) is not None


def refuse_totals(source: str, label: object) -> None:
    if sums_up(label):
        raise InputError(f"{source}: its last row, {label!r}, seems to sum up the others. Delete it, or rename it")
