"""A scheduler of our own, whose workers are jobs in a queue."""

import asyncio
import copy
import inspect
import itertools
import logging
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import dask
from distributed import Scheduler, Security

from bsmscout.errors import InputError, OptionError, ScanError, require, suggest
from bsmscout.manifest.tables import ClusterTable
from bsmscout.workers.cluster.scheduler import CREDENTIALS

log = logging.getLogger("bsmscout")

_CLUSTERS = {"htcondor": "HTCondorCluster", "moab": "MoabCluster"}
"""The other classes of dask-jobqueue have the kind's name in capitals."""
_SCHEDULER_KEYS = ("scheduler_options", "shared_temp_directory")
_SET_HERE = ("scheduler", "name", "protocol", "security")
_PRIVATE_HTTP = "127.0.0.1:0"
"""Dask always starts an HTTP server, by default on every interface."""
_RETRY_AFTER = 60.0
_AT_ONCE = 8
"""Calls of the queue's commands."""


def _keywords(*classes: type) -> list[str]:
    """Those of the classes' constructors that a manifest may set."""
    parameters = [each for kind in classes for each in inspect.signature(kind).parameters.values()]
    return [each.name for each in parameters if each.kind != each.VAR_KEYWORD and each.name not in _SET_HERE]


@contextmanager
def _temporary_keys(parent: Path) -> Iterator[Security]:
    """New keys, also as files for the workers. A shell removes those when its input ends, so even after SIGKILL."""
    security: Any = Security.temporary()
    folder = Path(tempfile.mkdtemp(prefix=".bsmscout-keys-", dir=parent)).absolute()
    sweeper = ["/bin/sh", "-c", 'trap "" INT TERM HUP; read _; rm -rf -- "$0"', str(folder)]
    with subprocess.Popen(sweeper, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True):
        for field in ("tls_ca_file", "tls_worker_cert", "tls_worker_key"):
            (path := folder / f"{field}.pem").touch(0o600)
            path.write_text(getattr(security, field))
            setattr(security, field, str(path))
        yield security


def _quoted(security: Any) -> Security:
    """dask-jobqueue pastes these paths into a shell script as they are."""
    quoted = copy.copy(security)
    for field in ("tls_ca_file", "tls_worker_cert", "tls_worker_key"):
        setattr(quoted, field, shlex.quote(getattr(security, field)))
    return quoted


