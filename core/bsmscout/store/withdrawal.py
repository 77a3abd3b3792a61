"""Taking rows that are in doubt out of a scan, by going back to an earlier checkpoint."""

import itertools
import shutil
from pathlib import Path

import pyarrow.parquet as pq

from bsmscout.plugin import State
from bsmscout.store.commits import replace_file, write_checkpoint
from bsmscout.store.migrations import upgrade_checkpoint
from bsmscout.store.packing import read_state
from bsmscout.store.parquet import part_name, read_part

VERIFIED = "state/verified.npz"
"""The latest checkpoint after which stored points were found to come out the same."""
START = "state/start.npz"
"""The checkpoint with which a folder came from an earlier release or another scan. A new scan has none."""
_EMPTY = {"index": 0, "filled": 0, "rewrites": 0}


def withdraw(folder: Path, everything: bool) -> Path:
    """Go back to the last verified checkpoint, or to the start. Returns where the later rows will lie.

    This changes the checkpoint alone. Whoever opens the scan next calls `move_rows`, so a kill loses nothing.
    """
    if everything:
        (folder / VERIFIED).unlink(missing_ok=True)
    state: State = {"scan": None, "points": _EMPTY, "history": _EMPTY}
    if earlier := [folder / name for name in (VERIFIED, START) if (folder / name).exists()]:
        state = upgrade_checkpoint(read_state(earlier[0])["state"])
    place = next(name for number in itertools.count(1) if not (folder / (name := f"withdrawn/{number}")).exists())
    write_checkpoint(folder, state | {"withdrawn": place})
    return folder / place


def move_rows(folder: Path, state: State, evaluations: int) -> None:
    """Move all that came after this checkpoint, which counts that many points, into its folder `withdrawn`."""
    place = folder / state["withdrawn"]
    for table in ("points", "history"):
        (place / table).mkdir(parents=True, exist_ok=True)
        last, filled = folder / table / part_name(state[table]["index"]), state[table]["filled"]
        for path in sorted((path for path in last.parent.glob("part-*") if path.name > last.name), reverse=True):
            path.replace(place / table / path.name)
        if last.exists() and len(rows := read_part(last)) > filled:
            pq.write_table(rows.slice(filled), place / table / last.name, store_schema=False)
            replace_file(last, lambda path: pq.write_table(rows.slice(0, filled), path, store_schema=False))  # noqa: B023
    by_point = [path for path in (*folder.glob("files/*/*"), *folder.glob("failures/*/*")) if path.name.isdigit()]
    for path in (*folder.glob("*.parquet"), *(path for path in by_point if int(path.name) >= evaluations)):
        (target := place / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, target)
