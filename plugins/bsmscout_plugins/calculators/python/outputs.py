"""Which keys of a function's result are stored, and under which names."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bsmscout.plugin import OptionError, OutputReader, PointFailed, Variable, plain_name, suggest
from bsmscout_plugins.calculators.python.options import OutputTable, PythonOptions

UNPHYSICAL = "unphysical"
"""The key under which a function may return a true value, or a mask, in place of raising `Unphysical`."""
_MOST_UNFORESEEN = 20

Readers = Sequence[tuple[str, OutputReader]]
"""Each stored output's key in the result, and its reader."""


def as_mapping(result: Any) -> Mapping[str, Any]:
    """A key such as the PDG code 25 becomes its text."""
    if not hasattr(result, "keys"):
        raise PointFailed(f"its output is of type {type(result).__name__}. Return a dict, such as {{'mass': mass}}")
    plain = isinstance(result, Mapping) and all(isinstance(key, str) for key in result)
    return result if plain else {str(key): value for key, value in dict(result).items()}


class Outputs:
    """The option `outputs`. A list chooses keys. A table names or describes some, and the others are stored too."""

    def __init__(self, options: PythonOptions, written: Sequence[str] | None) -> None:
        """`written` has all keys, if the source shows them."""
        given = options.outputs or []
        self.chosen = [key for key in given if key != UNPHYSICAL] if isinstance(given, list) else []
        self.keys: dict[str, str] = {}
        """By name, for those in the table."""
        self.declared: dict[str, Variable] = {}
        for name, entry in given.items() if isinstance(given, dict) else ():
            self.keys[name] = entry if isinstance(entry, str) else entry.key or name
            if isinstance(entry, OutputTable):
                kind = "text" if entry.text else "complex" if entry.complex else "real"
                self.declared[name] = Variable(name, kind, entry.shape)  # type: ignore[arg-type]
        for key in (*self.chosen, *self.keys.values()):
            if written is not None and key not in written:
                raise OptionError("outputs", f"the function never returns '{key}'", suggest(key, written))
        self.complete = bool(self.chosen) or written is not None
        """Whether all names are known without a trial."""
        self.known = self.named(written or ())
        self.unforeseen: dict[str, None] = {}
        """Keys that a result had, and the table has no column for."""

    def named(self, keys: Iterable[str]) -> dict[str, str]:
        """The keys to store by their names, if the function returns these."""
        if self.chosen:
            return {key: key for key in self.chosen}
        names = {key: name for name, key in self.keys.items()}
        kept = (
            key for key in keys if key in names or not self.keys or (key == plain_name(key) and key not in self.keys)
        )
        return {names.get(key, key): key for key in kept if key != UNPHYSICAL} | self.keys

    def checked(self, result: Any, stored: Iterable[str]) -> Mapping[str, Any]:
        """A result as a mapping. Its keys that should have a column and have none are noted."""
        result = as_mapping(result)
        if not self.chosen and len(self.unforeseen) < _MOST_UNFORESEEN and (others := result.keys() - stored):
            new = self.named(others).keys() - self.keys.keys()
            self.unforeseen.update(dict.fromkeys(sorted(new)))
        return result
