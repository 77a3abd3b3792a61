"""The valid points of a scan as one table, or as one SLHA file each."""

import os
import shutil
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bsmscout.engine.inspection import CrewInspector
from bsmscout.engine.pipeline import Pipeline
from bsmscout.errors import InputError, ScanError
from bsmscout.manifest.checking import PluginTable
from bsmscout.manifest.plan import Model
from bsmscout.manifest.planning import make_plan
from bsmscout.manifest.source import read_source
from bsmscout.manifest.tables import BOOKKEEPING, CalculatorTable, LossTable
from bsmscout.plugin.interface import Interface
from bsmscout.registry import Registry
from bsmscout.result import Block, Result
from bsmscout.slha import Document, write_card
from bsmscout.store.folder import MANIFEST, RECORD, read_json
from bsmscout.tables import write_table
from bsmscout.workers.crew import Crew

MAX_FILES = 100_000
_BATCH = 256
_TOLERANCE = 1e-6  # programs print 8 or 9 digits, and another machine may differ in the last
_SCANS_OWN = ("points", "history", "inputs", "state", "files", "sample.parquet")

Files = Iterator[tuple[int, bytes]]
"""Each point, with the contents of its file."""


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
    `file` names the "calculator/file" to export as SLHA; by default it is the last spectrum of the chain.
    """
    result, out = Result(folder), Path(out)
    if any(out.resolve().is_relative_to(result.folder.resolve() / name) for name in _SCANS_OWN):
        raise InputError(f"{out} is part of the scan itself. Choose another --out")
    if out.suffix.lower() in (".csv", ".parquet", ".pq"):
        if file:
            raise InputError("--file chooses among SLHA files, and has no meaning for a table")
        return write_table(result.frames(columns, where=where, status="valid"), out)
    if out.suffix.lower() not in (".slha", ""):
        raise InputError(f"{out}: the name must end in .csv or .parquet, or in .slha for a folder of SLHA files")
    if columns:
        raise InputError("--columns chooses the columns of a table, and has no meaning for SLHA files")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists. SLHA files go into a new or empty folder")
    count = sum(len(block["point"]) for block in result.blocks("point", where=where, status="valid"))
    if count > MAX_FILES:
        raise InputError(f"{count:,} points would make more than {MAX_FILES:,} files. Choose some with --where")
    return _write_folder(out, _slha_files(result, where, file, workers))


def _write_folder(out: Path, files: Files) -> int:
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


def _batches(result: Result, where: str | None) -> Iterator[Block]:
    names = ["point", *(name for name in result.columns if name not in BOOKKEEPING)]
    for block in result.blocks(names, where=where, status="valid"):
        for start in range(0, len(block["point"]), _BATCH):
            yield {name: values[start : start + _BATCH] for name, values in block.items()}


def _slha_files(result: Result, where: str | None, file: str | None, workers: int | None) -> Files:
    """The kept spectra; or else spectra made again by the scan's calculators; or else blocks of the columns."""
    first = next(_batches(result, where), None)
    if first is None:
        return
    first = {name: values[:1] for name, values in first.items()}
    calculators = result.manifest.get("calculators", {})
    names = [f"{name}/{kept}" for name, table in calculators.items() for kept in table.get("keep_files", ())]
    kept = {name: data for name in names if (data := _kept(result, name, first["point"][0])) is not None}
    chosen = file or _spectrum_among(kept)
    with Crew(workers) as crew:
        chain = _Chain(result, crew)
        if chosen not in kept:
            chosen = chain.choose(first, file)
        for batch in _batches(result, where):
            points = batch["point"].tolist()
            if chosen is None:
                yield from zip(points, _cards(batch, result.manifest["parameters"]), strict=True)
                continue
            found = [_kept(result, chosen, point) for point in points]
            if lacking := [row for row, data in enumerate(found) if data is None]:
                made = chain.run({name: values[lacking] for name, values in batch.items()}, chosen)[chosen]
                for index, row in enumerate(lacking):
                    found[row] = made[index]
            yield from zip(points, found, strict=True)


