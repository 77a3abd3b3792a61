"""The base of every options model, and the field types that the core understands."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Protocol

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    ValidationInfo,
    WithJsonSchema,
)

from bsmscout.errors import InputError, suggest
from bsmscout.expression import constant
from bsmscout.plugin.axis import Axis

MAX_PATH = 2000


class Options(BaseModel):
    """A plugin's table in the manifest. Unknown keys are refused; the string under a field is its documentation."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Located(str):
    """Text from a manifest, which remembers that manifest's folder."""

    folder: Path


def locate(text: str, part: str | None = None) -> Path:
    """The absolute path that `text` (or `part` of it) means, relative to the manifest that wrote it.

    Call it from a before-validator: later ones see a plain string.
    """
    folder = text.folder if isinstance(text, Located) else Path.cwd()
    written = text if part is None else part
    if "\0" in written or len(written) > MAX_PATH or any(len(name.encode()) > 255 for name in written.split("/")):
        raise InputError(f"{written[:60]!r} cannot be a path")
    path = folder / os.path.expanduser(written)  # noqa: PTH111  pathlib raises for an unknown user
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name  # a link keeps its name


class Saver(Protocol):
    """The context of a serializer while the resolved manifest is written into a scan folder."""

    def keep(self, path: Path, along: tuple[Path, ...] = ()) -> str:
        """Copy a file that is part of the physics into `inputs/`, and give the text that names the copy.

        The files `along` keep their places relative to it. A change to any of them refuses a resume.
        """

    def machine(self, path: Path) -> str:
        """The text for a place that belongs to the machine, such as a program. It may change before a resume."""


def _path(value: Any) -> Path:
    if not isinstance(value, str | Path):
        raise ValueError(f"expected a path in quotes, found {value!r}")
    return value if isinstance(value, Path) else locate(value)


def _input_file(value: Any) -> Path:
    path = _path(value)
    if not path.is_file():
        near = suggest(path.name, sorted(file.name for file in path.parent.glob("*") if file.is_file()))
        raise ValueError(f"there is no file {path}. {near}")
    return path


def _save_input(path: Path, info: SerializationInfo) -> str:
    return info.context.keep(path) if info.context else str(path)


def _save_machine(path: Path, info: SerializationInfo) -> str:
    return info.context.machine(path) if info.context else str(path)


def _column(name: str, info: ValidationInfo) -> str:
    known = (info.context or {}).get("columns")
    if known is not None and name not in known:
        raise ValueError(f"there is no column '{name}'. {suggest(name, known)}")
    if isinstance(known, Mapping) and isinstance(known[name], Axis):
        known[name].require_coordinates()
    return name


def _number(value: Any) -> Any:
    if isinstance(value, bool) or value != value:
        raise ValueError(f"expected a number, found {str(value).lower()}")
    return constant(value) if isinstance(value, str) else value


_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def _duration(value: Any) -> Any:
    if not isinstance(value, str):
        return _number(value)
    text = value.lower().replace(" ", "")
    if clock := re.fullmatch(r"(\d+):(\d\d):(\d\d)", text):
        text = "{}h{}m{}s".format(*clock.groups())
    if not re.fullmatch(r"(\d+(\.\d+)?[dhms])+", text):
        raise ValueError(f"'{value}' is not a length of time. Write seconds, or a form such as \"11h30m\"")
    return sum(float(size) * _SECONDS[unit] for size, unit in re.findall(r"([\d.]+)([dhms])", text))


_NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})

InputFile = Annotated[Path, BeforeValidator(_input_file), PlainSerializer(_save_input)]
"""A file that is part of the physics, such as a template or a table. A scan reads its own copy of it."""

MachinePath = Annotated[Path, BeforeValidator(_path), PlainSerializer(_save_machine)]
"""Where a program or dataset is installed. It is not copied, and may differ when the scan resumes."""

Column = Annotated[str, AfterValidator(_column)]
"""The name of a column of this scan. For samplers, constraints and detectors; a calculator has `needs`."""

Number = Annotated[float, BeforeValidator(_number), _NUMBER_OR_TEXT]
"""A number, or arithmetic on numbers such as "8*pi"."""

Duration = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_duration), _NUMBER_OR_TEXT]
"""Seconds, also written as "11h30m" or "11:30:00"."""