class Queue:
    """Keeps `jobs` jobs submitted. Raises `InputError` if the table cannot work.

    The jobs are dask-jobqueue's. Its clusters are not used, as they neither replace a job that has reached its wall
    time nor report a refused submission.
    """

    replaces_workers = True

    def __init__(self, table: ClusterTable) -> None:
        self.table, kind = table, str(table.kind)
        cluster = getattr(require("dask_jobqueue", "cluster"), _CLUSTERS.get(kind, f"{kind.upper()}Cluster"))
        self._job_class = cluster.job_cls
        self._options = dict(table.model_extra or {})
        self._refuse_keys()
        self._settle_options()
        try:
            job = self._job_class("tcp://127.0.0.1:8786", name="trial", **{**self._options, "log_directory": None})
            job.job_script()
        except Exception as error:
            raise InputError(f"dask-jobqueue refuses these settings: {error}") from None
        if job.worker_process_threads < 1:
            raise OptionError("processes", "there are more processes than cores", "Remove it.")
        if not shutil.which(program := shlex.split(job.submit_command)[0]):
            hint = "Run on a machine that submits to the queue, or add --set cluster=false."
            raise OptionError("kind", f"there is no program '{program}' on the PATH", hint)
        if table.tls:
            require("cryptography", "cluster")
            if not (self._key_home.is_dir() and os.access(self._key_home, os.W_OK)):
                hint = "Name a folder that you can write and the workers can read."
                raise OptionError("shared_temp_directory", f"the TLS keys cannot be put in {self._key_home}", hint)
        self._jobs: dict[str, Any] = {}
        self._last_seen: dict[str, float] = {}
        self._numbers = itertools.count(1)
        self._accepted, self._next_try = False, 0.0

    def _refuse_keys(self) -> None:
        known = [*_keywords(*self._job_class.__mro__), *_SCHEDULER_KEYS]
        for key in CREDENTIALS:
            if getattr(self.table, key):
                raise OptionError(key, "a cluster with a kind makes its own keys", "Remove it.")
        for key in self._options:
            if key not in known:
                hint = suggest(key, [*known, *ClusterTable.model_fields])
                raise OptionError(key, f"dask-jobqueue has no such setting for {self.table.kind}", hint)
        for key, example in (("cores", "8"), ("memory", '"16 GB"')):
            if self._setting(key) is None:
                raise OptionError(key, "a queue job needs this", f"Add, say, {key} = {example}.")
        shapes: dict[str, tuple[type, str]] = {
            "cores": (int, "a whole number"),
            "memory": (str, 'text such as "16 GB"'),
            "job_script_prologue": (list, "a list of lines"),
            "job_extra_directives": (dict, "a table") if self.table.kind == "htcondor" else (list, "a list of lines"),
            "job_directives_skip": (list, "a list"),
            "worker_extra_args": (list, "a list of words"),
            "scheduler_options": (dict, "a table"),
            "shared_temp_directory": (str, "a path in quotes"),
        }
        for key, (shape, wording) in shapes.items():
            if key in self._options and not isinstance(self._options[key], shape):
                raise OptionError(key, f"expected {wording}, found {self._options[key]!r}")
        for key in self._setting("scheduler_options") or ():
            if key not in _keywords(Scheduler):
                hint = suggest(key, _keywords(Scheduler))
                raise OptionError(f"scheduler_options.{key}", "this cannot be set for the scheduler", hint)

    def _setting(self, key: str) -> Any:
        """From the table, or else from Dask's configuration."""
        section = self._options.get("config_name", self._job_class.config_name)
        return self._options.get(key, dask.config.get(f"jobqueue.{section}.{key}", None))

    def _settle_options(self) -> None:
        self._key_home = Path(os.path.expandvars(self._setting("shared_temp_directory") or Path.cwd())).expanduser()
        given = self._setting("scheduler_options") or {}
        self._scheduler_options = {"port": 0, "dashboard_address": _PRIVATE_HTTP, **given}
        self._scheduler_options.setdefault("dashboard", "dashboard_address" in given)
        if "host" not in given:
            self._scheduler_options.setdefault("interface", self._setting("interface"))
        closed = ["--no-dashboard", "--dashboard-address", _PRIVATE_HTTP]
        self._options["worker_extra_args"] = [*closed, *(self._setting("worker_extra_args") or ())]
        self._options["processes"] = self._setting("processes") or 1  # its threads only wait for their own children
        for key in _SCHEDULER_KEYS:
            self._options.pop(key, None)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[str, Security]]:
        async with AsyncExitStack() as stack:
            security, protocol = Security(require_encryption=False), "tcp"
            if self.table.tls:
                security, protocol = stack.enter_context(_temporary_keys(self._key_home)), "tls"
                self._options["security"] = _quoted(security)
            self._options["protocol"] = protocol
            no_pages: dict[str, list[str]] = {"distributed.scheduler.http.routes": []}
            try:
                with dask.config.set({} if self._scheduler_options["dashboard"] else no_pages):
                    self._scheduler = Scheduler(protocol=protocol, security=security, **self._scheduler_options)
                await stack.enter_async_context(self._scheduler)
            except (OSError, RuntimeError, TypeError, ValueError) as error:
                raise ScanError(f"the Dask scheduler cannot start: {error.__cause__ or error}") from error
            stack.push_async_callback(lambda: self._cancel(list(self._jobs)))
            yield self._scheduler.address, security

    async def tend(self) -> None:
        """Replace the jobs whose workers have come and gone, and submit a few of those that are lacking."""
        now = time.monotonic()
        present = {str(worker.name).partition("-")[0] for worker in self._scheduler.workers.values()}
        self._last_seen.update(dict.fromkeys(present & self._jobs.keys(), now))
        grace = dask.utils.parse_timedelta(dask.config.get("distributed.deploy.lost-worker-timeout"))
        await self._cancel([name for name, seen in self._last_seen.items() if now - seen > grace][:_AT_ONCE])
        if now < self._next_try:
            return
        lacking = min(self.table.jobs - len(self._jobs), _AT_ONCE)
        ended = await asyncio.gather(*(self._submit() for _ in range(lacking)), return_exceptions=True)
        if error := next(filter(None, ended), None):
            said = " ".join(str(error).rpartition("stderr:")[2].split()) or str(error)
            if not self._accepted:
                raise ScanError(f"the queue refused the job: {said}")
            log.warning("The queue refused a job, which is tried again in a minute: %s", said)
            self._next_try = now + _RETRY_AFTER

    async def _submit(self) -> None:
        name = f"job{next(self._numbers)}"  # with several processes, its workers are job1-0, job1-1, ...
        address = self._scheduler.contact_address or self._scheduler.address
        self._jobs[name] = job = await self._job_class(address, name=name, **self._options)
        log.debug("Submitted the job %s%s", job.job_id, "." if self._accepted else f":\n{job.job_script()}")
        self._accepted = True

    async def _cancel(self, names: list[str]) -> None:
        for start in range(0, len(names), _AT_ONCE):
            jobs = [self._jobs.pop(name) for name in names[start : start + _AT_ONCE]]
            await asyncio.gather(*(job.close() for job in jobs), return_exceptions=True)
        for name in names:
            self._last_seen.pop(name, None)

    def awaited(self) -> str:
        ids = ", ".join(job.job_id for job in itertools.islice(self._jobs.values(), 5))
        jobs = f" ({ids}{', ...' if len(self._jobs) > 5 else ''})" if ids else ""
        return f"the {self.table.kind} jobs{jobs}. If they have left the queue, their logs say why"
