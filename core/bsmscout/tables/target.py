"""An output never replaces an input."""

import os
from collections.abc import Iterable
from pathlib import Path

from bsmscout.errors import InputError


def refuse_to_replace(out: Path, inputs: Iterable[str | os.PathLike[str]], whose: str) -> None:
    """Under any of its names. `whose` ends the words "an input of"."""
    if out.is_file() and any(Path(path).is_file() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is an input of {whose}, and would be replaced. Choose another --out")
