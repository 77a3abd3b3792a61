"""The scan's own copies of the files that its manifest names."""

import functools
import hashlib
import itertools
import os
import shutil
from pathlib import Path

from bsmscout.store.commits import replace_file


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _copy(origin: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    shutil.copy(origin, target)


class Inputs:
    """A `Saver` that plans the copies for a scan folder, and makes them in `copy`. With no folder it only lists them.

    `machine_text`, if given, stands for every path that belongs to the machine.
    """

    def __init__(self, folder: Path = Path(os.devnull), machine_text: str | None = None) -> None:
        self.folder, self.machine_text = folder.resolve(), machine_text
        self.origins: dict[str, Path] = {}
        """By each copy's path within the folder."""

    def keep(self, path: Path, along: tuple[Path, ...] = ()) -> str:
        files = [file.parent.resolve() / file.name for file in (path, *along)]
        if files[0].is_relative_to(self.folder / "inputs"):
            return files[0].relative_to(self.folder).as_posix()
        if not along and files[0] in self.origins.values():
            return next(name for name, origin in self.origins.items() if origin == files[0])
        base = os.path.commonpath([file.parent for file in files])
        for number in itertools.count(1):
            home = Path("inputs", "" if number == 1 else str(number))
            copies = {(home / file.relative_to(base)).as_posix(): file for file in files}
            if all(self.origins.get(name, file) == file for name, file in copies.items()):
                break
        self.origins.update(copies)
        return next(iter(copies))

    def machine(self, path: Path) -> str:
        return self.machine_text or str(path)

    def copy(self) -> None:
        (self.folder / "inputs").mkdir(exist_ok=True)
        for name, origin in self.origins.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            replace_file(self.folder / name, functools.partial(_copy, origin))


def physics_digest(path: Path) -> str:
    """As `digest`, but the comments and the layout of a Python file do not count."""
    from bsmscout.capture.versions import code_digest

    return code_digest(path.read_bytes()) if path.suffix == ".py" else digest(path)
