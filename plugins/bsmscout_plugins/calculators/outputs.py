"""Turning the entries of a program's output into columns."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple, Protocol, Self

import numpy as np
from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from bsmscout.plugin import InputError, Number, Options, PointFailed, Presence, Shape, Variable, suggest
from bsmscout.slha import Document, Entry
from bsmscout_plugins.option_parts import reading_option, without_dropped


def _named(outputs: Any) -> Any:
    """A list names the columns after their entries."""
    if isinstance(outputs, list) and all(isinstance(name, str) for name in outputs):
        return {name: name for name in outputs}
    return without_dropped(outputs)


Named = BeforeValidator(_named)


class DescribedEntry(Options):
    """An output that is a text or an array."""

    entry: str | None = None
    """Where it stands in the output, if that is not its name. For an array, leave out the array's own indices."""
    shape: Shape = ()
    """For an array of real numbers, such as [4, 4]."""
    text: bool = False
    """Whether it is a text."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.text and self.shape:
            raise ValueError("an array of texts cannot be read. Give each text an output of its own")
        return self


_Output = Annotated[
    Annotated[str, Tag("entry")] | Annotated[DescribedEntry, Tag("table")],
    Discriminator(lambda given: "table" if isinstance(given, dict | DescribedEntry) else "entry"),
]


class OutputOptions(Options):
    """The options of every calculator that reads a program's output."""

    outputs: Annotated[Mapping[str, _Output], Named] = Field(default_factory=dict)
    """For each new column, the entry of the output that fills it, such as mh = "MASS[25]". A table gives an array or a
    text: N = { entry = "NMIX", shape = [4, 4] }, or channel = { text = true }."""
    absent: dict[str, Number] = Field(default_factory=dict)
    """For a column, its value where the output lacks the entry, such as 0 for a closed decay. Else it is missing."""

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


class Addresses(NamedTuple):
    """How the entries of one format are written."""

    parse: Callable[[str], Any]
    """Raises `InputError`."""
    element: Callable[[str, tuple[int, ...], int], str]
    """The address of one number of an array: from the array's address, the indices from 1, and its place from 0."""
    text: Callable[[Any, Any], str | None]
    """From an output and a parsed entry to its text, or None."""


def _slha_element(address: str, indices: tuple[int, ...], place: int) -> str:
    block, at, scale = address.partition("@")
    start = f"{block.rstrip().removesuffix(']')}, " if "[" in block else f"{block.rstrip()}["
    return f"{start}{', '.join(map(str, indices))}]{at}{scale}"


def _slha_text(document: Document, entry: Entry) -> str | None:
    if len(entry.indices or ()) != 1:
        raise InputError(f"{entry.text} is not a text. A text has one index, as in SPINFO[2]")
    return "; ".join(document.texts(entry.block, *entry.indices or ())) or None


SLHA = Addresses(Entry.parse, _slha_element, _slha_text)


def address_of(name: str, output: str | DescribedEntry) -> str:
    return output if isinstance(output, str) else output.entry or name


class OutputColumns:
    """Fills columns from a program's output, and counts how often each entry is there."""

    def __init__(self, outputs: Mapping[str, str | DescribedEntry], absent: Mapping[str, float], form: Addresses):
        self.absent, self._text = absent, form.text
        self.variables: list[Variable] = []
        self.entries: dict[str, Any] = {}
        """The parsed address of each column. An array has a column for each of its numbers."""
        self._addresses = {name: address_of(name, output) for name, output in outputs.items()}
        for name, output in outputs.items():
            given = DescribedEntry() if isinstance(output, str) else output
            self.variables.append(variable := Variable(name, "text" if given.text else "real", given.shape))
            with reading_option(f"outputs.{name}"):
                if given.text and name in absent:
                    raise InputError("`absent` gives numbers, and this is a text")
                for place, (column, indices) in enumerate(zip(variable.columns, variable.indices, strict=True)):
                    address = self._addresses[name]
                    self.entries[column] = form.parse(form.element(address, indices, place) if indices else address)
        self._never_found = set(outputs)
        self._presence: dict[str, Presence] = {}

    def read(self, output: ProgramOutput) -> dict[str, Any]:
        """The outputs of one point. An entry that cannot be read fails it."""
        try:
            return {variable.name: self._value(variable, output) for variable in self.variables}
        except InputError as error:
            raise PointFailed(str(error)) from error

    def take_presence(self) -> dict[str, Presence]:
        """The counts since the last call, by column."""
        counts, self._presence = self._presence, {}
        return {column: counts[each.name] for each in self.variables if each.name in counts for column in each.columns}

    def _value(self, variable: Variable, output: ProgramOutput) -> Any:
        name, first = variable.name, self.entries[variable.columns[0]]
        if variable.shape:  # programs often leave out the zeros of an array, so it occurs if any of its numbers does
            found = [output[self.entries[column]] for column in variable.columns]
            self._count(name, first, any(each is not None for each in found), output)
            return np.reshape([self.absent.get(name, math.nan) if x is None else x for x in found], variable.shape)
        value = self._text(output, first) if variable.kind == "text" else output[first]
        self._count(name, first, value is not None, output)
        return self.absent.get(name, math.nan) if value is None else value

    def _count(self, name: str, entry: Any, found: bool, output: ProgramOutput) -> None:
        if name not in self._presence:
            self._presence[name] = Presence(self._addresses[name], replaced=name in self.absent)
        counts = self._presence[name]
        if found:
            counts.found += 1
            self._never_found.discard(name)
        elif name in self._never_found and output.is_closed(entry):
            counts.closed += 1
        else:
            if name in self._never_found and not counts.lacking:
                counts.nearest = output.nearest(entry)
            counts.lacking += 1
