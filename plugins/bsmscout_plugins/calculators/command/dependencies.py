"""The files of a command that the scan does not copy, and guards by their checksums."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path


def checksum(program: Path) -> str:
    """Stands for the version of a program on the PATH, where another file of that name may be found one day."""
    try:
        with program.open("rb") as file:
            return f"sha256 {hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"
    except PermissionError:
        return "unreadable"


def declared(paths: Iterable[Path]) -> list[Path]:
    """These files, and all files below these folders."""
    return [file for path in paths for file in (path, *sorted(path.rglob("*"))) if file.is_file()]


def left_unchanged(words: Iterable[str]) -> Iterator[Path]:
    """The files among a command's arguments that it has not written to by the time that the result is read."""
    paths = [path for word in words if (path := Path(word)).is_absolute() and path.suffix != ".log"]
    before = {path: stamp for path in paths if (stamp := _stamp(path))}
    return (path for path, stamp in before.items() if _stamp(path) == stamp)


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        return (path.stat().st_mtime_ns, path.stat().st_size) if path.is_file() else None
    except OSError:  # the word is no path at all
        return None
