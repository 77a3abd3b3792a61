"""The words of a command line, some of which are files beside the manifest."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from bsmscout.plugin import OptionError, Saver, locate
from bsmscout_plugins.calculators.programs import is_program
from bsmscout_plugins.calculators.python.loading import neighbours

SCRIPTS = {".py", ".sh", ".jl", ".m", ".wl", ".wls", ".r", ".pl", ".rb", ".js", ".awk"}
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
    if not first and ("/" in word or path.suffix.lower() in SCRIPTS) and os.path.exists(locate(word)):  # noqa: PTH110
        return Local(locate(word))
    return str(word)


def is_copied(word: str) -> bool:
    """Whether the scan keeps a copy: of scripts and tables beside the manifest, but not of compiled programs."""
    path = Path(word)
    if not isinstance(word, Local) or not path.is_file() or path.stat().st_size > _MAX_KEPT_BYTES:
        return False
    with path.open("rb") as file:
        return not is_program(path) or b"\0" not in file.read(4096)


def saved(word: str, saver: Saver) -> str:
    """The word as the scan's own manifest has it."""
    if is_copied(word):
        return saver.keep(Path(word), tuple(neighbours(Path(word))))
    return saver.machine(Path(word)) if Path(word).is_absolute() and "{" not in word else word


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
        "Give each argument as an item of the list" if " " in word else f'Install it, or write "./{word}" if it is here'
    )
    raise OptionError("run", f"there is no program '{word}' on the PATH", advice)
