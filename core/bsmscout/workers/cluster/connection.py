"""The driver's Dask client, and the workers that it has set up.

All of Dask runs in one thread of its own, so that no trouble on the network keeps the driver from stopping.
"""

import asyncio
import logging
import math
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from distributed import Client, KilledWorker
from distributed.client import FutureCancelledError

from bsmscout.errors import BsmscoutError, ScanError
from bsmscout.store.watchlist import Usage
from bsmscout.workers.cluster import worker_plugin
from bsmscout.workers.cluster.bundle import Bundle
from bsmscout.workers.cluster.scheduler import Provider

log = logging.getLogger("bsmscout")

LOSSES = (worker_plugin.WorkerLost, KilledWorker, FutureCancelledError)
LOOK_EVERY = 0.25
_MENTION_AFTER = 2.0
"""Seconds without a worker."""
_GOODBYE = 5.0
"""Seconds for a scheduler that no longer answers."""
_BYTES_UNDER_WAY = 2 << 30
"""The scheduler holds a copy of the bundle for each worker that is loading."""
_FALSE_STARTS = 3
"""How often all the workers may end while they load, unless one has loaded before."""
_UNREACHABLE = (
    "the scheduler cannot connect to it. Dask needs connections in both directions. Choose a network with "
    "cluster.interface, or give the workers ports that the firewall allows, with Dask's --worker-port"
)


@dataclass(eq=False)
class RemoteWorker:
    """The driver's view of a Dask worker."""

    address: str
    threads: int
    joined_at: float = field(default_factory=time.monotonic)
    unseen: list[Usage] = field(default_factory=list)
    """What its processes have used while they loaded, until the watchlist has seen it."""
    gone: asyncio.Event = field(default_factory=asyncio.Event)
    """It has ended, or it is left out."""
    refused: bool = False


