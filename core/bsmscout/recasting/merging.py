"""Joining scans of the same physics into one folder."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bsmscout.display import displaying
from bsmscout.errors import InputError
from bsmscout.manifest.reading import read_toml
from bsmscout.manifest.resolved import SEEDS, to_toml
from bsmscout.reader import Folders, Scan
from bsmscout.reader.physics import common_box
from bsmscout.recasting.writer import FolderWriter, new_seed, refuse_place
from bsmscout.result import Result, add_metrics
from bsmscout.store.commits import saved_scan
from bsmscout.store.folder import MANIFEST
from bsmscout.store.parquet import rows_with, to_arrow
from bsmscout.store.record import Record
from bsmscout.store.watchlist import Watchlist
from bsmscout.tables.writing import appearing_whole


def merge(
    scans: Folders, out: str | os.PathLike[str], *, quiet: bool = False, plugins: Iterable[object] = ()
) -> Result:
    """One scan folder from several of the same physics. It runs no calculator.

    The columns `source_scan` and `source_point` say where each point came from.
    """
    out = Path(out)
    with displaying(quiet):
        scan = Scan(scans, plugins)
    if len(scan.folders) < 2:
        raise InputError("merge needs two scans or more")
    refuse_place(out, [member.folder for member in scan.members])
    with appearing_whole(out.resolve()) as draft:
        (draft / "state").mkdir(parents=True)
        _write(scan, draft)
        shutil.rmtree(out.resolve(), ignore_errors=True)  # it holds no scan and nothing of the user's
    return add_metrics(Result(out, plugins))


def _write(scan: Scan, folder: Path) -> None:
    sources = [member.folder for member in scan.members]
    run = {"evaluations": scan.summary["evaluations"], "seed": new_seed(sources), "keep": scan.summary["keep"]}
    record = _copy_manifest(scan, folder, run)
    watchlist = Watchlist.joined([saved["watchlist"] for each in sources[::-1] if (saved := saved_scan(each.path))])
    extendable = sources[0].summary["extendable"]
    summary = {**scan.summary, "seed": run["seed"], "budget": run["evaluations"], "extendable": extendable}
    with closing(FolderWriter(folder)) as writer:
        for table in _tables(scan):
            writer.add_part("points", dict(zip(table.column_names, table.columns, strict=True)))
        for member in scan.members:
            for path in member.folder.path.glob("files/*/*/*"):
                if (point := int(member.renumber(np.array([int(path.parent.name)]))[0])) >= 0:
                    writer.add_file(f"{path.parent.parent.name}/{path.name}", point, path.read_bytes())
        writer.add_findings(scan.weights if scan.has_sample else None, scan.cells)
        writer.finish(scan.history_blocks(), summary | {"state": "finished"}, record.manifest["run"]["runs"], watchlist)


def _tables(scan: Scan) -> Iterator[pa.Table]:
    """The parts of the merged table, at least one. If one scan kept only its valid points, so does the whole."""
    first = True
    for table in (table for member in scan.members for table in member.tables(scan.columns)):
        if scan.summary["keep"] == "valid":
            table = table.filter(to_arrow(rows_with(table["status"], ["valid"])))
        if first or len(table):
            first = False
            yield table


def _copy_manifest(scan: Scan, folder: Path, run: dict[str, Any]) -> Record:
    """Write the first scan's manifest and input files, with a box and a budget that hold all points."""
    sources = [member.folder for member in scan.members]
    record = Record.read(sources[0].path)
    record.follow_move()
    if (sources[0].path / "inputs").exists():
        shutil.copytree(sources[0].path / "inputs", folder / "inputs")
    (folder / SEEDS).unlink(missing_ok=True)
    tables = read_toml(sources[0].path / MANIFEST, sources[0].name)
    for each in (tables, record.manifest):
        each["run"].update(run)
        each.pop("seeds", None)
        for name, ends in common_box(sources)[0].items():
            each["parameters"][name]["range"] = ends
    inputs = {name: known for name, known in record.inputs.items() if name != SEEDS}
    derived = {"unbiased": scan.summary["unbiased"], "sources": scan.summary["sources"]}
    record = replace(record, folder=folder, inputs=inputs, derived=derived)
    record.write(to_toml(tables))
    return record
