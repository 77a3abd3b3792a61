"""Checking `[calculators]` and `[constraints]`, and putting them in the order that their columns demand."""

import difflib
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from bsmscout.errors import InputError, suggest
from bsmscout.expression import NAME, Expression
from bsmscout.manifest.box import Formula, Free
from bsmscout.manifest.checking import PluginTable, blaming, check_column_name, plugin_table
from bsmscout.manifest.plan import Model, Stage
from bsmscout.manifest.source import Key, Source, dotted
from bsmscout.manifest.space import Space, find_cycle
from bsmscout.manifest.tables import CalculatorTable, ClusterTable, ConstraintTable
from bsmscout.plugin import Bound
from bsmscout.plugin.interface import Interface
from bsmscout.registry import Registry

log = logging.getLogger("bsmscout")


class Inspector(Protocol):
    """Asks calculators about themselves, which can mean running the user's code."""

    def describe(self, table: PluginTable[CalculatorTable]) -> tuple[Interface, InputError | None]:
        """Its interface, and what stands in the way of running it."""

    def discover(self, before: Model, stage: Stage) -> Sequence[str]:
        """The outputs of a stage that shows them only in a trial."""

    def check_cluster(self, table: ClusterTable) -> None:
        """Raise `InputError` if Dask would not take it."""


