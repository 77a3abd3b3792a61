"""The Dask scheduler: one that is already running, or one of the scan's own."""

import copy
import inspect
import ipaddress
import math
import os
import subprocess
import tempfile
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dask
from distributed import Scheduler, Security

from bsmscout.errors import OptionError, ScanError, require, suggest
from bsmscout.manifest.tables import ClusterTable

CREDENTIALS = {"tls_ca": "tls_ca_file", "tls_cert": "tls_client_cert", "tls_key": "tls_client_key"}
"""Our keys, and Dask's names for them."""
KEY_FILES = ("tls_ca_file", "tls_worker_cert", "tls_worker_key")
PRIVATE_HTTP = "127.0.0.1:0"
"""Dask always starts an HTTP server, by default on every interface."""
ALONE_AFTER = 3
"""How many workers may end under a task before it runs alone."""
_SET_HERE = ("scheduler", "name", "protocol", "security")
_SHAPES: dict[str, tuple[type, str]] = {
    "interface": (str, 'a name such as "ib0"'),
    "scheduler_options": (dict, "a table"),
    "shared_temp_directory": (str, "a path in quotes"),
}


class Provider:
    """Where the scheduler and the workers come from. Building one raises `InputError` if the table cannot work."""

    replaces_workers = False
    memory = math.inf
    """Bytes that a worker may use."""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[str, Security]]:
        """The scheduler's address, and the keys for it."""
        raise NotImplementedError
        yield

    async def tend(self) -> None:
        """Called several times a second. Raises `ScanError` if no worker is to be expected."""

    def awaited(self) -> str:
        """What a scan with no worker is waiting for."""
        raise NotImplementedError


def keywords(*classes: type) -> list[str]:
    """Those of the classes' constructors that a manifest may set."""
    parameters = [each for kind in classes for each in inspect.signature(kind).parameters.values()]
    return [each.name for each in parameters if each.kind != each.VAR_KEYWORD and each.name not in _SET_HERE]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def full_address(table: ClusterTable) -> str:
    """The address with its scheme, which is tcp only on loopback or if the table waives TLS."""
    scheme, _, place = str(table.address).strip().rpartition("://")
    try:
        parts = urlsplit(f"//{place}")
        host, port = parts.hostname if parts.netloc == place and "@" not in place else None, parts.port
    except ValueError:
        host = port = None
    if scheme not in ("", "tcp", "tls") or not host or not port:
        raise OptionError("address", f"'{table.address}' is not a scheduler's address", 'Write "tls://host:8786".')
    given = [key for key in CREDENTIALS if getattr(table, key)]
    scheme = scheme or ("tls" if table.tls and (given or not _is_loopback(host)) else "tcp")
    if scheme == "tls" and not table.tls:
        raise OptionError("tls", "it is false, but the address starts with tls://", "Remove one of the two.")
    if scheme == "tcp" and given:
        raise OptionError(given[0], "this is for TLS, which the connection would not use", "Use a tls:// address.")
    if scheme == "tcp" and table.tls and not _is_loopback(host):
        raise OptionError(
            "address",
            "without TLS, anyone who can reach this scheduler can run code as you",
            "Use a tls:// address, or set tls = false on a network that you trust.",
        )
    return f"{scheme}://{place}"


def _security(table: ClusterTable) -> Security:
    given = {theirs: str(path) for ours, theirs in CREDENTIALS.items() if (path := getattr(table, ours))}
    security: Any = Security(require_encryption=True, **given)
    for ours, theirs in CREDENTIALS.items():
        if (path := getattr(table, ours)) and not path.is_file():
            raise OptionError(ours, f"there is no file {path}")
        if ours != "tls_key" and not getattr(security, theirs):  # the key may stand in the certificate's file
            hint = "Set tls_ca, tls_cert and tls_key, or distributed.comm.tls in Dask's configuration."
            raise OptionError(ours, "a connection with TLS needs this file", hint)
    try:
        security.get_connection_args("client")
    except (OSError, ValueError) as error:
        hint = "They must be PEM files, and the key must belong to the certificate."
        raise OptionError("tls_cert", f"the TLS files cannot be used: {error}", hint) from None
    return security


