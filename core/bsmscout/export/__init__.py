"""The valid points of a scan as a table, a chain for GetDist or SLHA files, and the outlines of its regions."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bsmscout.errors import InputError
from bsmscout.manifest.planes import as_plane
from bsmscout.manifest.reading import Settings
from bsmscout.manifest.source import dotted
from bsmscout.reader import Folders, Scan
from bsmscout.reader.physics import differences
from bsmscout.store.protection import protect_scan
from bsmscout.tables import SUFFIXES, write_table
from bsmscout.tables.writing import appearing_whole

MAX_FILES = 100_000
_TABLE, _LATEX, _GETDIST, _SLHA = "a table", "a LaTeX table", "a GetDist chain", "SLHA files"
_FORMATS = {**dict.fromkeys(SUFFIXES, _TABLE), ".tex": _LATEX, ".txt": _GETDIST, ".slha": _SLHA, "": _SLHA}
_OPTIONS = {_TABLE: "columns pick outline", _LATEX: "columns pick", _GETDIST: "columns", _SLHA: "file pick"}


def export(
    folder: Folders,
    out: str | os.PathLike[str],
    *,
    where: str | None = None,
    columns: Sequence[str] | None = None,
    file: str | None = None,
    pick: int | None = None,
    outline: Sequence[str] | None = None,
    set: Settings = (),
    workers: int | None = None,
) -> int:
    """Write the valid points of one or several scans at which `where` holds, and give their number.

    The suffix of `out` decides the format: .csv or .parquet for a table, .tex for LaTeX, .txt for GetDist, and .slha
    or none for a new folder of POINT.slha files. A table of a scan whose points need weights always has them.

    - `pick` chooses that many benchmark points.
    - `outline` is a plane. The table then holds the corners of its outline, as from `Result.outline`.
    - `file` names the "calculator/file" to export as SLHA; by default it is the last spectrum of the chain.
    - `set` changes labels, axes and the calculators' options, such as where a program is.
    """
    out, names = Path(out), [columns] if isinstance(columns, str) else list(columns or ())
    if (kind := _FORMATS.get(out.suffix.lower())) is None:
        raise InputError(f"{out}: the name must end in .csv, .parquet, .tex, .txt for GetDist, or .slha for a folder")
    given = [
        name for name, value in {"columns": names, "file": file, "pick": pick, "outline": outline}.items() if value
    ]
    for option in given:
        if option not in _OPTIONS[kind].split() or (outline and option != "outline"):
            raise InputError(f"--{option} has no meaning for {'an outline' if outline and kind == _TABLE else kind}")
    scan = (folder if isinstance(folder, Scan) else Scan(folder)).changed(set).select(where)
    for path in scan.folders:
        protect_scan(path, out)
    if set:
        _refuse_other_physics(scan.changed(()).manifest, scan.manifest)
    if pick is not None:
        from bsmscout.export import benchmarks

        scan = scan.select(" or ".join(f"point == {point}" for point in benchmarks.pick(scan, pick)))
    weights = [scan.weight_column] if scan.weight_column and not pick else []
    settings = _without_cluster(set)

    if outline:
        from bsmscout import figures

        return write_table([figures.outline(scan, *as_plane(outline))], out)
    if kind == _TABLE:
        return write_table(scan.tables([*(names or scan.columns), *weights], status="valid"), out)
    if kind == _LATEX:
        from bsmscout.export.latex import latex_table

        text, count = latex_table(
            scan, names, where, set=settings, workers=workers, plugins=scan.saved.registry.plugins
        )
        _write_files(scan, {out: [text.encode()]})
        return count
    if kind == _GETDIST:
        from bsmscout.export.getdist import chain_files

        files, count = chain_files(scan, names, out)
        _write_files(scan, files)
        return count
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists. SLHA files go into a new or empty folder")
    count = sum(len(block["point"]) for block in scan.blocks("point", status="valid"))
    if count > MAX_FILES:
        raise InputError(f"{count:,} points would make more than {MAX_FILES:,} files. Choose some with --where")
    from bsmscout.export.spectra import slha_files  # it loads the engine

    with appearing_whole(out.resolve()) as partial:
        partial.mkdir()
        for point, data in slha_files(scan, weights, file, settings, workers):
            (partial / f"{point}.slha").write_bytes(data)
    return count


def _without_cluster(settings: Settings) -> Settings:
    """The few points that an export evaluates run on this machine."""
    return {**settings, "cluster": False} if isinstance(settings, Mapping) else [*settings, "cluster=false"]


def _refuse_other_physics(saved: Mapping[str, Any], changed: Mapping[str, Any]) -> None:
    """A calculator's options may change, because its results are then compared with the stored ones."""
    for key, _, _ in differences(saved, changed):
        shown = key[0] in ("axes", "report") or (key[0] == "parameters" and key[2:] in (("label",), ("unit",)))
        if not (shown or key[0] == "cluster" or (key[0] == "calculators" and len(key) > 2)):
            raise InputError(
                f"--set {dotted(key)}: an export does not judge the points again, so it can change only labels, axes "
                "and calculators' options. `bsmscout recast` applies other changes"
            )


def _write_files(scan: Scan, files: Mapping[Path, Iterable[bytes]]) -> None:
    """They appear only when all are complete."""
    with ExitStack() as stack:
        for path, pieces in files.items():
            for folder in scan.folders:
                protect_scan(folder, path)
            with stack.enter_context(appearing_whole(path)).open("wb") as file:
                file.writelines(pieces)
