"""The words of a command line, some of which are files beside the manifest."""

import filecmp
import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from bsmscout.plugin import OptionError, Saver, locate
from bsmscout_plugins.calculators.programs import is_program

_SCRIPTS = {".py", ".sh", ".jl", ".m", ".wl", ".wls", ".r", ".pl", ".rb", ".js", ".awk"}
_MAX_KEPT_BYTES = 16 * 2**20


class Local(str):
    """The absolute path of something that the manifest named by a relative one."""


def resolve(word: Any, first: bool, in_folder: Collection[str]) -> Any:
    """A word with a slash, or the name of a script, means the file beside the manifest if there is one.

    Other words are left to the program, which runs in the point's folder: an old output that lies beside the manifest
    is neither read nor overwritten.
    """
    if isinstance(word, int | float) and not isinstance(word, bool):
        return str(word)
    if not isinstance(word, str) or isinstance(word, Local):
        return word
    path = Path(word)
    if path.is_absolute() or any(Path(name).is_relative_to(path) for name in in_folder):
        return str(word)
    if word.startswith("~/"):
        return str(locate(word))
    if first and "/" in word:
        return Local(locate(word))
    if not first and ("/" in word or path.suffix.lower() in _SCRIPTS) and os.path.exists(locate(word)):  # noqa: PTH110
        return Local(locate(word))
    return str(word)


def _is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" not in file.read(4096)


def saved(word: str, first: bool, saver: Saver) -> str:
    """Scripts and tables beside the manifest are physics. Compiled and installed programs belong to the machine."""
    path = Path(word)
    if isinstance(word, Local) and path.is_file() and path.stat().st_size <= _MAX_KEPT_BYTES and _is_text(path):
        modules = tuple(sorted(set(path.parent.glob("*.py")) - {path})) if path.suffix == ".py" else ()
        kept = saver.keep(path, modules)
        return kept if "/" in kept else f"./{kept}"
    return saver.machine(path) if isinstance(word, Local) or (first and path.is_absolute()) else word


def in_place(copy: Path, origins: Mapping[Path, Path]) -> Path:
    """The user's own script, which may look for files around it, while it is the same as the scan's copy."""
    origin = origins.get(copy)
    if origin is None or not origin.is_file():
        return copy
    kept = [(file, own) for file, own in origins.items() if file.parent == copy.parent and own.parent == origin.parent]
    return origin if all(own.is_file() and filecmp.cmp(file, own, shallow=False) for file, own in kept) else copy


def executable(word: str) -> str:
    """The program's absolute path."""
    if "/" in word:
        if not is_program(Path(word)):
            exists = Path(word).is_file()
            cause = f"{word} is not executable" if exists else f"there is no program {word}"
            raise OptionError("run", cause, "Run chmod +x on it, or put its interpreter first" if exists else "")
        return word
    if found := shutil.which(word):
        return str(Path(found).absolute())
    advice = (
        "Give each argument as an item of the list" if " " in word else f'Write "./{word}" if it is by the manifest'
    )
    raise OptionError("run", f"there is no program '{word}' on the PATH", advice)
