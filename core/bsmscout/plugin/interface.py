"""What the core keeps of a calculator that lives in another process."""

from collections.abc import Mapping
from dataclasses import dataclass

from bsmscout.plugin.variables import Variable


@dataclass(frozen=True)
class Interface:
    """What a calculator says of itself."""

    needs: tuple[str, ...]
    may_need: tuple[str, ...]
    provides: tuple[str, ...]
    needs_files: tuple[str, ...]
    provides_files: tuple[str, ...]
    discovers: bool
    block: int | None
    versions: Mapping[str, str]
    by_point: bool = False
    """Whether it has a `point_function`."""
    discovers_kinds: bool = False
    variables: tuple[Variable, ...] = ()
    needs_whole_files: bool = True
    citations: tuple[str, ...] = ()
