"""An output never replaces an input, nor lands among a scan's own data."""

import filecmp
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from bsmscout.errors import InputError, ScanError
from bsmscout.store.commits import saved_scan
from bsmscout.store.folder import RECORD, SAMPLE
from bsmscout.store.record import Record

_OWN = ("points", "history", "inputs", "state", "files", SAMPLE, "cells.parquet")


def protect_files(inputs: Iterable[str | os.PathLike[str]], whose: str, out: Path) -> None:
    """Refuse an output that is one of these files, under any name. The message says "an input of" `whose`."""
    if out.is_file() and any(Path(path).is_file() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is an input of {whose}, and would be replaced. Choose another --out")


def protect_scan(folder: Path, out: Path) -> None:
    """Refuse an output that is an input of this scan, or part of any scan."""
    place = out.resolve()
    for scan in (folder.resolve(), *(parent for parent in place.parents if os.access(parent / RECORD, os.F_OK))):
        if any(place.is_relative_to(scan / name) for name in _OWN):
            raise InputError(f"{out} is part of the scan {scan} itself. Choose another --out")
    protect_files(_inputs(folder, out), f"the scan {folder}", out)


def _inputs(folder: Path, suspect: Path) -> Iterator[str | Path]:
    """The files that a scan has copied or read. If `suspect` has the contents of a copy, it counts as one."""
    with suppress(InputError, ScanError):  # the points can be read without state/
        for copy, origin in Record.read(folder).origins.items():
            yield suspect if copy.is_file() and filecmp.cmp(copy, suspect, shallow=False) else origin
        yield from saved_scan(folder).get("watchlist", {}).get("reads", ())
