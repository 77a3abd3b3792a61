"""From a manifest's tables to a plan, or to every mistake in them."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from bsmscout.errors import suggest
from bsmscout.manifest.bounds import read_bounds
from bsmscout.manifest.checking import PluginTable, blaming, check_table_names, plugin_table, validate
from bsmscout.manifest.likelihood import read_likelihood, sampler_table
from bsmscout.manifest.ordering import Inspector, Ordering
from bsmscout.manifest.origins import Origins
from bsmscout.manifest.plan import Model, Novelty, Plan
from bsmscout.manifest.source import Key, Source
from bsmscout.manifest.space import read_axes, read_space
from bsmscout.manifest.tables import (
    ClusterTable,
    LossTable,
    NoveltyTable,
    ReportTable,
    RunTable,
    SamplerTable,
    SeedsTable,
)
from bsmscout.manifest.text_use import check_text_use
from bsmscout.manifest.unused import warn_of_unused
from bsmscout.plugin import Axis
from bsmscout.registry import Registry

FEW_WORKERS = 4
"""Up to this many workers lose little time in waiting for the end of each batch."""


def make_plan(source: Source, registry: Registry, inspector: Inspector) -> Plan:
    """Raises `ManifestError`."""
    check_table_names(source)
    space = read_space(source, registry)
    terms, likelihood = read_likelihood(source, registry, space, space.normals)
    origins = Origins(source, space.keys, space.box.variables.values())
    steps = Ordering(source, registry, space, origins, inspector).read()
    model, constraints = read_bounds(source, registry, origins, space.box, steps)
    axes = read_axes(source, registry, space, model.columns if origins.complete else None, model.outputs)
    columns = axes if origins.complete else None
    if origins.complete:
        warn_of_unused(source, model)
        check_text_use(source, model, origins, axes)

    def own(name: str, kind: Any) -> Any:
        return validate(source, (name,), kind, source.table(name), columns) or kind()

    run, loss, report = own("run", RunTable), own("loss", LossTable), own("report", ReportTable)
    seeds = own("seeds", SeedsTable) if "seeds" in source.data else None
    if seeds and seeds.focus:
        seeds = seeds.model_copy(update={"focus": _focus(source, ("seeds",), seeds.focus, model, columns)})
    source.table("cluster").pop("own_folders", None)  # earlier releases saved it, and every worker has its own now
    cluster = own("cluster", ClusterTable) if "cluster" in source.data else None
    if cluster:
        with blaming(source, ("cluster",)):
            inspector.check_cluster(cluster)
    if run.evaluations < run.runs:
        cause = f"{run.evaluations} evaluations cannot be shared by {run.runs} runs"
        source.blame(("run", "evaluations"), cause, "Raise it, or lower run.runs.")

    novelty = []
    for name, given in source.table("novelty").items():
        if table := plugin_table(source, registry, ("novelty", name), NoveltyTable, given, columns):
            novelty.append(Novelty(table, _focus(source, table.key, table.core.focus, model, columns)))
    if sampler := plugin_table(source, registry, ("sampler",), SamplerTable, sampler_table(source), columns):
        loss = _suit_sampler(source, sampler, loss)
    source.refuse_if_mistaken()
    assert sampler is not None

    batch = run.batch or sampler.plugin.default_batch(run.evaluations, run.runs, len(model.box.names))
    many = cluster is not None or inspector.workers > FEW_WORKERS
    order = run.order or ("arrival" if many and run.seed is None else "fixed")
    seed = secrets.randbits(32) if run.seed is None else run.seed
    run = run.model_copy(update={"seed": seed, "batch": int(batch), "order": order})
    return Plan(model, axes, constraints, sampler, novelty, loss, run, report, seeds, cluster, terms, likelihood)


def _focus(
    source: Source, key: Key, names: Sequence[str], model: Model, columns: Mapping[str, Axis] | None
) -> list[str]:
    groups = {"parameters": model.box.names, "constrained": [text for bound in model.bounds for text in bound.on]}
    focus: list[str] = []
    for name in names:
        if columns is not None and name not in columns and name not in groups:
            source.blame((*key, "focus"), f"there is no column '{name}'", suggest(name, [*groups, *columns]))
        elif columns is not None and name in columns:
            with blaming(source, (*key, "focus")):
                columns[name].require_coordinates()
        focus.extend([name] if name in model.columns else groups.get(name, [name]))
    if not focus and not source.mistakes:
        source.blame((*key, "focus"), "it names no column", "Add a constraint, or choose another focus.")
    return list(dict.fromkeys(focus))


def _suit_sampler(source: Source, sampler: PluginTable[SamplerTable], loss: LossTable) -> LossTable:
    """Refuse what the sampler cannot use, and fill in its defaults."""
    plugin, name = sampler.plugin, sampler.core.use
    for table, taken in (("novelty", plugin.takes_novelty), ("seeds", plugin.takes_seeds)):
        if not taken and (source.table(table) or (table == "seeds" and table in source.data)):
            hint = f"Remove it (--set {table}=false), or choose a sampler such as cmaes."
            source.blame((table,), f"the sampler '{name}' cannot use [{table}]", hint)
    filled = {}
    heeded = {"scale": plugin.scales, "aggregate": plugin.aggregates, "transform": plugin.transforms}
    for option, allowed in heeded.items():
        filled[option] = getattr(loss, option) or allowed[0]
        if filled[option] not in allowed:
            cause = f"the sampler '{name}' cannot use '{filled[option]}'"
            source.blame(("loss", option), cause, f"It takes: {', '.join(allowed)}.")
    return loss.model_copy(update=filled)
