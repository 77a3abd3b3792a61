"""The options of the `python` calculator."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, SerializationInfo, field_serializer, model_validator

from bsmscout.plugin import InputFile, Options, Shape, locate, suggest
from bsmscout_plugins.calculators.python.loading import neighbours
from bsmscout_plugins.option_parts import EarlierFile


def _locate_function(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    place, _, name = (part.strip() for part in text.rpartition(":"))
    if not (place and name):
        raise ValueError(f"expected a file and a function in it, such as \"model.py:observables\", found '{text}'")
    if not place.endswith(".py"):
        return f"{place}:{name}"
    if not (path := locate(text, place)).is_file():
        raise ValueError(f"there is no file {path}. {suggest(path.name, [f.name for f in path.parent.glob('*.py')])}")
    return f"{path}:{name}"


class OutputTable(Options):
    """An output whose kind is not left to a trial. With no keys, it is one real number."""

    key: str | None = None
    """Its key in the function's result, if that is not its name."""
    shape: Shape = ()
    """For an array, such as [3, 3]."""
    complex: bool = False
    """Whether it is complex."""
    text: bool = False
    """Whether it is a text."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.complex and self.text:
            raise ValueError("an output cannot be both complex and text")
        return self


class PythonOptions(Options):
    """The options of the `python` calculator."""

    function: Annotated[str, BeforeValidator(_locate_function)]
    """"file.py:name" or "installed.module:name". It gets the columns that its arguments name, and returns a dict."""
    vectorized: bool = False
    """If true, it is called with arrays and returns arrays; if false, once for each point, with floats."""
    block: int = Field(default=1024, ge=1)
    """The most points in one vectorized call. Lower it if a call takes more than a few seconds."""
    outputs: list[str] | dict[str, str | OutputTable] | None = None
    """A list of the only keys to store, or a table that names or describes some: { BR_mumu = "BR(Bs->mumu)" }."""
    takes: dict[str, EarlierFile] = Field(default_factory=dict)
    """For an argument, a file of another calculator, such as "spheno/SPheno.spc". The argument is the file's path."""
    files: list[InputFile] = Field(default=[])
    """Data files that it reads, to be copied into the scan, sent to a cluster and guarded on resume."""

    @property
    def path(self) -> Path | None:
        place = self.function.rpartition(":")[0]
        return Path(place) if place.endswith(".py") else None

    @field_serializer("function")
    def _save(self, function: str, info: SerializationInfo) -> str:
        if self.path is None or not info.context:
            return function
        return f"{info.context.keep(self.path, (*neighbours(self.path), *self.files))}:{function.rpartition(':')[2]}"
