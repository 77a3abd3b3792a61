"""The plan: a manifest that has been checked, in the form that the engine runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bsmscout.manifest.box import Box, Formula
from bsmscout.manifest.checking import PluginTable
from bsmscout.manifest.planes import Plane, choose_planes
from bsmscout.manifest.tables import (
    CalculatorTable,
    ClusterTable,
    ConstraintTable,
    LikelihoodTable,
    LossTable,
    NoveltyTable,
    ReportTable,
    RunTable,
    SamplerTable,
    SeedsTable,
)
from bsmscout.plugin import Axis, Bound, Floats, Ints, Term, Variable
from bsmscout.plugin.interface import Interface


@dataclass
class Stage:
    """A calculator at its place in the order."""

    name: str
    table: PluginTable[CalculatorTable]
    interface: Interface
    named: tuple[str, ...]
    """The columns that its calculator asked for, with "*" for all parameters."""
    arguments: tuple[Variable, ...] = ()
    """What it gets, under the names that it asked for. `interface.needs` has their columns."""
    outputs: tuple[Variable, ...] = ()
    """Those of its outputs that are not one real number. `interface.provides` has their columns."""
    handed_on: tuple[str, ...] = ()
    """Those of its files that a later stage needs whole."""

    @property
    def whole_files(self) -> tuple[str, ...]:
        return (*self.handed_on, *self.table.core.keep_files)

    @property
    def gated(self) -> bool:
        return self.table.core.when == "others-pass"

    @property
    def needs(self) -> tuple[str, ...]:
        return (*self.interface.needs, *self.interface.needs_files)

    @property
    def gives(self) -> tuple[str, ...]:
        return (*self.interface.provides, *(f"{self.name}/{file}" for file in self.interface.provides_files))


@dataclass
class Model:
    """The box, the calculators, the formulas and the bounds: all that decides a point's columns and status."""

    box: Box
    columns: list[str]
    """The stored columns after the bookkeeping ones: parameters, observables, derived values, then `pass_` flags."""
    steps: list[Formula | Stage] = field(default_factory=list)
    """What follows the box, in order."""
    bounds: list[Bound] = field(default_factory=list)
    """The enforced constraints, in the order in which they can be tested."""
    known_before: dict[str, int] = field(default_factory=dict)
    """For each gated stage, how many of `bounds` can be tested before it."""
    noted: list[Bound] = field(default_factory=list)
    """The constraints with `enforce = false`."""

    @property
    def stages(self) -> list[Stage]:
        return [step for step in self.steps if isinstance(step, Stage)]

    @property
    def kept_files(self) -> list[str]:
        """Each "calculator/file" that is kept for the valid points."""
        return [f"{stage.name}/{file}" for stage in self.stages for file in stage.table.core.keep_files]

    @property
    def flags(self) -> list[str]:
        return [f"pass_{bound.name}" for bound in self.noted]

    @property
    def outputs(self) -> list[Variable]:
        """Those of the calculators that are not one real number."""
        return [variable for stage in self.stages for variable in stage.outputs]

    @property
    def variables(self) -> dict[str, Variable]:
        """The parameters and outputs that are not one real number."""
        return {**self.box.variables, **{variable.name: variable for variable in self.outputs}}

    @cached_property
    def stored(self) -> dict[str, type]:
        """The type under which each of `columns` is stored. Only text and floats can be missing."""
        kinds: dict[str, type] = dict.fromkeys(self.columns, np.float64) | dict.fromkeys(self.flags, np.bool_)
        free = set(self.box.names)
        for variable in self.variables.values():
            if variable.kind == "text":
                kinds.update(dict.fromkeys(variable.columns, str))
            elif variable.kind == "integer":
                kinds.update((name, np.int64) for name in variable.columns if name in free)
        return kinds

    @property
    def versions(self) -> dict[str, str]:
        """Of the calculators' programs and data."""
        return {str(name): str(text) for stage in self.stages for name, text in stage.interface.versions.items()}

    @property
    def exclusion_reasons(self) -> list[str]:
        """The `reason` of a valid point, and of one that each bound excludes."""
        return ["", *(bound.name for bound in self.bounds)]

    @property
    def weights(self) -> Floats:
        return np.array([bound.weight for bound in self.bounds], dtype=float)

    @cached_property
    def rows(self) -> dict[str, int]:
        """Each column's row in a batch: the stored ones, then the expressions that constraints are on."""
        names = dict.fromkeys([*self.columns, *(step.name for step in self.steps if isinstance(step, Formula))])
        return {name: row for row, name in enumerate(names)}

    def rows_of(self, names: Sequence[str]) -> slice | Ints:
        """A slice where it can be, which saves a copy."""
        rows = [self.rows[name] for name in names]
        consecutive = bool(rows) and rows == list(range(rows[0], rows[0] + len(rows)))
        return slice(rows[0], rows[-1] + 1) if consecutive else np.array(rows, dtype=np.int64)


@dataclass
class Novelty:
    """A novelty detector's table, and the columns that it looks at."""

    table: PluginTable[NoveltyTable]
    focus: list[str]


@dataclass
class Plan:
    """A checked manifest, with every default filled in. It has the model, and says how to search it."""

    model: Model
    axes: dict[str, Axis]
    constraints: list[PluginTable[ConstraintTable]]
    sampler: PluginTable[SamplerTable]
    novelty: list[Novelty]
    loss: LossTable
    run: RunTable
    report: ReportTable
    seeds: SeedsTable | None
    cluster: ClusterTable | None
    terms: list[Term]
    likelihood: list[PluginTable[LikelihoodTable]]

    @property
    def planes(self) -> list[Plane]:
        """Those that the sampler fills: by its own option `planes`, or else by `[report]`, or else the default ones."""
        named = getattr(self.sampler.options, "planes", None) or self.report.planes
        return choose_planes(named, self.model.box.names, [table.core.on for table in self.constraints], self.axes)

    @property
    def budgets(self) -> Ints:
        """The evaluations of each run."""
        return shared_out(self.run.evaluations, self.run.runs)

    @property
    def citations(self) -> list[str]:
        tables: list[PluginTable[Any]] = [self.sampler, *(novelty.table for novelty in self.novelty), *self.likelihood]
        sources = [*(table.plugin for table in tables), *(stage.interface for stage in self.model.stages)]
        return list(dict.fromkeys(entry for source in sources for entry in source.citations))

    def seed(self, *stream: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.run.seed, spawn_key=stream)


def shared_out(evaluations: int, runs: int) -> Ints:
    """Equal shares. The first runs take the remainder."""
    return evaluations // runs + (np.arange(runs) < evaluations % runs)
