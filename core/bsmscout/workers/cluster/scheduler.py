"""Reaching a Dask scheduler that is already running."""

import ipaddress
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

from distributed import Security

from bsmscout.errors import OptionError, suggest
from bsmscout.manifest.tables import ClusterTable

CREDENTIALS = {"tls_ca": "tls_ca_file", "tls_cert": "tls_client_cert", "tls_key": "tls_client_key"}
"""Our keys, and Dask's names for them."""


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


class RunningScheduler:
    """Raises `OptionError` if the table cannot work."""

    replaces_workers = False
    memory = math.inf

    def __init__(self, table: ClusterTable) -> None:
        for key in table.model_extra or ():
            hint = suggest(key, ["address", "tls", *CREDENTIALS, "own_folders"])
            raise OptionError(key, "a cluster with an address has no such key", hint)
        if table.jobs != 1:
            raise OptionError("jobs", "a cluster with an address brings its own workers", "Remove it.")
        self.address = full_address(table)
        self.security = _security(table) if self.address.startswith("tls") else Security()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[str, Security]]:
        yield self.address, self.security

    async def tend(self) -> None:
        pass

    def awaited(self) -> str:
        return f"a worker of the scheduler at {self.address}"
