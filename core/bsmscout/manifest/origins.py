"""Where each column and file of a manifest comes from."""

from collections.abc import Mapping, Sequence

from bsmscout.errors import suggest
from bsmscout.manifest.source import Key, Source, dotted

_ORDER = ("parameters", "calculators", "derived", "likelihood", "constraints")


class Origins(dict[str, Key]):
    """The key that defines each column, and each "calculator/file"."""

    def __init__(self, source: Source, keys: Mapping[str, Key]) -> None:
        super().__init__(keys)
        self.source = source
        self.complete = all(name.lower() not in ("calculator", "parameter") for name in source.data)
        """False if a mistake hides some columns, so that no name can be called unknown."""

    def columns(self) -> list[str]:
        """In the order in which they are stored."""
        return sorted((name for name in self if "/" not in name), key=lambda name: _ORDER.index(self[name][0]))

    def claim(self, key: Key, name: str) -> None:
        if name in self:
            self.source.blame(key, f"the column '{name}' also comes from {dotted(self[name])}", "Rename one of them.")
        self.setdefault(name, key)

    def require(self, key: Key, names: Sequence[str]) -> bool:
        """Whether all these exist. Those that do not are mistakes at this key."""
        unknown = [name for name in names if name not in self]
        for name in unknown if self.complete else ():
            kind = "file" if "/" in name else "column"
            alike = [known for known in self if ("/" in known) == ("/" in name)]
            self.source.blame(key, f"there is no {kind} '{name}'", suggest(name, alike))
        return not unknown
