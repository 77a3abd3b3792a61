"""The options that turn entries of a program's output into columns."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

from pydantic import Field, field_validator, model_validator

from bsmscout.plugin import InputError, Number, OptionError, Options, PointFailed, suggest

Address = TypeVar("Address")


class OutputOptions(Options):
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

    def addresses(self, parse: Callable[[str], Address]) -> dict[str, Address]:
        """The outputs, parsed."""
        parsed = {}
        for name, text in self.outputs.items():
            try:
                parsed[name] = parse(text)
            except InputError as error:
                raise OptionError(f"outputs.{name}", str(error)) from error
        return parsed

    def collect(self, addresses: Mapping[str, Address], find: Callable[[Address], float | None]) -> dict[str, Any]:
        """The columns of one point. An entry that cannot be read fails it."""
        try:
            found = {name: find(address) for name, address in addresses.items()}
        except InputError as error:
            raise PointFailed(str(error)) from error
        return {name: self.absent.get(name, math.nan) if value is None else value for name, value in found.items()}


def named_outputs(outputs: Any) -> Any:
    """A list names the columns after their entries. `false` drops an inherited column."""
    if isinstance(outputs, list) and all(isinstance(name, str) for name in outputs):
        return {name: name for name in outputs}
    if isinstance(outputs, dict):
        return {name: entry for name, entry in outputs.items() if entry is not False}
    return outputs
