"""The resolved manifest: one file, with every default and the seed filled in, that repeats the scan."""

import functools
from pathlib import Path
from typing import Any

import tomli_w

from bsmscout.errors import InputError
from bsmscout.manifest.checking import PluginTable
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.reading import MAX_BYTES
from bsmscout.manifest.source import Source, located
from bsmscout.manifest.tables import CalculatorTable
from bsmscout.plugin import Options, Saver

SEEDS = "inputs/seeds.parquet"
"""Where a scan keeps the seeds that it chose."""


def _dump(options: Options, saver: Saver) -> dict[str, Any]:
    return _plain(options.model_dump(by_alias=True, exclude_none=True, context=saver))


def dump_table(table: PluginTable[Any], saver: Saver) -> dict[str, Any]:
    """The core's keys and the plugin's own options."""
    return {**_dump(table.core, saver), **_dump(table.options, saver)}


def resolve(source: Source, plan: Plan, saver: Saver) -> dict[str, Any]:
    """The manifest's tables, with paths as `saver` gives them."""
    dump, whole = functools.partial(_dump, saver=saver), functools.partial(dump_table, saver=saver)

    def named(home: str, tables: list[PluginTable[Any]]) -> dict[str, Any]:
        by_name = {table.key[1]: table for table in tables}
        return {name: whole(by_name[name]) for name in source.table(home)}

    parameters = {
        name: {**value, "map": value.get("map", "linear")} if isinstance(value, dict) and "range" in value else value
        for name, value in source.table("parameters").items()
    }
    tables = {
        "parameters": parameters,
        "calculators": named("calculators", [stage.table for stage in plan.model.stages]),
        "derived": source.table("derived"),
        "constraints": named("constraints", plan.constraints),
        "likelihood": named("likelihood", plan.likelihood),
        "loss": dump(plan.loss),
        "sampler": whole(plan.sampler),
        "novelty": named("novelty", [novelty.table for novelty in plan.novelty]),
        "seeds": {"from": [SEEDS]} if plan.seeds else {},
        "run": dump(plan.run),
        "axes": source.table("axes"),
        "report": dump(plan.report),
        "cluster": dump(plan.cluster) if plan.cluster else {},
    }
    return {name: _plain(table) for name, table in tables.items() if table}


def to_toml(tables: dict[str, Any]) -> str:
    """One line for each parameter and constraint. `tomli_w` alone would move the fixed parameters before the free."""

    def inline(value: Any) -> str:
        if isinstance(value, dict):
            return f"{{ {', '.join(entries(value))} }}"
        return f"[{', '.join(map(inline, value))}]" if isinstance(value, list) else tomli_w.dumps({"v": value})[4:-1]

    def entries(table: dict[str, Any]) -> list[str]:
        return [f"{key_text(key)} = {inline(value)}" for key, value in table.items()]

    def key_text(key: str) -> str:
        return tomli_w.dumps({key: 0}).removesuffix(" = 0\n")

    sections = {}
    for name, table in tables.items():
        apart = name in ("calculators", "novelty")
        sections.update({f"{name}.{key_text(key)}": each for key, each in table.items()} if apart else {name: table})
    text = "\n".join("\n".join([f"[{name}]", *entries(table), ""]) for name, table in sections.items())
    if len(text.encode()) > MAX_BYTES:  # the scan could not be opened again
        raise InputError(f"with its bases and defaults filled in, a manifest may have {MAX_BYTES:,} bytes at most")
    return text


def calculator_options(tables: dict[str, Any], folder: Path) -> dict[str, dict[str, Any]]:
    """Each calculator's own options in a resolved manifest that lies in this folder."""
    return {
        name: located({k: v for k, v in table.items() if k not in CalculatorTable.model_fields}, folder.absolute())
        for name, table in tables.get("calculators", {}).items()
    }


def _plain(value: Any) -> Any:
    """The same data in the types that TOML has."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, bool | int | float) else str(value)
