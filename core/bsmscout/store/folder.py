"""Claiming, locking and opening a scan folder."""

import errno
import fcntl
import itertools
import json
import logging
import math
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from bsmscout.errors import InputError

FORMAT = 2
"""The format of the folders that this release writes. It reads all earlier ones."""
MANIFEST = "manifest.toml"
SUMMARY = "summary.json"
SAMPLE = "sample.parquet"
RECORD = "state/record.json"
RECAST = "state/recast"
"""The sources and the finished work of a recast, until that is whole."""
RECAST_SOURCES = f"{RECAST}/sources.json"
TRACE = ("source_scan", "source_point")
"""The columns that name the scan which a merged point came from, and its `point` there."""
_LOCK, _OWNER = "state/lock", "state/owner"


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    if hasattr(value, "tolist"):
        return _finite(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_bytes(data: dict[str, Any]) -> bytes:
    """Strict JSON: a number that is not finite becomes null."""
    return json.dumps(_finite(data), indent=1).encode() + b"\n"


def read_json(folder: Path, name: str) -> dict[str, Any]:
    """One of the folder's own JSON files, if its format is known."""
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder} is not a scan folder: " + (f"it has no {MANIFEST}" if folder.exists() else "it does not exist")
        )
    if (folder / RECAST).exists() and not (folder / name).exists():
        raise InputError(f"the recast in {folder} is not finished. To go on: bsmscout resume {folder}")
    try:
        data = json.loads((folder / name).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{folder / name} cannot be read: {error}") from error
    if data.get("format") not in range(1, FORMAT + 1):
        raise InputError(
            f"{folder} has format {data.get('format')}, and this bsmscout reads 1 to {FORMAT}. Upgrade bsmscout"
        )
    return data


def is_unfinished_recast(folder: Path) -> bool:
    return (folder / RECAST_SOURCES).exists() and not (folder / SUMMARY).exists()


def is_weighted(summary: Mapping[str, Any]) -> bool:
    """A sampler whose points need weights puts one of these keys into the summary, also before it has a sample."""
    return any(key in summary for key in ("log10_volume", "log10_volume_upper_bound", "log_evidence"))


def refuse_if_taken(folder: Path) -> None:
    """A folder is free if it is empty, or holds only the start of a scan that was killed before it had a manifest."""
    if (folder / MANIFEST).exists() and (folder / RECORD).exists():
        raise InputError(
            f"{folder} already holds a scan. Choose another --out, or go on with: bsmscout resume {folder}"
        )
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose another --out")
    entries = {entry.name for entry in folder.iterdir()} if folder.exists() else set()
    ours = (folder / _LOCK).exists() or (entries == {"state"} and not any((folder / "state").iterdir()))
    if entries and not (ours and entries <= {"state", "inputs", f".{MANIFEST}.new"}):
        raise InputError(f"{folder} is not empty. Choose another --out")


def new_folder(name: str) -> Path:
    """A fresh folder under ./scans, named after the manifest."""
    stem = Path(name).name.removesuffix(".toml")
    for number in itertools.count(1):
        folder = Path("scans", stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other scans out of the folder. The system drops the lock when its process ends, so it is never stale."""
    (folder / _LOCK).parent.mkdir(parents=True, exist_ok=True)
    with (folder / _LOCK).open("ab") as file, ExitStack() as stack:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another scan is running in {folder}. Wait for it, or stop it first") from None
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL):
                raise
            stack.enter_context(_owned(folder))
        yield


@contextmanager
def _owned(folder: Path) -> Iterator[None]:
    """Where a file system has no locks, as Lustre by default, a file names the process that uses the folder."""
    import psutil

    path, host = folder / _OWNER, socket.gethostname()
    with suppress(FileNotFoundError, json.JSONDecodeError):
        its_host, pid, started = json.loads(path.read_bytes())
        running = its_host != host
        with suppress(psutil.Error):
            running = running or abs(psutil.Process(pid).create_time() - started) < 2
        if running:
            raise InputError(
                f"another scan is running in {folder}, as process {pid} on {its_host}. If it has ended, remove {path}"
            )
    path.write_text(json.dumps([host, os.getpid(), psutil.Process().create_time()]))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported once, by the store."""


@contextmanager
def logging_into(folder: Path) -> Iterator[None]:
    log, handler = logging.getLogger("bsmscout"), _LogFile(folder / "scan.log", encoding="utf-8", errors="replace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        with suppress(OSError):
            handler.close()
