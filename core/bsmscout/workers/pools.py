"""All the workers of one scan."""

import logging
import resource
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from bsmscout.errors import InputError
from bsmscout.plugin import CalculatorContext, FunctionCalculator
from bsmscout.store.watchlist import Usage
from bsmscout.workers.cores import allowed_cores
from bsmscout.workers.fork_server import ForkServer
from bsmscout.workers.host import Description, Host
from bsmscout.workers.messages import Executor, FilePolicy, Spec
from bsmscout.workers.process_pool import ProcessPool
from bsmscout.workers.thread_pool import ThreadPool

log = logging.getLogger("bsmscout")

MAX_WORKERS = 2048


@dataclass(frozen=True)
class Isolation:
    """What a scan does about calculators whose results were found to depend on more than the point."""

    singly: Sequence[str] = ()
    """The vectorized calculators that get one point in each call."""
    serial: bool = False
    """One point at a time goes through all calculators, in the user's own working directory."""

    def describe(self) -> list[str]:
        """Sentences for the user."""
        lines = [f"'{name}' gets one point in each call, which is slower." for name in self.singly]
        return lines + ["One point is evaluated at a time, on one worker, which is slower."] * self.serial


class Cluster(Executor, Protocol):
    """Runs tasks on other machines."""

    shortest: float
    """Seconds of work that repay the cost of a task."""
    workers: int
    """How many tasks can run at once at present."""

    def slots(self) -> int:
        """How many tasks it should have at once. At least one, so that `collect` can say what is wrong."""


class _DriverContext(CalculatorContext):
    @contextmanager
    def preparing(self, message: str) -> Iterator[None]:
        log.info("%s: %s", self.name, message)
        yield


def _source_folder(spec: Spec) -> Path | None:
    assert issubclass(spec.plugin, FunctionCalculator)
    file = spec.plugin.source_file(spec.plugin.options_model.model_validate(spec.options))
    return file and spec.origins.get(file, file).parent


class Pools(ExitStack):
    """A pool of workers for each calculator. The user's functions from one folder share a pool."""

    def __init__(self, workers: int | None) -> None:
        super().__init__()
        if workers is not None and not 1 <= workers <= MAX_WORKERS:
            raise InputError(f"the number of workers must be from 1 to {MAX_WORKERS}, not {workers}")
        self.automatic = workers is None
        self.width = workers or allowed_cores()
        self.isolation = Isolation()
        self.cluster: Cluster | None = None
        self.specs: dict[str, Spec] = {}
        self.local: dict[str, ProcessPool | ThreadPool] = {}
        self.unseen: list[Usage] = []
        """What workers have used, until the watchlist has seen it."""
        self._folders: dict[ProcessPool, Path | None] = {}
        self._server = ForkServer()
        self.callback(self._server.close)
        if self.width > 64:  # each worker of each calculator takes two file descriptors
            with suppress(ValueError, OSError):
                most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    @property
    def processes(self) -> list[ProcessPool]:
        return [pool for pool in dict.fromkeys(self.local.values()) if isinstance(pool, ProcessPool)]

    @property
    def _policy(self) -> FilePolicy:
        several = self.width > 1 and not self.isolation.serial
        return FilePolicy(private=several, trusted=several and not self.automatic)

    def add(self, spec: Spec) -> Description:
        """Start a calculator's first worker."""
        self.specs[spec.name] = spec
        if spec.plugin.runs_in == "process" or spec.timeout is not None:
            self.local[spec.name] = pool = self._process_pool(spec)
            return pool.add(spec)
        scratch, host = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bsmscout-"))), Host()
        self.local[spec.name] = threads = ThreadPool(host, self.width)
        self.callback(threads.close)
        return host.load(spec, _DriverContext(spec.name, scratch, spec.origins))

    def _process_pool(self, spec: Spec) -> ProcessPool:
        """Functions from different folders are kept apart, as their modules may have the same names."""
        if not issubclass(spec.plugin, FunctionCalculator):
            return ProcessPool(self._server, self._policy, self.unseen)
        folder = _source_folder(spec)
        shared = (pool for pool, its in self._folders.items() if its == folder or None in (its, folder))
        pool = next(shared, None) or ProcessPool(self._server, self._policy, self.unseen)
        self._folders[pool] = folder or self._folders.get(pool)
        return pool

    def for_checks(self) -> "Pools":
        """The same calculators with one new worker each, which runs in the user's own working directory."""
        twin = self.enter_context(Pools(1))
        twin.specs, twin.isolation, twin.unseen = self.specs, self.isolation, self.unseen
        for pool in dict.fromkeys(self.local.values()):
            copy: ProcessPool | ThreadPool
            if isinstance(pool, ProcessPool):
                copy = ProcessPool(self._server, FilePolicy(trusted=pool.policy.trusted, checking=True), self.unseen)
                copy.specs = pool.specs
            else:
                copy = ThreadPool(pool.host, 1)
            twin.local.update((name, copy) for name, its in self.local.items() if its is pool)
        return twin

    def restart(self, isolation: Isolation | None = None) -> None:
        """End all workers and their tasks. New ones start when there is work."""
        self.isolation = isolation or self.isolation
        for pool in dict.fromkeys([*self.local.values(), *([self.cluster] if self.cluster else [])]):
            pool.close()
            if isolation and isinstance(pool, ProcessPool):
                pool.policy = self._policy

    def use_copies(self, options: Mapping[str, dict[str, Any]], origins: Mapping[Path, Path]) -> None:
        """From now on, new workers read the scan's own copies of the input files, which nobody edits."""
        for name, pool in self.local.items():
            self.specs[name] = replace(self.specs[name], options=options[name], origins=origins)
            if isinstance(pool, ProcessPool):
                pool.specs[name] = self.specs[name]
