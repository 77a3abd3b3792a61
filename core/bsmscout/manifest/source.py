"""A manifest's merged tables, with the file that each key came from and the mistakes found so far."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from bsmscout.errors import InputError, ManifestError, Mistake, suggest
from bsmscout.manifest.tables import NAMED_TABLES, PLUGIN_TABLES, TABLES
from bsmscout.plugin.options import Located

MAX_NESTING = 16
MAX_MISTAKES = 100

Key: TypeAlias = tuple[str | int, ...]


live_functions: WeakKeyDictionary[str, Any] = WeakKeyDictionary()
"""The functions of a notebook or a script, by the text that stands for each in its manifest."""


def dotted(key: Key) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")


def located(value: Any, folder: Path, depth: int = 0) -> Any:
    """A copy of TOML data in which every text knows the folder that its paths start from."""
    if depth > MAX_NESTING:
        raise InputError(f"tables and lists in a manifest may nest {MAX_NESTING} deep at most")
    if isinstance(value, Mapping):
        return {str(key): located(item, folder, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [located(item, folder, depth + 1) for item in value]
    if isinstance(value, str | os.PathLike):
        text = Located(os.fspath(value))
        text.folder = folder
        return text
    if isinstance(value, int) and abs(value) >= 2**1023:
        raise InputError("a whole number in the manifest is too large for a float")
    return located(value.tolist(), folder, depth + 1) if hasattr(value, "tolist") else value  # NumPy, from Python


@dataclass
class Source:
    """The tables of a manifest after `extends` and `--set`, and the mistakes that checks have found in them."""

    name: str
    data: dict[str, Any] = field(default_factory=dict)
    mistakes: list[Mistake] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    """The parameters that `--set` has created."""
    _files: dict[Key, str] = field(default_factory=dict)

    def blame(self, key: Key, cause: str, suggestion: str = "") -> None:
        """Note a mistake, against the file that last wrote this key."""
        parents = (key[:length] for length in range(len(key), 0, -1))
        file = next((self._files[parent] for parent in parents if parent in self._files), self.name)
        self.mistakes.append(Mistake(file, dotted(key), cause, suggestion))
        if len(self.mistakes) >= MAX_MISTAKES:
            raise ManifestError([*self.mistakes[:MAX_MISTAKES], Mistake(self.name, "", "the check stopped here")])

    def refuse_if_mistaken(self) -> None:
        if self.mistakes:
            raise ManifestError(self.mistakes)

    def table(self, name: str) -> dict[str, Any]:
        table = self.data.get(name, {})
        return table if isinstance(table, dict) else {}

    def merge(self, layer: dict[str, Any], file: str, edits_parameter: bool = False) -> None:
        def merge_into(base: dict[str, Any], new: dict[str, Any], key: Key) -> None:
            _drop_options_of_other_plugin(base, new, key)
            for name, value in new.items():
                here = (*key, name)
                self._files[here] = file
                if value is False and (name in TABLES if not key else len(key) == 1 and key[0] in NAMED_TABLES):
                    if name not in base and key:
                        self.blame(here, "false removes an entry, but there is none of this name", suggest(name, base))
                    base.pop(name, None)
                elif isinstance(value, dict):
                    if not isinstance(base.get(name), dict) or (key == ("parameters",) and not edits_parameter):
                        base[name] = {}
                    merge_into(base[name], value, here)
                elif callable(value) and key[:1] == ("calculators",):
                    base[name] = self._captured(here, value)
                elif key == ("parameters",) and isinstance(value, str) and _takes_text(base.get(name), value):
                    base[name] = {"value": value}
                else:
                    base[name] = value

        merge_into(self.data, layer, ())

    def _captured(self, key: Key, function: Any) -> str:
        """A live function, from Python, stands in a manifest as the name of a file with its source."""
        from bsmscout.capture import keep_as_source

        try:
            if len(key) == 2:
                raise InputError('a calculator is a table. Write {"use": "python", "function": ...}')
            live_functions[text := keep_as_source(function)] = function
            return text
        except InputError as error:
            self.blame(key, str(error))
            raise ManifestError(self.mistakes) from None


def _takes_text(parameter: Any, text: str) -> bool:
    """Whether `--set parameters.ordering=IO` means that text, and not a column of that name."""
    if not isinstance(parameter, dict):
        return False
    return isinstance(parameter.get("value"), str) or (
        isinstance(choices := parameter.get("choices"), list) and text in choices
    )


def _drop_options_of_other_plugin(base: dict[str, Any], new: dict[str, Any], key: Key) -> None:
    model = PLUGIN_TABLES.get(str(key[0])) if key else None
    if model is None or len(key) != (2 if key[0] in NAMED_TABLES else 1) or "use" not in new:
        return
    if new["use"] != base.get("use", model.model_fields["use"].default):
        for option in base.keys() - model.model_fields.keys():
            del base[option]
