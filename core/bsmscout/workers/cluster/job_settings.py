"""From a [cluster] table with a `kind` to the arguments of dask-jobqueue's job and of Dask's scheduler."""

import inspect
import os
import shlex
import shutil
from pathlib import Path
from typing import Any

import dask
from distributed import Scheduler

from bsmscout.errors import InputError, OptionError, require, suggest
from bsmscout.manifest.tables import ClusterTable
from bsmscout.workers.cluster.scheduler import CREDENTIALS

_CLUSTERS = {"htcondor": "HTCondorCluster", "moab": "MoabCluster"}
"""The other classes of dask-jobqueue have the kind's name in capitals."""
_SCHEDULER_KEYS = ("scheduler_options", "shared_temp_directory")
_SET_HERE = ("scheduler", "name", "protocol", "security")
_PRIVATE_HTTP = "127.0.0.1:0"
"""Dask always starts an HTTP server, by default on every interface."""


def _keywords(*classes: type) -> list[str]:
    """Those of the classes' constructors that a manifest may set."""
    parameters = [each for kind in classes for each in inspect.signature(kind).parameters.values()]
    return [each.name for each in parameters if each.kind != each.VAR_KEYWORD and each.name not in _SET_HERE]


class JobSettings:
    """Raises `InputError` if the table cannot work."""

    def __init__(self, table: ClusterTable) -> None:
        self._table, self._given, kind = table, table.model_extra or {}, str(table.kind)
        cluster = getattr(require("dask_jobqueue", "cluster"), _CLUSTERS.get(kind, f"{kind.upper()}Cluster"))
        self.job_class = cluster.job_cls
        self._check_keys()

        chosen = self.get("scheduler_options") or {}
        self.scheduler: dict[str, Any] = {"port": 0, "dashboard_address": _PRIVATE_HTTP, **chosen}
        self.scheduler.setdefault("dashboard", "dashboard_address" in chosen)
        if "host" not in chosen:
            self.scheduler.setdefault("interface", self.get("interface"))
        self.job = {key: value for key, value in self._given.items() if key not in _SCHEDULER_KEYS}
        closed = ["--no-dashboard", "--dashboard-address", _PRIVATE_HTTP]
        self.job["worker_extra_args"] = [*closed, *(self.get("worker_extra_args") or ())]
        self.job["processes"] = self.get("processes") or 1  # its threads only wait for their own children
        self.key_home = Path(os.path.expandvars(self.get("shared_temp_directory") or Path.cwd())).expanduser()
        self._try_job()

    def get(self, key: str) -> Any:
        """From the table, or else from Dask's configuration."""
        section = self._given.get("config_name", self.job_class.config_name)
        return self._given.get(key, dask.config.get(f"jobqueue.{section}.{key}", None))

    def _check_keys(self) -> None:
        known = [*_keywords(*self.job_class.__mro__), *_SCHEDULER_KEYS]
        for key in CREDENTIALS:
            if getattr(self._table, key):
                raise OptionError(key, "a cluster with a kind makes its own keys", "Remove it.")
        for key in self._given:
            if key not in known:
                hint = suggest(key, [*known, *ClusterTable.model_fields])
                raise OptionError(key, f"dask-jobqueue has no such setting for {self._table.kind}", hint)
        for key, example in (("cores", "8"), ("memory", '"16 GB"')):
            if self.get(key) is None:
                raise OptionError(key, "a queue job needs this", f"Add, say, {key} = {example}.")
        shapes: dict[str, tuple[type, str]] = {
            "cores": (int, "a whole number"),
            "memory": (str, 'text such as "16 GB"'),
            "job_script_prologue": (list, "a list of lines"),
            "job_extra_directives": (dict, "a table") if self._table.kind == "htcondor" else (list, "a list of lines"),
            "job_directives_skip": (list, "a list"),
            "worker_extra_args": (list, "a list of words"),
            "scheduler_options": (dict, "a table"),
            "shared_temp_directory": (str, "a path in quotes"),
        }
        for key, (shape, wording) in shapes.items():
            if key in self._given and not isinstance(self._given[key], shape):
                raise OptionError(key, f"expected {wording}, found {self._given[key]!r}")
        for key in self.get("scheduler_options") or ():
            if key not in _keywords(Scheduler):
                hint = suggest(key, _keywords(Scheduler))
                raise OptionError(f"scheduler_options.{key}", "this cannot be set for the scheduler", hint)

    def _try_job(self) -> None:
        try:
            job = self.job_class("tcp://127.0.0.1:8786", name="trial", **{**self.job, "log_directory": None})
            job.job_script()
        except Exception as error:
            raise InputError(f"dask-jobqueue refuses these settings: {error}") from None
        if job.worker_process_threads < 1:
            raise OptionError("processes", "there are more processes than cores", "Remove it.")
        if not shutil.which(program := shlex.split(job.submit_command)[0]):
            hint = "Run on a machine that submits to the queue, or add --set cluster=false."
            raise OptionError("kind", f"there is no program '{program}' on the PATH", hint)
        if self._table.tls:
            require("cryptography", "cluster")
            if not (self.key_home.is_dir() and os.access(self.key_home, os.W_OK)):
                hint = "Name a folder that you can write and the workers can read."
                raise OptionError("shared_temp_directory", f"the TLS keys cannot be put in {self.key_home}", hint)