@contextmanager
def _dask_in_the_log() -> Iterator[None]:
    """Dask's messages would break up the display."""

    def divert(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            log.debug("%s: %s", record.name, record.getMessage(), exc_info=record.exc_info)
        return False

    handlers = list(logging.getLogger("distributed").handlers)
    for handler in handlers:
        handler.addFilter(divert)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(divert)


class Connection:
    """`call`, `attend` and `close` are for the driver's thread. The rest runs in the connection's own."""

    def __init__(self, provider: Provider, bundle: Bundle) -> None:
        self.provider, self._bundle, self._pickled = provider, bundle, pickle.dumps(bundle, pickle.HIGHEST_PROTOCOL)
        self.name = f"bsmscout-{uuid.uuid4().hex}"
        """Of the scan's plugin, resource and events."""
        self.known: dict[str, RemoteWorker] = {}
        """By address, whether loading, ready or refused."""
        self.ready: tuple[RemoteWorker, ...] = ()
        self.threads = 0
        self.served = False
        """Whether the result of any worker has been accepted."""
        self.started: dict[str, float] = {}
        """When each task that runs alone has started."""
        self.failure: BaseException | None = None
        self._false_starts: float = 0
        self._idle_since: float | None = None
        self._stays: dict[RemoteWorker, asyncio.Task[None]] = {}
        self._complaints: set[str] = set()
        self._deliveries = asyncio.Semaphore(max(1, _BYTES_UNDER_WAY // len(self._pickled)))
        self._ending = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Run it in the connection's thread. The first call opens the connection."""
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            self._thread = threading.Thread(target=self._live, name="bsmscout-cluster", daemon=True)
            self._thread.start()
        self._loop.call_soon_threadsafe(function, *arguments)

    def attend(self) -> None:
        """Raise what has gone wrong, and explain a long wait."""
        if self.failure:
            raise self.failure
        if self.ready or self._idle_since is None:
            self._idle_since = None if self.ready else time.monotonic()
        elif time.monotonic() - self._idle_since > _MENTION_AFTER:
            self._idle_since, loading = math.inf, any(not each.refused for each in list(self.known.values()))
            log.info("Waiting for %s.", "a worker to load the calculators" if loading else self.provider.awaited())

    def close(self) -> None:
        if self._loop is not None:
            self.call(self._ending.set)
            self._thread.join()

    def _live(self) -> None:
        with _dask_in_the_log(), asyncio.Runner(loop_factory=lambda: self._loop) as runner:  # type: ignore[arg-type,return-value]
            runner.run(self._serve())

    async def _serve(self) -> None:
        try:
            async with self.provider.open() as (address, security):
                self.client: Any = Client(address, security=security, asynchronous=True, set_as_default=False)
                watching = asyncio.create_task(self._watch(address))
                try:
                    while not (self._ending.is_set() or self.failure):
                        await self.provider.tend()  # never cancelled, or a job might be submitted and then forgotten
                        with suppress(TimeoutError):
                            await asyncio.wait_for(self._ending.wait(), LOOK_EVERY)
                finally:
                    for each in (watching, *self._stays.values()):
                        each.cancel()
                    with suppress(Exception):
                        await asyncio.wait_for(self.client.close(), _GOODBYE)
        except Exception as error:
            self.failure = self.failure or error
        await self._ending.wait()

    async def _watch(self, address: str) -> None:
        """Follow the workers as they come and go."""
        trouble = "cannot reach"
        try:
            await self.client
            trouble = "lost"
            self.client.subscribe_topic(self.name, lambda event: self.started.update({event[1]: time.monotonic()}))
            while self.client.status != "closed":
                ask = self.client.scheduler.ncores
                try:
                    self._see(await ask())
                except OSError:
                    self._see({})
                    self._see(await ask())  # on a new connection, with Dask's patience
                await asyncio.sleep(LOOK_EVERY)
            raise OSError("it has closed the connection")
        except Exception as error:
            self.failure = self.failure or ScanError(f"{trouble} the Dask scheduler at {address}: {error}")

    def _see(self, threads: dict[str, int]) -> None:
        """Take the scheduler's list of workers."""
        for address in self.known.keys() - threads.keys():
            log.debug("The worker %s has left.", address)
            self._drop(self.known.pop(address))
            self._false_starts += not self.known
        for address in threads.keys() - self.known.keys():
            self.known[address] = worker = RemoteWorker(address, threads[address])
            self._stays[worker] = asyncio.create_task(self._stay(worker))
        if self._false_starts >= _FALSE_STARTS:
            cause = "the workers keep ending while they load the calculators, as for lack of memory. Their logs say why"
            self.failure = self.failure or ScanError(cause)

    async def _stay(self, worker: RemoteWorker) -> None:
        """Set a worker up, and keep its plugin there until this is cancelled."""
        only, token = {"workers": [worker.address]}, None
        try:
            # Nothing of ours is unpickled there, and no task is sent, until the standard library has told the versions.
            for package in ("distributed", "bsmscout"):
                if (theirs := (await self.client.run(version, package, **only))[worker.address]) != version(package):
                    raise ScanError(f"it has {package} {theirs}, and this scan uses {version(package)}")
            await (token := self.client.submit(int, pure=False, **only))
            async with self._deliveries:
                originals = await asyncio.to_thread(self._bundle.originals)
                await self.client.run(worker_plugin.set_up, self.name, token.key, self._pickled, originals, **only)
            log.debug("The worker %s has joined, with %d threads.", worker.address, worker.threads)
            self.ready, self.threads = (*self.ready, worker), self.threads + worker.threads
            self._false_starts = -math.inf
            while token.status == "finished":
                await asyncio.sleep(4 * LOOK_EVERY)
            raise worker_plugin.WorkerLost
        except LOSSES:
            await asyncio.sleep(4 * LOOK_EVERY)
            self._drop(self.known.pop(worker.address))  # if the scheduler still lists it, it joins afresh
        except Exception as error:
            await asyncio.sleep(4 * LOOK_EVERY)  # a worker that has merely ended is dropped meanwhile
            self.refuse(
                worker, ScanError(f"{_UNREACHABLE} ({error})") if not token and isinstance(error, OSError) else error
            )
        finally:
            if token is not None:
                token.release()

    def _drop(self, worker: RemoteWorker) -> None:
        if not worker.gone.is_set():
            worker.gone.set()
            self._stays.pop(worker).cancel()
            self.ready = tuple(each for each in self.ready if each is not worker)
            self.threads = sum(each.threads for each in self.ready)

    def refuse(self, worker: RemoteWorker, error: BaseException) -> None:
        """Leave a worker out. If no other is left or to be expected, the scan stops."""
        if worker.gone.is_set():
            return
        worker.refused = True
        self._drop(worker)
        self.client.loop.add_callback(self._withdraw_resource, worker)
        cause = str(error) if isinstance(error, BsmscoutError) else f"{type(error).__name__}: {error}"
        cause = f"{error.name} is not installed there" if isinstance(error, PackageNotFoundError) else cause
        log.debug("The worker %s is refused.", worker.address, exc_info=error)
        if all(each.refused for each in self.known.values()) and not (self.served and self.provider.replaces_workers):
            self.failure = self.failure or ScanError(f"the worker {worker.address} cannot be used: {cause}")
        elif cause not in self._complaints:
            self._complaints.add(cause)
            log.warning("The worker %s is left out, as is any like it: %s", worker.address, cause)

    async def _withdraw_resource(self, worker: RemoteWorker) -> None:
        with suppress(Exception):  # the worker or the scheduler has gone
            await self.client.scheduler.set_resources(worker=worker.address, resources={self.name: 0})
