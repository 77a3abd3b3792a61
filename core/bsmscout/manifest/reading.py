"""Reading a manifest's TOML, with `extends` and `--set` merged in."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import tomli

from bsmscout.errors import ManifestError, Mistake, suggest
from bsmscout.manifest.source import MAX_NESTING, Source, located
from bsmscout.plugin.options import locate
from bsmscout.registry import Registry

MAX_BYTES = 1_000_000
MAX_FILES = 32

ManifestLike: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Settings: TypeAlias = Mapping[str, Any] | Iterable[str]
"""Values by dotted key, or texts "KEY=VALUE" as on the command line."""


def _refuse(file: str, key: str, cause: str, suggestion: str = "") -> NoReturn:
    raise ManifestError([Mistake(file, key, cause, suggestion)])


def read_toml(path: Path, shown: str) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            _refuse(shown, "", f"a manifest may have {MAX_BYTES:,} bytes at most")
        text = content.decode("utf-8-sig")
        return tomli.loads(text)
    except OSError as error:
        _refuse(shown, "", f"cannot be read ({error.strerror})")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        _refuse(shown, f"line {line}", "this is not UTF-8 text", "Save the file as UTF-8.")
    except RecursionError:
        _refuse(shown, "", f"tables and lists may nest {MAX_NESTING} deep at most")
    except tomli.TOMLDecodeError as error:
        faulty = text.split("\n")[error.lineno - 1].removesuffix("\r")
        cause = f"not valid TOML ({error.msg}) in: {faulty.strip()[:100]}"
        _refuse(shown, f"line {error.lineno}", cause, _toml_hint(faulty, error.msg))
    except ManifestError:
        raise
    except ValueError:
        _refuse(shown, "", "a whole number in it has thousands of digits")


def _toml_hint(line: str, fault: str) -> str:
    if re.search("[\u201c\u201d\u2018\u2019]", line):
        return "Use straight quotes."
    if "\N{NO-BREAK SPACE}" in line:
        return "Replace the non-breaking spaces, which come from copying formatted text, with plain ones."
    if "\r" in line:
        return "Its lines end in a lone carriage return. Save the file with Unix or Windows line ends."
    if line.startswith("```"):
        return "Remove the Markdown fence."
    if "\\" in line and re.search("escape|hex|Unterminated|Illegal", fault, re.IGNORECASE):
        return "Put text with backslashes in single quotes."
    return "Text and expressions need quotes; numbers are written as 0.5, 1000 or 1e-3; true and false are lower case."


class _Reader:
    """Follows `extends`, merging each file after those that it extends."""

    def __init__(self, source: Source, registry: Registry) -> None:
        self.source, self.registry = source, registry
        self.merged: set[Path] = set()
        self.count = 0

    def file(self, name: str, folder: Path, chain: tuple[Path, ...] = (), named_by: str = "") -> None:
        place = (named_by, "extends") if named_by else (name, "")
        path: Path | None = locate(located(name, folder))
        shown = os.path.normpath(Path(named_by).parent / name)
        if not (path and path.is_file()):
            path, shown = self.registry.manifest(name.removesuffix(".toml")), name
        if path is None:
            near = [*self.registry.manifests(), *(file.name for file in folder.glob("*.toml"))]
            _refuse(*place, f"there is no manifest file or shipped manifest '{name}'", suggest(name, near))
        if (real := path.resolve()) in chain:
            _refuse(*place, f"a cycle: '{name}' leads back to itself")
        if real not in self.merged:  # a common base of two manifests counts once
            self.count += 1
            if self.count > MAX_FILES:
                _refuse(*place, f"extends may reach {MAX_FILES} manifests at most")
            self.layer(read_toml(path, shown), path.parent, shown, (*chain, real))
            self.merged.add(real)

    def layer(self, data: Mapping[str, Any], folder: Path, shown: str, chain: tuple[Path, ...] = ()) -> None:
        layer = located(data, folder)
        bases = layer.pop("extends", [])
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, str):
                _refuse(shown, "extends", "expected a manifest's name or path in quotes, or a list of them")
            self.file(base, folder, chain, shown)
        self.source.merge(layer, shown)


def _parse_setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        _refuse("--set", text, "expected KEY=VALUE", "For example: --set run.evaluations=1000")
    try:
        return key.strip(), tomli.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        if value.lstrip().startswith(("[", "{")):
            _refuse("--set", key, f"{value[:100]} is not valid TOML", "Text inside brackets needs quotes.")
        return key.strip(), value.strip()


def read_source(manifest: ManifestLike, settings: Settings, registry: Registry) -> Source:
    """Read a file, a shipped name or a dict. Only a mistake that stops the reading is raised here."""
    source = Source("manifest" if isinstance(manifest, Mapping) else os.fspath(manifest))
    if isinstance(manifest, Mapping):
        _Reader(source, registry).layer(manifest, Path.cwd(), source.name)
    else:
        _Reader(source, registry).file(source.name, Path.cwd())
    pairs = settings.items() if isinstance(settings, Mapping) else map(_parse_setting, settings)
    for key, value in sorted(pairs, key=lambda pair: not pair[0].endswith(".use")):  # a plugin, then its options
        parts = [part.strip("\"'") for part in key.split(".")]
        if parts[0] == "extends":
            _refuse("--set", key, "extends can only be written in a manifest")
        if parts[0] == "parameters" and parts[1:] and parts[1] not in source.table("parameters"):
            source.added.append(parts[1])
        for part in reversed(parts):
            value = {part: value}
        source.merge(located(value, Path.cwd()), "--set", edits_parameter=len(parts) > 2)
    return source
