"""Where each column and file of a manifest comes from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from bsmscout.errors import suggest
from bsmscout.manifest.source import Key, Source, dotted
from bsmscout.plugin import Variable
from bsmscout.plugin.variables import is_entry

_ORDER = ("parameters", "calculators", "derived", "likelihood", "constraints")


class Origins(dict[str, Key]):
    """The key of the manifest that defines each column, and each "calculator/file"."""

    def __init__(self, source: Source, keys: Mapping[str, Key], variables: Iterable[Variable] = ()) -> None:
        super().__init__(keys)
        self.source = source
        self.variables: dict[str, Variable] = {}
        """All that a calculator can ask for and that is not one real number, with the entries of such arrays."""
        self.untried: dict[str, str] = {}
        """Outputs that may yet be arrays or complex, with why no trial showed it. Empty if a mistake prevented one."""
        for variable in variables:
            self.declare(variable)
        self.complete = all(name.lower() not in ("calculator", "parameter") for name in source.data)
        """False if a mistake hides some columns, so that no name can be called unknown."""

    def columns(self) -> list[str]:
        """In the order in which they are stored."""
        return sorted((name for name in self if "/" not in name), key=lambda name: _ORDER.index(self[name][0]))

    def declare(self, variable: Variable) -> None:
        if variable.kind in ("integer", "text"):
            self.variables.update((name, replace(variable, name=name, shape=())) for name in variable.columns)
        self.variables[variable.name] = variable

    def variable(self, name: str) -> Variable:
        return self.variables.get(name) or Variable(name)

    def home(self, name: str) -> Key | None:
        """Where a column, a file or a whole array is defined, if anywhere."""
        return self.get(self.variable(name).columns[0])

    def refuse_taken(self, key: Key, name: str) -> None:
        if home := self.home(name):
            self.source.blame(key, f"the column '{name}' also comes from {dotted(home)}", "Rename one of them.")

    def claim(self, key: Key, name: str) -> None:
        self.refuse_taken(key, name)
        self.setdefault(name, key)

    def split(self, name: str, columns: Sequence[str]) -> None:
        """Put the columns of an array or a complex number in the place of its name."""
        key, earlier = self[name], list(self.items())
        for column in columns:
            self.refuse_taken(key, column)
        self.clear()
        for each, home in earlier:
            self.update(dict.fromkeys(columns if each == name else [each], home))

    def require(self, key: Key, names: Sequence[str]) -> bool:
        """Whether all these exist. Those that do not are mistakes at this key."""
        unknown = [name for name in names if name not in self]
        for name in unknown if self.complete else ():
            if whole := next((each for each in self.untried if is_entry(name, each)), None):
                if reason := self.untried[whole]:
                    cause = f"there is no column '{name}', as no trial point gave a value of {whole} ({reason})"
                    self.source.blame(
                        key, cause, f"Correct that, or describe {whole} in the `outputs` of its calculator."
                    )
                continue
            kind = "file" if "/" in name else "column"
            alike = [known for known in self if ("/" in known) == ("/" in name)]
            hint = suggest(name, alike)
            if name in self.variables:
                hint = f"It has several columns. Name one, such as {self.variables[name].columns[0]}."
            elif key[0] == "parameters" and self.source.table("parameters").get(str(key[-1])) == name:
                hint = f'For text, write {{ value = "{name}" }}. {hint}'
            self.source.blame(key, f"there is no {kind} '{name}'", hint)
        return not unknown
