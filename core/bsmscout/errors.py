"""The errors that bsmscout raises on purpose. Each carries the exit status of the command line."""

import difflib
import importlib
from collections.abc import Iterable
from dataclasses import dataclass
from types import ModuleType


class BsmscoutError(Exception):
    """Base of every error that is shown as a message rather than a traceback."""

    exit_status = 1


class InputError(BsmscoutError, ValueError):
    """The user's input is wrong. The message names the place and the cause."""

    exit_status = 2


class ScanError(BsmscoutError):
    """The scan could not go on."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped the work, which has been saved. The message says how to go on."""


class Unphysical(BsmscoutError):
    """Raised by a calculator to say that no such model exists at this point."""


class PointFailed(BsmscoutError):
    """Raised by a calculator to fail one point with a short reason, and files that show why."""

    def __init__(self, reason: str, evidence: dict[str, bytes] | None = None) -> None:
        super().__init__(reason)
        self.reason, self.evidence = reason if isinstance(reason, str) else str(reason), evidence or {}


class OptionError(InputError):
    """Raised by a plugin about one of its own options; the core adds the file and the table."""

    def __init__(self, option: str, cause: str, suggestion: str = "") -> None:
        super().__init__(option, cause, suggestion)
        self.option, self.cause, self.suggestion = option, cause, suggestion

    def __str__(self) -> str:
        return f"{self.option}: {self.cause}. {self.suggestion}".strip()


@dataclass(frozen=True)
class Mistake:
    """One thing wrong in a manifest."""

    file: str
    key: str
    cause: str
    suggestion: str = ""

    def __str__(self) -> str:
        place = f"{self.file}: {self.key}" if self.key else self.file
        cause = self.cause.rstrip(". ")
        return f"{place}: {cause}{'' if cause.endswith('?') else '.'} {self.suggestion}".rstrip()


class ManifestError(InputError):
    """Every mistake found in a manifest."""

    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = list(dict.fromkeys(mistakes))
        super().__init__(self.mistakes)

    def __str__(self) -> str:
        count = "1 mistake" if len(self.mistakes) == 1 else f"{len(self.mistakes)} mistakes"
        return "\n".join([f"{count} in the manifest", *(f"  {mistake}" for mistake in self.mistakes)])


def suggest(word: str, known: Iterable[str], most: int = 12) -> str:
    """A sentence that offers the known name nearest to `word`, or else lists the known names."""
    names = list(dict.fromkeys(known))
    lowered = {name.lower(): name for name in names}
    if close := difflib.get_close_matches(word.lower(), lowered, n=1):
        return f"Did you mean '{lowered[close[0]]}'?"
    return f"Known: {', '.join(names[:most])}{', ...' if len(names) > most else '.'}" if names else ""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs the extra '{extra}' ({error}). "
            f'Install bsmscout again with it; in a clone, that is: pip install ".[{extra}]"'
        ) from error
