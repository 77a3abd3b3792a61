"""Checking `[calculators]`, and putting them and the later formulas in the order that their columns demand."""

import heapq
from collections import defaultdict
from dataclasses import replace
from typing import Protocol

from bsmscout.errors import InputError, suggest
from bsmscout.expression import plain_name
from bsmscout.manifest.box import Formula, Free
from bsmscout.manifest.checking import RESERVED, PluginTable, blaming, check_column_name, plugin_table
from bsmscout.manifest.origins import Origins
from bsmscout.manifest.plan import Model, Stage
from bsmscout.manifest.source import Source, dotted
from bsmscout.manifest.space import Space, find_cycle
from bsmscout.manifest.tables import CalculatorTable, ClusterTable
from bsmscout.plugin import Discovery, FunctionCalculator
from bsmscout.plugin.interface import Interface
from bsmscout.plugin.variables import variables_of
from bsmscout.registry import Registry


class Inspector(Protocol):
    """The way in which planning asks calculators about themselves, which can mean running the user's code."""

    @property
    def workers(self) -> int:
        """How many run on this machine."""

    def describe(self, table: PluginTable[CalculatorTable]) -> tuple[Interface, InputError | None]:
        """Its interface, and what stands in the way of running it."""

    def discover(self, before: Model, stage: Stage) -> Discovery | str:
        """The outputs of a stage, from a trial. If only their kinds were sought in vain, the reason."""

    def check_cluster(self, table: ClusterTable) -> None:
        """Raise `InputError` if Dask would not take it."""


def _needs_trial(stage: Stage) -> bool:
    unusual = any(argument.shape or argument.kind in ("complex", "text") for argument in stage.arguments)
    interface = stage.interface
    return (
        interface.discovers
        or interface.discovers_kinds
        or (unusual and issubclass(stage.table.plugin, FunctionCalculator))
    )


