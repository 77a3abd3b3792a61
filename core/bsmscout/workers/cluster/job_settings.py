"""From a [cluster] table with a queue's `kind` to the arguments of dask-jobqueue's job."""

import shlex
import shutil
from typing import Any

import dask

from bsmscout.errors import InputError, OptionError, require
from bsmscout.manifest.tables import ClusterTable
from bsmscout.workers.cluster.scheduler import PRIVATE_HTTP, OwnScheduler, keywords

_CLUSTERS = {"htcondor": "HTCondorCluster", "moab": "MoabCluster"}
"""The other classes of dask-jobqueue have the kind's name in capitals."""


class JobSettings:
    """The checked settings of a queue. Raises `InputError` if the table cannot work."""

    def __init__(self, table: ClusterTable) -> None:
        self._given, kind = table.model_extra or {}, str(table.kind)
        cluster = getattr(require("dask_jobqueue", "cluster"), _CLUSTERS.get(kind, f"{kind.upper()}Cluster"))
        self.job_class = cluster.job_cls
        shapes: dict[str, tuple[type, str]] = {
            "cores": (int, "a whole number"),
            "memory": (str, 'text such as "16 GB"'),
            "job_script_prologue": (list, "a list of lines"),
            "job_extra_directives": (dict, "a table") if kind == "htcondor" else (list, "a list of lines"),
            "job_directives_skip": (list, "a list"),
            "worker_extra_args": (list, "a list of words"),
        }
        self.scheduler = OwnScheduler(table, self.get, known := keywords(*self.job_class.__mro__), shapes)
        for key, example in (("cores", "8"), ("memory", '"16 GB"')):
            if self.get(key) is None:
                raise OptionError(key, "a queue job needs this", f"Add, say, {key} = {example}.")
        self.job = {key: value for key, value in self._given.items() if key in known}
        closed = ["--no-dashboard", "--dashboard-address", PRIVATE_HTTP]
        self.job["worker_extra_args"] = [*closed, *(self.get("worker_extra_args") or ())]
        self.job["processes"] = self.get("processes") or 1  # its threads only wait for their own children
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

    def get(self, key: str) -> Any:
        """From the table, or else from Dask's configuration."""
        section = self._given.get("config_name", self.job_class.config_name)
        return self._given.get(key, dask.config.get(f"jobqueue.{section}.{key}", None))
