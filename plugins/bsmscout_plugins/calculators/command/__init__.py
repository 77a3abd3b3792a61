"""Any program as a calculator: fill its input files, run it in a clean folder, read its output."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from bsmscout.plugin import CalculatorContext, InputError, OptionError, PointFailed, Unphysical
from bsmscout_plugins.calculators.command import arguments
from bsmscout_plugins.calculators.command.formats import FORMATS, format_of
from bsmscout_plugins.calculators.command.mentions import dependencies
from bsmscout_plugins.calculators.command.options import STDOUT, CommandOptions
from bsmscout_plugins.calculators.command.script import Script
from bsmscout_plugins.calculators.command.template import Template
from bsmscout_plugins.calculators.programs import ProgramCalculator
from bsmscout_plugins.calculators.workplace import Workplace, describe_exit


class Command(ProgramCalculator):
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
            Script(Path(word), self.context) if isinstance(word, str) and arguments.is_physics(word) else word
            for word in (program, *self.words[1:])
        ]
        self.depends_on = self._dependencies()
        self.copies = {name: path.read_bytes() for name, path in self.options.copies.items()}
        self.environment = {**os.environ, **self.options.env} if self.options.env else None
        return {}

    def _dependencies(self) -> Iterator[Path]:
        scripts = [word for word in self.command if isinstance(word, Script)]
        copied = [file for script in scripts for file in script.files]
        named = [Path(word) for word in self.options.run if Path(word).is_absolute() and not arguments.is_physics(word)]
        # Their namesakes beside a script are not what it reads.
        in_folder = [*self.options.inputs, *self.options.copies, *self.options.takes, *self.made.values()]
        unwatched = {*copied, *(file.parent / name for file in copied for name in in_folder)}
        made = [self.context.scratch, *self.context.origins]  # the scan's copies are as old as the scan
        return dependencies([*copied, *named], unwatched, min(path.stat().st_mtime_ns for path in made))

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
