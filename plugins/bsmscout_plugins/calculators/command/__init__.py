"""Any program as a calculator: fill its input files, run it in a clean folder, read its output."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, SerializationInfo, WrapValidator, field_serializer, model_validator

from bsmscout.plugin import (
    CalculatorContext,
    InputError,
    InputFile,
    OptionError,
    PointCalculator,
    PointFailed,
    Unphysical,
)
from bsmscout_plugins.calculators.command import arguments
from bsmscout_plugins.calculators.command.formats import FORMATS, format_of
from bsmscout_plugins.calculators.command.template import Template
from bsmscout_plugins.calculators.outputs import OutputOptions
from bsmscout_plugins.calculators.programs import Workplace, describe_exit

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
    run: list[Annotated[str, WrapValidator(_still_local)]] = Field(min_length=1)
    """The program and its arguments, with no shell. {m0} in an argument becomes the value."""
    inputs: dict[FileName, InputFile] = Field(default_factory=dict)
    """For each file to write in the point's folder, its template."""
    copies: dict[FileName, InputFile] = Field(default_factory=dict)
    """For each file to put in the point's folder unchanged, its source."""
    takes: dict[FileName, Annotated[str, Field(pattern=r"^[^/]+/[^/]+$")]] = Field(default_factory=dict)
    """For each file to put in the point's folder, the "calculator/file" of an earlier stage that it comes from."""
    stdin: FileName | None = None
    """One of those files, to be the program's standard input."""
    read: FileName = STDOUT
    """The file that holds the outputs, or "stdout"."""
    format: Literal["slha", "json", "table"] | None = None
    """The form of that file. By default, from its suffix."""
    files: list[FileName] = Field(default_factory=list)
    """Further files that the program writes, for later stages and for `keep_files`."""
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


class Command(PointCalculator):
    """Any program, with no Python. Its output may be SLHA, JSON or a table."""

    options_model = CommandOptions
    default_timeout = 3600.0
    options: CommandOptions

    def __init__(self, options: CommandOptions, context: CalculatorContext) -> None:
        super().__init__(options, context)
        written = [*options.inputs, *options.copies, *options.takes]
        if twice := [name for name in written if written.count(name) > 1]:
            raise OptionError("inputs", f"'{twice[0]}' is named more than once among `inputs`, `copies` and `takes`")
        if options.stdin and options.stdin not in written:
            raise OptionError("stdin", f"'{options.stdin}' is not among `inputs`, `copies` and `takes`")
        self.templates = {name: _template(f"inputs.{name}", path) for name, path in options.inputs.items()}
        self.words = [
            word if i == 0 or isinstance(word, arguments.Local) else _template("run", word)
            for i, word in enumerate(options.run)
        ]
        templates = [*self.templates.values(), *(word for word in self.words if isinstance(word, Template))]
        self.needs = list(dict.fromkeys(name for template in templates for name in template.names))
        self.needs_files = list(dict.fromkeys(options.takes.values()))
        if not self.needs and not self.needs_files:
            raise OptionError(
                "run", "every point would be the same", "Write a column as {m0} in a template or argument"
            )

        self.addresses: dict[str, Any] = {}
        if options.outputs:
            self.format = FORMATS[options.format or format_of(options.read, options.outputs.values())]
            self.addresses = options.addresses(self.format.address)
        self.provides = list(self.addresses)
        self.made = {PurePath(name).name: name for name in [*options.files, options.read]}
        if len(self.made) < len({*options.files, options.read}):
            raise OptionError("files", "two files have the same name in different folders")
        self.provides_files = list(self.made)

    def setup(self) -> Mapping[str, str]:
        program = arguments.executable(self.options.run[0])
        self.command = [
            arguments.Script(Path(word), self.context) if isinstance(word, str) and arguments.is_physics(word) else word
            for word in (program, *self.words[1:])
        ]
        self.copies = {name: path.read_bytes() for name, path in self.options.copies.items()}
        self.environment = {**os.environ, **self.options.env} if self.options.env else None
        return {}

    def evaluate_point(self, point: dict[str, Any]) -> Mapping[str, Any]:
        options = self.options
        given = {
            **{
                name: template.fill(point).encode(errors="surrogateescape") for name, template in self.templates.items()
            },
            **{name: point[source] for name, source in options.takes.items()},
            **self.copies,
        }
        command = [word if isinstance(word, str) else word.fill(point) for word in self.command]
        with Workplace(self.context.scratch, given) as place:
            place.run(command, options.stdin, STDOUT in self.made, self.environment)
            files = {key: place.stdout if name == STDOUT else place.read(name) for key, name in self.made.items()}
            output = files[PurePath(options.read).name]
            if place.code:
                self._refuse(place, output)
            if unwritten := [self.made[key] for key, data in files.items() if data is None]:
                raise PointFailed(f"the program wrote no {unwritten[0]}")
            return {**files, **self._values(output or b"")}

    def _values(self, output: bytes) -> dict[str, Any]:
        if not self.addresses:
            return {}
        try:
            find = self.format.open(output, self.options.read, self.addresses.values())
        except InputError as error:
            raise PointFailed(str(error)) from error
        return self.options.collect(self.addresses, find)

    def _refuse(self, place: Workplace, output: bytes | None) -> None:
        reason = f"{Path(self.options.run[0]).name} {describe_exit(place.code)}"
        if place.code in self.options.unphysical_exit:
            raise Unphysical(reason)
        if output and place.code > 0:
            with suppress(PointFailed):
                self._values(output)  # its output may say that the point is unphysical
        raise PointFailed(reason)


def _template(option: str, source: Path | str) -> Template:
    try:
        return Template.read(source) if isinstance(source, Path) else Template(source)
    except InputError as error:
        raise OptionError(option, str(error)) from error
