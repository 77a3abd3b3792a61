"""One SLHA file for each valid point."""

from collections.abc import Container, Iterator, Mapping

import numpy as np

from bsmscout.errors import InputError
from bsmscout.export.chain import Chain
from bsmscout.manifest.tables import BOOKKEEPING
from bsmscout.result import Block, Result
from bsmscout.slha import Document, write_card
from bsmscout.workers.pools import Pools

_BATCH = 256

Files = Iterator[tuple[int, bytes]]
"""Each point, with the contents of its file."""


def _batches(result: Result, where: str | None) -> Iterator[Block]:
    names = ["point", *(name for name in result.columns if name not in BOOKKEEPING)]
    for block in result.blocks(names, where=where, status="valid"):
        for start in range(0, len(block["point"]), _BATCH):
            yield {name: values[start : start + _BATCH] for name, values in block.items()}


def slha_files(result: Result, where: str | None, file: str | None, workers: int | None) -> Files:
    """The kept spectra; or else spectra made again by the scan's calculators; or else blocks of the columns."""
    first = next(_batches(result, where), None)
    if first is None:
        return
    first = {name: values[:1] for name, values in first.items()}
    calculators = result.manifest.get("calculators", {})
    names = [f"{name}/{kept}" for name, table in calculators.items() for kept in table.get("keep_files", ())]
    kept = {name: data for name in names if (data := _kept(result, name, first["point"][0])) is not None}
    chosen = file or _spectrum_among(kept)
    with Pools(workers) as pools:
        chain = Chain(result, pools)
        if chosen not in kept:
            chosen = _choose(chain, first, file)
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


def _choose(chain: Chain, point: Block, file: str | None) -> str | None:
    """The file to export, by what the calculators write at one point."""
    if file and file not in chain.files:
        raise InputError(f"no calculator of this scan gives {file}. They give: {', '.join(chain.files) or 'no file'}")
    if file or not chain.files:
        return file
    files = {name: rows[0] for name, rows in chain.run(point, chain.files[-1]).items()}
    return _spectrum_among(files) or _spectrum_among(files, None)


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
