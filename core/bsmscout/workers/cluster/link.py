"""The driver's end of a cluster: it admits Dask workers as they come, and carries orders to them.

All of Dask runs in one thread of its own, so that no trouble on the network keeps the driver from stopping.
"""

import asyncio
import logging
import math
import pickle
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import dask
from distributed import Client, KilledWorker
from distributed.client import FutureCancelledError
from distributed.comm import get_address_host

from bsmscout.errors import BsmscoutError, ScanError
from bsmscout.manifest.tables import ClusterTable
from bsmscout.status import Status
from bsmscout.workers.cluster import outpost
from bsmscout.workers.cluster.jobs import Queue
from bsmscout.workers.cluster.orders import Loss, Order
from bsmscout.workers.cluster.parcel import Parcel
from bsmscout.workers.cluster.roster import Member, Roster
from bsmscout.workers.cluster.scheduler import RunningScheduler

log = logging.getLogger("bsmscout")

_LOOK_EVERY = 0.25
_MENTION_AFTER = 2.0
"""Seconds without a worker."""
_GOODBYE = 5.0
"""Seconds for a scheduler that no longer answers."""
_DOUBT = 0.2
"""Seconds for which a worker must outlive a failed point. A queue that ends a job may hit the point's program first."""
_DELIVERIES = 8
"""Parcels under way at once. The scheduler holds a copy of each."""
_FALSE_STARTS = 3
"""How often all the workers may end while they load, unless one has done some work."""


def provider_of(table: ClusterTable) -> Queue | RunningScheduler:
    return Queue(table) if table.kind else RunningScheduler(table)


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


