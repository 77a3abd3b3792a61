"""What every command that runs calculators starts with. All refusals come before a byte is written."""

import functools
import platform
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bsmscout.display import Display, displaying
from bsmscout.engine.inspection import PoolInspector
from bsmscout.engine.novelty import Densities, Density
from bsmscout.engine.sampler_setup import make_sampler
from bsmscout.engine.search import Search
from bsmscout.manifest.changes import MACHINE
from bsmscout.manifest.checking import blaming
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.planning import make_plan
from bsmscout.manifest.reading import ManifestLike, Settings, read_source
from bsmscout.manifest.resolved import SEEDS, calculator_options, resolve, to_toml
from bsmscout.manifest.source import Source
from bsmscout.plugin import Columns, Floats
from bsmscout.registry import Registry
from bsmscout.store.commits import replace_file
from bsmscout.store.inputs import Inputs
from bsmscout.store.parquet import write_parquet
from bsmscout.store.record import Record
from bsmscout.text_codes import number_texts
from bsmscout.workers.pools import Pools

_LIBRARIES = ("bsmscout", "numpy", "numba", "scipy", "pyarrow", "optuna", "cma", "pyod")


@dataclass
class Session:
    """The display, workers, plugins and manifest of one command."""

    display: Display
    pools: Pools
    registry: Registry
    source: Source

    def plan(self, earlier: Record | None = None) -> Plan:
        """Check the manifest, which starts its calculators."""
        return make_plan(self.source, self.registry, PoolInspector(self.pools, earlier))

    def search(self, plan: Plan) -> Search:
        """Build the sampler and the detectors, which may still refuse their options."""
        seeds: dict[str, Floats] | None = None
        if plan.seeds:
            from bsmscout.seeds import choose_seeds  # loads pandas

            with blaming(self.source, ("seeds",)):
                seeds = choose_seeds(plan, plan.seeds, self.registry)
            self.source.refuse_if_mistaken()
        with blaming(self.source, ("sampler",)):
            sampler = make_sampler(plan, seeds)
        densities = []
        for index, novelty in enumerate(plan.novelty):
            with blaming(self.source, novelty.table.key):
                densities.append(Density(plan, index))
        self.source.refuse_if_mistaken()
        return Search(plan, sampler, Densities(densities), seeds)

    def join_cluster(self, plan: Plan) -> None:
        """If the plan has one. It is contacted only once there is work for it."""
        if plan.cluster:
            from bsmscout.engine.worker_checks import join_cluster  # loads Dask

            join_cluster(self.pools, plan)

    def start_folder(self, folder: Path, plan: Plan, seeds: Columns | None, origins: Mapping[Path, Path]) -> Record:
        """Write the manifest, the inputs and the record. `origins` leads from copies to the user's own files."""
        inputs = Inputs(folder)
        tables = resolve(self.source, plan, inputs)
        record, text = Record(folder, resolve(self.source, plan, Inputs(folder, MACHINE))), to_toml(tables)
        for stage in plan.model.stages:
            record.add_outputs(stage.name, stage.interface.provides, stage.outputs)
        inputs.copy()
        for name, origin in inputs.origins.items():
            record.add_input(name, str(origins.get(origin, origin)))
        if seeds is not None:
            texts = {name: number_texts(x) for name, x in seeds.items() if plan.axes[name].kind == "text"}
            replace_file(folder / SEEDS, functools.partial(write_parquet, columns={**seeds, **texts}))
            record.add_input(SEEDS)
        record.write(text)
        self.pools.use_copies(calculator_options(tables, folder), record.origins)
        return record

    def versions(self) -> dict[str, Any]:
        """Of Python, and of the packages that have been loaded."""
        libraries = {name: version(name) for name in _LIBRARIES if name in sys.modules}
        return {"python": platform.python_version(), **self.registry.versions, **libraries}


@contextmanager
def open_session(
    manifest: ManifestLike, settings: Settings, workers: int | None, quiet: bool, plugins: Iterable[object]
) -> Iterator[Session]:
    with displaying(quiet) as display, Pools(workers) as pools:
        registry = Registry(plugins)
        yield Session(display, pools, registry, read_source(manifest, settings, registry))
