"""Which changes to its manifest a scan can be resumed under."""

import shlex
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from bsmscout.manifest.plan import Plan
from bsmscout.manifest.resolved import SEEDS
from bsmscout.manifest.source import Key, Source

MACHINE = "<machine>"
"""Stands for a path that belongs to the machine."""
_FREE_RUN_KEYS = ("time_limit", "stop_after_valid", "fail_fast", "order", "rare_outputs", "evaluations")


def _differences(old: Any, new: Any, key: Key = ()) -> Iterator[tuple[Key, Any, Any]]:
    if isinstance(old or {}, dict) and isinstance(new or {}, dict) and dict in (type(old), type(new)):
        old, new = old or {}, new or {}
        for name in {**old, **new}:
            yield from _differences(old.get(name), new.get(name), (*key, name))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for place, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, (*key, place))
    elif old != new:
        yield key, old, new


def _harmless(key: Key, old: Any, new: Any) -> bool:
    return (
        key[0] == "cluster"
        or (key[0] == "run" and key[1] in _FREE_RUN_KEYS)
        or (key[0] in ("parameters", "axes") and key[2:] in (("label",), ("unit",)))
        or (key[0] == "calculators" and key[2:] in (("timeout",), ("verify",)))
        # A scan from before these options had both in effect, and may need them to go on.
        or (key[0] == "constraints" and key[2:] in (("sort",), ("may_miss",)) and old is None)
        or MACHINE in (old, new)
    )


def _is_written(data: Any, key: Key) -> bool:
    return not key or not isinstance(data, dict) or (key[0] in data and _is_written(data[key[0]], key[1:]))


def is_new_version(now: str, earlier: str) -> bool:
    """`earlier` has all those that a scan has used, with semicolons between."""
    return f"; {now}; " not in f"; {earlier}; "


def blame_new_programs(source: Source, plan: Plan, earlier: Mapping[str, str], accept: Collection[str]) -> None:
    """Another version of a calculator's program or data is other physics."""
    accept = {*accept, *(PurePath(file).name for file in accept)}  # a program on the PATH goes by its file's name
    for stage in plan.model.stages:
        for name, now in stage.interface.versions.items():
            if name in earlier and is_new_version(str(now), earlier[name]) and name not in accept:
                hint = (
                    f"Use the earlier one, or start a new scan. If no result changes, add --accept {shlex.quote(name)}."
                )
                source.blame(stage.table.key, f"{name} was '{earlier[name]}' and is now '{now}'", hint)


def refuse_changes(
    source: Source, plan: Plan, before: dict[str, Any], now: dict[str, Any], outputs: Mapping[str, list[str]]
) -> None:
    """Compare two resolved manifests, in which machine paths are `MACHINE`. `outputs` are the earlier ones."""
    if source.data.get("seeds") not in (None, {"from": [SEEDS]}):
        source.blame(("seeds",), "a scan keeps the seeds that it started with", "Undo this, or start a new scan.")
    for stage in plan.model.stages:
        if list(stage.interface.provides) != outputs.get(stage.name):
            source.blame(stage.table.key, "it does not give the columns that this scan started with")
    for key, old, new in _differences(before, now):
        new_default = old is None and not _is_written(source.data, key)  # of an option that a later release added
        if not (new_default or _harmless(key, old, new)):
            cause = (
                f"this was {'absent' if old is None else repr(old)} and is now {'absent' if new is None else repr(new)}"
            )
            source.blame(key, cause, "A scan cannot change its physics or its search: undo this, or start a new scan.")
    for table in ("parameters", "constraints", "likelihood", "novelty"):
        if list(before.get(table, ())) != list(now.get(table, ())) and not source.mistakes:
            source.blame((table,), "the order of its entries has changed", "Undo this, or start a new scan.")
    budget, key = before["run"]["evaluations"], ("run", "evaluations")
    if plan.run.evaluations < budget:
        source.blame(
            key, f"the budget of {budget:,} can grow but not shrink", "run.stop_after_valid can end it sooner."
        )
    elif plan.run.evaluations > budget and not plan.sampler.plugin.extendable:
        source.blame(key, f"a scan by '{plan.sampler.core.use}' cannot be extended", "Start a new one.")
    source.refuse_if_mistaken()
