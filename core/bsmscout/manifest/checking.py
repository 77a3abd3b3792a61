"""Checking tables against their models. Each mistake is noted and the check goes on, so that all are told at once."""

import copy
import typing
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from bsmscout.errors import InputError, ManifestError, OptionError, suggest
from bsmscout.expression import CONSTANTS, KEYWORDS, NAME
from bsmscout.manifest.source import Key, Source
from bsmscout.manifest.tables import BOOKKEEPING, NAMED_TABLES, PLUGIN_KINDS, TABLES
from bsmscout.plugin import Options
from bsmscout.registry import Registry

M = TypeVar("M", bound=Options)
RESERVED = (*BOOKKEEPING, *CONSTANTS, *KEYWORDS)


@dataclass
class PluginTable(Generic[M]):
    """A table with `use`: the core's keys, the plugin's class, and its options."""

    key: Key
    core: M
    plugin: Any
    options: Options
    given: dict[str, Any]
    """The options as the manifest has them."""


@contextmanager
def blaming(source: Source, key: Key) -> Iterator[None]:
    """Turn an `InputError` into a mistake at this key."""
    try:
        yield
    except ManifestError:
        raise
    except OptionError as error:
        source.blame((*key, *filter(None, error.option.split("."))), error.cause, error.suggestion)
    except InputError as error:
        source.blame(key, str(error))


def check_table_names(source: Source) -> None:
    for name, table in source.data.items():
        if name not in TABLES:
            homes = [home for home in ("run", "loss") if name in _keys(TABLES[home])]
            hint = f"It belongs under [{homes[0]}]." if homes else suggest(name, [*TABLES, "extends"])
            source.blame((name,), "unknown table" if isinstance(table, dict) else "unknown key", hint)
        elif not isinstance(table, dict):
            source.blame((name,), "expected a table", f"Write its keys under the line [{name}].")
        elif len(table) > NAMED_TABLES.get(name, len(table)):
            source.blame((name,), f"it has {len(table):,} entries, and may have {NAMED_TABLES[name]:,} at most")
            source.refuse_if_mistaken()


def check_column_name(source: Source, key: Key, name: str, hint: str = "") -> None:
    if name in RESERVED:
        source.blame(key, f"the name '{name}' is reserved", hint or "Choose another.")
    elif not NAME.fullmatch(name):
        source.blame(
            key, f"'{name}' cannot name a column", hint or "Use letters, digits and _, and start with a letter."
        )


def _keys(annotation: Any, path: Key = ()) -> list[str]:
    """The keys that a model takes at a path within it."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [key for inner in typing.get_args(annotation) for key in _keys(inner, path)]
    fields = {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    for depth, part in enumerate(path):
        if part in fields:
            return _keys(fields[str(part)], path[depth + 1 :])
    return list(fields)


def _follow(table: Any, path: Key) -> tuple[Key, Any]:
    """The part of pydantic's path that is in the data (it also names union members), and what stands there."""
    found: list[str | int] = []
    for part in path:
        if part in table if isinstance(table, dict) else isinstance(table, list) and part in range(len(table)):
            table = table[part]
            found.append(part)
    return tuple(found), table


def _describe(source: Source, key: Key, model: type[Options], table: Any, error: Any, also: Collection[str]) -> None:
    path, value = _follow(table, error["loc"])
    cause = error.get("ctx", {}).get("error")
    if error["type"] == "extra_forbidden":
        known = [*_keys(model, path[:-1]), *(also if len(path) == 1 else ())]
        hint = "Write it above the first table." if path[-1] == "extends" else suggest(str(path[-1]), known)
        source.blame((*key, *path), "unknown key", hint or "This table takes no options.")
    elif error["type"] == "missing":
        source.blame((*key, *path, error["loc"][-1]), "this key is required", "Add it.")
    elif isinstance(cause, OptionError):
        with blaming(source, (*key, *path)):
            raise cause
    elif error["type"] == "value_error":
        source.blame((*key, *path), str(cause))
    else:
        choices = error["ctx"]["expected"].split("'")[1::2] if error["type"] == "literal_error" else []
        message = error["msg"].replace("Input should be", "expected").replace("a valid ", "a ")
        source.blame((*key, *path), f"{message}, found {repr(value)[:80]}", suggest(str(value), choices))


def validate(
    source: Source,
    key: Key,
    model: type[M],
    table: Any,
    columns: Collection[str] | None = None,
    also: Collection[str] = (),
) -> M | None:
    """The table as its model. After a mistake, the same without the bad keys if it can be, so that checks go on."""
    if not isinstance(table, dict):
        source.blame(key, f"expected a table, found {table!r}", f"Its keys are: {', '.join(_keys(model))}.")
        return None
    try:
        return model.model_validate(table, context={"columns": columns})
    except ValidationError as failure:
        errors = failure.errors()
    # A union gives one error for each member: the deepest says most.
    paths = [_follow(table, error["loc"])[0] for error in errors]
    told: set[Key] = set()
    for error, path in zip(errors, paths, strict=True):
        deeper = any(len(other) > len(path) > 0 and other[: len(path)] == path for other in paths)
        if error["type"] == "missing" or not (deeper or path in told):
            _describe(source, key, model, table, error, also)
            told.add(path)
    rest = {name: copy.copy(value) for name, value in table.items() if not any(path[:1] == (name,) for path in paths)}
    try:
        return model.model_validate(rest, context={"columns": columns})
    except ValidationError:
        return None


def plugin_table(
    source: Source, registry: Registry, key: Key, model: type[M], table: Any, columns: Collection[str] | None = None
) -> PluginTable[M] | None:
    if not isinstance(table, dict):
        example = "{ min = 1, max = 2 }" if key[0] == "constraints" else '{ use = "..." }'
        source.blame(key, f"expected a table, found {table!r}", f"Write {key[-1]} = {example}.")
        return None
    own = {name: value for name, value in table.items() if name in model.model_fields}
    given = {name: value for name, value in table.items() if name not in own}
    if (core := validate(source, key, model, own, columns)) is None:
        return None
    with blaming(source, (*key, "use")):
        plugin = registry.load(PLUGIN_KINDS[str(key[0])], core.use)  # type: ignore[attr-defined]
        before = len(source.mistakes)
        options = validate(source, key, plugin.options_model, given, columns, also=model.model_fields)
        if options is not None:
            # A key that was refused must not reach the plugin, which would refuse it again in pydantic's words.
            fields = plugin.options_model.model_fields
            taken = {(name in fields and fields[name].alias) or name for name in options.model_fields_set}
            sound = len(source.mistakes) == before
            return PluginTable(key, core, plugin, options, {k: v for k, v in given.items() if sound or k in taken})
    return None
