"""Everything that can refuse a manifest, done before a point is evaluated or a byte is written."""

import platform
import sys
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from bsmscout.engine.inspection import CrewInspector
from bsmscout.engine.novelty import Densities, Density
from bsmscout.engine.search import Search, make_sampler
from bsmscout.manifest.checking import blaming
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.planning import make_plan
from bsmscout.manifest.source import Source
from bsmscout.plugin import Floats
from bsmscout.registry import Registry
from bsmscout.store.folder import FORMAT

_LIBRARIES = ("bsmscout", "numpy", "numba", "scipy", "pyarrow", "optuna", "cma", "pyod")


@dataclass
class Prepared:
    source: Source
    plan: Plan
    search: Search
    seeds: dict[str, Floats] | None
    about: dict[str, Any]
    """The part of the summary that is known beforehand."""


def prepare(source: Source, registry: Registry, inspector: CrewInspector) -> Prepared:
    plan = make_plan(source, registry, inspector)
    seeds = None
    if plan.seeds:
        from bsmscout.engine.seeds import choose_seeds

        with blaming(source, ("seeds",)):
            seeds = choose_seeds(plan, plan.seeds, registry)
        source.refuse_if_mistaken()
    with blaming(source, ("sampler",)):
        sampler = make_sampler(plan, seeds)
    densities = []
    for index, novelty in enumerate(plan.novelty):
        with blaming(source, novelty.table.key):
            densities.append(Density(plan, index))
    source.refuse_if_mistaken()
    return Prepared(source, plan, Search(plan, sampler, Densities(densities)), seeds, _about(plan, registry))


def _about(plan: Plan, registry: Registry) -> dict[str, Any]:
    stages = plan.model.stages
    plugins = [plan.sampler.plugin, *(n.table.plugin for n in plan.novelty), *(stage.table.plugin for stage in stages)]
    versions = {"python": platform.python_version(), **registry.versions}
    versions.update((name, version(name)) for name in _LIBRARIES if name in sys.modules)
    for stage in stages:
        versions.update((str(name), str(text)) for name, text in stage.interface.versions.items())
    return {
        "format": FORMAT,
        "sampler": plan.sampler.core.use,
        "seed": plan.run.seed,
        "keep": plan.run.keep,
        "unbiased": plan.sampler.plugin.unbiased,
        "extendable": plan.sampler.plugin.extendable,
        "versions": versions,
        "citations": list(dict.fromkeys(entry for plugin in plugins for entry in plugin.citations)),
    }
