"""One SLHA file for each valid point."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bsmscout.errors import InputError
from bsmscout.export.rerun import Rerun
from bsmscout.manifest.reading import Settings
from bsmscout.reader import Block, Scan
from bsmscout.slha import Document, write_card
from bsmscout.workers.pools import Pools

_BATCH = 256

Files = Iterator[tuple[int, bytes]]
"""Each point, with the contents of its file."""


def _batches(scan: Scan, weights: Sequence[str]) -> Iterator[Block]:
    for block in scan.valid_floats(["point", *scan.axes, *weights]):
        for start in range(0, len(block["point"]), _BATCH):
            yield {name: values[start : start + _BATCH] for name, values in block.items()}


def slha_files(scan: Scan, weights: Sequence[str], file: str | None, settings: Settings, workers: int | None) -> Files:
    """The kept spectra, or else those that the scan's calculators make again, with the columns in further blocks.

    `weights` has the name of the column of weights, or is empty.
    """
    first = next(_batches(scan, weights), None)
    if first is None:
        return
    first = {name: values[:1] for name, values in first.items()}
    calculators = scan.manifest.get("calculators", {})
    names = [f"{name}/{kept}" for name, table in calculators.items() for kept in table.get("keep_files", ())]
    kept = {name: data for name in names if (data := scan.kept_file(name, int(first["point"][0]))) is not None}
    chosen = file or _spectrum_among(kept)
    with Pools(workers) as pools:
        rerun = Rerun(scan, settings, pools)
        if chosen not in kept:
            chosen = _choose(rerun, first, file)
        for batch in _batches(scan, weights):
            points = batch["point"].astype(np.int64).tolist()
            found = [scan.kept_file(chosen, point) if chosen else b"" for point in points]
            if chosen and (lacking := [row for row, data in enumerate(found) if data is None]):
                made = rerun.run({name: values[lacking] for name, values in batch.items()}, chosen)[chosen]
                for index, row in enumerate(lacking):
                    found[row] = made[index]
            is_slha = not chosen or _spectrum_among({chosen: found[0] or b""}, None)
            for point, data, blocks in zip(
                points, found, _blocks(scan, batch, weights, "SCAN" if chosen else ""), strict=True
            ):
                assert data is not None
                yield point, data + b"\n" * (data[-1:] not in (b"", b"\n")) + blocks if is_slha else data


def _choose(rerun: Rerun, point: Block, file: str | None) -> str | None:
    """The file to export, by what the calculators write at one point."""
    if file and file not in rerun.files:
        raise InputError(f"no calculator of this scan gives {file}. They give: {', '.join(rerun.files) or 'no file'}")
    if file or not rerun.files:
        return file
    files = {name: rows[0] for name, rows in rerun.run(point, rerun.files[-1]).items()}
    return _spectrum_among(files) or _spectrum_among(files, None)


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


def _blocks(scan: Scan, batch: Block, weights: Sequence[str], prefix: str) -> Iterator[bytes]:
    """Each column keeps its index in every file, and has its name as the comment. A missing value has no line."""
    parameters = scan.saved.space.parameter_axes
    blocks = {
        f"{prefix}PARAMETERS": [name for name in scan.axes if name in parameters],
        f"{prefix}OBSERVABLES": [name for name in scan.axes if name not in parameters],
        "SCANINFO": ["point", *weights],
    }

    def entry(name: str, value: float) -> str:
        plain = int(value) if name == "point" else scan.axes[name].show(value) if name in scan.axes else value
        word = re.sub(r"[^!-~]|#", "_", plain) or "_" if isinstance(plain, str) else repr(plain)
        return f"{word}   # {name}"

    for row in range(len(batch["point"])):
        lines = {
            block: {
                (index,): entry(name, value)
                for index, name in enumerate(names, 1)
                if not np.isnan(value := float(batch[name][row]))
            }
            for block, names in blocks.items()
        }
        yield write_card(lines).encode()  # type: ignore[arg-type]
