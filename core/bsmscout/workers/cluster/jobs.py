"""Workers that are jobs in a queue.

The jobs are dask-jobqueue's. Its clusters are not used, as they neither replace a job that has ended nor report a
refused submission.
"""

import asyncio
import getpass
import itertools
import logging
import re
import shlex
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import dask
from dask.utils import parse_bytes, parse_timedelta
from distributed import Security

from bsmscout.errors import ScanError
from bsmscout.manifest.tables import ClusterTable
from bsmscout.workers.cluster.job_settings import JobSettings
from bsmscout.workers.cluster.scheduler import KEY_FILES, Provider

log = logging.getLogger("bsmscout")

_LISTINGS = {
    "slurm": "squeue --all --noheader --format=%i --user={user}",
    "htcondor": "condor_q -constraint JobStatus!=5 -af:j JobStatus",  # a job that cannot start is held, in state 5
    "pbs": "qselect -u {user} -s HQRTW",
    "sge": "qstat -u {user}",
    "lsf": "bjobs -w",
    "oar": "oarstat -u {user}",
    "moab": "showq -w user={user}",
}
"""Each prints a line for every unfinished job, in which the first number is its id."""
_LISTING_TIMEOUT = 20.0
_RETRY_AFTER = 60.0
_FALSE_STARTS = 3
"""How often all the jobs may end without a worker before the scan gives up, unless one has connected before."""
_AT_ONCE = 8
"""Calls of the queue's commands."""


def listed_jobs(kind: str, extra_words: list[str]) -> set[str] | None:
    """The ids of the user's jobs that wait or run, or None if the queue does not say."""
    program, *words = (word.format(user=getpass.getuser()) for word in _LISTINGS[kind].split())
    quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "errors": "replace"}
    try:
        ended = subprocess.run([program, *extra_words, *words], timeout=_LISTING_TIMEOUT, **quiet)
    except (OSError, subprocess.TimeoutExpired) as error:
        log.debug("The jobs cannot be listed: %s", error)
        return None
    if ended.returncode and "No unfinished job found" not in ended.stderr:  # an error, to some versions of LSF
        log.debug("The jobs cannot be listed: %s", ended.stderr)
        return None
    number = r"\d+\.\d+" if kind == "htcondor" else r"\d+"
    # Eqw is SGE's state for a failed start. With --clusters, squeue puts the name of each above its jobs.
    lines = (line for line in ended.stdout.splitlines() if " Eqw " not in line and not line.startswith("CLUSTER:"))
    return {found[0] for line in lines if (found := re.search(number, line))}