def _kept(result: Result, name: str, point: int) -> bytes | None:
    calculator, _, file = name.partition("/")
    path = result.folder / "files" / calculator / str(point) / file
    return path.read_bytes() if path.is_file() else None


def _spectrum_among(files: Mapping[str, bytes], block: str | None = "MASS") -> str | None:
    """The last of these files that is SLHA and has this block."""
    for name, data in reversed(list(files.items())):
        try:
            document = Document(data)
        except InputError:
            continue
        if block is None or block in document:
            return name
    return None


def _cards(batch: Block, parameters: Container[str]) -> Iterator[bytes]:
    """Each column keeps its index in every file, and has its name as the comment. A missing value has no line."""
    others = [name for name in batch if name != "point" and name not in parameters]
    blocks = {"PARAMETERS": [name for name in batch if name in parameters], "OBSERVABLES": others}
    for row in range(len(batch["point"])):
        lines = {
            block: {
                (index,): f"{value!r}   # {name}"
                for index, name in enumerate(names, 1)
                if not np.isnan(value := float(batch[name][row]))
            }
            for block, names in blocks.items()
        }
        yield write_card(lines).encode()  # type: ignore[arg-type]


class _Chain(CrewInspector):
    """The scan's calculators, started when first needed. Only those up to the wanted file must be installed."""

    def __init__(self, result: Result, crew: Crew) -> None:
        record = read_json(result.folder, RECORD)
        origins = {result.folder.resolve() / name: Path(known["origin"]) for name, known in record["inputs"].items()}
        super().__init__(crew, origins, record["outputs"])
        self.result = result
        self.obstacles: dict[str, InputError] = {}
        self._model: Model | None = None

    def describe(self, table: PluginTable[CalculatorTable]) -> tuple[Interface, None]:
        interface, obstacle = super().describe(table)
        if obstacle:
            self.obstacles[str(table.key[-1])] = obstacle
        return interface, None

    @property
    def model(self) -> Model:
        if self._model is None:
            registry = Registry()
            source = read_source(self.result.folder / MANIFEST, {"cluster": False}, registry)
            self._model = make_plan(source, registry, self).model
        return self._model

    def choose(self, point: Block, file: str | None) -> str | None:
        """The file to export, by what the calculators write at one point."""
        offered = [name for stage in self.model.stages for name in stage.gives if "/" in name]
        if file and file not in offered:
            raise InputError(f"no calculator of this scan gives {file}. They give: {', '.join(offered) or 'no file'}")
        if file or not offered:
            return file
        files = {name: rows[0] for name, rows in self.run(point, offered[-1]).items()}
        return _spectrum_among(files) or _spectrum_among(files, None)

    def run(self, stored: Block, file: str) -> dict[str, dict[int, bytes]]:
        """The files of these points, from the stages up to the one that gives `file`."""
        last = next(stage for stage in self.model.stages if file in stage.gives)
        steps = self.model.steps[: self.model.steps.index(last) + 1]
        model = replace(self.model, steps=steps, bounds=[], noted=[], known_before={})
        for stage in model.stages:
            if obstacle := self.obstacles.get(stage.name):
                raise InputError(f"the scan did not keep {file}, and '{stage.name}' cannot make it again: {obstacle}")
        batch = Pipeline(model, LossTable(), self.crew.dispatchers, gating=False).from_parameters(stored)
        for row, point in enumerate(stored["point"].tolist()):
            if row in batch.reasons or row not in batch.files.get(file, ()):
                raise ScanError(f"point {point} was valid, but now gives no {file}. {batch.reasons.get(row, '')}")
        for name in (name for stage in model.stages for name in stage.interface.provides):
            same = np.isclose(batch[name], stored[name], rtol=_TOLERANCE, atol=0, equal_nan=True)
            if not same.all():
                row = int(same.argmin())
                raise ScanError(
                    f"point {stored['point'][row]} had {name} = {stored[name][row]:.9g}, and now has "
                    f"{batch[name][row]:.9g}. Use the programs that the scan used, or scan with `keep_files`"
                )
        return batch.files