class Ordering:
    """Builds the `Model`."""

    def __init__(self, source: Source, registry: Registry, space: Space, inspector: Inspector) -> None:
        self.source, self.registry, self.space, self.inspector = source, registry, space, inspector
        self.origins: dict[str, Key] = dict(space.keys)
        """Where each column and file comes from."""
        self.complete = all(name.lower() not in ("calculator", "parameter") for name in source.data)
        """False if a mistake hides some columns, so that no name can be called unknown."""
        self.steps: list[Formula | Stage] = []
        self.stages: list[Stage] = []
        self.constraints: list[PluginTable[ConstraintTable]] = []

    def columns(self) -> list[str]:
        by_kind = {"parameters": 0, "calculators": 1, "derived": 2, "constraints": 3}
        names = [name for name in self.origins if "/" not in name]
        return sorted(names, key=lambda name: by_kind[str(self.origins[name][0])])

    def model(self) -> Model:
        stages = [
            stage for name, table in self.source.table("calculators").items() if (stage := self._stage(name, table))
        ]
        self.stages = stages
        named = {name for stage in stages for name in (*stage.interface.needs, *stage.interface.may_need)}
        for stage in stages:
            stage.interface = replace(stage.interface, needs=(*stage.interface.needs, *self._optional_needs(stage)))
        self._order([*stages, *(step for step in self.space.later if isinstance(step, Formula))])
        for stage in stages:
            for name in self._optional_needs(stage):
                cause = f"it may take '{name}', which was found only by a trial of {dotted(self.origins[name])}"
                self.source.blame(stage.table.key, cause, "List that calculator's outputs.")
        for step in self.space.later:
            key = self.origins[step.name]
            if key[0] == "parameters":
                key = (*key, "range") if isinstance(step, Free) else key
                if self._known(key, step.needs) and self.complete:
                    cause = "a parameter cannot depend on a calculator's output"
                    self.source.blame(key, cause, "Make it a derived column or a constraint.")
        bounds = [
            pair for name, table in self.source.table("constraints").items() if (pair := self._bound(name, table))
        ]
        ready = self._place_constraints([bound for bound, _ in bounds])
        enforced = sorted((bound for bound, enforce in bounds if enforce), key=lambda bound: ready[bound.name])
        gated = [step.name for step in self.steps if isinstance(step, Stage) and step.gated]
        before = {name: sum(ready[bound.name] <= gate for bound in enforced) for gate, name in enumerate(gated)}
        if self.complete:
            self._mind_unused(named.union(*(bound.on for bound, _ in bounds)))
        noted = [bound for bound, enforce in bounds if not enforce]
        return Model(self.space.box, self.columns(), self.steps, enforced, before, noted)

    def _mind_unused(self, named: set[str]) -> None:
        """A parameter that nothing names is probably misspelt. From `--set`, beside a similar name, it surely is."""
        named.update(
            name for step in (*self.space.box.steps, *self.steps) if not isinstance(step, Stage) for name in step.needs
        )
        parameters = self.source.table("parameters")
        tied = {step.name for step in self.space.box.steps if isinstance(step, Formula) and step.needs}
        unused = [name for name in parameters if name not in named and name not in tied]
        for name in self.source.added:
            others = {other.lower(): other for other in parameters if other not in self.source.added}
            if name not in named and (close := difflib.get_close_matches(name.lower(), others, 1, 0.75)):
                cause = "this adds a parameter that nothing uses"
                self.source.blame(("parameters", name), cause, f"Did you mean '{others[close[0]]}'?")
        if unused and not self.source.mistakes and not any("*" in s.interface.may_need for s in self.stages):
            log.warning("No calculator, expression or constraint uses %s. Is the name right?", ", ".join(unused[:20]))

    def _optional_needs(self, stage: Stage) -> list[str]:
        wanted = [
            *stage.interface.may_need,
            *(self.source.table("parameters") if "*" in stage.interface.may_need else ()),
        ]
        there = [name for name in dict.fromkeys(wanted) if self.origins.get(name, stage.table.key) != stage.table.key]
        return [name for name in there if name not in stage.interface.needs and self.origins[name][0] != "constraints"]

    def _claim(self, key: Key, name: str) -> None:
        if name in self.origins:
            cause = f"the column '{name}' also comes from {dotted(self.origins[name])}"
            self.source.blame(key, cause, "Rename one of them.")
        self.origins.setdefault(name, key)

    def _claim_outputs(self, stage: Stage) -> None:
        for name in stage.interface.provides:
            check_column_name(self.source, stage.table.key, name)
        for name in stage.gives:
            self._claim(stage.table.key, name)

    def _known(self, key: Key, names: Sequence[str]) -> bool:
        unknown = [name for name in names if name not in self.origins]
        for name in unknown if self.complete else ():
            kind = "file" if "/" in name else "column"
            alike = [known for known in self.origins if ("/" in known) == ("/" in name)]
            self.source.blame(key, f"there is no {kind} '{name}'", suggest(name, alike))
        return not unknown

    def _stage(self, name: str, given: object) -> Stage | None:
        key = ("calculators", name)
        if not name.replace("-", "_").replace("_", "a").isalnum():
            self.source.blame(key, "a calculator's name is made of letters, digits, - and _", "Rename it.")
        stage = None
        if table := plugin_table(self.source, self.registry, key, CalculatorTable, given):
            with blaming(self.source, key):
                interface, obstacle = self.inspector.describe(table)
                stage = Stage(name, table, interface)
                if obstacle:
                    raise obstacle
        if stage is None:
            self.complete = False
            return None
        for file in stage.table.core.keep_files:
            if file not in stage.interface.provides_files:
                hint = suggest(file, stage.interface.provides_files)
                self.source.blame((*key, "keep_files"), f"it gives no file '{file}'", hint)
        if not stage.interface.discovers:
            self._claim_outputs(stage)
        return stage

    def _order(self, waiting: list[Formula | Stage]) -> None:
        """Formulas as soon as they can be, and gated stages as late."""
        lateness: Callable[[Formula | Stage], int] = lambda step: 1 + step.gated if isinstance(step, Stage) else 0  # noqa: E731
        waiting.sort(key=lateness)
        have = {step.name for step in self.space.box.steps}
        while step := next((step for step in waiting if have.issuperset(step.needs)), None):
            waiting.remove(step)
            if isinstance(step, Stage) and step.interface.discovers:
                self._discover(step)
            self.steps.append(step)
            have.update(step.gives if isinstance(step, Stage) else [step.name])

        keys = [step.table.key if isinstance(step, Stage) else self.origins[step.name] for step in waiting]
        hidden = [step for step in waiting if isinstance(step, Stage) and step.interface.discovers]
        needs: dict[str, list[str]] = {}
        for key, step in zip(keys, waiting, strict=True):
            if key[0] != "parameters" and (not hidden or step in hidden):
                self._known(key, step.needs)
            needs[dotted(key)] = [dotted(self.origins[name]) for name in step.needs if name in self.origins]
        self.complete &= not hidden
        if cycle := find_cycle(needs):
            key = next(key for key in keys if dotted(key) == cycle[0])
            self.source.blame(key, f"a cycle: {' needs '.join(cycle)}", "Define one of them without the others.")

    def _discover(self, stage: Stage) -> None:
        provides: Sequence[str] | None = None
        if not any(
            mistake.key.startswith(("parameters", "derived", "calculators")) for mistake in self.source.mistakes
        ):
            with blaming(self.source, stage.table.key):
                provides = self.inspector.discover(Model(self.space.box, self.columns(), list(self.steps)), stage)
        self.complete &= provides is not None
        stage.interface = replace(stage.interface, provides=tuple(provides or ()))
        self._claim_outputs(stage)

    def _bound(self, name: str, given: object) -> tuple[Bound, bool] | None:
        key = ("constraints", name)
        table = plugin_table(
            self.source, self.registry, key, ConstraintTable, given, self.origins if self.complete else None
        )
        on = given.get("on", name) if isinstance(given, dict) else name
        subjects = [str(text).strip() for text in (on if isinstance(on, list) else [on])]
        on_key = (*key, "on") if isinstance(given, dict) and "on" in given else key
        readable = False
        with blaming(self.source, on_key):
            if not name.strip() or not subjects:
                raise InputError("a constraint needs a name, and a column to be on")
            if on_key == key and not NAME.fullmatch(name):
                raise InputError(
                    f'without `on`, the key must be a column\'s name. Write on = "{name}" if that is meant'
                )
            needs = [need for text in subjects for need in Expression(text).names]
            if flags := [need for need in needs if self.origins.get(need, " ")[0] == "constraints"]:
                raise InputError(f"a constraint cannot be on '{flags[0]}', which is another's result")
            readable = self._known(on_key, needs)
        if table is None:
            return None
        self.constraints.append(table)
        if subjects and len(subjects) != table.plugin.arity:
            cause = f"'{table.core.use}' is a constraint on {table.plugin.arity} column(s), not {len(subjects)}"
            self.source.blame(on_key, cause, "List that many in 'on'.")
        if not table.core.enforce:
            check_column_name(self.source, key, f"pass_{name}")
            self._claim(key, f"pass_{name}")
        if table.given.keys() == given.keys() - ConstraintTable.model_fields.keys():  # type: ignore[attr-defined]
            with blaming(self.source, key):
                bound = Bound(name, tuple(subjects), table.plugin(table.options), table.core.weight)
                return (bound, table.core.enforce) if readable else None
        return None

    def _place_constraints(self, bounds: list[Bound]) -> dict[str, int]:
        """Add the formulas that constraints are on. Returns how many gated stages must come before each constraint."""
        gates: dict[str, int] = {}
        ends = [0]  # where in `steps` each gated stage stands
        for place, step in enumerate(self.steps):
            if isinstance(step, Stage) and step.gated:
                ends.append(place)
            gates.update(dict.fromkeys(step.gives if isinstance(step, Stage) else [step.name], len(ends) - 1))
        ends = [*ends[1:], len(self.steps)]
        subjects = {text: Expression(text) for bound in bounds for text in bound.on}
        gate = {
            text: max((gates.get(name, 0) for name in subject.names), default=0) for text, subject in subjects.items()
        }
        for text in sorted(subjects.keys() - self.origins.keys(), key=lambda text: (-gate[text], text)):
            self.steps.insert(ends[gate[text]], Formula(text, subjects[text]))
        return {bound.name: max(gate[text] for text in bound.on) for bound in bounds if bound.on}