class Queue(Provider):
    """Keeps `jobs` jobs submitted."""

    replaces_workers = True

    def __init__(self, table: ClusterTable) -> None:
        self._table, self._settings = table, JobSettings(table)
        self.memory: float = parse_bytes(self._settings.get("memory"))
        self._grace = parse_timedelta(dask.config.get("distributed.deploy.lost-worker-timeout"))
        self._jobs: dict[str, Any] = {}
        self._last_seen: dict[str, float] = {}
        """For each job whose worker has connected."""
        self._unlisted: set[str] = set()
        self._clusters: set[str] = set()
        """The other Slurm clusters that jobs have gone to."""
        self._numbers = itertools.count(1)
        self._accepted = self._connected = False
        self._false_starts, self._next_listing, self._next_submission = 0, 0.0, 0.0

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[str, Security]]:
        own = self._settings.scheduler
        async with own.running() as (self._scheduler, security):
            self._for_jobs = {**self._settings.job, "protocol": own.protocol}
            for field in KEY_FILES if self._table.tls else ():  # dask-jobqueue pastes them into a script as they are
                setattr(own.worker_keys, field, shlex.quote(getattr(own.worker_keys, field)))
                self._for_jobs["security"] = own.worker_keys
            try:
                yield self._scheduler.address, security
            finally:
                await self._cancel(list(self._jobs))

    async def tend(self) -> None:
        """Drop the jobs that have ended, and submit a few of those that are lacking."""
        now = time.monotonic()
        present = {str(worker.name).partition("-")[0] for worker in self._scheduler.workers.values()} & set(self._jobs)
        if present - set(self._last_seen):
            self._connected, self._false_starts = True, 0
        self._last_seen.update(dict.fromkeys(present, now))
        await self._cancel([name for name, seen in self._last_seen.items() if now - seen > self._grace][:_AT_ONCE])
        if now > self._next_listing and len(self._jobs) > len(self._last_seen):
            await self._drop_false_starts()
            self._next_listing = time.monotonic() + 2 * self._grace
        if now > self._next_submission:
            await self._submit_some()

    async def _drop_false_starts(self) -> None:
        """Those jobs with no worker yet that two listings in a row have lacked: a single one may lag."""
        words = [f"--clusters={','.join(sorted(self._clusters))}"] if self._clusters else []
        words += self._settings.get("cancel_command_extra") or []
        listed = await asyncio.to_thread(listed_jobs, str(self._table.kind), words)
        if listed is None:
            return
        unlisted = {name for name, job in self._jobs.items() if job.job_id not in listed} - set(self._last_seen)
        ended, self._unlisted = unlisted & self._unlisted, unlisted
        if not ended:
            return
        news = f"{self._named(ended)} ended before a worker connected"
        advice = "The jobs' logs say why; cluster.log_directory chooses their folder"
        await self._cancel(list(ended))
        self._false_starts += 1
        if self._false_starts >= _FALSE_STARTS and not (self._connected or self._jobs):
            raise ScanError(f"{news}, as did all the jobs before. {advice}")
        log.warning("Submitting again, as %s. %s.", news, advice)
        self._next_submission = time.monotonic() + self._grace * (2 ** min(self._false_starts - 1, 6) - 1)

    async def _submit_some(self) -> None:
        lacking = min(self._table.jobs - len(self._jobs), _AT_ONCE)
        ended = await asyncio.gather(*(self._submit() for _ in range(lacking)), return_exceptions=True)
        if error := next(filter(None, ended), None):
            said = " ".join(str(error).rpartition("stderr:")[2].split()) or str(error)
            if not self._accepted:
                raise ScanError(f"the queue refused the job: {said}")
            log.warning("The queue refused a job, which is tried again in a minute: %s", said)
            self._next_submission = time.monotonic() + _RETRY_AFTER

    async def _submit(self) -> None:
        name = f"job{next(self._numbers)}"  # with several processes, its workers are job1-0, job1-1, ...
        address = self._scheduler.contact_address or self._scheduler.address
        job = self._settings.job_class(address, name=name, **self._for_jobs)
        read_id = job._job_id_from_submit_output

        def read_cluster_and_id(output: str) -> str:
            """`sbatch --clusters` says which cluster has the job. On another one, its id may be that of another job."""
            if found := re.search(r"Submitted batch job \d+ on cluster (\S+)", output):
                self._clusters.add(found[1])
                job.cancel_command += f" --clusters={found[1]}"
            return read_id(output)

        job._job_id_from_submit_output = read_cluster_and_id
        self._jobs[name] = await job
        log.debug("Submitted the job %s%s", job.job_id, "." if self._accepted else f":\n{job.job_script()}")
        self._accepted = True

    async def _cancel(self, names: list[str]) -> None:
        for start in range(0, len(names), _AT_ONCE):
            jobs = [self._jobs.pop(name) for name in names[start : start + _AT_ONCE]]
            await asyncio.gather(*(job.close() for job in jobs), return_exceptions=True)
        for name in names:
            self._last_seen.pop(name, None)

    def _named(self, names: set[str]) -> str:
        ids = sorted(self._jobs[name].job_id for name in names)
        listing = ", ".join(ids[:5] + ["..."] * (len(ids) > 5))
        return f"the {self._table.kind} job{'' if len(ids) == 1 else 's'} {listing}".rstrip()

    def awaited(self) -> str:
        return self._named(set(self._jobs))