class RunningScheduler(Provider):
    """A scheduler that the user has started, with its workers."""

    def __init__(self, table: ClusterTable) -> None:
        for key in table.model_extra or ():
            hint = suggest(key, ["address", "tls", *CREDENTIALS])
            raise OptionError(key, "a cluster with an address has no such key", hint)
        if table.jobs != 1:
            raise OptionError("jobs", "a cluster with an address brings its own workers", "Remove it.")
        self.address = full_address(table)
        self.security = _security(table) if self.address.startswith("tls") else Security()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[str, Security]]:
        yield self.address, self.security

    def awaited(self) -> str:
        return f"a worker of the scheduler at {self.address}"


@contextmanager
def _temporary_folder(parent: Path) -> Iterator[Path]:
    """Only the user can read it. A shell removes it when its input ends, as it does at SIGKILL."""
    folder = Path(tempfile.mkdtemp(prefix=".bsmscout-keys-", dir=parent)).absolute()
    sweeper = ["/bin/sh", "-c", 'trap "" INT TERM HUP; read _; rm -rf -- "$0"', str(folder)]
    with subprocess.Popen(sweeper, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True):
        yield folder


class OwnScheduler:
    """A scheduler in the driver's process, with new TLS keys."""

    def __init__(
        self,
        table: ClusterTable,
        get: Callable[[str], Any],
        known: Collection[str],
        shapes: dict[str, tuple[type, str]],
    ) -> None:
        """`get` gives a setting. The table may also have the `known` keys, and some of those have `shapes`."""
        self.protocol, given = "tls" if table.tls else "tcp", table.model_extra or {}
        for key in (key for key in CREDENTIALS if getattr(table, key)):
            raise OptionError(key, "a cluster with a kind makes its own keys", "Remove it.")
        for key in (key for key in given if key not in (*known, *_SHAPES)):
            hint = suggest(key, [*known, *_SHAPES, *ClusterTable.model_fields])
            raise OptionError(key, f"dask-jobqueue has no such setting for {table.kind}", hint)
        for key, (shape, wording) in (_SHAPES | shapes).items():
            if key in given and not isinstance(given[key], shape):
                raise OptionError(key, f"expected {wording}, found {given[key]!r}")
        chosen = get("scheduler_options") or {}
        for key in (key for key in chosen if key not in keywords(Scheduler)):
            hint = suggest(key, keywords(Scheduler))
            raise OptionError(f"scheduler_options.{key}", "this cannot be set for the scheduler", hint)
        self._options: dict[str, Any] = {
            "port": 0,
            "dashboard_address": PRIVATE_HTTP,
            "dashboard": "dashboard_address" in chosen,
        }
        self._options |= {"allowed_failures": ALONE_AFTER - 1, **chosen}
        if "host" not in chosen:
            self._options.setdefault("interface", get("interface"))
        self._home = Path(os.path.expandvars(get("shared_temp_directory") or Path.cwd())).expanduser()
        self._has_folder = table.tls or table.kind == "srun"
        if table.tls:
            require("cryptography", "cluster")
        if self._has_folder and not (self._home.is_dir() and os.access(self._home, os.W_OK)):
            hint = "Name a folder that you can write and the workers can read."
            raise OptionError("shared_temp_directory", f"the TLS keys cannot be put in {self._home}", hint)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[tuple[Scheduler, Security]]:
        """Meanwhile `worker_keys` names the files that the workers need, which lie in `folder`."""
        async with AsyncExitStack() as stack:
            security: Any = Security.temporary() if self.protocol == "tls" else Security(require_encryption=False)
            if self._has_folder:
                self.folder = stack.enter_context(_temporary_folder(self._home))
            self.worker_keys = copy.copy(security)
            for field in KEY_FILES if self.protocol == "tls" else ():
                (path := self.folder / f"{field}.pem").touch(0o600)
                path.write_text(getattr(security, field))
                setattr(self.worker_keys, field, str(path))
            no_pages: dict[str, list[str]] = {"distributed.scheduler.http.routes": []}
            try:
                with dask.config.set({} if self._options["dashboard"] else no_pages):
                    scheduler = Scheduler(protocol=self.protocol, security=security, **self._options)
                await stack.enter_async_context(scheduler)
            except (OSError, RuntimeError, TypeError, ValueError) as error:
                raise ScanError(f"the Dask scheduler cannot start: {error.__cause__ or error}") from error
            yield scheduler, security
