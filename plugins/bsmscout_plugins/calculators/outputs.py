"""Turning the entries of a program's output into columns."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Protocol, Self

from pydantic import Field, field_validator, model_validator

from bsmscout.plugin import InputError, Number, OptionError, Options, PointFailed, Presence, suggest


def named_outputs(outputs: Any) -> Any:
    """A list names the columns after their entries. `false` drops an inherited column."""
    if isinstance(outputs, list) and all(isinstance(name, str) for name in outputs):
        return {name: name for name in outputs}
    if isinstance(outputs, dict):
        return {name: entry for name, entry in outputs.items() if entry is not False}
    return outputs


class OutputOptions(Options):
    """The options of every calculator that reads a program's output."""

    outputs: dict[str, str] = Field(default_factory=dict)
    """For each new column, the entry of the output that fills it, such as mh = "MASS[25]"."""
    absent: dict[str, Number] = Field(default_factory=dict)
    """For a column, its value where the output lacks the entry, such as 0 for a closed decay. Else it is missing."""

    @field_validator("outputs", mode="before")
    @classmethod
    def _named(cls, outputs: Any) -> Any:
        return named_outputs(outputs)

    @model_validator(mode="after")
    def _known(self) -> Self:
        for name in self.absent.keys() - self.outputs.keys():
            raise ValueError(f"`absent` names '{name}', which is not among the outputs. {suggest(name, self.outputs)}")
        return self


class ProgramOutput(Protocol):
    """What a program wrote at one point. An SLHA `Document` is one."""

    def __getitem__(self, entry: Any, /) -> float | None:
        """None if the entry is absent. Raises `InputError` if it cannot be read."""

    def nearest(self, entry: Any, /) -> str:
        """The address of the most similar entry that is there, or ""."""

    def is_closed(self, entry: Any, /) -> bool:
        """Whether the entry is a decay that the masses forbid."""


class OutputColumns:
    """Fills columns from a program's output, and counts how often each entry is there."""

    def __init__(self, outputs: Mapping[str, str], absent: Mapping[str, float], parse: Callable[[str], Any]) -> None:
        self.texts, self.absent = outputs, absent
        self.entries: dict[str, Any] = {}
        for name, text in outputs.items():
            try:
                self.entries[name] = parse(text)
            except InputError as error:
                raise OptionError(f"outputs.{name}", str(error)) from error
        self._never_found = set(outputs)
        self._presence: dict[str, Presence] = {}

    def read(self, output: ProgramOutput) -> dict[str, Any]:
        """The columns of one point. An entry that cannot be read fails it."""
        try:
            found = {name: output[entry] for name, entry in self.entries.items()}
            for name, value in found.items():
                self._count(name, value is not None, output)
        except InputError as error:
            raise PointFailed(str(error)) from error
        return {name: self.absent.get(name, math.nan) if value is None else value for name, value in found.items()}

    def take_presence(self) -> dict[str, Presence]:
        """The counts since the last call."""
        presence, self._presence = self._presence, {}
        return presence

    def _count(self, name: str, found: bool, output: ProgramOutput) -> None:
        if name not in self._presence:
            self._presence[name] = Presence(self.texts[name], replaced=name in self.absent)
        counts = self._presence[name]
        if found:
            counts.found += 1
            self._never_found.discard(name)
        elif name in self._never_found and output.is_closed(self.entries[name]):
            counts.closed += 1
        else:
            if name in self._never_found and not counts.lacking:
                counts.nearest = output.nearest(self.entries[name])
            counts.lacking += 1
