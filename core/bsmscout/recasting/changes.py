"""What a new manifest changes for the points of a stored scan."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bsmscout.engine.absent_outputs import judging_columns
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.tables import ConstraintTable
from bsmscout.plugin import CHI2_TOTAL, Combination, Constraint, Interval
from bsmscout.reader.physics import differences, manifest_differences
from bsmscout.recasting.reuse import EarlierScan
from bsmscout.store.record import Record


@dataclass
class Changes:
    """What has changed for a stored scan. Each text names keys of the manifest, and is empty if none has changed."""

    box: str
    loosened: str
    """Something by which points that were not valid may be valid now."""
    likelihood: str
    """A term that is not simply added."""
    same_bounds: list[str]
    """The enforced bounds that judge every point as they did before."""


def _is_tighter(plan: Plan, name: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether both are intervals on the same column, and the new one lies within the old."""
    bound = next((bound for bound in plan.model.bounds if bound.name == name), None)
    if not (bound and isinstance(bound.constraint, Interval)) or any(old.get(k) != new.get(k) for k in ("use", "on")):
        return False
    kind, options = type(bound.constraint), {k: v for k, v in old.items() if k not in ConstraintTable.model_fields}
    with suppress(ValueError):
        before = kind(kind.options_model.model_validate(options))
        return before.low <= bound.constraint.low and bound.constraint.high <= before.high
    return False


def _members(constraints: Iterable[Constraint]) -> set[str]:
    """The bounds that act through these constraints, as those of `any` do."""
    inner = [member for each in constraints if isinstance(each, Combination) for member in each.members]
    return {member.name for member in inner}.union(*(_members([member.constraint]) for member in inner))


def changes(earlier: EarlierScan, plan: Plan, record: Record, reused: Collection[str]) -> Changes:
    """Compare the scan's manifest with that in `record`, which is of the new folder."""
    old, new = earlier.record.manifest, record.manifest
    edited = [
        name
        for name, known in earlier.record.inputs.items()
        if record.inputs.get(name, known)["sha256"] != known["sha256"]
    ]

    def changed(table: str) -> list[str]:
        """The entries that were there before, and are not the same."""
        names = {str(key[1]) for key, *_ in manifest_differences(old, new) if key[0] == table}
        names.update(name for name, entry in old.get(table, {}).items() if any(file in str(entry) for file in edited))
        return [name for name in old.get(table, {}) if name in names]

    values = [f"{table}.{name}" for table in ("parameters", "derived") for name in changed(table)]
    values += [f"calculators.{name}" for name in old.get("calculators", {}) if name not in reused]
    enforced = {name: entry for name, entry in old.get("constraints", {}).items() if entry.get("enforce", True)}
    members = _members(bound.constraint for bound in plan.model.bounds)
    terms = changed("likelihood")
    judged = judging_columns(plan.model, plan.model.bounds)
    values += [f"likelihood.{name}" for name in terms if not judged.isdisjoint([f"chi2_{name}", CHI2_TOTAL])]
    looser = [
        f"constraints.{name}"
        for name in changed("constraints")
        if name in members
        or (name in enforced and not _is_tighter(plan, name, enforced[name], new.get("constraints", {}).get(name, {})))
    ]
    box = [
        f"parameters.{key[0]}"
        for key, *_ in differences(old["parameters"], new["parameters"])
        if key[1:] not in (("label",), ("unit",))
        and any(isinstance(each["parameters"].get(key[0]), dict) for each in (old, new))
    ]
    moved = {*changed("parameters"), *changed("derived")}
    for step in (step for step in plan.model.box.steps if moved.intersection(step.needs)):
        moved.add(step.name)
        box += [f"parameters.{step.name}"] * (step.name in plan.model.box.names)  # an end of its range has moved
    if bool(old.get("likelihood")) != bool(new.get("likelihood")):  # only outside a fit is `normal` a Gaussian map
        box += [f"parameters.{name}" for name, axis in plan.axes.items() if axis.normal]
    same = [name for name in enforced if name not in changed("constraints") and not values]
    if members.intersection(changed("constraints")):
        same = [bound.name for bound in plan.model.bounds if bound.name in same and not _members([bound.constraint])]
    likelihood = ", ".join(f"likelihood.{name}" for name in terms)
    return Changes(", ".join(dict.fromkeys(box)), ", ".join([*looser, *values]), likelihood, same)
