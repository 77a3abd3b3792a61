"""The valid points of a scan as one table, or as one SLHA file each."""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from bsmscout.errors import InputError
from bsmscout.result import Result
from bsmscout.store.protection import protect_scan
from bsmscout.tables import SUFFIXES, write_table

MAX_FILES = 100_000


def export(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    where: str | None = None,
    columns: Sequence[str] | None = None,
    file: str | None = None,
    workers: int | None = None,
) -> int:
    """Write the valid points at which `where` holds, and give their number.

    `out` is a .csv or .parquet file. If it ends in .slha or has no suffix, it is a new folder of POINT.slha files.
    A table of a scan whose points need weights always has them.
    `file` names the "calculator/file" to export as SLHA; by default it is the last spectrum of the chain.
    """
    result, out = Result(folder), Path(out)
    protect_scan(result.folder, out)
    if out.suffix.lower() in SUFFIXES:
        if file:
            raise InputError("--file chooses among SLHA files, and has no meaning for a table")
        names = [columns] if isinstance(columns, str) else list(columns or result.columns)
        if result.weight_column:
            names.append(result.weight_column)
        return write_table(result.tables(names, where=where, status="valid"), out)
    if out.suffix.lower() not in (".slha", ""):
        raise InputError(f"{out}: the name must end in .csv or .parquet, or in .slha for a folder of SLHA files")
    if columns:
        raise InputError("--columns chooses the columns of a table, and has no meaning for SLHA files")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists. SLHA files go into a new or empty folder")
    count = sum(len(block["point"]) for block in result.blocks("point", where=where, status="valid"))
    if count > MAX_FILES:
        raise InputError(f"{count:,} points would make more than {MAX_FILES:,} files. Choose some with --where")
    from bsmscout.export.spectra import slha_files  # it loads the engine

    return _write_folder(out, slha_files(result, where, file, workers))


def _write_folder(out: Path, files: Iterable[tuple[int, bytes]]) -> int:
    """The folder appears only when it is complete."""
    out, count = out.resolve(), 0
    partial = out.with_name(f".{out.name}.{os.getpid()}.partial")
    try:
        partial.mkdir(parents=True)
        for point, data in files:
            (partial / f"{point}.slha").write_bytes(data)
            count += 1
        partial.replace(out)
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error.strerror}") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return count
