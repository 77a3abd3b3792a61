"""All the workers of one scan."""

import logging
import math
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bsmscout.errors import InputError
from bsmscout.manifest.plan import Plan
from bsmscout.plugin import CalculatorContext
from bsmscout.plugin.interface import Interface
from bsmscout.workers.dispatch import Dispatcher, Lane
from bsmscout.workers.hosting import Host
from bsmscout.workers.messages import Spec
from bsmscout.workers.nursery import Nursery
from bsmscout.workers.processes import Processes
from bsmscout.workers.threads import Threads

log = logging.getLogger("bsmscout")

MAX_WORKERS = 512


def allowed_cores() -> int:
    """The cores that this job may use, by its affinity, its container and its queue."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with suppress(OSError, ValueError):  # no such file, or "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        limits.append(math.ceil(int(quota) / int(period)))
    for name in ("SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK", "NCPUS", "NSLOTS", "LSB_DJOB_NUMPROC"):
        if os.environ.get(name, "").isdigit():
            limits.append(int(os.environ[name]))
    return max(1, min(limits))


class _DriverContext(CalculatorContext):
    @contextmanager
    def preparing(self, message: str) -> Iterator[None]:
        log.info("%s: %s", self.name, message)
        yield


class Crew(ExitStack):
    """Starts each calculator's first worker, and ends them all on exit."""

    def __init__(self, workers: int | None) -> None:
        super().__init__()
        if workers is not None and not 1 <= workers <= MAX_WORKERS:
            raise InputError(f"the number of workers must be from 1 to {MAX_WORKERS}, not {workers}")
        self.automatic = workers is None
        self.width = workers or allowed_cores()
        self.dispatchers: dict[str, Dispatcher] = {}
        self.specs: dict[str, Spec] = {}
        self._nursery = Nursery()
        self.callback(self._nursery.close)

    def hire(self, spec: Spec) -> tuple[Interface, InputError | None]:
        """The calculator's interface, and what stands in the way of running it."""
        executor: Threads | Processes
        if spec.plugin.runs_in == "thread" and spec.timeout is None:
            scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bsmscout-")))
            host = Host(spec, _DriverContext(spec.name, scratch, spec.origins))
            executor, shortest = Threads(host, self.width), 3e-4
            interface, obstacle = host.interface, host.obstacle
        else:
            executor, shortest = Processes(spec, self._nursery), 1e-3
        self.callback(executor.close)
        if isinstance(executor, Processes):
            interface, obstacle = executor.describe()
        lane = Lane(executor, lambda: self.width, shortest)
        self.specs[spec.name] = spec
        self.dispatchers[spec.name] = Dispatcher(spec.name, lane, interface.block, self.automatic)
        return interface, obstacle

    def join_cluster(self, plan: Plan) -> None:
        """If the plan has one."""
        if plan.cluster:
            from bsmscout.workers.cluster import join_cluster

            join_cluster(self, plan)

    def use_copies(self, options: Mapping[str, dict[str, Any]], origins: Mapping[Path, Path]) -> None:
        """From now on, new workers read the scan's own copies of the input files, which nobody edits."""
        for name, dispatcher in self.dispatchers.items():
            self.specs[name] = replace(self.specs[name], options=options[name], origins=origins)
            if isinstance(dispatcher.local.executor, Processes):
                dispatcher.local.executor.spec = self.specs[name]
