"""The JSON Schema of a manifest, for editors, from the models of its tables and of the installed plugins' options.

It describes one file, which may lean on others through `extends`: no key is required, and `false` may remove a table.
"""

import logging
from typing import Any

from pydantic import PydanticUserError, ValidationError
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from bsmscout.errors import InputError
from bsmscout.manifest.option_docs import description
from bsmscout.manifest.tables import NAMED_TABLES, PLUGIN_KINDS, TABLES
from bsmscout.plugin import Options
from bsmscout.registry import Registry

log = logging.getLogger("bsmscout")

Schema = dict[str, Any]
_EXPRESSION = {"type": ["number", "string"], "description": "A number, or an expression in quotes."}
_EXTENDS = {
    "description": "Manifests to start from: shipped names, or paths relative to this file.",
    "type": ["string", "array"],
    "items": {"type": "string"},
}


class _ForToml(GenerateJsonSchema):
    """TOML has no null, and a key that another file gives is not missing."""

    def nullable_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Schema:
        made = super().default_schema(schema)
        return {key: value for key, value in made.items() if (key, value) != ("default", None)}

    def model_schema(self, schema: Any) -> Schema:
        made, model = super().model_schema(schema), schema["cls"]
        for name, field in model.model_fields.items():
            if (key := field.alias or name) in made.get("properties", ()) and (text := description(model, name)):
                made["properties"][key]["description"] = text
        return made

    def field_is_required(self, field: Any, total: bool) -> bool:
        return False

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _or_false(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"const": False, "description": "Removes what `extends` brought."}]}


def _takes_false(model: type[Options], key: str) -> bool:
    try:
        return getattr(model.model_validate({key: False}), key) is None
    except ValidationError:
        return False


def _plugins(registry: Registry, kind: str) -> dict[str, Any]:
    plugins = {}
    for name in registry.names(kind):
        try:
            plugin = registry.load(kind, name)
            plugin.options_model.model_json_schema(schema_generator=_ForToml)
            plugins[name] = plugin
        except (InputError, PydanticUserError) as error:
            log.warning("The schema leaves out the %s '%s': %s", kind, name, error)
    return plugins


def manifest_schema(registry: Registry) -> Schema:
    plugins = {table: _plugins(registry, kind) for table, kind in PLUGIN_KINDS.items()}
    models = [*filter(None, TABLES.values()), *(p.options_model for each in plugins.values() for p in each.values())]
    places, shared = models_json_schema([(model, "validation") for model in models], schema_generator=_ForToml)

    def of(model: type[Options]) -> Schema:
        return shared["$defs"][places[model, "validation"]["$ref"].rpartition("/")[2]]

    def using(table: Schema, name: str, plugin: Any) -> Schema:
        options = of(plugin.options_model)
        use = {"const": name, "description": (plugin.__doc__ or "").strip().partition("\n")[0]}
        return {**options, "title": name, "properties": {**table["properties"], **options["properties"], "use": use}}

    tables = {}
    for name, model in TABLES.items():
        table: Schema = _EXPRESSION
        if model is not None:
            table = of(model)
            keys = table["properties"]
            keys.update({key: _or_false(keys[key]) for key in keys if _takes_false(model, key)})
            if "map" in keys:
                keys["map"]["enum"] = registry.names("map")
        if name in plugins:
            variants = [using(table, *each) for each in plugins[name].items()]
            table = {"description": table["description"], "anyOf": variants}
        if name == "parameters":
            table = {"anyOf": [table, _EXPRESSION]}
        if name in NAMED_TABLES:
            table = {"type": "object", "additionalProperties": _or_false(table)}
        tables[name] = _or_false(table)
    return {
        "$schema": _ForToml.schema_dialect,
        "title": "bsmscout manifest",
        "type": "object",
        "properties": {"extends": _EXTENDS, **tables},
        "additionalProperties": False,
        **shared,
    }
