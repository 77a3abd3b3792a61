"""The options of `command`."""

from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, SerializationInfo, WrapValidator, field_serializer, model_validator

from bsmscout.plugin import InputFile, MachinePath
from bsmscout_plugins.calculators.command import arguments
from bsmscout_plugins.calculators.outputs import OutputOptions
from bsmscout_plugins.option_parts import EarlierFile

STDOUT = "stdout"


def _inside(name: str) -> str:
    path = PurePath(name)
    if path.is_absolute() or ".." in path.parts or not path.name or "\0" in name:
        raise ValueError(f"'{name}' is not inside the point's folder. Points that share a file would mix their results")
    return str(path)


def _still_local(word: Any, validate: Any) -> Any:
    return word if isinstance(word, arguments.Local) else validate(word)


FileName = Annotated[str, AfterValidator(_inside)]


class CommandOptions(OutputOptions):
    """How to run a program, and where its input and output are."""

    run: list[Annotated[str, WrapValidator(_still_local)]] = Field(min_length=1)
    """The program and its arguments, with no shell. {m0} in an argument becomes the value."""
    inputs: dict[FileName, InputFile] = Field(default_factory=dict)
    """For each file to write in the point's folder, its template."""
    copies: dict[FileName, InputFile] = Field(default_factory=dict)
    """For each file to put in the point's folder unchanged, its source."""
    takes: dict[FileName, EarlierFile] = Field(default_factory=dict)
    """For each file to put in the point's folder, the "calculator/file" of an earlier stage that it comes from."""
    stdin: FileName | None = None
    """One of those files, to be the program's standard input."""
    read: FileName = STDOUT
    """The file that holds the outputs, or "stdout"."""
    format: Literal["slha", "json", "table", "text"] | None = None
    """The form of that file. By default, from its suffix."""
    files: list[FileName] = Field(default_factory=list)
    """Further files that the program writes, for later stages and for `keep_files`."""
    depends_on: list[MachinePath] = Field(default_factory=list)
    """Files and folders that the program opens by itself. A change to one of them stops the scan."""
    unphysical_exit: list[Annotated[int, Field(ge=1, le=255)]] = Field(default_factory=list)
    """Exit statuses by which the program says that the point is unphysical. Any other but 0 is a failure."""
    env: dict[str, str] = Field(default_factory=dict)
    """Environment variables to set for the program."""

    @model_validator(mode="before")
    @classmethod
    def _locate(cls, table: Any) -> Any:
        if not isinstance(table, dict) or "run" not in table:
            return table
        if isinstance(table["run"], str):
            raise ValueError('`run` is a list of arguments, not a shell line. Write, say, ["./mycode", "in.slha"]')
        if not isinstance(table["run"], list):
            return table
        named = [table.get(key) for key in ("inputs", "copies", "takes", "files")] + [[table.get("read")]]
        in_folder = [
            name for names in named if isinstance(names, dict | list) for name in names if isinstance(name, str)
        ]
        return {**table, "run": [arguments.resolve(word, i == 0, in_folder) for i, word in enumerate(table["run"])]}

    @field_serializer("run")
    def _save(self, run: list[str], info: SerializationInfo) -> list[str]:
        return [str(arguments.saved(word, info.context) if info.context else word) for word in run]