class Link:
    """The public methods are for the driver's thread, and the others run in the link's own."""

    def __init__(self, table: ClusterTable, parcel: Parcel) -> None:
        self.roster = Roster()
        self._provider, self._parcel = provider_of(table), parcel
        self._pickled = pickle.dumps(parcel, pickle.HIGHEST_PROTOCOL)
        self._members: dict[str, Member] = {}
        """By address, whether ready, loading or refused."""
        self._failure: BaseException | None = None
        self._served = False
        self._false_starts: set[str] = set()
        self._awaited = f"the scheduler at {table.address}" if table.address else "the scheduler to start"
        self._idle_since: float | None = None
        self._complaints: set[str] = set()
        self._deliveries = asyncio.Semaphore(_DELIVERIES)
        self._ending = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    def send(self, order: Order) -> None:
        assert self._loop is not None
        self._loop.call_soon_threadsafe(self._accept, order)

    def attend(self) -> None:
        """Call this while there is work. It opens the link, raises what has gone wrong, and explains a long wait."""
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            self._thread = threading.Thread(target=self._live, name="bsmscout-cluster", daemon=True)
            self._thread.start()
        if self._failure:
            raise self._failure
        if self.roster.threads or self._idle_since is None:
            self._idle_since = None if self.roster.threads else time.monotonic()
        elif time.monotonic() - self._idle_since > _MENTION_AFTER:
            self._idle_since = math.inf
            log.info("Waiting for %s.", self._awaited)

    def close(self) -> None:
        if self._loop is not None:
            self._loop.call_soon_threadsafe(self._ending.set)
            self._thread.join()

    def _live(self) -> None:
        with _dask_in_the_log(), asyncio.Runner(loop_factory=lambda: self._loop) as runner:  # type: ignore[arg-type,return-value]
            runner.run(self._serve())

    async def _serve(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                address, security = await stack.enter_async_context(self._provider.open())
                self._client: Any = Client(address, security=security, asynchronous=True, set_as_default=False)
                stack.push_async_callback(self._leave, asyncio.create_task(self._watch(address)))
                while not (self._ending.is_set() or self._failure):
                    await self._provider.tend()  # never cancelled, or a job might be submitted and then forgotten
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._ending.wait(), _LOOK_EVERY)
        except Exception as error:
            self._failure = self._failure or error
        await self._ending.wait()

    async def _leave(self, watching: asyncio.Task[None]) -> None:
        watching.cancel()
        for member in list(self._members.values()):
            self._dismiss(member)
        with suppress(Exception):
            await asyncio.wait_for(self._client.close(), _GOODBYE)

    async def _watch(self, address: str) -> None:
        """Follow the workers as they come and go."""
        trouble = "cannot reach"
        try:
            await self._client
            trouble = "lost"
            while self._client.status != "closed":
                ask = self._client.scheduler.ncores_running
                try:
                    self._see(await ask())
                except OSError:
                    self._see({})
                    self._awaited = f"the scheduler at {address}, which does not answer"
                    self._see(await ask())  # on a new connection, with Dask's patience
                await asyncio.sleep(_LOOK_EVERY)
            raise OSError("it has closed the connection")
        except Exception as error:
            self._failure = self._failure or ScanError(f"{trouble} the Dask scheduler at {address}: {error}")

    def _see(self, threads: dict[str, int]) -> None:
        """Take the scheduler's list of workers."""
        for address in self._members.keys() - threads.keys():
            self._dismiss(self._members[address])
        for address in threads.keys() - self._members.keys():
            self._members[address] = member = Member(address, get_address_host(address), threads[address])
            self._start(member, self._admit(member))
        loading = sum(not member.refused for member in self._members.values()) > len(self.roster.members)
        self._awaited = "a worker to load the calculators" if loading else self._provider.awaited()
        self._assign()
        if len(self._false_starts) >= _FALSE_STARTS:
            cause = "the workers keep ending while they load the calculators, as for lack of memory. Their logs say why"
            self._failure = self._failure or ScanError(cause)

    def _start(self, member: Member, errand: Coroutine[Any, Any, None], order: Order | None = None) -> None:
        began = time.monotonic()

        def conclude(done: asyncio.Task[None]) -> None:
            member.errands.discard(done)
            failed = done.cancelled() or done.exception()
            if failed:
                self._judge(member, None if done.cancelled() else done.exception())
            if order:
                self.roster.release(member, order)
                if failed:
                    order.results.put((order, Loss(time.monotonic() - began)))
            self._assign()

        member.errands.add(running := asyncio.create_task(errand))
        running.add_done_callback(conclude)

    @contextmanager
    def _calling(self, member: Member, function: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        """The future of one of the outpost's functions. Each `await` fetches the result from the worker."""
        token = member.token.key.encode()
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            future = self._client.submit(function, token, *arguments, workers=[member.address], pure=False)
        try:
            yield future
        finally:
            future.release()

    async def _admit(self, member: Member) -> None:
        # Nothing of ours is unpickled there, and no task is sent, until the standard library has told the versions.
        for package in ("distributed", "bsmscout"):
            try:
                answers = await self._client.run(version, package, workers=[member.address])
            except PackageNotFoundError:
                raise ScanError(f"{package} is not installed there") from None
            except OSError as error:
                raise outpost.Gone from error
            if (theirs := answers[member.address]) != version(package):
                raise ScanError(f"it has {package} {theirs}, and this scan uses {version(package)}")
        member.token = self._client.submit(int, workers=[member.address], pure=False)
        await member.token
        async with self._deliveries:
            originals = pickle.dumps(await asyncio.to_thread(self._parcel.originals))
            with self._calling(member, outpost.deliver, self._pickled, originals) as delivery:
                await delivery
        with self._calling(member, outpost.try_calculators) as trial:
            await trial
        self.roster.enrol(member)
        log.debug("The worker %s has joined, with %d threads.", member.address, member.threads)

    async def _evaluate(self, member: Member, order: Order) -> None:
        task = pickle.dumps(order.task, pickle.HIGHEST_PROTOCOL)
        memory = self._provider.memory if order.watched else None
        with self._calling(member, outpost.evaluate, order.name, task, memory, order.alone) as future:
            result = pickle.loads(await future)
            if not isinstance(result, Loss) and any(
                s == Status.FAILED for each in result.outcomes for s, _ in each.rejected.values()
            ):
                await asyncio.sleep(_DOUBT)
                await future
        order.results.put((order, result))
        self._served = True

    def _accept(self, order: Order) -> None:
        self.roster.add(order)
        self._assign()

    def _assign(self) -> None:
        for member, order in self.roster.assign():
            self._start(member, self._evaluate(member, order), order)

    def _judge(self, member: Member, error: BaseException | None) -> None:
        """An errand has failed: the worker has gone, or it is of no use."""
        if self._members.get(member.address) is not member or member.refused:
            return
        self._dismiss(member)  # if the scheduler still lists it, it joins afresh
        if error is None or isinstance(error, outpost.Gone | KilledWorker | FutureCancelledError):
            return
        self._members[member.address], member.refused = member, True
        cause = str(error) if isinstance(error, BsmscoutError) else f"{type(error).__name__}: {error}"
        log.debug("The worker %s is refused.", member.address, exc_info=error)
        others_may_come = self._served and self._provider.replaces_workers
        if all(each.refused for each in self._members.values()) and not others_may_come:
            self._failure = self._failure or ScanError(f"the worker {member.address} cannot be used: {cause}")
        elif cause not in self._complaints:
            self._complaints.add(cause)
            log.warning("The worker %s is left out, as is any like it: %s", member.address, cause)

    def _dismiss(self, member: Member) -> None:
        del self._members[member.address]
        if member in self.roster.members:
            self.roster.strike(member)
            if not self._ending.is_set():
                log.debug("The worker %s has left, with %d tasks unfinished.", member.address, member.load)
        elif not (self._served or self._members):
            self._false_starts.add(member.address)
        for errand in member.errands:
            errand.cancel()
        if member.token is not None:
            member.token.release()