class Ordering:
    """Reads the calculators, and orders them and the formulas that need their outputs."""

    def __init__(
        self, source: Source, registry: Registry, space: Space, origins: Origins, inspector: Inspector
    ) -> None:
        self.source, self.registry, self.space = source, registry, space
        self.origins, self.inspector = origins, inspector
        self.steps: list[Formula | Stage] = []

    def read(self) -> list[Formula | Stage]:
        """The calculators and the formulas that follow the box, in order."""
        each = (self._stage(name, table) for name, table in self.source.table("calculators").items())
        stages = [stage for stage in each if stage]
        whole = {file for stage in stages if stage.interface.needs_whole_files for file in stage.interface.needs_files}
        for stage in stages:
            stage.handed_on = tuple(file for file in stage.interface.provides_files if f"{stage.name}/{file}" in whole)
            stage.interface = replace(stage.interface, needs=(*stage.interface.needs, *self._optional_needs(stage)))
        self._order([*stages, *(step for step in self.space.later if isinstance(step, Formula))])
        for stage in stages:
            for name in self._optional_needs(stage):
                home = dotted(self.origins.home(name) or ())
                cause = f"it may take '{name}', which was found only by a trial of {home}"
                self.source.blame(stage.table.key, cause, "List or describe that calculator's outputs.")
        for step in self.space.later:
            key = self.origins[step.name]
            if key[0] == "parameters":
                key = (*key, "range") if isinstance(step, Free) else key
                if self.origins.require(key, step.needs) and self.origins.complete:
                    cause = "a parameter cannot depend on a calculator's output"
                    self.source.blame(key, cause, "Make it a derived column or a constraint.")
        return self.steps

    def _optional_needs(self, stage: Stage) -> list[str]:
        wanted = [*stage.interface.may_need, *(self.space.arguments if "*" in stage.interface.may_need else ())]
        taken = {*stage.interface.needs, *(argument.name for argument in stage.arguments)}
        homes = {name: self.origins.home(name) for name in wanted if name not in taken}
        return [name for name, home in homes.items() if home and home != stage.table.key and home[0] != "constraints"]

    def _settle_arguments(self, stage: Stage) -> None:
        """From now on, the stage's `needs` are columns: an array stands there as its entries."""
        stage.arguments = tuple(map(self.origins.variable, stage.interface.needs))
        columns = dict.fromkeys(name for argument in stage.arguments for name in argument.columns)
        stage.interface = replace(stage.interface, needs=tuple(columns))

    def _claim_outputs(self, stage: Stage) -> None:
        for name in (variable.name for variable in variables_of(stage.interface.provides, stage.outputs)):
            column = f"{name}_out" if name in RESERVED else plain_name(name)
            rename = f'Name its column in this table, as in outputs = {{ {column} = "{name}" }}.'
            check_column_name(
                self.source, stage.table.key, name, rename if issubclass(stage.table.plugin, FunctionCalculator) else ""
            )
        for variable in stage.outputs:
            if variable.name not in variable.columns:
                self.origins.refuse_taken(stage.table.key, variable.name)
        for name in stage.gives:
            self.origins.claim(stage.table.key, name)
        for variable in stage.outputs:
            self.origins.declare(variable)

    def _stage(self, name: str, given: object) -> Stage | None:
        key = ("calculators", name)
        if not name.replace("-", "_").replace("_", "a").isalnum():
            self.source.blame(key, "a calculator's name is made of letters, digits, - and _", "Rename it.")
        stage = None
        if table := plugin_table(self.source, self.registry, key, CalculatorTable, given):
            with blaming(self.source, key):
                interface, obstacle = self.inspector.describe(table)
                stage = Stage(
                    name, table, interface, (*interface.needs, *interface.may_need), outputs=interface.variables
                )
                if obstacle:
                    raise obstacle
        if stage is None:
            self.origins.complete = False
            return None
        for file in stage.table.core.keep_files:
            if file not in stage.interface.provides_files:
                hint = suggest(file, stage.interface.provides_files)
                self.source.blame((*key, "keep_files"), f"it gives no file '{file}'", hint)
        if not stage.interface.discovers:
            self._claim_outputs(stage)
            self.origins.untried.update(dict.fromkeys(interface.provides if interface.discovers_kinds else (), ""))
        return stage

    def _order(self, waiting: list[Formula | Stage]) -> None:
        """Place each formula as early as it can be computed, and each gated stage as late."""
        waiting.sort(key=lambda step: 1 + step.gated if isinstance(step, Stage) else 0)
        have = {step.name for step in self.space.box.steps}
        arrays = self.space.box.variables.keys()  # only a calculator can take a whole one
        lacking = {
            place: set(step.needs) - have - (arrays if isinstance(step, Stage) else set())
            for place, step in enumerate(waiting)
        }
        users = defaultdict(list)
        for place, name in ((place, name) for place, names in lacking.items() for name in names):
            users[name].append(place)
        ready = [place for place, names in lacking.items() if not names]
        while ready:
            del lacking[place := heapq.heappop(ready)]
            given = [(step := waiting[place]).name]
            if isinstance(step, Stage):
                self._settle_arguments(step)
                if _needs_trial(step):
                    self._discover(step)
                given = [*step.gives, *(variable.name for variable in step.outputs)]
            self.steps.append(step)
            for name in given:
                for user in users.pop(name, ()):
                    if isinstance(waiting[user], Formula) and name not in self.origins:
                        continue
                    lacking[user].remove(name)
                    if not lacking[user]:
                        heapq.heappush(ready, user)
        self._blame_stuck([waiting[place] for place in lacking])

    def _blame_stuck(self, waiting: list[Formula | Stage]) -> None:
        keys = [step.table.key if isinstance(step, Stage) else self.origins[step.name] for step in waiting]
        hidden = [step for step in waiting if isinstance(step, Stage) and step.interface.discovers]
        needs: dict[str, list[str]] = {}
        for key, step in zip(keys, waiting, strict=True):
            if key[0] != "parameters" and (not hidden or step in hidden):
                arrays = self.origins.variables if isinstance(step, Stage) else ()
                self.origins.require(key, [name for name in step.needs if name not in arrays])
            needs[dotted(key)] = [dotted(home) for home in map(self.origins.home, step.needs) if home]
        self.origins.complete &= not hidden
        if cycle := find_cycle(needs):
            key = next(key for key in keys if dotted(key) == cycle[0])
            self.source.blame(key, f"a cycle: {' needs '.join(cycle)}", "Define one of them without the others.")

    def _discover(self, stage: Stage) -> None:
        found: Discovery | str = ""
        if not any(
            mistake.key.startswith(("parameters", "derived", "calculators")) for mistake in self.source.mistakes
        ):
            with blaming(self.source, stage.table.key):
                found = self.inspector.discover(Model(self.space.box, self.origins.columns(), list(self.steps)), stage)
        names = stage.interface.provides
        if isinstance(found, str):
            self.origins.complete &= not stage.interface.discovers
            self.origins.untried.update(dict.fromkeys(self.origins.untried.keys() & names, found))
            return
        stage.interface, stage.outputs = replace(stage.interface, provides=found.columns), found.variables
        if stage.interface.discovers:
            self._claim_outputs(stage)
        for name in names:
            self.origins.untried.pop(name, None)
        for output in () if stage.interface.discovers else stage.outputs:
            if output.name in self.origins and output.name not in output.columns:
                self.origins.split(output.name, output.columns)
            self.origins.declare(output)
