"""What every command that runs calculators starts with. All refusals come before a byte is written."""

import platform
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from bsmscout.display import Display, displaying
from bsmscout.engine.inspection import PoolInspector
from bsmscout.engine.novelty import Densities, Density
from bsmscout.engine.sampler_setup import make_sampler
from bsmscout.engine.search import Search
from bsmscout.manifest.checking import blaming
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.planning import make_plan
from bsmscout.manifest.reading import ManifestLike, Settings, read_source
from bsmscout.manifest.source import Source
from bsmscout.plugin import Floats
from bsmscout.registry import Registry
from bsmscout.store.record import Record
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
