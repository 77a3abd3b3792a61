"""Checking `[constraints]`, and finding how early each can be tested."""

import re
from contextlib import suppress
from dataclasses import replace

from bsmscout.errors import InputError, suggest
from bsmscout.expression import NAME, Expression, plain_name
from bsmscout.manifest.box import Box, Formula
from bsmscout.manifest.checking import PluginTable, blaming, check_column_name, plugin_table
from bsmscout.manifest.origins import Origins
from bsmscout.manifest.plan import Model, Stage
from bsmscout.manifest.source import Source
from bsmscout.manifest.tables import ConstraintTable
from bsmscout.plugin import Bound, Combination, Interval
from bsmscout.registry import Registry

_Entry = tuple[Bound, PluginTable[ConstraintTable]]


def read_bounds(
    source: Source, registry: Registry, origins: Origins, box: Box, steps: list[Formula | Stage]
) -> tuple[Model, list[PluginTable[ConstraintTable]]]:
    """The model that these steps and the constraints make, and the constraints' tables."""
    each = (_read(source, registry, origins, name, given) for name, given in source.table("constraints").items())
    entries = _join(source, [entry for entry in each if entry])
    ready = _place([bound for bound, _ in entries], steps, origins)
    enforced = sorted((bound for bound, table in entries if table.core.enforce), key=lambda bound: ready[bound.name])
    formulas = {step.name: step.expression.text for step in (*box.steps, *steps) if isinstance(step, Formula)}
    enforced = [_with_sign(bound, formulas) for bound in enforced]
    noted = [bound for bound, table in entries if not table.core.enforce]
    gated = [step.name for step in steps if isinstance(step, Stage) and step.gated]
    before = {name: sum(ready[bound.name] <= gate for bound in enforced) for gate, name in enumerate(gated)}
    return Model(box, origins.columns(), steps, enforced, before, noted), [table for _, table in entries]


def _read(source: Source, registry: Registry, origins: Origins, name: str, given: object) -> _Entry | None:
    key = ("constraints", name)
    table = plugin_table(source, registry, key, ConstraintTable, given, origins if origins.complete else None)
    if table and not table.core.enforce:
        check_column_name(source, key, f"pass_{name}")
        origins.claim(key, f"pass_{name}")
    if table and issubclass(table.plugin, Combination):
        if table.core.on is not None:
            source.blame((*key, "on"), f"'{table.core.use}' takes its columns from the constraints that it names")
        return Bound(name, (), table.plugin(table.options), table.core.weight), table
    if table is None and isinstance(given, dict) and "use" in given and "on" not in given:
        return None  # It may be a combination, whose name is no column.
    on = given.get("on", name) if isinstance(given, dict) else name
    subjects = [str(text).strip() for text in (on if isinstance(on, list) else [on])]
    on_key = (*key, "on") if isinstance(given, dict) and "on" in given else key
    readable = False
    with blaming(source, on_key):
        if not name.strip() or not subjects:
            raise InputError("a constraint needs a name, and a column to be on")
        if on_key == key and not NAME.fullmatch(name):
            raise InputError(f"without `on`, the key must be a column's name. {_advice(name, origins)}")
        needs = [need for text in subjects for need in Expression(text).names]
        if flags := [need for need in needs if origins.get(need, " ")[0] == "constraints"]:
            fix = 'To pass if one of several holds, write { use = "any", of = ["first", "second"] }'
            raise InputError(f"a constraint cannot be on '{flags[0]}', which is another's result. {fix}")
        readable = origins.require(on_key, needs)
    if table is None:
        return None
    if subjects and len(subjects) != table.plugin.arity:
        cause = f"'{table.core.use}' is a constraint on {table.plugin.arity} column(s), not {len(subjects)}"
        source.blame(on_key, cause, "List that many in 'on'.")
    if table.given.keys() == given.keys() - ConstraintTable.model_fields.keys():  # type: ignore[attr-defined]
        with blaming(source, key):
            bound = Bound(name, tuple(subjects), table.plugin(table.options), table.core.weight)
            return (bound, table) if readable else None
    return None


def _join(source: Source, entries: list[_Entry]) -> list[_Entry]:
    """Give each combination its members. Those whose members have mistakes are left out."""
    given = source.table("constraints")
    done = {bound.name: (bound, table) for bound, table in entries if not isinstance(bound.constraint, Combination)}
    for bound, table in entries:
        if not isinstance(combination := bound.constraint, Combination):
            continue
        for name in combination.names:
            if name not in given:
                source.blame(table.key, f"there is no constraint '{name}'", suggest(name, given))
            elif name in done and done[name][1].core.enforce:
                source.blame(table.key, f"'{name}' is also enforced alone", f"Give '{name}' enforce = false.")
            elif name not in done and any(other.name == name for other, _ in entries) and not source.mistakes:
                source.blame(table.key, f"'{name}' is a combination too, and must stand above this one")
        if done.keys() >= set(combination.names):
            on = combination.join([done[name][0] for name in combination.names])
            done[bound.name] = Bound(bound.name, on, combination, bound.weight), table
    return [done[name] for name in given if name in done]


def _with_sign(bound: Bound, formulas: dict[str, str]) -> Bound:
    limits = bound.constraint
    if isinstance(limits, Interval) and limits.low <= 0 < limits.high:
        size = re.fullmatch(r"\s*abs\s*\((.*)\)\s*", formulas.get(bound.on[0], ""), re.DOTALL)
        with suppress(InputError):  # abs(a) + abs(b) matches too, but leaves no expression
            return replace(bound, signed=Expression(size[1]).text) if size else bound
    return bound


def _advice(name: str, origins: Origins) -> str:
    """For a key such as "a + b", or such as "BR(Bs->mumu)"."""
    with suppress(InputError):
        if all(column in origins for column in Expression(name).names):
            return f'Write on = "{name}" if that is meant'
    example = f'outputs = {{ {plain_name(name)} = "{name}" }}'
    return f"If it is an output, give it a column name in its calculator, as in {example}, and use that name"


def _place(bounds: list[Bound], steps: list[Formula | Stage], origins: Origins) -> dict[str, int]:
    """Add the formulas that constraints are on. Returns how many gated stages must come before each constraint."""
    gates: dict[str, int] = {}
    ends = [0]  # where in `steps` each gated stage stands
    for place, step in enumerate(steps):
        if isinstance(step, Stage) and step.gated:
            ends.append(place)
        gates.update(dict.fromkeys(step.gives if isinstance(step, Stage) else [step.name], len(ends) - 1))
    ends = [*ends[1:], len(steps)]
    subjects = {text: Expression(text) for bound in bounds for text in bound.on}
    gate = {text: max((gates.get(name, 0) for name in subject.names), default=0) for text, subject in subjects.items()}
    for text in sorted(subjects.keys() - origins.keys(), key=lambda text: (-gate[text], text)):
        steps.insert(ends[gate[text]], Formula(text, subjects[text]))
    return {bound.name: max(gate[text] for text in bound.on) for bound in bounds if bound.on}
