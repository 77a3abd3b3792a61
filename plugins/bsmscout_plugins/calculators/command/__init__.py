"""Any program as a calculator: fill its input files, run it in a clean folder, read its output."""

import itertools
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from bsmscout.plugin import CalculatorContext, InputError, OptionError, PointFailed, Unphysical
from bsmscout.slha import Document
from bsmscout_plugins.calculators.command import arguments, dependencies
from bsmscout_plugins.calculators.command.formats import FORMATS, format_of
from bsmscout_plugins.calculators.command.options import STDOUT, CommandOptions
from bsmscout_plugins.calculators.command.script import Script
from bsmscout_plugins.calculators.command.template import Template
from bsmscout_plugins.calculators.outputs import OutputColumns, address_of
from bsmscout_plugins.calculators.point_folder import PointFolder, describe_exit
from bsmscout_plugins.calculators.programs import ProgramCalculator
from bsmscout_plugins.option_parts import reading_option


class Command(ProgramCalculator):
    """Any program, with no Python. Its output may be SLHA, JSON, a table or labelled text."""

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

        if options.outputs:
            addresses = [address_of(name, output) for name, output in options.outputs.items()]
            self.format = FORMATS[options.format or format_of(options.read, addresses)]
            self.offer(options.outputs, OutputColumns(options.outputs, options.absent, self.format.addresses))
        self.made = {PurePath(name).name: name for name in [*options.files, options.read]}
        if len(self.made) < len({*options.files, options.read}):
            raise OptionError("files", "two files have the same name in different folders")
        self.provides_files = list(self.made)

    def setup(self) -> Mapping[str, str]:
        program = arguments.executable(self.options.run[0])
        self.command = [
            Script(Path(word), self.context) if isinstance(word, str) and arguments.is_copied(word) else word
            for word in (program, *self.words[1:])
        ]
        self.copies = {name: path.read_bytes() for name, path in self.options.copies.items()}
        self.environment = {**os.environ, **self.options.env} if self.options.env else None
        if lost := [path for path in self.options.depends_on if not path.exists()]:
            raise OptionError("depends_on", f"there is no {lost[0]}")
        self.depends_on = itertools.chain(
            [] if arguments.is_copied(program) else [Path(program)],
            dependencies.declared(self.options.depends_on),
            dependencies.left_unchanged(word for word in self.options.run[1:] if not arguments.is_copied(word)),
        )
        on_path = "/" not in self.options.run[0]
        return {self.options.run[0]: dependencies.checksum(Path(program))} if on_path else {}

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
        with PointFolder(self.context.scratch, given) as place:
            place.run(command, options.stdin, STDOUT in self.made, self.environment)
            files = {key: place.stdout if name == STDOUT else place.read(name) for key, name in self.made.items()}
            if place.code >= 0 and (problems := _problems(files.values())):
                raise Unphysical(problems)
            if place.code:
                reason = f"{Path(options.run[0]).name} {describe_exit(place.code)}"
                raise Unphysical(reason) if place.code in options.unphysical_exit else PointFailed(reason)
            if unwritten := [self.made[key] for key, data in files.items() if data is None]:
                raise PointFailed(f"the program wrote no {unwritten[0]}")
            return {**files, **self._values(files[PurePath(options.read).name] or b"")}

    def _values(self, data: bytes) -> dict[str, Any]:
        if not self.columns:
            return {}
        try:
            output = self.format.open(data, self.options.read, self.columns.entries.values())
        except InputError as error:
            raise PointFailed(str(error)) from error
        return self.columns.read(output)


def _problems(files: Iterable[bytes | None]) -> str | None:
    """What SPINFO 4 says in any of the files that the program wrote."""
    for data in files:
        if data and b"SPINFO" in data.upper():
            with suppress(InputError):  # the word may stand in a file that is not SLHA
                if problems := Document(data, "the output").problems():
                    return problems
    return None


def _template(option: str, source: Path | str) -> Template:
    with reading_option(option):
        return Template.read(source) if isinstance(source, Path) else Template(source)
