"""Checking `[likelihood]`. Each term is a step of the model, so that constraints and derived columns can use it."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bsmscout.errors import InputError
from bsmscout.expression import NAME, Expression
from bsmscout.manifest.box import Formula
from bsmscout.manifest.checking import PluginTable, blaming, plugin_table
from bsmscout.manifest.source import Key, Source
from bsmscout.manifest.space import Space
from bsmscout.manifest.tables import LikelihoodTable
from bsmscout.plugin import CHI2_TOTAL, Columns, Floats, Likelihood, Term
from bsmscout.registry import Registry

NUISANCE_WIDTH = 10
"""The box of a nuisance parameter, in standard deviations."""


@dataclass(frozen=True)
class TermStep(Formula):
    """The column `chi2_NAME`. Its `expression` is only the term's first input."""

    term: Term

    @property
    def needs(self) -> Sequence[str]:
        return list(dict.fromkeys(name for each in self.term.inputs for name in each.names))

    def values(self, columns: Columns) -> Floats:
        return self.term.chi2(columns)


class _Total(Likelihood):
    def chi2(self, *columns: Floats) -> Floats:
        return functools.reduce(np.add, columns)


class _Nuisance(Likelihood):
    size = 1

    def residuals(self, *columns: Floats) -> Floats:
        mean, deviation = self.options
        return (columns[0][None] - mean) / deviation


def sampler_table(source: Source) -> dict[str, Any]:
    """`[sampler]`, with the default of a fit."""
    return ({"use": "profile"} if source.table("likelihood") else {}) | source.table("sampler")


def read_likelihood(
    source: Source, registry: Registry, space: Space, normals: Mapping[str, tuple[float, float]]
) -> tuple[list[Term], list[PluginTable[LikelihoodTable]]]:
    """Add the chi2 columns to `space`. `normals` has the mean and standard deviation of each nuisance parameter."""
    if not source.table("likelihood"):
        return [], []
    terms: dict[str, Term] = {}
    tables = []
    for name, given in source.table("likelihood").items():
        key = ("likelihood", name)
        terms[name] = _term(name, _Nuisance((0, 1), (next(iter(space.keys), name),)))  # stands in after a mistake
        with blaming(source, key):
            if name == "total" or not NAME.fullmatch(f"chi2_{name}"):
                raise InputError(f"'{name}' cannot name a term. Use letters, digits and _, and not 'total'")
            if name in normals:
                raise InputError(f"the nuisance parameter '{name}' has a term of this name already. Choose another")
            if table := _table(source, registry, key, given):
                on = table.plugin.predictions(name, table.core.on or (), table.options, source.table("calculators"))
                terms[name] = _term(name, table.plugin(table.options, tuple(text.strip() for text in on)))
                tables.append(table)
    log_norm = math.log(NUISANCE_WIDTH / math.sqrt(2 * math.pi))
    for name, normal in normals.items():
        terms.setdefault(name, _term(name, _Nuisance(normal, (name,)), log_norm))
    named = [term for term in terms.values() if NAME.fullmatch(term.column) and term.column != CHI2_TOTAL]
    total = [_term("total", _Total(None, tuple(term.column for term in named)))] if named else []
    for term in [*named, *total]:
        key = ("likelihood", term.name)
        if term.column in space.keys:
            source.blame(key, f"its column '{term.column}' is defined elsewhere too", "Rename one of them.")
            continue
        space.keys[term.column] = key
        space.later.append(TermStep(term.column, term.inputs[0], term))
    return named, tables


def _table(source: Source, registry: Registry, key: Key, given: object) -> PluginTable[LikelihoodTable] | None:
    if not isinstance(given, dict):
        raise InputError(f"expected a table, found {given!r}. Write {key[-1]} = {{ value = 1.0, error = 0.1 }}")
    before = len(source.mistakes)
    table = plugin_table(source, registry, key, LikelihoodTable, given)
    return table if len(source.mistakes) == before else None


def _term(name: str, likelihood: Likelihood, log_norm: float = 0.0) -> Term:
    inputs = tuple(Expression(text) for text in (*likelihood.on, *likelihood.needs))
    if not any(each.names for each in inputs):
        raise InputError("it reads no column. Name the prediction under `on`")
    return Term(name, likelihood, inputs, log_norm)
