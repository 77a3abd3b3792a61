"""What is installed, in words: the text of `bsmscout list`."""

import inspect
import json
import shutil
import textwrap
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from bsmscout.errors import InputError, suggest
from bsmscout.manifest.option_docs import description
from bsmscout.manifest.tables import NAMED_TABLES, PLUGIN_KINDS, PLUGIN_TABLES, TABLES
from bsmscout.plugin import Options
from bsmscout.registry import KINDS, Registry

_TABLE_OF = {kind: table for table, kind in PLUGIN_KINDS.items()}


def options_of(model: type[BaseModel], within: tuple[type, ...] = ()) -> Iterator[tuple[str, FieldInfo]]:
    """Each option under its key in a manifest, followed by those of its inner tables, as "outer.inner"."""
    for name, field in model.model_fields.items():
        key, field.description = field.alias or name, description(model, name)
        yield key, field
        for inner, place in dict(_inner_tables(field.annotation, key)).items():
            if inner not in (*within, model):
                yield from ((f"{place}.{deeper}", each) for deeper, each in options_of(inner, (*within, model)))


def _inner_tables(annotation: Any, place: str) -> Iterator[tuple[type[BaseModel], str]]:
    origin = typing.get_origin(annotation)
    if origin is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation, place
    for part in typing.get_args(annotation):
        yield from _inner_tables(part, f"{place}.NAME" if origin is dict else place)


def _choices(annotation: Any) -> list[Any]:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Literal:
        return list(parts)
    each = [_choices(part) for part in parts if part is not type(None)]
    return [choice for choices in each for choice in choices] if origin is typing.Union and all(each) else []


def _wrapped(text: str, head: str) -> str:
    width = min(max(shutil.get_terminal_size().columns, len(head) + 40), 120)
    lines = textwrap.wrap(" ".join(text.split()), width - len(head), break_long_words=False, break_on_hyphens=False)
    return (head + ("\n" + " " * len(head)).join(lines)).rstrip()


def _columns(rows: dict[str, str]) -> list[str]:
    width = max(map(len, rows), default=0)
    return [_wrapped(text, f"  {name:{width}}  ") for name, text in rows.items()]


def _options(model: type[BaseModel], without: str = "") -> list[str]:
    lines = []
    for key, field in options_of(model):
        if key == without:
            continue
        if field.is_required():
            lines.append(f"  {key} (required)")
        elif field.default_factory is not None or field.default is None or field.default in ([], {}, (), ""):
            lines.append(f"  {key}")
        else:
            lines.append(f"  {key} = {json.dumps(field.default, default=str).replace('Infinity', 'inf')}")
        choices = ", ".join(map(json.dumps, _choices(field.annotation)))
        lines.append(_wrapped(f"{field.description or ''} {f'One of {choices}.' if choices else ''}", " " * 6))
    return [line for line in lines if line]


def _heading(table: str) -> str:
    return f"[{table}.NAME]" if table in NAMED_TABLES else f"[{table}]"


def _about(thing: type) -> str:
    return inspect.cleandoc(thing.__doc__ or "")


def _first_comment(path: Path) -> str:
    lines = (line.strip() for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines())
    first = next((line for line in lines if line and not line.startswith("#:")), "")
    return first.lstrip("# ") if first.startswith("#") else ""


def overview(registry: Registry) -> str:
    """Every plugin by kind, and every shipped manifest."""
    lines = []
    for kind in KINDS:
        rows = {}
        for name in registry.names(kind):
            try:
                plugin = registry.load(kind, name)
            except InputError as error:
                rows[name] = f"UNUSABLE: {error}."
                continue
            rows[name] = _about(plugin).partition("\n\n")[0]
            if keys := [key for key, _ in options_of(getattr(plugin, "options_model", Options)) if "." not in key]:
                rows[name] += f" Options: {', '.join(keys)}."
            if (package := registry.packages(kind, name)[0]) != "bsmscout":
                rows[name] += f" From {package}."
        place = f"`use` under {_heading(_TABLE_OF[kind])}" if kind in _TABLE_OF else "`map` of a parameter or an axis"
        lines += [f"{kind.capitalize()}s: {place}", *_columns(rows), ""]
    manifests = {name: _first_comment(path) for name, path in registry.manifests().items()}
    lines += ["Manifests: for `run`, `check` and `extends`", *_columns(manifests), ""]
    if registry.broken:
        lines += ["Broken packages, left out", *_columns(registry.broken), ""]
    return "\n".join([*lines, "For the options of a plugin or table, or the text of a manifest: bsmscout list NAME"])


def _plugin(registry: Registry, kind: str, name: str) -> str:
    plugin = registry.load(kind, name)
    lines = [f"{name}: a {kind} from {registry.packages(kind, name)[0]}", "", _about(plugin)]
    if table := _TABLE_OF.get(kind):
        lines += ["", _heading(table), f'  use = "{name}"', *_options(plugin.options_model)]
        if shared := _options(PLUGIN_TABLES[table], without="use"):
            lines += ["", f"As for every {kind}:", *shared]
    return "\n".join(lines)


def entry(registry: Registry, name: str) -> str:
    """All that goes by this name: plugins of any kind, a table of the manifest, a shipped manifest."""
    parts = [_plugin(registry, kind, name) for kind in KINDS if name in registry.names(kind)]
    if model := TABLES.get(name):
        parts.append("\n".join([_about(model), "", _heading(name), *_options(model)]))
    if path := registry.manifest(name):
        parts.append(f"# {path}\n{path.read_text(encoding='utf-8-sig', errors='replace').rstrip()}")
    if not parts:
        plugins = [each for kind in KINDS for each in registry.names(kind)]
        known = [*plugins, *filter(TABLES.get, TABLES), *registry.manifests()]
        raise InputError(f"there is no plugin, table or shipped manifest '{name}'. {suggest(name, known)}")
    return "\n\n".join(parts)
