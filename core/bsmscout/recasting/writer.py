"""Writing a scan folder whose points were not proposed in it."""

import functools
import itertools
import shutil
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from bsmscout.errors import InputError
from bsmscout.manifest.plan import shared_out
from bsmscout.plugin import Floats, Ints, State, as_floats
from bsmscout.reader.folder import CELLS, Block, ScanFolder
from bsmscout.status import STATUS_NAMES
from bsmscout.store.commits import replace_file, write_checkpoint
from bsmscout.store.folder import SAMPLE, SUMMARY, json_bytes, refuse_if_taken
from bsmscout.store.parquet import part_name, write_parquet
from bsmscout.store.parts import typed_column


def refuse_place(out: Path, sources: Sequence[ScanFolder]) -> None:
    for source in sources:
        if out.resolve().is_relative_to(source.path.resolve()):
            raise InputError(f"{out} is part of the scan {source.name} itself. Choose another --out")
    refuse_if_taken(out)


def new_seed(sources: Sequence[ScanFolder]) -> int:
    """A seed for the new folder, so that a resume does not draw the same points again."""
    entropy = [source.summary[key] or 0 for source in sources for key in ("seed", "evaluations")]
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


class FolderWriter:
    """Writes a whole scan folder. The summary comes last, so that no command reads the folder before it is whole."""

    def __init__(self, folder: Path) -> None:
        """What an earlier attempt has left is removed."""
        self.folder = folder
        for name in ("points", "history", "files"):
            shutil.rmtree(folder / name, ignore_errors=True)
        self._parts = {"points": 0, "history": 0}
        self._thread = ThreadPoolExecutor(1, "bsmscout-store")
        self._writing: Future[None] | None = None

    def close(self) -> None:
        self._thread.shutdown()

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def add_part(self, table: str, columns: Mapping[str, Any]) -> None:
        """It is written while the caller prepares the next."""
        (self.folder / table).mkdir(exist_ok=True)
        path = self.folder / table / part_name(self._parts[table])
        self._parts[table] += 1
        self._wait()
        self._writing = self._thread.submit(replace_file, path, functools.partial(write_parquet, columns=columns))

    def add_file(self, name: str, point: int, content: bytes) -> None:
        """`name` is "calculator/file"."""
        calculator, _, file = name.partition("/")
        path = self.folder / "files" / calculator / str(point) / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def add_findings(self, sample: tuple[Ints, Floats] | None, cells: Mapping[str, Any] | None) -> None:
        if sample is not None:
            write_parquet(self.folder / SAMPLE, {"point": sample[0], "weight": sample[1]})
        if cells is not None:
            texts = [name for name, each in cells.items() if isinstance(each, np.ndarray) and each.dtype.kind == "O"]
            coded = {name: typed_column(as_floats(cells[name]), str) for name in texts}
            write_parquet(self.folder / CELLS, {**cells, **coded})

    def finish(self, history: Iterable[Block], summary: dict[str, Any], runs: int, watchlist: State) -> None:
        """The checkpoint has no sampler, so a resume makes one with that many runs and teaches it the rows."""
        converged, generations = np.zeros(summary["runs"], dtype=bool), 0
        for block in history:
            self.add_part("history", block)
            converged[block["run"][block["valid"] > 0]] = True
            generations = max(generations, int(block["generation"].max(initial=-1)) + 1)
        self._wait()
        summary = {**summary, "runs_converged": int(converged.sum())}
        search = {
            **dict.fromkeys(("sampler", "sampler_version", "densities")),
            "used": shared_out(summary["evaluations"], runs),
            "generation": np.full(runs, generations),
            "step_size": np.full(runs, np.nan),
            "open": {"points": {}, "next_id": 0},
        }
        scan = {"watchlist": watchlist, "search": search, "evaluator": None, "tally": _tally(summary, converged, runs)}
        scan |= {name: summary[name] for name in ("stage_seconds", "seconds", "versions")}
        tables = {name: {"index": count, "filled": 0, "rewrites": 0} for name, count in self._parts.items()}
        write_checkpoint(self.folder, {"scan": scan, **tables})
        replace_file(self.folder / SUMMARY, json_bytes(summary))


def _tally(summary: Mapping[str, Any], converged: Any, runs: int) -> State:
    keys = ("evaluated", "rejections", "sole_rejections")
    checks = [each[key] for key, each in itertools.product(keys, summary["constraints"].values())]
    return {
        "counts": np.array([summary["counts"][name] for name in STATUS_NAMES]),
        "checks": np.array(checks, dtype=np.int64).reshape(len(keys), -1),
        "converged": np.append(converged, np.zeros(max(runs - len(converged), 0), dtype=bool)),
        "reasons": summary["reasons"],
        "closest": summary["closest"] or {},
    }
